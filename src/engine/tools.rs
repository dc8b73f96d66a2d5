//! The profilers that this process has found.
#![forbid(unsafe_code)]

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::lane::{FINISH, FLUSH, Lane};
use super::rule::Level;
use super::sinks::{ITT, NVTX, Sinks};
use super::threads;
use crate::backend::{self, ALL, Backend};
use crate::config::Settings;
use crate::{Outcome, log};

#[derive(Default)]
pub(super) struct Tools([OnceLock<Lane>; ALL.len()]);

impl Tools {
    /// Looks for each profiler that the settings allow.
    pub(super) fn attach(&self, settings: &Settings) {
        for (lane, &(name, attach)) in self.0.iter().zip(ALL) {
            if settings.allows(name)
                && !backend::orphaned()
                && let Some(attached) = attach(settings)
            {
                lane.get_or_init(|| Lane::new(name, attached));
            }
        }
    }

    /// The lane of a backend that the program asked for by name, detected or not.
    pub(super) fn enlist(
        &self,
        name: &'static str,
        backend: &'static dyn Backend,
    ) -> Option<&Lane> {
        let index = ALL.iter().position(|known| known.0 == name)?;
        Some(self.0[index].get_or_init(|| Lane::new(name, Ok(backend))))
    }

    fn all(&self) -> impl DoubleEndedIterator<Item = &Lane> {
        self.0.iter().filter_map(OnceLock::get)
    }

    /// The lanes whose profiler is there, in the order in which they start.
    pub(super) fn lanes(&self) -> impl DoubleEndedIterator<Item = &Lane> {
        self.all().filter(|lane| lane.works())
    }

    pub(super) fn lane(&self, name: &str) -> Option<&Lane> {
        self.lanes().find(|lane| lane.name == name)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.lanes().next().is_none()
    }

    pub(super) fn sinks(&self) -> Sinks {
        let itt = self.lane(backend::itt::NAME).is_some() && !backend::itt::is_detached();
        let nvtx = self.lane(backend::nvtx::NAME).is_some();
        (if itt { ITT } else { 0 }) | if nvtx { NVTX } else { 0 }
    }

    pub(super) fn outcomes(&self) -> Vec<Outcome> {
        self.all().map(|lane| Outcome { name: lane.name, problem: lane.problem() }).collect()
    }

    /// Tells each profiler of a change, one after the other. The keeper must not wait; anyone else
    /// does, and has their thread noticed.
    pub(super) fn switch(&self, level: Level, wait: bool) {
        let switch = |lane: &Lane| {
            let news = wait && level == Level::On && lane.notice_caller();
            if lane.switch(level, news) && wait {
                lane.wait();
            }
        };
        if level == Level::On {
            self.lanes().for_each(switch)
        } else {
            self.lanes().rev().for_each(switch)
        }
    }

    /// Lets the backends look at the calling thread.
    pub(super) fn notice_caller(&self) {
        self.lanes().for_each(|lane| _ = lane.notice_caller());
    }

    pub(super) fn flush(&self) {
        self.lanes().for_each(|lane| lane.order(FLUSH));
        self.lanes().for_each(Lane::wait);
    }

    /// Closes the gate and finishes all profilers side by side, within the timeout, or within
    /// three seconds if `hurried`. Where the lanes have threads, this neither locks nor allocates.
    pub(super) fn finish(&self, timeout: Duration, hurried: impl Fn() -> bool) {
        let began = Instant::now();
        if !threads::close_gate(began + timeout / 4) {
            // We cannot tell which of the two it is.
            let with_events = [backend::itt::NAME, backend::nvtx::NAME];
            with_events.into_iter().filter_map(|name| self.lane(name)).for_each(Lane::suspect);
            log::warn(format_args!("a thread is stuck in a profiler's call; finishing without it"));
        }
        let settles = |lane: &Lane, until: Instant| {
            let slice = || until.min(Instant::now() + Duration::from_millis(100));
            while !lane.is_stuck() && !lane.is_done_by(slice()) {
                if Instant::now() >= until || hurried() && began.elapsed().as_secs() >= 3 {
                    return false;
                }
            }
            true
        };
        let inner = || self.lanes().rev().filter(|lane| !lane.encloses_others());
        inner().for_each(|lane| lane.order(FINISH));
        // CUDA waits half the timeout for the GPU, and that work belongs inside the capture range.
        inner().for_each(|lane| _ = settles(lane, began + timeout * 3 / 5));
        self.lanes().filter(|lane| lane.encloses_others()).for_each(|lane| lane.order(FINISH));
        self.lanes().filter(|lane| !settles(lane, began + timeout)).for_each(Lane::give_up);
    }
}
