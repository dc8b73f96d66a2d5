//! Whether this thread holds the loader's lock, which glibc keeps while it runs the constructors
//! and destructors of a library for `dlopen` and `dlclose`.

use std::ffi::{c_int, c_void};
use std::ops::Range;

unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        search: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> usize;
}

struct Search {
    loader: Range<usize>,
    passed_loader: bool,
    found: bool,
}

/// glibc does not say, so we look for the loader's code on our stack, with a caller of its own.
/// Before `main` it has none, and holds no lock. This takes some microseconds.
pub(crate) fn holds_loader_lock() -> bool {
    extern "C" fn visit(frame: *mut c_void, search: *mut c_void) -> c_int {
        // SAFETY: the unwinder passes a frame that lives during this call, and the search from below.
        let (address, search) = unsafe { (_Unwind_GetIP(frame), &mut *search.cast::<Search>()) };
        let in_loader = search.loader.contains(&address);
        search.found |= search.passed_loader && !in_loader && address != 0;
        search.passed_loader |= in_loader;
        search.found.into()
    }
    let mut search = Search { loader: loader(), passed_loader: false, found: false };
    // SAFETY: the unwinder only reads this thread's stack, and passes `search` on to `visit`.
    unsafe { _Unwind_Backtrace(visit, (&raw mut search).cast()) };
    search.found
}

/// The loader's addresses.
fn loader() -> Range<usize> {
    extern "C" fn visit(object: *mut libc::dl_phdr_info, _: usize, range: *mut c_void) -> c_int {
        // SAFETY: the loader passes one object with its segments, and the range from below.
        let (object, range) = unsafe { (&*object, &mut *range.cast::<Range<usize>>()) };
        if range.start != 0 && object.dlpi_addr as usize == range.start {
            // SAFETY: as above.
            let segments =
                unsafe { std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()) };
            let size = segments.iter().map(|segment| segment.p_vaddr + segment.p_memsz).max();
            range.end = range.start + size.unwrap_or(0) as usize;
        }
        0
    }
    // SAFETY: `getauxval` takes a plain value, and the range outlives the calls of `visit`.
    unsafe {
        let mut range = libc::getauxval(libc::AT_BASE) as usize..0;
        libc::dl_iterate_phdr(Some(visit), (&raw mut range).cast());
        range
    }
}
