//! A session's journal, from its creation until the process ends.
#![forbid(unsafe_code)]

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::gate::Door;
use super::latest::{Latest, Reading};
use crate::config::launcher;
use crate::journal::writer::{JournalFile, Writer};
use crate::journal::{Ending, Losses};
use crate::sys::fork_page::ClearedOnFork;
use crate::{log, sys};

/// How scopes may write to the journal: one of the three constants below.
static MODE: ClearedOnFork<AtomicU32> = ClearedOnFork(AtomicU32::new(NOT_OURS));
/// There is none, or it is the parent process's. A door is 0 only with its owner inside, from where
/// nothing leads to the fast path in this mode.
const NOT_OURS: u32 = 0;
/// The fast path needs an open door and a usable cycle counter. The mode is `Door::OPEN` only while
/// the counter is usable, so comparing a door with the mode checks both.
const FAST: u32 = Door::OPEN;
const SLOW: u32 = 1 << 31;

/// The state that a door must have for the fast path. Unless that is open, no door has it.
#[inline(always)]
pub(super) fn fast_door() -> u32 {
    MODE.load(Relaxed)
}

#[inline(always)]
pub(super) fn is_fast() -> bool {
    fast_door() == FAST
}

/// False in a child process, until it starts a journal of its own.
pub(super) fn is_ours() -> bool {
    MODE.load(Relaxed) != NOT_OURS
}

pub(super) fn after_fork() {
    MODE.store(NOT_OURS, Relaxed);
}

pub(super) struct Journal {
    /// Tells it from the process's earlier journals.
    pub(super) number: u64,
    /// Until the session is dropped.
    writer: Latest<Writer>,
    file: Arc<JournalFile>,
    /// From the finish on.
    losses: OnceLock<Losses>,
    problem: OnceLock<&'static str>,
}

impl Journal {
    /// No thread may still be inside an earlier journal's gate.
    pub(super) fn create(folder: &Path, size: u64) -> io::Result<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let writer = Arc::new(Writer::create(folder, size, launcher::rank(&sys::variable))?);
        super::names::forget_journal_ids();
        MODE.arm();
        let journal = Self {
            number: COUNT.fetch_add(1, Relaxed),
            file: writer.file(),
            writer: Latest::new(Some(writer)),
            losses: OnceLock::new(),
            problem: OnceLock::new(),
        };
        journal.tick();
        Ok(journal)
    }

    pub(super) fn writer(&self) -> Option<Reading<'_, Writer>> {
        self.writer.get()
    }

    /// Checks the journal's clock, and notes that the process lives. Neither locks nor allocates.
    pub(super) fn tick(&self) {
        let Some(writer) = self.writer() else { return };
        writer.tick();
        MODE.store(if writer.is_counting() { FAST } else { SLOW }, Relaxed);
        if writer.has_faulted() && self.problem.get().is_none() {
            self.note(writer.problem());
        }
    }

    /// Notes how the process ends. Async-signal-safe.
    pub(super) fn record(&self, ending: Ending) {
        match self.writer() {
            Some(writer) => writer.ending(ending),
            None => self.file.ending(ending),
        }
    }

    /// Ends the recording, and parts from the file. Neither locks nor allocates.
    pub(super) fn finish(&self) {
        self.tick();
        if let Some(writer) = self.writer() {
            self.losses.get_or_init(|| writer.losses());
            writer.close();
            self.note(writer.problem());
        }
    }

    /// Keeps the first problem, and tells the user of it.
    fn note(&self, problem: Option<&'static str>) {
        if let Some(problem) = problem.filter(|problem| self.problem.set(problem).is_ok()) {
            log::warn(format_args!("journal {}: {problem}", self.file.path().display()));
        }
    }

    pub(super) fn has_problem(&self) -> bool {
        self.problem.get().is_some()
    }

    /// Gives back the memory, as soon as each thread that recorded has moved on or ended.
    pub(super) fn free(&self) {
        self.writer.set(None);
    }

    /// Removes the journal of a session that could not start.
    pub(super) fn discard(&self) {
        self.free();
        let _ = std::fs::remove_file(self.file.path());
    }

    /// The file, and a sentence on what it had no room for or on what went wrong with it.
    pub(super) fn outcome(&self) -> (PathBuf, Result<String, &'static str>) {
        // The finish may be long past.
        self.note(self.file.problem());
        let losses = self.losses.get().copied().unwrap_or_default().to_string();
        (self.file.path().to_owned(), self.problem.get().copied().map_or(Ok(losses), Err))
    }
}
