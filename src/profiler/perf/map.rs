//! `/tmp/perf-PID.map`, where perf looks up addresses in anonymous memory. Each line is
//! `START SIZE NAME`, with the numbers in hexadecimal.

use std::fmt::{Display, Write as _};
use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::symbols::{Function, functions};
use crate::profiler::backend::CallResult;
use crate::sys;

/// A shorter gap before a function is its alignment.
const PADDING: u64 = 16;

/// Appends the module's functions, with the file's name for whatever lies between them.
pub(super) fn map_module(path: &Path, addresses: Range<usize>) -> CallResult {
    let image = read_elf(path);
    let found = image.as_deref().map_or_else(|_| Vec::new(), functions);
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let text = lines(&found, name, addresses.start as u64..addresses.end as u64);
    add_to_map(text, path.display())?;
    image.map(drop).map_err(|error| {
        format!(
            "cannot read {} ({error}), so its samples will have the file's name only. Make it \
             readable.",
            path.display()
        )
    })
}

pub(super) fn map_function(name: &str, addresses: Range<usize>) -> CallResult {
    let name = if name.is_empty() { "(no name)" } else { name };
    add_to_map(lines(&[], name.as_bytes(), addresses.start as u64..addresses.end as u64), name)
}

fn add_to_map(lines: String, code: impl Display) -> CallResult {
    // perf looks here whatever TMPDIR says.
    let map = format!("/tmp/perf-{}.map", std::process::id());
    append(map.as_ref(), lines).map_err(|error| {
        format!(
            "cannot write {map} ({error}), so samples in {code} will have no names. Remove what is \
             at that path, and check that /tmp is writable."
        )
    })
}

/// The whole file, or only its start if it is something else.
fn read_elf(path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    (&file).take(4).read_to_end(&mut bytes)?;
    if bytes == b"\x7fELF" {
        file.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

/// Lines that stay inside `addresses` and never overlap, since perf would pick either.
fn lines(functions: &[Function<'_>], file_name: &[u8], addresses: Range<u64>) -> String {
    let mut text = String::new();
    let mut line = |Range { start, end }: Range<u64>, name: &[u8]| {
        let name = String::from_utf8_lossy(name).replace(char::is_control, "?");
        // perf skips a line whose name is shorter than three bytes.
        let _ = writeln!(text, "{:x} {:x} {name:3}", addresses.start + start, end - start);
    };
    let (size, mut covered) = (addresses.end - addresses.start, 0);
    for Function { offsets, name } in functions.iter().filter(|it| it.offsets.start < size) {
        if offsets.start - covered >= PADDING {
            line(covered..offsets.start, file_name);
        }
        covered = offsets.end.min(size);
        line(offsets.start..covered, name);
    }
    if covered < size {
        line(covered..size, file_name);
    }
    text
}

fn append(map: &Path, mut text: String) -> io::Result<()> {
    let mut file = sys::own_file::open(map)?;
    // Another writer, such as a JIT, may have been cut off in the middle of a line.
    let mut last = [b'\n'];
    file.read_at(&mut last, file.metadata()?.len().saturating_sub(1))?;
    if last != [b'\n'] {
        text.insert(0, '\n');
    }
    sys::without_write_signals(|| file.write_all(text.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_cover_the_range_and_nothing_beyond_it() {
        let functions =
            [(0x20..0x28, "f"), (0x30..0x40, "a\nb"), (0x80..0x200, "cut"), (0x200..0x210, "out")]
                .map(|(offsets, name)| Function { offsets, name: name.as_bytes() });
        assert_eq!(
            lines(&functions, b"x.so", 0x1000..0x1100),
            "1000 20 x.so\n1020 8 f  \n1030 10 a?b\n1040 40 x.so\n1080 80 cut\n"
        );
        assert_eq!(lines(&[], b"x.so", u64::MAX - 1..u64::MAX), "fffffffffffffffe 1 x.so\n");
    }
}
