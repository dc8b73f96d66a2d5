//! The vendors' ABIs and the operating system, behind thin wrappers.

#[rustfmt::skip]
#[allow(non_camel_case_types, non_snake_case, non_upper_case_globals, dead_code)]
pub(crate) mod bindings;
pub(crate) mod cuda;
#[cfg(target_os = "linux")]
pub(crate) mod fifo;
pub(crate) mod fork_page;
pub(crate) mod itt;
pub(crate) mod nvtx;
#[cfg(target_os = "linux")]
pub(crate) mod own_file;
pub(crate) mod uprof;
pub(crate) mod watch;

#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod os;

pub(crate) use os::*;

use std::ffi::{CStr, OsString, c_char, c_void};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

/// The address of a function in another library.
pub(crate) type Address = NonNull<c_void>;

/// A variable's value, unless it is blank or the program runs with more rights than its caller.
pub(crate) fn variable(name: &str) -> Option<OsString> {
    let value = std::env::var_os(name)?;
    (!value.as_encoded_bytes().trim_ascii().is_empty() && !is_setuid()).then_some(value)
}

/// A function listed in `vendor/weak.c`, if it was linked into the program.
pub(crate) fn linked(name: &CStr) -> Option<Address> {
    unsafe extern "C" {
        #[link_name = env!("PROFGUARD_SHIM")]
        fn lookup(name: *const c_char) -> *mut c_void;
    }
    // SAFETY: the shim only reads the NUL-terminated name.
    NonNull::new(unsafe { lookup(name.as_ptr()) })
}

/// Gives an address its type.
///
/// # Safety
/// `F` is the function's true type, as a function pointer or an `Option` of one.
pub(crate) unsafe fn typed<F: Copy>(address: Address) -> F {
    const { assert!(size_of::<F>() == size_of::<Address>()) };
    // SAFETY: the sizes agree, and the caller vouches for the type.
    unsafe { std::mem::transmute_copy(&address) }
}

/// Blocks until `word` satisfies `done`; false if the deadline came first. Async-signal-safe.
pub(crate) fn wait_until(word: &AtomicU32, deadline: Instant, done: impl Fn(u32) -> bool) -> bool {
    loop {
        let value = word.load(Ordering::SeqCst);
        if done(value) {
            return true;
        }
        let left = deadline.saturating_duration_since(Instant::now());
        if left.is_zero() {
            return false;
        }
        wait(word, value, left);
    }
}

/// Fails unless the process can map this many bytes and still use its heap. Under a limit such as
/// `ulimit -v`, the next small allocation would otherwise abort it.
pub(crate) fn ensure_room(bytes: usize) -> std::io::Result<()> {
    // What glibc's allocator maps at a time, once it cannot extend the heap.
    const HEAP: usize = 1 << 20;
    memmap2::MmapMut::map_anon(bytes + HEAP).map(drop)
}

/// Loads a profiler's library from the path in a variable, and says what is wrong if it cannot.
pub(crate) fn load_tool(variable: &str, path: &std::ffi::OsStr) -> Result<Library, String> {
    Library::open(path).map_err(|cause| {
        let path = std::path::Path::new(path);
        // For another architecture's file, the loader's own words are "No such file".
        let advice = if path.is_file() {
            "The file exists, so it is no shared library, is built for another architecture, or \
             needs a library that is missing"
        } else {
            "There is no such file"
        };
        format!(
            "{variable} names {}, which did not load ({cause}). {advice}: correct or unset the \
             variable.",
            path.display()
        )
    })
}
