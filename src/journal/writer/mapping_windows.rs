//! The file's mapping on Windows, which lets nobody cut a mapped file short.

use std::fs::File;
use std::io;

use memmap2::MmapRaw;

/// Whether a crash handler should rather write through a handle.
pub const CAN_FAULT: bool = false;

pub struct Mapping(MmapRaw);

impl Mapping {
    pub fn new(file: &File) -> io::Result<Self> {
        MmapRaw::map_raw(file).map(Self)
    }

    pub fn start(&self) -> *mut u8 {
        self.0.as_mut_ptr()
    }

    pub fn has_faulted(&self) -> bool {
        false
    }

    /// A view cannot be replaced while threads may write to it, so it lasts until the drop.
    pub fn release_file(&self) {}
}
