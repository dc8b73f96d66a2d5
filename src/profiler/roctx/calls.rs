//! The ROCTx library, found in the process at run time.

use std::ffi::CStr;
use std::path::PathBuf;

use once_cell::race::OnceBox;

use super::abi::*;
use crate::sys::{self, Address, Library, typed};

/// The newest first. The last two are roctracer's, which cannot pause.
const LIBRARIES: [&str; 5] = [
    "librocprofiler-sdk-roctx.so.1",
    "librocprofiler-sdk-roctx.so.0",
    "librocprofiler-sdk-roctx.so",
    "libroctx64.so.4",
    "libroctx64.so",
];
const ALL_THREADS: u64 = 0;

struct Functions {
    mark: pg_roctxMarkA,
    push: pg_roctxRangePushA,
    pop: pg_roctxRangePop,
    start: pg_roctxRangeStartA,
    stop: pg_roctxRangeStop,
    name_thread: pg_roctxNameOsThread,
    pause: pg_roctxProfilerPause,
    resume: pg_roctxProfilerResume,
}

static FUNCTIONS: OnceBox<Functions> = OnceBox::new();

/// Takes the functions that `lookup` finds. False if those are not a ROCTx library's.
fn bind(lookup: impl Fn(&CStr) -> Option<Address>) -> bool {
    macro_rules! get {
        ($name:literal) => {
            // SAFETY: each field has the type that vendor/roctx.h gives this name.
            lookup($name).and_then(|address| unsafe { typed(address) })
        };
    }
    let functions = Functions {
        mark: get!(c"roctxMarkA"),
        push: get!(c"roctxRangePushA"),
        pop: get!(c"roctxRangePop"),
        start: get!(c"roctxRangeStartA"),
        stop: get!(c"roctxRangeStop"),
        name_thread: get!(c"roctxNameOsThread"),
        pause: get!(c"roctxProfilerPause"),
        resume: get!(c"roctxProfilerResume"),
    };
    let is_roctx = functions.push.is_some() && functions.pop.is_some();
    is_roctx.then(|| FUNCTIONS.get_or_init(|| Box::new(functions))).is_some()
}

fn bind_to(library: Library) -> bool {
    bind(|name| library.symbol(name))
}

/// Whether the process has a ROCTx library already.
pub(super) fn find_loaded() -> bool {
    LIBRARIES.into_iter().filter_map(Library::loaded).any(bind_to) || bind(sys::global)
}

/// Loads one from the library path, or else from the ROCm installation.
pub(super) fn load() -> bool {
    let rocm = PathBuf::from(sys::variable("ROCM_PATH").unwrap_or_else(|| "/opt/rocm".into()));
    let paths = LIBRARIES.into_iter().flat_map(|name| [name.into(), rocm.join("lib").join(name)]);
    paths.filter_map(|path: PathBuf| Library::open(path.as_os_str()).ok()).any(bind_to)
}

/// Calls the library's function, if it has one.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: the library is never unloaded. Each argument is a value, or a text that ends in NUL
        // and outlives the call.
        FUNCTIONS.get().and_then(|all| all.$function).map(|call| unsafe { call($($argument),*) })
    };
}

pub(super) fn mark(name: &CStr) {
    call!(mark(name.as_ptr()));
}

pub(super) fn push(name: &CStr) {
    call!(push(name.as_ptr()));
}

pub(super) fn pop() {
    call!(pop());
}

pub(super) fn start_range(name: &CStr) -> u64 {
    call!(start(name.as_ptr())).unwrap_or(0)
}

pub(super) fn stop_range(id: u64) {
    call!(stop(id));
}

pub(super) fn name_thread(name: &CStr) {
    call!(name_thread(name.as_ptr()));
}

pub(super) fn pause() -> Option<i32> {
    call!(pause(ALL_THREADS))
}

pub(super) fn resume() -> Option<i32> {
    call!(resume(ALL_THREADS))
}
