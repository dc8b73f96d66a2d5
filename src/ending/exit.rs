//! An exit that is stuck in our own hook.
//!
//! The hook ends the open scopes of the thread that exits, which no other thread can do. If a
//! profiler hangs in that call, the keeper exits in that thread's place. The program's remaining
//! hooks then still run, each once, and its streams are flushed.
#![forbid(unsafe_code)]

use std::sync::atomic::{AtomicI32, AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use crate::sys;

const NOT_BEGUN: u32 = 0;
const IN_PROFILER: u32 = 1;
/// One of the two threads goes on with the exit, and the other must not.
const SETTLED: u32 = 2;

#[derive(Default)]
pub(crate) struct Exit {
    stage: AtomicU32,
    status: AtomicI32,
    /// The keeper's token, once it has called `exit`.
    keeper: AtomicUsize,
}

impl Exit {
    /// Does `end_scopes` in our exit hook. Never returns if the other thread goes on with the exit.
    pub(crate) fn in_hook(&self, status: i32, end_scopes: impl FnOnce()) {
        let first = self.stage.compare_exchange(NOT_BEGUN, IN_PROFILER, SeqCst, SeqCst).is_ok();
        if first {
            self.status.store(status, SeqCst);
        }
        end_scopes();
        // The keeper settles it only here, since some C libraries let no second thread into `exit`.
        let is_keeper =
            self.keeper.compare_exchange(sys::thread_token(), 0, SeqCst, SeqCst).is_ok();
        if (first || is_keeper) && self.stage.swap(SETTLED, SeqCst) == SETTLED {
            loop {
                std::thread::sleep(Duration::MAX);
            }
        }
        sys::wake(&self.stage);
    }

    /// The keeper takes the exit over, if it is still stuck at the deadline.
    pub(super) fn rescue(&self, deadline: Instant) {
        if !sys::wait_until(&self.stage, deadline, |stage| stage != IN_PROFILER) {
            self.keeper.store(sys::thread_token(), SeqCst);
            sys::take_over_exit(self.status.load(SeqCst));
        }
    }
}
