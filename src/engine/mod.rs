//! What stands behind the public guards.
//!
//! Events (scopes, marks, counters) go from the user's thread straight to the profilers, through
//! the gate. Control (start, stop, flush, finish) follows the rule, and goes through the lanes.

mod cuda;
mod events;
mod gate;
mod journal;
mod lane;
mod latest;
mod local;
mod modules;
mod names;
mod process;
mod rule;
mod run;
mod scopes;
mod sinks;
pub(crate) mod spans;
mod threads;
mod tools;

use std::fmt;
// The model-checked files take these from here, where tests/model puts loom's.
use std::sync::{Mutex, atomic};

#[cfg(feature = "cust")]
pub(crate) use cuda::ContextGuard;
pub(crate) use events::Range;
#[cfg(windows)]
pub(crate) use latest::Reading;
pub(crate) use modules::Module;
use process::Process;
pub(crate) use process::before_exit;
use rule::{Kind, Level};
pub(crate) use run::{Run, Session};
pub(crate) use scopes::{Entered, Scope, Site};
pub(crate) use threads::abandon_caller;
#[cfg(unix)]
pub(crate) use threads::is_caller_inside;
use threads::{GATE, Pass};

use crate::journal::Ending;

/// Lets the calling thread through the gate, if anything records.
fn admit() -> Option<(Pass, sinks::Sinks)> {
    Process::get()?;
    let era = GATE.era()?;
    let sinks = Some(sinks::current()).filter(|sinks| *sinks != 0)?;
    Some((Pass::get(era, sinks)?, sinks))
}

/// A capture or a pause.
pub(crate) struct Guard(Option<(&'static Process, Kind)>);

impl Guard {
    pub(crate) fn capture() -> Self {
        Self::hold(Kind::Capture)
    }

    pub(crate) fn pause() -> Self {
        Self::hold(Kind::Pause)
    }

    fn hold(kind: Kind) -> Self {
        Self(Process::get().map(|process| {
            let mut control = process.lock();
            let was_on = control.level == Some(Level::On);
            control.rule.hold(kind);
            process.apply(&mut control, true);
            // Even with no change, this thread may bring a CUDA context of its own.
            if kind == Kind::Capture && GATE.era().is_some() {
                if was_on {
                    process.tools.switch(Level::On, true);
                } else if control.rule.held_off() {
                    process.tools.notice_caller();
                }
            }
            (process, kind)
        }))
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        if let Some((process, kind)) = self.0.filter(|(process, _)| process.is_current()) {
            let mut control = process.lock();
            control.rule.release(kind);
            if control.level == Some(Level::On) && control.rule.level() != control.level {
                process.tools.notice_caller();
            }
            process.apply(&mut control, true);
        }
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

pub(crate) fn flush() {
    if let Some(process) = Process::get().filter(|_| GATE.era().is_some()) {
        if process.tools.lanes().any(lane::Lane::is_on) {
            process.tools.notice_caller();
        }
        process.tools.flush();
    }
}

pub(crate) fn detach() {
    let Some(process) = Process::get() else { return };
    let control = process.lock();
    if let Some(run) = process.run() {
        let live = control.has_session;
        drop(control);
        if live {
            run.end(Ending::Detached);
        }
    } else if GATE.era().is_some() {
        threads::retire_caller(true, || ());
        process.tools.finish(control.settings.flush_timeout, || false);
    }
}

pub(crate) fn step() {
    let counted = |run: &Run| run.journal().is_some() || run.settings.steps.is_some();
    let in_use = |process: &&Process| {
        !process.tools.is_empty() || process.run().is_some_and(|run| counted(&run))
    };
    if let Some(process) = Process::get().filter(in_use) {
        let mut control = process.lock();
        events::step(control.rule.step());
        process.apply(&mut control, true);
    }
}
