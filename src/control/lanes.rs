//! The lanes of all the profilers that this process has found.
#![forbid(unsafe_code)]

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::lane::{FINISH, FLUSH, Lane};
use super::rule::Level;
use crate::base::log;
use crate::base::report::Outcome;
use crate::base::settings::Settings;
use crate::profiler::backend::Backend;
use crate::profiler::contract::{Listing, Sinks};
use crate::profiler::{ALL, loading};

/// A place for each profiler of the list.
#[derive(Default)]
pub(crate) struct Lanes([OnceLock<Lane>; ALL.len()]);

impl Lanes {
    /// Looks for each profiler that the settings allow.
    pub(crate) fn attach(&self, settings: &Settings) {
        for (lane, profiler) in self.0.iter().zip(ALL) {
            if settings.allows(profiler.name)
                && !loading::are_locks_in_doubt()
                && let Some(attached) = (profiler.attach)(settings)
            {
                lane.get_or_init(|| Lane::new(profiler.name, attached));
            }
        }
    }

    /// The lane of a backend that the program asked for by name, detected or not.
    pub(crate) fn add(&self, name: &'static str, backend: &'static dyn Backend) -> Option<&Lane> {
        let place = ALL.iter().position(|profiler| profiler.name == name)?;
        Some(self.0[place].get_or_init(|| Lane::new(name, Ok(backend))))
    }

    /// The profilers that are there to be used, in the order in which they start.
    pub(crate) fn listed(&self) -> impl DoubleEndedIterator<Item = (&'static Listing, &Lane)> {
        let lanes =
            ALL.iter().zip(&self.0).filter_map(|(listing, lane)| Some((listing, lane.get()?)));
        lanes.filter(|(_, lane)| lane.backend().is_some())
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = &Lane> {
        self.listed().map(|(_, lane)| lane)
    }

    pub(crate) fn named(&self, name: &str) -> Option<&Lane> {
        self.iter().find(|lane| lane.name == name)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    /// The profilers that take events now.
    pub(crate) fn sinks(&self) -> Sinks {
        let taking =
            self.listed().filter(|(_, it)| it.backend().is_some_and(Backend::takes_events));
        taking.fold(0, |sinks, (listing, _)| sinks | listing.sink)
    }

    /// Also of those that were asked for and could not be used.
    pub(crate) fn outcomes(&self) -> Vec<Outcome> {
        let lanes = self.0.iter().filter_map(OnceLock::get);
        lanes.map(|lane| Outcome { name: lane.name, problem: lane.problem() }).collect()
    }

    /// Lets each profiler get ready for a session with these settings.
    pub(crate) fn prepare(&self, settings: &Settings) {
        self.listed().for_each(|(listing, lane)| lane.report((listing.prepare)(settings)));
    }

    /// Tells each profiler of a change, one after the other. The keeper must not wait; anyone else
    /// does, and has their thread noticed.
    pub(crate) fn switch(&self, level: Level, wait: bool) {
        let switch = |lane: &Lane| {
            let news = wait && level == Level::On && lane.notice_caller();
            if lane.switch(level, news) && wait {
                lane.wait();
            }
        };
        if level == Level::On {
            self.iter().for_each(switch)
        } else {
            self.iter().rev().for_each(switch)
        }
    }

    /// Lets the backends look at the calling thread.
    pub(crate) fn notice_caller(&self) {
        self.iter().for_each(|lane| _ = lane.notice_caller());
    }

    pub(crate) fn flush(&self) {
        if self.iter().any(Lane::is_on) {
            self.notice_caller();
        }
        self.iter().for_each(|lane| lane.order(FLUSH));
        self.iter().for_each(Lane::wait);
    }

    /// Finishes all profilers side by side, within the timeout, or within three seconds if
    /// `hurried`. Where the lanes have threads, this neither locks nor allocates.
    ///
    /// First `close_gate` is given a deadline, and says whether all threads were out by then.
    pub(crate) fn finish(
        &self,
        timeout: Duration,
        close_gate: impl FnOnce(Instant) -> bool,
        hurried: impl Fn() -> bool,
    ) {
        let began = Instant::now();
        if !close_gate(began + timeout / 4) {
            // We cannot tell which of those with events it is.
            self.listed().filter(|(listing, _)| listing.sink != 0).for_each(|(_, it)| it.suspect());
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
        let encloses = |lane: &&Lane| lane.backend().is_some_and(Backend::encloses_others);
        let inner = || self.iter().rev().filter(|lane| !encloses(lane));
        inner().for_each(|lane| lane.order(FINISH));
        // A GPU is awaited for half the timeout, and its work belongs inside the capture range.
        inner().for_each(|lane| _ = settles(lane, began + timeout * 3 / 5));
        self.iter().filter(encloses).for_each(|lane| lane.order(FINISH));
        self.iter().filter(|lane| !settles(lane, began + timeout)).for_each(Lane::give_up);
    }
}
