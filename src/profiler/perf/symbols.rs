//! The functions of an ELF image.

use std::ops::Range;

use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};
use object::{Endianness, elf};

pub(super) struct Function<'a> {
    /// From the image's base. Never empty.
    pub(super) offsets: Range<u64>,
    pub(super) name: &'a [u8],
}

/// The functions in order, with no overlap. A damaged file, or another format, has none.
pub(super) fn functions(file: &[u8]) -> Vec<Function<'_>> {
    let mut found = read::<elf::FileHeader64<Endianness>>(file)
        .or_else(|| read::<elf::FileHeader32<Endianness>>(file))
        .unwrap_or_default();
    // The sort is stable, so of several names for one address the first that was read stays.
    found.sort_by_key(|function| function.offsets.start);
    found.dedup_by_key(|function| function.offsets.start);
    let mut next = u64::MAX;
    for Function { offsets, .. } in found.iter_mut().rev() {
        offsets.end = offsets.end.min(next);
        next = offsets.start;
    }
    found
}

fn read<Elf: FileHeader<Endian = Endianness>>(file: &[u8]) -> Option<Vec<Function<'_>>> {
    let header = Elf::parse(file).ok()?;
    let endian = header.endian().ok()?;
    let segments = header.program_headers(endian, file).ok()?.iter();
    let loaded = segments.filter(|segment| segment.p_type(endian) == elf::PT_LOAD);
    let base = loaded.map(|segment| segment.p_vaddr(endian).into()).min()? & !0xfff_u64;
    let thumb_bit = u64::from(header.e_machine(endian) == elf::EM_ARM);
    let sections = header.sections(endian, file).ok()?;

    let mut found = Vec::new();
    // Exported names come first, and are all that `strip` leaves.
    for kind in [elf::SHT_DYNSYM, elf::SHT_SYMTAB] {
        let Ok(table) = sections.symbols(endian, file, kind) else { continue };
        found.extend(table.enumerate().filter_map(|(index, symbol)| {
            [elf::STT_FUNC, elf::STT_GNU_IFUNC].contains(&symbol.st_type()).then_some(())?;
            let section = table.symbol_section(endian, symbol, index).ok()??;
            let section = sections.section(section).ok()?;
            let start = symbol.st_value(endian).into() & !thumb_bit;
            let end = match symbol.st_size(endian).into() {
                // Assembly often has no size, and then runs up to whatever comes next.
                0 => section.sh_addr(endian).into().checked_add(section.sh_size(endian).into()),
                size => start.checked_add(size),
            };
            let offsets = start.checked_sub(base)?..end?.checked_sub(base)?;
            let name = table.symbol_name(endian, symbol).ok()?;
            (!offsets.is_empty() && !name.is_empty()).then_some(Function { offsets, name })
        }));
    }
    Some(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_image_still_gives_functions_in_order() {
        let source = testkit::root().join("tests/stand_ins/module_image.c");
        let whole = std::fs::read(testkit::shared_library(&source, "image.so", &[])).unwrap();
        assert!(functions(&whole).iter().any(|function| function.name == b"hidden_function"));
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..2000 {
            let mut file = whole.clone();
            // The headers are at the start, and the symbols and sections at the end.
            for _ in 0..20 {
                let place = (random.usize(..3500) + whole.len() - 3000) % whole.len();
                file[place] = if random.bool() { 0xff } else { random.u8(..) };
            }
            file.truncate(if round % 10 == 0 { random.usize(..file.len()) } else { file.len() });
            let mut covered = 0;
            for Function { offsets, .. } in functions(&file) {
                assert!(covered <= offsets.start && offsets.start < offsets.end, "round {round}");
                covered = offsets.end;
            }
        }
    }
}
