//! The C streams that a collector logs to.
//!
//! Windows cannot list streams. But each of its C libraries gives a new stream the first free place
//! in a table, and never frees a place. So we can learn where the collector's will be.

use std::ffi::{c_char, c_int, c_void};
use std::time::Instant;

use windows_sys::Win32::Storage::FileSystem::GetFinalPathNameByHandleW;

use super::library::Library;
use crate::sys::address::typed;

type OnStream = unsafe extern "C" fn(*mut c_void) -> c_int;

/// Each C library has streams of its own, and the collector's need not be ours.
#[derive(Clone, Copy)]
struct CLibrary {
    open: unsafe extern "C" fn(*const c_char, *const c_char) -> *mut c_void,
    close: OnStream,
    flush: OnStream,
    descriptor: OnStream,
    handle: unsafe extern "C" fn(c_int) -> *mut c_void,
}

impl CLibrary {
    fn named(name: &str) -> Option<Self> {
        let library = Library::open(name.as_ref()).ok()?;
        // SAFETY: each field has the type of the function of that name.
        unsafe {
            Some(Self {
                open: typed(library.symbol(c"fopen")?),
                close: typed(library.symbol(c"fclose")?),
                flush: typed(library.symbol(c"fflush")?),
                descriptor: typed(library.symbol(c"_fileno")?),
                handle: typed(library.symbol(c"_get_osfhandle")?),
            })
        }
    }

    /// Where the next few streams will be.
    fn free_places(&self) -> Vec<usize> {
        // SAFETY: both texts end in NUL.
        let opened = [(); 4].map(|()| unsafe { (self.open)(c"NUL".as_ptr(), c"r".as_ptr()) });
        let opened = opened.into_iter().filter(|stream| !stream.is_null());
        // SAFETY: we have just opened the stream.
        let close = |stream: &*mut c_void| _ = unsafe { (self.close)(*stream) };
        opened.inspect(close).map(|stream| stream as usize).collect()
    }
}

struct Stream {
    library: CLibrary,
    place: usize,
}

impl Stream {
    /// Whether the place holds a stream whose file name starts with `prefix`.
    fn has_name_starting_with(&self, prefix: &str) -> bool {
        let mut path = [0; 1024];
        // SAFETY: the place is never freed, and the buffer has the length given.
        let length = unsafe {
            let descriptor = (self.library.descriptor)(self.place as *mut c_void);
            if descriptor < 0 {
                return false;
            }
            let handle = (self.library.handle)(descriptor);
            GetFinalPathNameByHandleW(handle, path.as_mut_ptr(), path.len() as u32, 0)
        };
        let path = path.get(..length as usize).unwrap_or_default();
        let name = path.rsplit(|unit| *unit == u16::from(b'\\')).next().unwrap_or_default();
        name.iter().copied().take(prefix.len()).eq(prefix.encode_utf16())
    }
}

/// The streams that are known to be one library's.
pub(crate) struct Streams {
    known: Vec<Stream>,
    prefix: &'static str,
}

impl Streams {
    /// Does `load`, and finds the library's streams: the ones that appeared meanwhile, and whose
    /// file name starts with `prefix`.
    ///
    /// The second result is true if none is known, but the library may have one.
    pub(crate) fn of_library(
        prefix: &'static str,
        was_loaded: bool,
        load: impl FnOnce(),
    ) -> (Self, bool) {
        let libraries = ["ucrtbase.dll", "msvcrt.dll"].into_iter().filter_map(CLibrary::named);
        let before = Vec::from_iter(libraries.map(|library| (library, library.free_places())));
        load();
        let (mut known, mut doubt) = (Vec::new(), was_loaded);
        for (library, places) in before {
            let still_free = library.free_places();
            for place in places.into_iter().filter(|place| !still_free.contains(place)) {
                let stream = Stream { library, place };
                known.extend(stream.has_name_starting_with(prefix).then_some(stream));
                doubt = true;
            }
        }
        doubt &= known.is_empty();
        (Self { known, prefix }, doubt)
    }

    /// Writes out their buffers. False if that fails.
    pub(crate) fn flush(&self, _deadline: Instant) -> bool {
        let still_open = self.known.iter().filter(|it| it.has_name_starting_with(self.prefix));
        // SAFETY: the place is never freed, and flushing an empty one does nothing.
        still_open.filter(|it| unsafe { (it.library.flush)(it.place as _) } != 0).count() == 0
    }

    pub(crate) fn forget_inherited(&self) {}
}
