//! The session's thread. It calls no profiler, takes no lock and does not allocate, so nothing that
//! goes wrong elsewhere can stop it from keeping the deadline.
#![forbid(unsafe_code)]

use std::time::{Duration, Instant};

use super::hooks;
use super::life::Stage;
use crate::engine::Run;
use crate::sys;

pub(crate) fn keep(run: &Run) {
    while !run.life.stage().is_ending() {
        let next = Instant::now() + run.patrol();
        sys::wait_until(&run.life.0, next, |word| Stage(word).is_ending());
    }
    run.finish();
    if let Some(signal) = run.life.finish() {
        hooks::deliver(run, signal);
        run.life.survive();
    }
    run.wake();
    run.exit.rescue(Instant::now() + run.patience());
    // Our other threads now end, unless one is stuck in a profiler. That one must not keep the
    // process alive, so we stay to watch until a later session's keeper takes over.
    while !sys::await_our_other_threads(Instant::now() + Duration::from_millis(250))
        && !run.has_successor()
    {
        if let Some(status) = sys::status_if_program_ended() {
            sys::exit_for_program(status);
        }
    }
}
