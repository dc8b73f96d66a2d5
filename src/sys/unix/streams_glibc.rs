//! The C streams that a collector logs to, with glibc.
//!
//! A stream of the program's must never be flushed. The program may be writing to it without its
//! lock, or a parent may hold the same bytes in its own copy of the buffer.

use std::ffi::{c_int, c_void};
use std::time::{Duration, Instant};

use libc::FILE;

unsafe extern "C" {
    fn _IO_list_lock();
    fn _IO_list_unlock();
    fn _IO_iter_begin() -> *mut c_void;
    fn _IO_iter_end() -> *mut c_void;
    fn _IO_iter_next(position: *mut c_void) -> *mut c_void;
    fn _IO_iter_file(position: *mut c_void) -> *mut FILE;
    fn ftrylockfile(stream: *mut FILE) -> c_int;
    fn funlockfile(stream: *mut FILE);
    fn __fwritable(stream: *mut FILE) -> c_int;
    fn __fpurge(stream: *mut FILE);
}

/// An open stream. The address alone would not do: once a stream is closed, the next one gets the
/// same address and often the same descriptor.
#[derive(Clone, Copy, PartialEq)]
struct Stream {
    address: usize,
    descriptor: c_int,
    file: (libc::dev_t, libc::ino_t),
}

impl Stream {
    /// `None` unless it can write to a regular file, and is none of the standard three.
    ///
    /// # Safety
    /// The stream is open.
    unsafe fn identify(stream: *mut FILE) -> Option<Self> {
        // SAFETY: the caller vouches for the stream, and a `stat` is plain data.
        unsafe {
            let (descriptor, mut about) = (libc::fileno(stream), std::mem::zeroed::<libc::stat>());
            let writes_to_a_file = descriptor > 2
                && __fwritable(stream) != 0
                && libc::fstat(descriptor, &mut about) == 0
                && about.st_mode & libc::S_IFMT == libc::S_IFREG;
            let file = (about.st_dev, about.st_ino);
            writes_to_a_file.then_some(Self { address: stream.addr(), descriptor, file })
        }
    }

    fn has_name_starting_with(&self, prefix: &str) -> bool {
        let path = std::fs::read_link(format!("/proc/self/fd/{}", self.descriptor));
        let name = path.as_ref().ok().and_then(|path| path.file_name());
        name.is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
    }

    /// Moves the stream to a high descriptor. A daemon closes them all, and would give a low number
    /// to a file of its own, into which the collector would then log.
    fn renumber(&self) {
        /// In glibc's `FILE`, which is part of its ABI, the descriptor follows this many words.
        const WORDS: usize = 14;
        // SAFETY: `each` passes open streams, and the field is changed under the stream's lock.
        each(|stream| unsafe {
            if Self::identify(stream) == Some(*self) && ftrylockfile(stream) == 0 {
                let field = stream.cast::<usize>().add(WORDS).cast::<c_int>();
                let high = (libc::getdtablesize().min(1024) - 16).max(self.descriptor);
                if *field == self.descriptor
                    && let new @ 0.. = libc::fcntl(self.descriptor, libc::F_DUPFD_CLOEXEC, high)
                {
                    libc::close(field.replace(new));
                }
                funlockfile(stream);
            }
        });
    }
}

/// Visits each stream, newest first. It stays open during the visit.
fn each(mut visit: impl FnMut(*mut FILE)) {
    // SAFETY: no stream is closed while the list is locked.
    unsafe {
        _IO_list_lock();
        let mut position = _IO_iter_begin();
        while position != _IO_iter_end() {
            visit(_IO_iter_file(position));
            position = _IO_iter_next(position);
        }
        _IO_list_unlock();
    }
}

/// All streams that can write to a regular file.
fn list() -> Vec<Stream> {
    // Allocating under the list's lock could deadlock with `fork`, which locks the allocator first.
    let mut streams = Vec::with_capacity(64);
    loop {
        let mut fits = true;
        // SAFETY: `each` passes open streams.
        each(|stream| match unsafe { Stream::identify(stream) } {
            Some(stream) if streams.len() < streams.capacity() => streams.push(stream),
            stream => fits &= stream.is_none(),
        });
        if fits {
            return streams;
        }
        streams = Vec::with_capacity(4 * streams.capacity());
    }
}

/// The streams that are known to be one library's.
pub(crate) struct Streams(Vec<Stream>);

impl Streams {
    /// Does `load`, and finds the library's streams. Those are the ones whose file name starts with
    /// `prefix`, and the ones that appeared meanwhile if no other thread could have opened them.
    ///
    /// The second result is true if none is known, but one of those left out may be the library's.
    pub(crate) fn of_library(prefix: &str, was_loaded: bool, load: impl FnOnce()) -> (Self, bool) {
        let (before, alone) = (list(), super::procfs::thread_count() == Some(1));
        load();
        if !was_loaded {
            list().iter().filter(|it| it.has_name_starting_with(prefix)).for_each(Stream::renumber);
        }
        let (known, others): (Vec<_>, Vec<_>) = list().into_iter().partition(|stream| {
            alone && !before.contains(stream) || stream.has_name_starting_with(prefix)
        });
        let doubt = known.is_empty() && others.iter().any(|it| was_loaded || !before.contains(it));
        (Self(known), doubt)
    }

    /// Visits those that are still open, and still lead to the same file.
    fn each(&self, mut visit: impl FnMut(*mut FILE)) {
        if self.0.is_empty() {
            return;
        }
        each(|stream| {
            let known = self.0.iter().find(|known| known.address == stream.addr());
            // SAFETY: `each` passes open streams.
            if known.is_some_and(|known| unsafe { Stream::identify(stream) } == Some(*known)) {
                visit(stream);
            }
        });
    }

    /// Writes out their buffers. A stream that another thread is using gets until the deadline.
    /// False if a write to one has ever failed.
    ///
    /// Does not allocate, since the program may have crashed inside the allocator.
    pub(crate) fn flush(&self, deadline: Instant) -> bool {
        loop {
            let (mut in_use, mut whole) = (false, true);
            // SAFETY: the stream is open, and is unlocked only if we locked it.
            self.each(|stream| unsafe {
                if ftrylockfile(stream) == 0 {
                    super::mask::without_write_signals(|| libc::fflush(stream));
                    whole &= libc::ferror(stream) == 0;
                    funlockfile(stream);
                } else {
                    in_use = true;
                }
            });
            if !in_use || Instant::now() >= deadline {
                return whole;
            }
            std::thread::sleep(Duration::from_micros(100));
        }
    }

    /// In a forked child, drops the parent's buffered lines, which the parent will write itself.
    pub(crate) fn forget_inherited(&self) {
        // SAFETY: the stream is open, and the child has no other thread.
        self.each(|stream| unsafe { __fpurge(stream) });
    }
}
