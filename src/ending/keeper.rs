//! The session's thread. It calls no profiler, takes no lock and does not allocate, so nothing that
//! goes wrong elsewhere can stop it from keeping the deadline.
#![forbid(unsafe_code)]

use std::time::{Duration, Instant};

use super::hooks;
use super::life::Stage;
use super::session::{self, Session};
use crate::sys;

pub(crate) fn keep(session: &dyn Session) {
    while !session.life().stage().is_ending() {
        let next = Instant::now() + session.tick();
        sys::wait_until(&session.life().0, next, |word| Stage(word).is_ending());
    }
    session.finish();
    if let Some(signal) = session.life().finish() {
        hooks::deliver(session, signal);
        session.life().survive();
    }
    session.wake();
    session.exit().rescue(Instant::now() + session.patience());
    // Our other threads now end, unless one is stuck in a profiler. That one must not keep the
    // process alive, so we stay to watch until a later session's keeper takes over.
    let has_successor =
        || session::current().is_some_and(|it| !std::ptr::eq(it.life(), session.life()));
    while !sys::await_our_other_threads(Instant::now() + Duration::from_millis(250))
        && !has_successor()
    {
        if let Some(status) = sys::status_if_program_ended() {
            sys::exit_for_program(status);
        }
    }
}
