//! The modules that are registered now, and who has been told of each.
//!
//! Samples from any later capture need them, so they ignore whether collection is on.
#![forbid(unsafe_code)]

use std::ffi::CString;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

use once_cell::race::OnceBox;

use super::process::Process;
use super::sinks::ITT;
use super::threads::{GATE, Pass};
use crate::backend::{self, perf};
use crate::journal::writer::Writer;
use crate::{Error, sys::itt};

#[derive(Clone, PartialEq)]
struct Image {
    path: PathBuf,
    addresses: Range<usize>,
}

struct Entry {
    number: u64,
    image: Image,
    in_itt: bool,
    /// The number of the journal that knows of it.
    in_journal: Option<u64>,
}

#[derive(Default)]
struct List {
    entries: Vec<Entry>,
    /// What this process has put in perf's map file, which has no way to take anything back.
    mapped: Vec<Image>,
}

/// A forked child moves on to the next if a thread that it lacks held the lock.
#[derive(Default)]
struct Registry {
    list: Mutex<List>,
    abandoned: AtomicBool,
    next: OnceBox<Registry>,
}

static FIRST: OnceBox<Registry> = OnceBox::new();

fn registries() -> impl Iterator<Item = &'static Registry> {
    std::iter::successors(FIRST.get(), |registry| registry.next.get())
}

fn list() -> MutexGuard<'static, List> {
    let mut registry = FIRST.get_or_init(Box::default);
    while registry.abandoned.load(SeqCst) {
        registry = registry.next.get_or_init(Box::default);
    }
    registry.list.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs in the child of a fork, which profilers see as a process that has no modules yet.
pub(super) fn after_fork() {
    for registry in registries() {
        match registry.list.try_lock() {
            Ok(mut list) => {
                // Not freed: only some allocators work this early in a child.
                std::mem::forget(std::mem::take(&mut list.mapped));
                list.entries.iter_mut().for_each(|entry| entry.in_itt = false);
            }
            Err(TryLockError::WouldBlock) => registry.abandoned.store(true, SeqCst),
            Err(TryLockError::Poisoned(_)) => {}
        }
    }
}

/// Tells each profiler and the journal of the modules that are news to it.
pub(super) fn announce(process: &Process) {
    if FIRST.get().is_none() {
        return;
    }
    let List { entries, mapped } = &mut *list();
    for entry in entries {
        let image = &entry.image;
        // ITT comes last, since a collector may hang.
        with_journal(process, |number, writer| {
            if entry.in_journal.replace(number) != Some(number) {
                image.record(writer, true);
            }
        });
        if let Some(lane) = process.tools.lane(perf::NAME).filter(|_| !mapped.contains(image)) {
            lane.report(perf::map_module(&image.path, image.addresses.clone()));
            mapped.push(image.clone());
        }
        entry.in_itt = entry.in_itt || with_itt(process, || image.load());
    }
}

/// Passes the journal's number and its writer, if one is recording.
fn with_journal(process: &Process, call: impl FnOnce(u64, &Writer)) {
    if let Some(run) = GATE.era().and(process.run())
        && let Some(journal) = run.journal()
        && let Some(writer) = journal.writer()
    {
        call(journal.number, &writer);
    }
}

/// False if there is no collector, or the gate is closed.
fn with_itt(process: &Process, call: impl FnOnce()) -> bool {
    let (era, sinks) = (GATE.era(), process.tools.sinks());
    let pass = era.filter(|_| sinks & ITT != 0).and_then(|era| Pass::get(era, sinks));
    pass.map(|_pass| backend::locking(call)).is_some()
}

impl Image {
    fn new(path: &Path, addresses: Range<usize>) -> Result<Self, Error> {
        if addresses.is_empty() {
            return Err(Error::ModuleRange { path: path.into(), addresses });
        }
        let locate = || {
            if !path.metadata()?.is_file() {
                return Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file"));
            }
            // Profilers open it later, from another folder. On Windows, few take the `\\?\` form.
            let real = (!cfg!(windows)).then(|| path.canonicalize().ok()).flatten();
            real.map_or_else(|| std::path::absolute(path), Ok)
        };
        let path = locate().map_err(|source| Error::ModuleFile { path: path.into(), source })?;
        Ok(Self { path, addresses })
    }

    fn load(&self) {
        let path = CString::new(self.path.as_os_str().as_encoded_bytes()).unwrap_or_default();
        itt::load_module(self.addresses.start, self.addresses.end - 1, &path);
    }

    fn record(&self, journal: &Writer, loaded: bool) {
        let Range { start, end } = self.addresses;
        journal.module(&self.path.to_string_lossy(), start as u64, end as u64, loaded);
    }
}

/// The number of an entry.
pub(crate) struct Module(u64);

impl Module {
    pub(crate) fn register(path: &Path, addresses: Range<usize>) -> Result<Self, Error> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let (image, number) = (Image::new(path, addresses)?, COUNT.fetch_add(1, SeqCst));
        // Before the lock is ever taken, since this is what watches for forks.
        let process = Process::get();
        list().entries.push(Entry { number, image, in_itt: false, in_journal: None });
        process.inspect(|process| announce(process));
        Ok(Self(number))
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let mut list = list();
        let Some(index) = list.entries.iter().position(|entry| entry.number == self.0) else {
            return;
        };
        let entry = list.entries.remove(index);
        drop(list);
        let Some(process) = Process::existing() else { return };
        with_journal(process, |number, writer| {
            if entry.in_journal == Some(number) {
                entry.image.record(writer, false);
            }
        });
        if entry.in_itt {
            with_itt(process, || itt::unload_module(entry.image.addresses.start));
        }
    }
}
