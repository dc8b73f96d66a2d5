//! One file for each profiler, behind one trait.

mod contract;
pub(crate) mod cuda;
pub(crate) mod itt;
pub(crate) mod nvtx;
pub(crate) mod perf;
mod uprof;

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

pub(crate) use contract::{Backend, Outcome};

use crate::config::Settings;

/// `None` if the profiler is not there; an error if it was asked for and cannot be used.
pub(crate) type Attached = Option<Result<&'static dyn Backend, String>>;

/// Looks for a profiler, once in each process. With none there it does not allocate.
type Attach = fn(&Settings) -> Attached;

/// The backends, in the order in which they start. They stop in reverse.
pub(crate) const ALL: &[(&str, Attach)] = &[
    // The capture range opens first, and the samplers start last.
    (nvtx::NAME, nvtx::attach),
    (cuda::NAME, cuda::attach),
    (itt::NAME, itt::attach),
    (uprof::NAME, uprof::attach),
    (perf::NAME, perf::attach),
];

fn attached(backend: impl Backend + 'static) -> &'static dyn Backend {
    Box::leak(Box::new(backend))
}

static LOCKING: AtomicU32 = AtomicU32::new(0);
static ORPHANED: AtomicBool = AtomicBool::new(false);

/// Runs vendor calls that take a process-wide lock, such as loading or creating a handle.
pub(crate) fn locking<T>(calls: impl FnOnce() -> T) -> T {
    LOCKING.fetch_add(1, SeqCst);
    let result = calls();
    LOCKING.fetch_sub(1, SeqCst);
    result
}

/// Whether a fork may have left a vendor's lock held by a thread that this process lacks.
pub(crate) fn orphaned() -> bool {
    ORPHANED.load(SeqCst)
}

/// Leaves all profilers alone from now on, in this process and its forks.
pub(crate) fn disown() {
    ORPHANED.store(true, SeqCst);
}

/// Runs in the child of a fork.
pub(crate) fn after_fork() {
    ORPHANED.fetch_or(LOCKING.load(SeqCst) > 0, SeqCst);
    cuda::after_fork();
}
