//! Intel's ITT, which VTune and Advisor collect.

use std::ffi::OsStr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use once_cell::race::OnceBox;

use super::{Attached, Backend, Outcome};
use crate::config::Settings;
use crate::log;
use crate::sys::streams::Streams;
use crate::sys::{self, itt};

pub(crate) const NAME: &str = "itt";
const VARIABLE: &str =
    if cfg!(target_pointer_width = "64") { "INTEL_LIBITTNOTIFY64" } else { "INTEL_LIBITTNOTIFY32" };

/// How Intel's reference collector begins the name of its log.
const LOG_NAME: &str = "libittnotify_refcol_";

/// The streams that are known to be the collector's. Intel's reference collector logs to one, and
/// does not flush it even on detach.
static LOGS: OnceBox<Streams> = OnceBox::new();
static DETACHED: AtomicBool = AtomicBool::new(false);
static FRAME_BEGAN: AtomicU64 = AtomicU64::new(0);

pub(super) fn attach(settings: &Settings) -> Attached {
    let Some(path) = sys::variable(VARIABLE) else {
        let absent =
            || format!("{VARIABLE} is not set. Run under VTune, or name a collector there.");
        return settings.names(NAME).then(|| Err(absent()));
    };
    let logs = LOGS.get_or_try_init(|| super::locking(|| load(&path)).map(Box::new));
    Some(logs.map(|logs| super::attached(Itt { logs })))
}

fn load(path: &OsStr) -> Result<Streams, String> {
    let mut loaded = Ok(false);
    let (logs, doubt) = Streams::of_library(LOG_NAME, itt::is_initialized(), || {
        // ITT itself would fail in silence, and accepts any library as a collector.
        loaded = sys::load_tool(VARIABLE, path).map(|library| {
            let entries = [c"__itt_api_init", c"__itt_api_version"];
            entries.iter().any(|entry| library.symbol(entry).is_some())
                && itt::initialize(&library, path.as_ref())
        });
    });
    if !loaded? {
        return Err(format!(
            "{VARIABLE} names {}, which is not an ITT collector. Name VTune's \
             ittnotify_collector library, or unset the variable.",
            path.display()
        ));
    }
    if doubt {
        log::warn(format_args!(
            "{NAME}: cannot tell the collector's C streams from the program's, so none is flushed. \
             If it logs to one, a signal or a crash loses the end of that log. Where possible, \
             start the session before other threads and before other users of ITT."
        ));
    }
    Ok(logs)
}

/// Whether the collector is gone for good.
pub(crate) fn is_detached() -> bool {
    DETACHED.load(Relaxed)
}

/// Reports the time since the last frame, or since collection came on, as a frame.
pub(crate) fn end_frame() {
    let now = itt::timestamp();
    let began = FRAME_BEGAN.swap(now, Relaxed);
    // With no session, nothing marks the start of the first frame.
    itt::submit_frame(if began == 0 { now } else { began }, now);
}

/// A full buffer is written out in mid-line, and the child's lines would land in that gap.
pub(crate) extern "C" fn before_fork() {
    if let Some(logs) = LOGS.get() {
        logs.flush(Instant::now());
    }
}

/// Runs in the child of a fork, while it has one thread.
pub(crate) fn after_fork() {
    if let Some(logs) = LOGS.get() {
        logs.forget_inherited();
    }
}

struct Itt {
    logs: &'static Streams,
}

impl Backend for Itt {
    fn start(&self, _: Instant) -> Outcome {
        if is_detached() {
            return Err("an earlier session detached the collector, which cannot be undone. Use \
                        one session, or set PROFGUARD_DETACH=never."
                .to_owned());
        }
        itt::resume();
        FRAME_BEGAN.store(itt::timestamp(), Relaxed);
        Ok(())
    }

    fn stop(&self, _: Instant) -> Outcome {
        if !is_detached() {
            itt::pause();
        }
        Ok(())
    }

    fn flush(&self, deadline: Instant) -> Outcome {
        if self.logs.flush(deadline) {
            return Ok(());
        }
        Err("the collector could not write all of its log. Check the free space, and the limit on \
             file size (ulimit -f)."
            .to_owned())
    }

    fn finish(&self, owner: bool, deadline: Instant) -> Outcome {
        // First save what there is, in case the detach never returns.
        self.logs.flush(deadline);
        if owner && !DETACHED.swap(true, Relaxed) {
            itt::detach();
        }
        self.flush(deadline)
    }

    fn tick(&self) -> Outcome {
        self.flush(Instant::now() + self.period())
    }

    fn is_shared(&self) -> bool {
        true
    }
}
