//! Memory: whether there is room, and what a child process inherits.

use std::ops::Deref;

/// Fails unless the process can map this many bytes and still use its heap. Under a limit such as
/// `ulimit -v`, the next small allocation would otherwise abort it.
pub(crate) fn ensure_room(bytes: usize) -> std::io::Result<()> {
    // What glibc's allocator maps at a time, once it cannot extend the heap.
    const HEAP: usize = 1 << 20;
    memmap2::MmapMut::map_anon(bytes + HEAP).map(drop)
}

/// Static memory that a child process finds zeroed, even after `_Fork` or `clone`, which run no fork
/// hook. That needs Linux 4.14. Elsewhere it is ordinary memory, which the hook must clear.
///
/// `T` must be valid as all zeroes, and start as that. The static is then among the program's
/// zeroed memory, where it has whole pages to itself.
#[cfg_attr(all(target_os = "linux", target_arch = "x86_64"), repr(align(4096)))]
#[cfg_attr(all(target_os = "linux", not(target_arch = "x86_64")), repr(align(65536)))]
pub(crate) struct ClearedOnFork<T>(pub(crate) T);

impl<T> ClearedOnFork<T> {
    /// Asks the kernel to clear it in every later child.
    pub(crate) fn arm(&'static self) {
        #[cfg(target_os = "linux")]
        // SAFETY: these pages hold nothing else, and zeroes are a valid `T`.
        unsafe {
            let start = std::ptr::from_ref(self).cast_mut().cast();
            libc::madvise(start, size_of::<Self>(), libc::MADV_WIPEONFORK)
        };
    }
}

impl<T> Deref for ClearedOnFork<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}
