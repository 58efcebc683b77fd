//! An artifact as the bytes that it puts in memory. All is judged before a board is touched.

use object::LittleEndian as Little;
use object::elf::{EM_AARCH64, ET_DYN, ET_EXEC, FileHeader64, PF_X, PT_LOAD};
use object::read::elf::{FileHeader, ProgramHeader};

use crate::limits::{ARTIFACT_BYTES, SEGMENTS};
use crate::machine::Machine;
use crate::{Address, Class, Code, Range, Refusal};

pub struct Image<'a> {
    pub segments: Vec<Segment<'a>>,
    pub entry: Address,
}

pub struct Segment<'a> {
    /// What `bytes` leave of it is filled with zeros.
    pub range: Range,
    pub bytes: &'a [u8],
    pub is_code: bool,
}

fn invalid(why: impl std::fmt::Display) -> Refusal {
    Refusal::new(Code::ArtifactInvalid, format!("the artifact cannot be loaded: {why}"))
}

impl<'a> Image<'a> {
    /// `None` for a bitstream, which no processor sees.
    pub fn of(bytes: &'a [u8], class: Class, machine: Machine) -> Result<Option<Self>, Refusal> {
        let image = match class {
            _ if bytes.is_empty() => return Err(invalid("it is empty")),
            Class::Bitstream => return Ok(None),
            Class::Elf => Self::elf(bytes)?,
            Class::BootImage if bytes.starts_with(b"\x7fELF") => {
                let why = "it is an ELF, and a boot image is raw; use objcopy -O binary";
                return Err(invalid(why));
            }
            Class::BootImage => {
                let range = Range::of(machine.image_address(), bytes);
                Self { segments: vec![Segment { range, bytes, is_code: true }], entry: range.start }
            }
        };
        image.check(machine).map(|()| Some(image))
    }

    fn elf(file: &'a [u8]) -> Result<Self, Refusal> {
        let header = FileHeader64::<Little>::parse(file)
            .ok()
            .filter(|header| header.is_little_endian())
            .ok_or_else(|| invalid("it does not start with a 64-bit little-endian ELF header"))?;
        if header.e_machine(Little) != EM_AARCH64 {
            return Err(invalid("it is not for AArch64"));
        }
        if ![ET_EXEC, ET_DYN].contains(&header.e_type(Little)) {
            return Err(invalid("it is no linked program"));
        }
        let headers = header
            .program_headers(Little, file)
            .map_err(|_| invalid("its program headers are cut off or malformed"))?;
        let (mut segments, mut entry) = (Vec::new(), None);
        for program in headers.iter().filter(|program| program.p_type(Little) == PT_LOAD) {
            let range = Range::new(program.p_paddr(Little), program.p_memsz(Little));
            let bytes = program
                .data(Little, file)
                .map_err(|()| invalid(format!("the file ends before its segment at {range}")))?;
            if bytes.len() as u64 > range.length {
                return Err(invalid(format!("its segment at {range} has more bytes than room")));
            }
            let is_code = program.p_flags(Little).contains(PF_X);
            // The core starts with its MMU off, so the entry is wherever its segment is put.
            let offset = header.e_entry(Little).checked_sub(program.p_vaddr(Little));
            let offset = offset.filter(|offset| is_code && *offset < bytes.len() as u64);
            entry = entry.or(offset.and_then(|offset| range.start.0.checked_add(offset)));
            segments.extend((range.length > 0).then_some(Segment { range, bytes, is_code }));
            Code::LimitExceeded.unless(segments.len() <= SEGMENTS, || {
                format!("an ELF may have {SEGMENTS} loadable segments at most")
            })?;
        }
        Ok(Self { segments, entry: Address(entry.unwrap_or(header.e_entry(Little))) })
    }

    fn check(&self, machine: Machine) -> Result<(), Refusal> {
        let ranges = || self.segments.iter().map(|segment| segment.range);
        // A permanent refusal is named, whatever is wrong with an earlier segment.
        let misplaced = ranges().filter_map(|range| {
            let is_memory = machine.for_writing(range).and_then(|kind| {
                Code::AddressOutOfMap
                    .unless(kind.is_memory(), || format!("{range} is a device's, and not memory"))
            });
            is_memory.err()
        });
        if let Some(worst) = misplaced.min_by_key(|refusal| refusal.code == Code::AddressOutOfMap) {
            return Err(worst);
        }
        let total: u64 = ranges().map(|range| range.length).sum();
        Code::LimitExceeded.unless(total <= ARTIFACT_BYTES, || {
            format!("its segments fill {total} bytes, and the limit is {ARTIFACT_BYTES}")
        })?;
        if Range::joined(ranges()).iter().map(|range| range.length).sum::<u64>() < total {
            return Err(invalid("its segments overlap"));
        }
        let first = Range { start: self.entry, length: 4 };
        let holds_entry = |segment: &Segment| segment.is_code && segment.filled().contains(first);
        if !self.entry.0.is_multiple_of(4) || !self.segments.iter().any(holds_entry) {
            return Err(invalid(format!("its entry {} is no instruction of its own", self.entry)));
        }
        Ok(())
    }
}

impl Segment<'_> {
    /// The part that comes from the file.
    pub fn filled(&self) -> Range {
        Range::of(self.range.start.0, self.bytes)
    }
}

#[cfg(test)]
mod tests {
    use quickcheck::{Gen, QuickCheck};

    use super::*;

    const HELLO: &[u8] = include_bytes!("../../../fixtures/firmware/hello.elf");

    #[test]
    fn an_elf_and_its_raw_copy_are_one_image() {
        let raw = include_bytes!("../../../fixtures/firmware/hello-a.bin");
        for (bytes, class) in [(HELLO, Class::Elf), (raw, Class::BootImage)] {
            let image = Image::of(bytes, class, Machine::Zcu102).unwrap().unwrap();
            assert_eq!((image.entry.0, image.segments[0].bytes), (0x10_0000, &raw[..]));
        }
    }

    #[test]
    fn an_entry_moves_with_its_segment() {
        let mut file = HELLO.to_vec();
        file[64 + 24..][..8].copy_from_slice(&0x30_0000_u64.to_le_bytes());
        assert_eq!(
            Image::of(&file, Class::Elf, Machine::Zcu102).unwrap().unwrap().entry.0,
            0x30_0000
        );
    }

    #[test]
    fn whatever_is_accepted_of_a_damaged_elf_lies_in_ram() {
        fn law(edits: Vec<(u8, u8)>, cut: u8) -> bool {
            let mut file = HELLO.to_vec();
            edits.iter().for_each(|(at, byte)| file[usize::from(*at) % 120] = *byte);
            file.truncate(file.len() - usize::from(cut));
            let image = Image::of(&file, Class::Elf, Machine::Zcu102).ok().flatten();
            image.iter().flat_map(|image| &image.segments).all(|Segment { range, .. }| {
                range.start.0 + range.length <= 1 << 31 || range.start.0 >> 18 == 0x3FFF
            })
        }
        let mut runner = QuickCheck::new().rng(Gen::from_size_and_seed(4, 1)).tests(5_000);
        runner.quickcheck(law as fn(_, _) -> _);
    }
}
