//! Captures, pauses, and the other calls that steer collection.
#![forbid(unsafe_code)]

use super::first_use;
use super::process::Process;
use super::routing::close_gate;
use super::run::Run;
use crate::control::rule::{Kind, Level};
use crate::journal::Ending;
use crate::record::events;
use crate::record::recording::Recording;
use crate::record::threads::{self, GATE};

fn kind(is_pause: bool) -> Kind {
    if is_pause { Kind::Pause } else { Kind::Capture }
}

/// Takes a pause or else a capture. Returns the process's number, or 0 if nothing is held.
pub(crate) fn hold(is_pause: bool) -> u64 {
    let Some(process) = first_use::process() else { return 0 };
    let Some(mut control) = process.lock() else { return 0 };
    let was_on = control.level == Some(Level::On);
    control.rule.hold(kind(is_pause));
    process.apply(&mut control, true);
    // Even with no change, this thread may bring a GPU context of its own.
    if !is_pause && GATE.era().is_some() {
        if was_on {
            process.lanes.switch(Level::On, true);
        } else if control.rule.held_off() {
            process.lanes.notice_caller();
        }
    }
    process.number
}

pub(crate) fn release(number: u64, is_pause: bool) {
    let Some(process) = Process::numbered(number) else { return };
    let Some(mut control) = process.lock() else { return };
    control.rule.release(kind(is_pause));
    if control.level == Some(Level::On) && control.rule.level() != control.level {
        process.lanes.notice_caller();
    }
    process.apply(&mut control, true);
}

pub(crate) fn flush() {
    first_use::process().inspect(|process| process.flush());
}

pub(crate) fn detach() {
    let Some(process) = first_use::process() else { return };
    let Some(control) = process.lock() else { return };
    if let Some(run) = Run::latest_owned() {
        let live = !control.holders.is_empty();
        drop(control);
        if live {
            run.end(Ending::Detached);
        }
    } else if GATE.era().is_some() {
        threads::retire_caller(true, || ());
        process.lanes.finish(control.settings.flush_timeout, close_gate, || false);
    }
}

pub(crate) fn step() {
    // With nothing to record to, this takes no lock.
    let in_use = |process: &&Process| {
        !process.lanes.is_empty()
            || Recording::current().is_some()
            || Run::latest().is_some_and(|run| run.is_narrowed())
    };
    if let Some(process) = first_use::process().filter(in_use)
        && let Some(mut control) = process.lock()
    {
        events::step(control.rule.step());
        process.apply(&mut control, true);
    }
}

/// Whether events have anywhere to go, now or when collection comes on.
pub(crate) fn has_listener() -> bool {
    first_use::process().is_some_and(|process| {
        GATE.era().is_some() && (process.lanes.sinks() != 0 || Recording::current().is_some())
    })
}
