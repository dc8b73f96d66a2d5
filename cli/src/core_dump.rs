//! For a process whose crash is expected, and so not worth a core dump.

/// Keeps this process from dumping core. Linux pipes a dump to its crash reporter even under a
/// limit of 0, but not under a limit of 1.
#[cfg(unix)]
pub fn forbid() {
    for bytes in [0, 1] {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: both calls take a pointer to a live `rlimit`. A refusal changes nothing.
        unsafe {
            libc::getrlimit(libc::RLIMIT_CORE, &mut limit);
            limit.rlim_cur = bytes;
            libc::setrlimit(libc::RLIMIT_CORE, &limit);
        }
    }
}

/// Windows writes none unless it is asked to.
#[cfg(windows)]
pub fn forbid() {}
