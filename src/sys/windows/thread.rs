//! Our own threads.

use std::ffi::c_void;
use std::io;
use std::os::windows::io::AsRawHandle;
use std::thread::JoinHandle;
use std::time::Instant;

use windows_sys::Win32::Foundation::{
    CloseHandle, ERROR_INVALID_PARAMETER, GetLastError, WAIT_OBJECT_0,
};
use windows_sys::Win32::System::Threading::{OpenThread, THREAD_SYNCHRONIZE, WaitForSingleObject};

/// A thread of ours. Dropping this lets it run on.
pub(crate) struct Thread(JoinHandle<()>);

pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<Thread> {
    std::thread::Builder::new().name(name.to_owned()).spawn(work).map(Thread)
}

impl Thread {
    /// Waits until the thread is gone, but not past the deadline.
    pub(crate) fn join(self, deadline: Instant) {
        // A thread needs that lock to end.
        if !holds_loader_lock() {
            let left = deadline.saturating_duration_since(Instant::now());
            // SAFETY: the handle lives as long as `self`.
            unsafe { WaitForSingleObject(self.0.as_raw_handle(), left.as_millis() as u32) };
        }
    }
}

/// Whether this thread is inside a DLL's entry point, during which no other can start or end.
pub(crate) fn holds_loader_lock() -> bool {
    // The SDK need not have an import library for these functions.
    #[cfg_attr(not(target_arch = "x86"), link(name = "ntdll", kind = "raw-dylib"))]
    #[cfg_attr(
        target_arch = "x86",
        link(name = "ntdll", kind = "raw-dylib", import_name_type = "undecorated")
    )]
    unsafe extern "system" {
        safe fn RtlGetCurrentPeb() -> *const *mut c_void;
        fn RtlIsCriticalSectionLockedByThread(lock: *mut c_void) -> i32;
    }
    const LOADER_LOCK: usize = if cfg!(target_pointer_width = "64") { 0x110 } else { 0xA0 };
    // SAFETY: the process's block has pointed to the lock from this offset in every Windows.
    unsafe { RtlIsCriticalSectionLockedByThread(*RtlGetCurrentPeb().byte_add(LOADER_LOCK)) != 0 }
}

/// Names the calling thread for [`has_thread_ended`]. Never 0.
pub(crate) fn thread_identity() -> u64 {
    super::system::thread_id()
}

/// True only if that thread will run no more code.
pub(crate) fn has_thread_ended(identity: u64) -> bool {
    // SAFETY: the calls take plain values, and the handle is closed once.
    unsafe {
        let thread = OpenThread(THREAD_SYNCHRONIZE, 0, identity as u32);
        if thread.is_null() {
            return GetLastError() == ERROR_INVALID_PARAMETER;
        }
        let ended = WaitForSingleObject(thread, 0) == WAIT_OBJECT_0;
        CloseHandle(thread);
        ended
    }
}

/// A program here ends by `ExitProcess`, whatever threads are left. So nothing needs watching.
pub(crate) fn await_our_other_threads(_: Instant) -> bool {
    true
}

pub(crate) fn status_if_program_ended() -> Option<i32> {
    None
}

pub(crate) fn forget_threads() {}
