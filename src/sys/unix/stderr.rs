//! Standard error, for as long as descriptor 2 is the file that the process was given.
//!
//! A daemon closes the descriptor, and the next file that it opens gets the number. That may happen
//! before its first call of ours, so the file is noted when our code is loaded.

use std::fs::File;
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;
use std::os::unix::fs::MetadataExt;
use std::sync::OnceLock;
use std::time::SystemTime;

use libc::STDERR_FILENO;

/// The device and inode, and the time of birth, since a deleted file's inode is used again.
type Identity = (u64, u64, Option<SystemTime>);

static ORIGINAL: OnceLock<Option<Identity>> = OnceLock::new();

#[used]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_os = "macos"), unsafe(link_section = ".init_array"))]
static ON_LOAD: extern "C" fn() = note_original;

extern "C" fn note_original() {
    // SAFETY: `errno` is this thread's own. C promises `main` that it starts at zero.
    unsafe {
        let errno = *super::system::errno();
        ORIGINAL.get_or_init(original);
        *super::system::errno() = errno;
    }
}

/// A library may be loaded long after the program has reused the descriptor. It therefore takes a
/// regular file for standard error only if that looks like a log.
fn original() -> Option<Identity> {
    // SAFETY: the calls take plain values, and a `stat` is plain data.
    let may_be_data = unsafe {
        let [mut stderr, mut stdout]: [libc::stat; 2] = std::mem::zeroed();
        libc::fstat(STDERR_FILENO, &mut stderr);
        libc::fstat(libc::STDOUT_FILENO, &mut stdout);
        stderr.st_mode & libc::S_IFMT == libc::S_IFREG
            && libc::fcntl(STDERR_FILENO, libc::F_GETFL) & libc::O_APPEND == 0
            && (stderr.st_dev, stderr.st_ino) != (stdout.st_dev, stdout.st_ino)
    };
    identity().filter(|_| !(may_be_data && super::loader::holds_loader_lock()))
}

fn identity() -> Option<Identity> {
    // SAFETY: the call takes plain values.
    let flags = unsafe { libc::fcntl(STDERR_FILENO, libc::F_GETFD) };
    // Closed; or it could not have survived an `exec`, so the program has opened it.
    if flags < 0 || flags & libc::FD_CLOEXEC != 0 {
        return None;
    }
    // SAFETY: the descriptor is only looked at, and never closed.
    let about = ManuallyDrop::new(unsafe { File::from_raw_fd(STDERR_FILENO) }).metadata().ok()?;
    Some((about.dev(), about.ino(), about.created().ok()))
}

/// Writes to standard error with no lock, allocation or signal, unless that would block.
pub(crate) fn write_stderr(text: &[u8]) {
    // Another constructor may call us before ours has run.
    if ORIGINAL.get_or_init(original).is_none_or(|original| Some(original) != identity()) {
        return;
    }
    let mut stderr = libc::pollfd { fd: STDERR_FILENO, events: libc::POLLOUT, revents: 0 };
    // SAFETY: both pointers are valid for the lengths given.
    super::mask::without_write_signals(|| unsafe {
        if libc::poll(&mut stderr, 1, 0) == 1 && stderr.revents == libc::POLLOUT {
            libc::write(stderr.fd, text.as_ptr().cast(), text.len());
        }
    });
}
