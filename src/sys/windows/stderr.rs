//! Standard error, unless it has become a file other than the one that the process was given.

use std::ptr::null_mut;
use std::sync::OnceLock;

use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_TYPE_DISK, GetFileInformationByHandle, GetFileType, WriteFile,
};
use windows_sys::Win32::System::Console::{GetStdHandle, STD_ERROR_HANDLE, WriteConsoleW};

static ORIGINAL: OnceLock<Option<[u32; 3]>> = OnceLock::new();

#[used]
#[unsafe(link_section = ".CRT$XCT")]
static ON_LOAD: extern "C" fn() = note_original;

extern "C" fn note_original() {
    ORIGINAL.get_or_init(file_on_disk);
}

/// The volume and the number of the file behind standard error. `None` for a console or a pipe.
fn file_on_disk() -> Option<[u32; 3]> {
    // SAFETY: the information is plain data, and a bad handle only fails the calls.
    unsafe {
        let stderr = GetStdHandle(STD_ERROR_HANDLE);
        let mut about: BY_HANDLE_FILE_INFORMATION = std::mem::zeroed();
        (GetFileType(stderr) == FILE_TYPE_DISK).then(|| {
            GetFileInformationByHandle(stderr, &mut about);
            [about.dwVolumeSerialNumber, about.nFileIndexHigh, about.nFileIndexLow]
        })
    }
}

/// Writes one line to standard error with no lock or allocation.
pub(crate) fn write_stderr(text: &[u8]) {
    if file_on_disk().is_some_and(|file| Some(file) != *ORIGINAL.get_or_init(file_on_disk)) {
        return;
    }
    // A console would read bytes in its own code page.
    let (mut wide, mut length, mut written) = ([0_u16; 2048], 0, 0);
    let units = text.utf8_chunks().flat_map(|chunk| chunk.valid().encode_utf16());
    for (place, unit) in wide.iter_mut().zip(units) {
        (*place, length) = (unit, length + 1);
    }
    // SAFETY: both buffers are valid for the lengths given, and a bad handle only fails the calls.
    unsafe {
        let stderr = GetStdHandle(STD_ERROR_HANDLE);
        if WriteConsoleW(stderr, wide.as_ptr(), length, &mut written, null_mut()) == 0 {
            WriteFile(stderr, text.as_ptr(), text.len() as u32, &mut written, null_mut());
        }
    }
}
