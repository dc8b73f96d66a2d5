//! Words, tables and texts from a file that nothing vouches for.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use crate::journal::format::Table;

/// Reads and never maps, because a mapped file that shrinks raises SIGBUS.
pub struct Source {
    file: File,
    pub bytes: u64,
}

impl Source {
    pub fn open(path: &Path) -> io::Result<Self> {
        // Opening a FIFO would wait for ever.
        let about = std::fs::metadata(path)?;
        if !about.is_file() {
            return Err(invalid("not a regular file; give the path of a .pgj file"));
        }
        Ok(Self { file: File::open(path)?, bytes: about.len() })
    }

    /// Whatever lies past the end of the file reads as zeros, which are never a record.
    pub fn bytes(&self, words: Range<usize>) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(8 * words.len());
        (&self.file).seek(SeekFrom::Start(8 * words.start as u64))?;
        (&self.file).take(8 * words.len() as u64).read_to_end(&mut bytes)?;
        bytes.resize(8 * words.len(), 0);
        Ok(bytes)
    }

    pub fn words(&self, words: Range<usize>) -> io::Result<Vec<u64>> {
        Ok(self.bytes(words)?.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect())
    }

    /// Whether the file is long enough to have these words.
    pub fn has(&self, words_before: usize) -> bool {
        8 * words_before as u64 <= self.bytes
    }

    /// A table's entries by id, and how many of them are unsound.
    pub fn table(&self, table: &Table) -> io::Result<(Vec<Option<Vec<u8>>>, u64)> {
        let mut index = self.words(table.index.clone())?;
        index.truncate(index.iter().rposition(|&entry| entry != 0).map_or(0, |last| last + 1));
        let data = self.bytes(table.data.clone())?;
        // Sound entries do not overlap, so together they are no larger than the table.
        let (mut room, mut unsound) = (data.len(), 0);
        let mut read = |entry: u64| {
            let start = 8 * u64::from((entry >> 16) as u32);
            let end = start + u64::from(entry as u16);
            let whole = entry >> 48 == 1 << 15 && 8 * table.data.start as u64 + end <= self.bytes;
            let bytes = data.get(usize::try_from(start).ok()?..usize::try_from(end).ok()?);
            let bytes = bytes.filter(|_| whole)?;
            room = room.checked_sub(bytes.len())?;
            Some(bytes.to_vec())
        };
        let entries = index.into_iter().map(|entry| {
            let bytes = read(entry);
            unsound += u64::from(entry != 0 && bytes.is_none());
            bytes
        });
        Ok((entries.collect(), unsound))
    }
}

pub fn invalid(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}

/// The text in a field that is padded with zeros.
pub fn text(field: &[u64]) -> String {
    let bytes: Vec<u8> = field.iter().flat_map(|word| word.to_le_bytes()).collect();
    String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned()
}
