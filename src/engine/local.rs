//! One thread's open scopes, and the sending of its events to each sink.
#![forbid(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;

use super::journal;
use super::names::Name;
use super::process::Process;
use super::sinks::{ITT, JOURNAL, NVTX, Sinks};
use crate::journal::writer::{NO_NAME, ThreadWriter};
use crate::sys::{self, itt, nvtx};

/// How deep run-time scopes may be dropped out of order and still keep their names.
const TRACKED: usize = 32;

pub(super) struct Local {
    /// Open scopes in the profilers, and in the journal, which may have started later.
    vendor_depth: usize,
    journal_depth: usize,
    /// The finish closes every slot, so this is never an earlier session's.
    writer: Option<ThreadWriter>,
    vendors: Sinks,
    thread_name: String,
    /// The open scopes from `Scope::named`, by depth.
    named: [Option<(&'static Name, Sinks)>; TRACKED],
}

impl Local {
    pub(super) const fn new() -> Self {
        Self {
            vendor_depth: 0,
            journal_depth: 0,
            writer: None,
            vendors: 0,
            thread_name: String::new(),
            named: [None; TRACKED],
        }
    }

    pub(super) fn for_thread(thread_name: String, sinks: Sinks) -> Self {
        Self { thread_name, vendors: sinks & !JOURNAL, ..Self::new() }
    }

    pub(super) fn depth(&self) -> usize {
        self.vendor_depth.max(self.journal_depth)
    }

    /// Whether this thread and the name are both in the journal.
    #[inline(always)]
    pub(super) fn is_ready_for(&self, name: &Name) -> bool {
        self.writer.is_some() && name.journal.load(Relaxed) != NO_NAME
    }

    /// Our part of the journal and the name's id there, if `sinks` has the journal.
    pub(super) fn journal(
        &mut self,
        name: &Name,
        sinks: Sinks,
    ) -> Option<(&mut ThreadWriter, u32)> {
        let writer = self.writer(sinks)?;
        if name.journal.load(Relaxed) == NO_NAME {
            name.journal.store(writer.name(&name.text), Relaxed);
        }
        Some((writer, name.journal.load(Relaxed)))
    }

    /// Our part of the journal, if `sinks` has the journal.
    pub(super) fn writer(&mut self, sinks: Sinks) -> Option<&mut ThreadWriter> {
        if sinks & JOURNAL == 0 || !journal::is_ours() {
            return None;
        }
        if self.writer.is_none() {
            let run = Process::existing()?.run()?;
            self.writer =
                Some(run.journal()?.writer()?.thread(sys::thread_id(), &self.thread_name));
        }
        self.writer.as_mut()
    }

    /// Begins a scope. With `JOURNAL` in `sinks`, we must be ready for the name.
    #[inline(always)]
    pub(super) fn begin(&mut self, name: &Name, sinks: Sinks) {
        if sinks & !JOURNAL != 0 {
            self.vendor_depth += 1;
        }
        if sinks & ITT != 0 {
            itt::begin_task(&name.itt);
        }
        if sinks & NVTX != 0 {
            nvtx::push(&name.nvtx);
        }
        if let Some(writer) = self.writer.as_mut().filter(|_| sinks & JOURNAL != 0) {
            self.journal_depth += 1;
            let name = name.journal.load(Relaxed);
            if !(journal::is_fast() && writer.begin_counted(name)) && journal::is_ours() {
                writer.begin(name);
            }
        }
    }

    /// Begins a scope, setting the journal up if need be. Returns the sinks that it reached.
    pub(super) fn prepare_and_begin(&mut self, name: &Name, sinks: Sinks) -> Sinks {
        let sinks = if self.journal(name, sinks).is_some() { sinks } else { sinks & !JOURNAL };
        self.begin(name, sinks);
        sinks
    }

    /// Begins a scope in the journal alone, timed by the cycle counter. False if it needs more.
    #[inline(always)]
    pub(super) fn begin_counted(&mut self, name: &Name) -> bool {
        let begin = |writer: &mut ThreadWriter| writer.begin_counted(name.journal.load(Relaxed));
        let begun = self.writer.as_mut().is_some_and(begin);
        if begun {
            self.journal_depth += 1;
        }
        begun
    }

    #[inline(always)]
    pub(super) fn end_counted(&mut self) {
        if let Some(writer) = &mut self.writer {
            self.journal_depth -= 1;
            writer.end_counted();
        }
    }

    /// Ends the innermost scope of each of these sinks.
    #[inline(always)]
    pub(super) fn end(&mut self, sinks: Sinks) {
        // The outermost scopes may be older than the journal.
        if let Some(writer) =
            self.writer.as_mut().filter(|_| sinks & JOURNAL != 0 && self.journal_depth > 0)
        {
            self.journal_depth -= 1;
            if journal::is_fast() {
                writer.end_counted();
            } else if journal::is_ours() {
                writer.end();
            }
        }
        if sinks & !JOURNAL != 0 {
            self.vendor_depth -= 1;
        }
        if sinks & NVTX != 0 {
            nvtx::pop();
        }
        if sinks & ITT != 0 {
            itt::end_task();
        }
    }

    /// Ends every open scope. Their guards must then be kept from ending them again.
    pub(super) fn end_all(&mut self, in_journal: bool) {
        while in_journal && self.journal_depth > 0 {
            self.end(JOURNAL);
        }
        while self.vendors != 0 && self.vendor_depth > 0 {
            self.end(self.vendors);
        }
    }

    /// Begins a scope that may be dropped out of order.
    pub(super) fn begin_named(&mut self, name: &'static Name, sinks: Sinks) -> Sinks {
        let depth = self.depth();
        let sinks = self.prepare_and_begin(name, sinks);
        if let Some(place) = self.named.get_mut(depth) {
            *place = Some((name, sinks));
        }
        sinks
    }

    /// Ends it. Those begun inside it end first and begin again, if we know all their names.
    pub(super) fn end_named(&mut self, name: &'static Name, sinks: Sinks) {
        let depth = self.depth();
        let open = self.named.get_mut(..depth).unwrap_or_default();
        let other = |place: &&Option<(&Name, Sinks)>| {
            place.is_some_and(|open| !std::ptr::eq(open.0, name) && open.1 == sinks)
        };
        let inside = open.iter().rev().take_while(other).count();
        let ours = |position: &usize| open[*position].is_some_and(|open| open.1 == sinks);
        let position = open.len().checked_sub(inside + 1).filter(ours);
        let Some(position) = position else {
            // The stacks stay balanced, but names are traded.
            open.last_mut().map(Option::take);
            return self.end(sinks);
        };
        (position..depth).for_each(|_| self.end(sinks));
        self.named[position] = None;
        for index in position + 1..depth {
            if let Some((name, _)) = self.named[index].take() {
                self.begin_named(name, sinks);
            }
        }
    }
}
