//! An artifact as the bytes that it puts in memory. All is judged before a board is touched.

use std::collections::BTreeSet;
use std::sync::Arc;

use hallmark_evidence::Digest;
use object::LittleEndian as Little;
use object::elf::{ET_DYN, ET_EXEC, FileHeader32, FileHeader64, PF_X, PT_LOAD, SHF_ALLOC};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};

use crate::limits::{ARTIFACT_BYTES, SEGMENTS, SEMIHOSTING_CALLS};
use crate::symbols::Symbols;
use crate::{Address, Architecture, BoardFile, Class, Code, Range, Refusal};

/// Of a Cortex-M's vector table: the stack, the entry, the NMI's handler, and those of five faults.
const VECTORS: usize = 8;

pub struct Image<'a> {
    pub segments: Vec<Segment<'a>>,
    pub entry: Address,
    symbols: Arc<Symbols>,
}

pub struct Segment<'a> {
    /// What `bytes` leave of it is filled with zeros.
    pub range: Range,
    pub bytes: &'a [u8],
    pub is_code: bool,
    /// Where the firmware uses it, after copying or mapping it.
    runs_at: u64,
}

/// What starting and watching an image needs, once its bytes are on the board.
#[derive(Clone)]
pub struct Program {
    pub sha256: Digest,
    pub entry: Address,
    pub ranges: Vec<Range>,
    /// Empty but for a Cortex-M.
    pub vector_table: Vec<u64>,
    /// The address of each instruction that may be one.
    pub semihosting_calls: BTreeSet<u64>,
    pub symbols: Arc<Symbols>,
}

fn invalid(why: impl std::fmt::Display) -> Refusal {
    Refusal::new(Code::ArtifactInvalid, format!("the artifact cannot be loaded: {why}"))
}

impl<'a> Image<'a> {
    /// `None` for a bitstream, which no processor sees.
    pub fn of(bytes: &'a [u8], class: Class, board: &BoardFile) -> Result<Option<Self>, Refusal> {
        let mut image = match class {
            _ if bytes.is_empty() => return Err(invalid("it is empty")),
            Class::Bitstream => return Ok(None),
            Class::Elf if bytes.starts_with(b"\x7fELF\x01") => {
                Self::elf::<FileHeader32<Little>>(bytes, board)?
            }
            Class::Elf => Self::elf::<FileHeader64<Little>>(bytes, board)?,
            Class::BootImage if bytes.starts_with(b"\x7fELF") => {
                let why = "it is an ELF, and a boot image is raw; use objcopy -O binary";
                return Err(invalid(why));
            }
            Class::BootImage => Self::raw(bytes, board),
        };
        image.check_places(board)?;
        if board.architecture == Architecture::CortexM {
            image.entry = image.reset_handler(board)?;
        }
        image.check_entry(board.architecture).map(|()| Some(image))
    }

    /// Code for the board's `boot_address`. It is not judged.
    pub fn raw(bytes: &'a [u8], board: &BoardFile) -> Self {
        let entry = board.boot_address;
        let range = Range::of(entry.0, bytes);
        let segments = vec![Segment { range, bytes, is_code: true, runs_at: entry.0 }];
        Self { segments, entry, symbols: Arc::default() }
    }

    fn elf<Header: FileHeader<Endian = Little>>(
        file: &'a [u8],
        board: &BoardFile,
    ) -> Result<Self, Refusal> {
        let header = Header::parse(file)
            .ok()
            .filter(|header| header.is_little_endian())
            .ok_or_else(|| invalid("it does not start with a little-endian ELF header"))?;
        let (found, due) = (
            Architecture::of_elf(header.e_machine(Little), header.is_type_64()),
            board.architecture,
        );
        if found != Some(due) {
            let found = found.map_or("another architecture".into(), |found| found.to_string());
            return Err(invalid(format!("it is for {found}, and the board has {due}")));
        }
        if ![ET_EXEC, ET_DYN].contains(&header.e_type(Little)) {
            return Err(invalid("it is no linked program"));
        }
        let headers = header
            .program_headers(Little, file)
            .map_err(|_| invalid("its program headers are cut off or malformed"))?;
        let (mut segments, mut entry, stated) = (Vec::new(), None, header.e_entry(Little).into());
        for program in headers.iter().filter(|program| program.p_type(Little) == PT_LOAD) {
            let mut segment = Segment::of(program, file, due)?;
            if program.p_offset(Little).into() == 0 && !board.memory.is_memory(segment.range) {
                segment.skip(first_section(header, file).saturating_sub(segment.runs_at));
            }
            // The core starts with its MMU off, so the entry is wherever its segment is put.
            let offset = stated.checked_sub(segment.runs_at);
            let offset = offset.filter(|it| segment.is_code && *it < segment.bytes.len() as u64);
            entry = entry.or(offset.and_then(|offset| segment.range.start.0.checked_add(offset)));
            segments.extend((segment.range.length > 0).then_some(segment));
            Code::LimitExceeded.unless(segments.len() <= SEGMENTS, || {
                format!("an ELF may have {SEGMENTS} loadable segments at most")
            })?;
        }
        let symbols = Arc::new(Symbols::of(header, file).unwrap_or_default());
        Ok(Self { segments, entry: Address(entry.unwrap_or(stated)), symbols })
    }

    fn check_places(&self, board: &BoardFile) -> Result<(), Refusal> {
        let ranges = || self.segments.iter().map(|segment| segment.range);
        // A permanent refusal is named, whatever is wrong with an earlier segment.
        let misplaced = ranges().filter_map(|range| board.check_loadable(range).err());
        if let Some(worst) = misplaced.min_by_key(|refusal| refusal.code == Code::AddressOutOfMap) {
            return Err(worst);
        }
        let total: u64 = ranges().map(|range| range.length).sum();
        Code::LimitExceeded.unless(total <= ARTIFACT_BYTES, || {
            format!("its segments fill {total} bytes, and the limit is {ARTIFACT_BYTES}")
        })?;
        match Range::joined(ranges()).iter().map(|range| range.length).sum::<u64>() < total {
            true => Err(invalid("its segments overlap")),
            false => Ok(()),
        }
    }

    fn check_entry(&self, architecture: Architecture) -> Result<(), Refusal> {
        let first = Range { start: self.entry, length: architecture.alignment() };
        let holds_entry = |segment: &Segment| segment.is_code && segment.filled().contains(first);
        if !self.entry.0.is_multiple_of(first.length) || !self.segments.iter().any(holds_entry) {
            return Err(invalid(format!("its entry {} is no instruction of its own", self.entry)));
        }
        Ok(())
    }

    /// The file's bytes from `address` to the end of their segment.
    pub fn bytes_at(&self, address: Address) -> &[u8] {
        let from = |segment: &Segment<'a>| {
            let offset = usize::try_from(address.0.checked_sub(segment.range.start.0)?).ok()?;
            segment.bytes.get(offset..).filter(|rest| !rest.is_empty())
        };
        self.segments.iter().find_map(from).unwrap_or_default()
    }

    fn vector_table(&self, board: &BoardFile) -> Vec<u64> {
        let (words, _) = self.bytes_at(board.boot_address).as_chunks();
        words.iter().take(VECTORS).map(|word| u32::from_le_bytes(*word).into()).collect()
    }

    /// A Cortex-M starts where its vector table says, whatever the ELF's header does.
    fn reset_handler(&self, board: &BoardFile) -> Result<Address, Refusal> {
        let table = board.boot_address;
        match self.vector_table(board).get(1) {
            Some(thumb) if thumb & 1 == 1 => Ok(Address(thumb & !1)),
            Some(_) => Err(invalid(format!(
                "a Cortex-M starts from a vector table at {table}, and the second word there is no address of Thumb code"
            ))),
            None => {
                Err(invalid(format!("it has no vector table at {table}, where the core starts")))
            }
        }
    }

    pub fn program(&self, sha256: Digest, board: &BoardFile) -> Program {
        let (trap, alignment) =
            (board.architecture.semihosting_trap(), board.architecture.alignment());
        // Code that the firmware copies to RAM may be in a segment of data.
        let calls = self.segments.iter().flat_map(|segment| {
            let found = memchr::memmem::find_iter(segment.bytes, trap.bytes);
            let offsets = found.map(|offset| offset as u64 + trap.offset);
            offsets.flat_map(|offset| {
                [segment.range.start.0, segment.runs_at].map(|start| start.wrapping_add(offset))
            })
        });
        let calls = calls.filter(|address| address.is_multiple_of(alignment));
        let is_cortex_m = board.architecture == Architecture::CortexM;
        Program {
            sha256,
            entry: self.entry,
            ranges: self.segments.iter().map(|segment| segment.range).collect(),
            vector_table: if is_cortex_m { self.vector_table(board) } else { Vec::new() },
            semihosting_calls: calls.take(2 * SEMIHOSTING_CALLS).collect(),
            symbols: self.symbols.clone(),
        }
    }
}

/// The lowest address of the program itself. A linker often puts the file's own headers before it.
fn first_section(header: &impl FileHeader<Endian = Little>, file: &[u8]) -> u64 {
    let sections = header.section_headers(Little, file).unwrap_or_default().iter();
    let loaded = sections.filter(|section| section.sh_flags(Little).contains(SHF_ALLOC));
    loaded.map(|section| section.sh_addr(Little).into()).min().unwrap_or_default()
}

impl<'a> Segment<'a> {
    fn of(
        program: &impl ProgramHeader<Endian = Little>,
        file: &'a [u8],
        architecture: Architecture,
    ) -> Result<Self, Refusal> {
        let mut range = Range::new(program.p_paddr(Little).into(), program.p_memsz(Little).into());
        let bytes = program
            .data(Little, file)
            .map_err(|()| invalid(format!("the file ends before its segment at {range}")))?;
        if bytes.len() as u64 > range.length {
            return Err(invalid(format!("its segment at {range} has more bytes than room")));
        }
        let runs_at = program.p_vaddr(Little).into();
        // A microcontroller copies its data from flash, which has no room for the zeros that follow.
        if runs_at != range.start.0 && architecture != Architecture::Aarch64 {
            range.length = bytes.len() as u64;
        }
        Ok(Self { range, bytes, is_code: program.p_flags(Little).contains(PF_X), runs_at })
    }

    /// Leaves out its first bytes.
    fn skip(&mut self, count: u64) {
        let count = count.min(self.bytes.len() as u64);
        self.bytes = self.bytes.get(count as usize..).unwrap_or_default();
        self.range = Range::new(self.range.start.0.wrapping_add(count), self.range.length - count);
        self.runs_at = self.runs_at.wrapping_add(count);
    }

    /// The part that comes from the file.
    pub fn filled(&self) -> Range {
        Range::of(self.range.start.0, self.bytes)
    }
}

#[cfg(test)]
mod tests {
    use quickcheck::{Gen, QuickCheck};

    use super::*;

    fn zcu102() -> BoardFile {
        BoardFile::shipped("qemu-zcu102").unwrap()
    }

    const HELLO: &[u8] = include_bytes!("../../../fixtures/firmware/hello.elf");

    #[test]
    fn an_elf_and_its_raw_copy_are_one_image() {
        let raw = include_bytes!("../../../fixtures/firmware/hello-a.bin");
        for (bytes, class) in [(HELLO, Class::Elf), (raw, Class::BootImage)] {
            let image = Image::of(bytes, class, &zcu102()).unwrap().unwrap();
            assert_eq!((image.entry.0, image.segments[0].bytes), (0x10_0000, &raw[..]));
        }
    }

    #[test]
    fn an_entry_moves_with_its_segment() {
        let mut file = HELLO.to_vec();
        file[64 + 24..][..8].copy_from_slice(&0x30_0000_u64.to_le_bytes());
        assert_eq!(Image::of(&file, Class::Elf, &zcu102()).unwrap().unwrap().entry.0, 0x30_0000);
    }

    #[test]
    fn whatever_is_accepted_of_a_damaged_elf_lies_in_ram() {
        fn law(edits: Vec<(u8, u8)>, cut: u8) -> bool {
            let mut file = HELLO.to_vec();
            edits.iter().for_each(|(at, byte)| file[usize::from(*at) % 120] = *byte);
            file.truncate(file.len() - usize::from(cut));
            let image = Image::of(&file, Class::Elf, &zcu102()).ok().flatten();
            image.iter().flat_map(|image| &image.segments).all(|Segment { range, .. }| {
                range.start.0 + range.length <= 1 << 31 || range.start.0 >> 18 == 0x3FFF
            })
        }
        let mut runner = QuickCheck::new().rng(Gen::from_size_and_seed(4, 1)).tests(5_000);
        runner.quickcheck(law as fn(_, _) -> _);
    }

    #[test]
    fn an_elf_of_another_architecture_is_told_which_it_is() {
        let elf = include_bytes!("../../../fixtures/firmware/modes/mps2-an385.elf");
        let refusal = Image::of(elf, Class::Elf, &zcu102()).err().unwrap();
        assert!(refusal.detail.contains("it is for cortex-m, and the board has aarch64"));
    }

    #[test]
    fn a_cortex_m_starts_from_its_vector_table_and_its_calls_and_functions_are_found() {
        let elf = include_bytes!("../../../fixtures/firmware/modes/mps2-an385.elf");
        let board = BoardFile::shipped("qemu-mps2-an385").unwrap();
        let image = Image::of(elf, Class::Elf, &board).unwrap().unwrap();
        let program = image.program(Digest::ZERO, &board);
        assert_eq!((program.entry.0, program.vector_table[0]), (0x40, 0x2000_1000));
        let callers = program.semihosting_calls.iter().filter_map(|at| program.symbols.at(*at));
        assert_eq!(Vec::from_iter(callers), ["_start", "exit", "reach_host"]);
        let elsewhere = BoardFile::shipped("qemu-mps2-an505").unwrap();
        assert_eq!(
            Image::of(elf, Class::Elf, &elsewhere).err().unwrap().code,
            Code::AddressOutOfMap
        );
    }

    #[test]
    fn the_first_1024_semihosting_calls_are_served() {
        let board = BoardFile::shipped("qemu-mps2-an385").unwrap();
        let served = |count: usize| {
            let bytes = &board.architecture.semihosting_trap().bytes.repeat(count);
            let segment = Segment { range: Range::of(0, bytes), bytes, is_code: true, runs_at: 0 };
            let image =
                Image { segments: vec![segment], entry: Address(0), symbols: Arc::default() };
            image.program(Digest::ZERO, &board).semihosting_calls.len()
        };
        assert_eq!([1_024, 1_025].map(served), [1_024; 2]);
    }
}
