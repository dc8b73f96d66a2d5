//! Marks, counters, frames and ranges that may cross threads.
#![forbid(unsafe_code)]

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::names::Name;
use super::process::Process;
use super::sinks::{self, ITT, NVTX, Sinks};
use super::threads::{GATE, Pass};
use super::{Site, admit};
use crate::backend;
use crate::sys::{itt, nvtx};

impl Site {
    #[inline(always)]
    pub(crate) fn mark(&self) {
        if sinks::enter().is_some() {
            self.record(None);
        }
    }

    #[inline(always)]
    pub(crate) fn counter(&self, value: f64) {
        if sinks::enter().is_some() {
            self.record(Some(value));
        }
    }

    #[inline(never)]
    fn record(&self, value: Option<f64>) {
        let Some((mut pass, sinks)) = admit() else { return };
        let name = self.name(sinks);
        match value {
            _ if sinks & ITT == 0 => {}
            None => itt::mark(&name.itt),
            Some(value) => {
                if !name.itt.has_counter() {
                    backend::locking(|| name.itt.create_counter(name.c_text));
                }
                itt::set_counter(&name.itt, value);
            }
        }
        // The core of NVTX has no counters, so there a value is a mark's payload.
        if sinks & NVTX != 0 {
            nvtx::mark(&value.map_or(name.nvtx, |value| name.nvtx.with_value(value)));
        }
        match (pass.local().journal(name, sinks), value) {
            (Some((writer, id)), None) => writer.mark(id),
            (Some((writer, id)), Some(value)) => writer.counter(id, value),
            (None, _) => {}
        }
    }
}

/// Records that this iteration has ended.
pub(super) fn step(number: u64) {
    let Some((mut pass, sinks)) = admit() else { return };
    if sinks & ITT != 0 {
        backend::itt::end_frame();
    }
    if let Some(writer) = pass.local().writer(sinks) {
        writer.step(number);
    }
}

/// A range that any thread may end.
pub(crate) struct Range(Option<Open>);

struct Open {
    name: &'static Name,
    sinks: Sinks,
    /// After a finish or a fork, the range is no longer ours to end.
    era: u32,
    number: u64,
    nvtx: u64,
    journal: u64,
}

impl Range {
    #[inline(always)]
    pub(crate) fn named(text: &str) -> Self {
        Self(sinks::enter().and_then(|_| Open::begin(text)))
    }
}

impl Drop for Range {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(open) = &self.0 {
            open.end();
        }
    }
}

impl Open {
    fn begin(text: &str) -> Option<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(1);
        let (mut pass, sinks) = admit()?;
        let (era, name, number) =
            (GATE.era()?, Name::computed(text, sinks), COUNT.fetch_add(1, Relaxed));
        if sinks & ITT != 0 {
            itt::begin_overlapped(&name.itt, number);
        }
        let nvtx = if sinks & NVTX != 0 { nvtx::start_range(&name.nvtx) } else { 0 };
        let journal =
            pass.local().journal(name, sinks).map(|(writer, id)| writer.range_begin(id, number));
        Some(Self { name, sinks, era, number, nvtx, journal: journal.unwrap_or(0) })
    }

    fn end(&self) {
        // A child that no fork hook has told learns here that the era is over.
        let pass = Process::get().and_then(|_| Pass::get(self.era, self.sinks));
        let Some(mut pass) = pass else { return };
        if let Some((writer, id)) = pass.local().journal(self.name, self.sinks) {
            writer.range_end(id, self.number, self.journal);
        }
        if self.sinks & NVTX != 0 {
            nvtx::end_range(self.nvtx);
        }
        if self.sinks & ITT != 0 {
            itt::end_overlapped(self.number);
        }
    }
}
