//! The names of an ELF's functions, so that a fault can be placed.

use object::LittleEndian as Little;
use object::elf::{SHF_EXECINSTR, SHT_SYMTAB, STT_FUNC, STT_NOTYPE};
use object::read::elf::{FileHeader, SectionHeader, Sym};

/// Of one name, in bytes, and of all of them. Symbols may share their bytes in the file.
const NAME_BYTES: usize = 1 << 10;
const TOTAL_BYTES: usize = 64 << 20;

/// In the order of their addresses.
#[derive(Default)]
pub struct Symbols(Vec<Symbol>);

struct Symbol {
    start: u64,
    /// That of its section, if it has no size.
    end: u64,
    /// A mere label, such as that of a loop, which counts only outside any function that has a size.
    is_label: bool,
    has_size: bool,
    name: String,
}

impl Symbols {
    /// None if the file is stripped, or its table is damaged.
    pub fn of(header: &impl FileHeader<Endian = Little>, file: &[u8]) -> Option<Self> {
        let sections = header.sections(Little, file).ok()?;
        let table = sections.symbols(Little, file, SHT_SYMTAB).ok()?;
        let read = table.enumerate().filter_map(|(index, symbol)| {
            let section =
                sections.section(table.symbol_section(Little, symbol, index).ok()??).ok()?;
            let name = table.symbol_name(Little, symbol).ok()?;
            // `$` marks a change between code and data, and `.L` a compiler's own label.
            let is_a_name = !matches!(name, [] | [b'$', ..] | [b'.', b'L', ..]);
            let is_code = section.sh_flags(Little).contains(SHF_EXECINSTR)
                && [STT_FUNC, STT_NOTYPE].contains(&symbol.st_type());
            // Thumb code has the lowest bit set.
            let (start, size) =
                (symbol.st_value(Little).into() & !1, symbol.st_size(Little).into());
            let section_end =
                section.sh_addr(Little).into().checked_add(section.sh_size(Little).into())?;
            (is_a_name && is_code && name.len() <= NAME_BYTES).then(|| Symbol {
                start,
                end: if size == 0 { section_end } else { start.saturating_add(size) },
                is_label: symbol.st_type() != STT_FUNC,
                has_size: size > 0,
                name: String::from_utf8_lossy(name).into_owned(),
            })
        });
        let mut total = 0;
        let fits = |symbol: &Symbol| {
            total += size_of::<Symbol>() + symbol.name.len();
            total <= TOTAL_BYTES
        };
        let mut symbols: Vec<Symbol> = read.take_while(fits).collect();
        symbols.sort_by_key(|symbol| (symbol.start, !symbol.is_label));
        Some(Self(symbols))
    }

    /// The function that `address` is in, as its source names it.
    pub fn at(&self, address: u64) -> Option<String> {
        let before = || self.0.iter().rev().skip_while(|symbol| symbol.start > address);
        let sized = before().find(|symbol| symbol.has_size && address < symbol.end);
        let symbol = sized.or_else(|| before().next().filter(|symbol| address < symbol.end))?;
        Some(demangled(&symbol.name))
    }
}

fn demangled(name: &str) -> String {
    let of_rust = rustc_demangle::try_demangle(name).ok().map(|name| format!("{name:#}"));
    let of_cpp = || {
        let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
        cpp_demangle::Symbol::new(name)
            .ok()
            .filter(|_| name.starts_with("_Z"))?
            .demangle(&options)
            .ok()
    };
    hallmark_evidence::clipped(&of_rust.or_else(of_cpp).unwrap_or_else(|| name.to_owned()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_of_rust_and_cpp_are_given_as_in_their_source() {
        for (given, due) in [
            ("_ZN3app6sensor4read17h0123456789abcdefE", "app::sensor::read"),
            ("_ZN6Sensor4readEi", "Sensor::read"),
            ("i", "i"),
        ] {
            assert_eq!(super::demangled(given), due);
        }
    }
}
