//! What each signal does to the session.
//!
//! The rule throughout: the program's handlers run as they would without us, and we finish only if
//! the process would have died.

mod action;
mod chain;
mod delivery;
#[cfg_attr(all(target_os = "linux", target_arch = "x86_64"), path = "stack_x86_64.rs")]
mod stack;

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use chain::Link;
pub(crate) use chain::{await_handlers, install, uninstall};
use delivery::Delivery;

use super::life::{Doom, Stage};
use crate::engine::{self, Run};
use crate::journal::{Ending, writer};
use crate::signals::Kind;
use crate::sys;

/// How long a signal from elsewhere holds the thread that it interrupts. Most finishes take less, so
/// the thread never runs again. But it may have a lock that the finish needs, and so must go on then.
const HOLD: Duration = Duration::from_millis(250);
/// Launchers such as `timeout` send one interrupt to both the process and its group.
const ECHO_MS: u64 = 200;
/// A program may handle a timer's signal a thousand times a second.
const BETWEEN_FLUSHES_MS: u64 = 250;

/// When the session's first fatal signal came.
static DOOMED_AT_MS: AtomicU64 = AtomicU64::new(0);

extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let Some(link) = Link::of(signal) else { return };
    // SAFETY: `errno` is this thread's own.
    let errno = unsafe { *sys::errno() };
    let delivery = Delivery::new(link, info, context);
    if matches!(link.kind, Kind::Request | Kind::FailedWrite) {
        on_request(&delivery);
    } else if signal != libc::SIGBUS || !writer::recover_from_fault(delivery.fault_address() as _) {
        stack::with_room(&delivery, on_fault);
    }
    // SAFETY: as above.
    unsafe { *sys::errno() = errno };
}

/// TERM, INT, PIPE and their like.
fn on_request(delivery: &Delivery) {
    let link = delivery.link;
    // The kernel does not let a default action kill process 1.
    if link.was_fatal() && link.is_on_top() && std::process::id() != 1 {
        return match Run::current() {
            Some(run) => on_fatal_request(&run, delivery),
            None => link.resend(),
        };
    }
    let now = monotonic_ms();
    let is_due = |last: u64| (now.saturating_sub(last) >= BETWEEN_FLUSHES_MS).then_some(now);
    if link.flushed_at_ms.fetch_update(SeqCst, SeqCst, is_due).is_ok() {
        Run::current().inspect(|run| run.flush_soon());
    }
    pass_on(delivery);
}

fn pass_on(delivery: &Delivery) {
    delivery.call_previous();
    if Run::current().is_some() {
        delivery.link.stand_in_if_given_up();
    }
}

fn on_fatal_request(run: &Run, delivery: &Delivery) {
    let link = delivery.link;
    let (own, in_profiler) = (delivery.is_from_this_thread(), engine::is_caller_inside());
    if own && in_profiler && link.kind == Kind::FailedWrite {
        // The write was a profiler's, in a call of ours. It fails, and the program lives.
        return;
    }
    // The finish waits for a thread that is inside a profiler, so that one is never held.
    let stays = own && !in_profiler;
    let _ = DOOMED_AT_MS.compare_exchange(0, monotonic_ms(), SeqCst, SeqCst);
    let doom = run.life.doom((!stays).then_some(link.signal as u8));
    if doom != Doom::Later {
        run.record(Ending::Signal(link.signal));
        run.wake();
    } else if link.signal == libc::SIGINT && is_impatient(run) {
        return die_at_once(link);
    }
    if doom == Doom::TooLate {
        link.resend();
    } else if stays {
        if hold(run, link, run.patience(), Stage::is_finished) {
            if doom == Doom::Later {
                run.await_death();
            }
            run.record(Ending::Signal(link.signal));
            link.resend();
        }
    } else if !in_profiler {
        hold(run, link, HOLD, |stage| !stage.awaits_death());
    }
}

/// Keeps the thread in the handler until `done`, or for `time`. False if a second Ctrl-C came, of
/// which the process then dies as the handler returns.
fn hold(run: &Run, link: &Link, time: Duration, done: fn(Stage) -> bool) -> bool {
    let deadline = Instant::now() + time;
    loop {
        let slice = deadline.min(Instant::now() + Duration::from_millis(10));
        if sys::wait_until(&run.life.0, slice, |word| done(Stage(word))) || slice == deadline {
            return true;
        }
        // The signal is blocked in its own handler, and there may be no other thread to take it.
        if link.signal == libc::SIGINT && sys::take_pending(link.signal) && is_impatient(run) {
            die_at_once(link);
            return false;
        }
    }
}

/// Whether an interrupt during the finish is a second Ctrl-C. An echo only hurries the finish.
fn is_impatient(run: &Run) -> bool {
    run.life.hurry();
    monotonic_ms().saturating_sub(DOOMED_AT_MS.load(SeqCst)) >= ECHO_MS
}

fn die_at_once(link: &Link) {
    link.restore_default();
    link.raise();
}

fn monotonic_ms() -> u64 {
    // SAFETY: a `timespec` is plain numbers, and the call writes only to it.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time);
        time
    };
    time.tv_sec as u64 * 1000 + time.tv_nsec as u64 / 1_000_000
}

/// SEGV, ABRT, TRAP and their like. The thread cannot go on, so it waits here for the finish.
fn on_fault(delivery: &Delivery) {
    let link = delivery.link;
    let sent = delivery.was_sent();
    // `abort` kills the process even if a handler returns.
    let aborting = link.signal == libc::SIGABRT && delivery.is_from_this_process();
    let ours_to_end = link.was_fatal() && (link.is_on_top() || !sent);
    if ours_to_end && sent && !aborting && std::process::id() == 1 {
        return;
    }
    if !ours_to_end {
        // Runtimes recover from faults, and Rust prints its stack overflow message.
        pass_on(delivery);
    }
    if let Some(run) = Run::current().filter(|_| ours_to_end || aborting) {
        let crash = Ending::Crashed { signal: link.signal, address: delivery.fault_address() };
        engine::abandon_caller();
        let doom = run.life.doom(None);
        if doom != Doom::Later {
            run.record(crash);
        }
        run.wake();
        run.await_finish();
        if doom != Doom::First {
            run.await_death();
        }
        run.record(crash);
        if !ours_to_end {
            // Whether the process now dies is up to whoever raised the signal.
            run.life.survive();
        }
    }
    if ours_to_end {
        delivery.resend();
    }
}

/// The keeper kills the process with the signal that doomed it. This returns only if another copy
/// of the crate takes the signal over.
pub(super) fn deliver(run: &Run, signal: u8) {
    if let Some(link) = Link::of(signal.into()) {
        run.record(Ending::Signal(link.signal));
        sys::unblock(link.signal);
        link.resend();
    }
}
