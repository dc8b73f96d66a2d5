//! Calls the library's files as `session` and the public guards do.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::Instant;

use crate::base::abi::{Open, Site, Text};
use crate::execution::{self, state};
use crate::profiler::contract::Sinks;
use crate::record::recording::Recording;
use crate::record::threads::{self, GATE};
use crate::record::{OPEN_DOOR, SHUT_DOOR, scopes, sinks};
use crate::sync::atomic::AtomicU32;
use crate::{profiler, reentry, sync, sys};

/// Runs `test` in each interleaving with up to this many preemptions. It must join its threads.
pub fn model(preemptions: usize, test: impl Fn() + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(preemptions);
    // Every atomic operation counts, and the tests of re-entry make many.
    model.max_branches = model.max_branches.max(5_000);
    model.check(move || {
        execution::reset();
        sync::prepare(&[(0, 24), (OPEN_DOOR, 4), (SHUT_DOOR, 2)], 28);
        test();
        reentry::set_hook(None);
        // SAFETY: the test's threads and guards are gone, and this thread records no more.
        unsafe { sync::free_boxes() };
    });
}

/// The list of slots is the only user of `OnceBox`.
pub fn slot_count() -> usize {
    sync::box_count()
}

/// Stands for `Client::enter`. It holds the sinks that choose the function.
static ROUTE: AtomicU32 = AtomicU32::new(0);

pub fn route_to(wanted: Sinks) {
    sinks::set(wanted);
    ROUTE.store(wanted.into(), Release);
}

pub struct Session(Sinks);

impl Session {
    pub fn start(sinks: Sinks) -> Self {
        if sinks & sinks::JOURNAL != 0 {
            Recording::start();
        }
        GATE.open();
        route_to(sinks);
        Self(sinks)
    }

    /// Does not wait. False if a thread was still inside the gate, as at a real finish's deadline;
    /// the profilers then stay attached.
    pub fn finish(self) -> bool {
        threads::close_gate();
        route_to(0);
        let drained = threads::await_empty_gate(Instant::now());
        if drained {
            profiler::detach(self.0);
        }
        Recording::finish();
        drained
    }
}

#[derive(Default)]
struct Sites(RefCell<BTreeMap<&'static str, Rc<Site>>>);

/// The slot of each guard that may still be dropped, and its thread.
#[derive(Default)]
struct Guards(RefCell<Vec<(Open, u64)>>);

pub struct Guard {
    open: Option<Open>,
    /// For a named scope.
    number: Option<usize>,
}

/// As `scope!`, with one call site for each name.
pub fn scope(name: &'static str) -> Guard {
    let new = || Rc::new(Site::new(name));
    let site = state::<Sites>().0.borrow_mut().entry(name).or_insert_with(new).clone();
    let enter = scopes::enter_for(ROUTE.load(Relaxed) as Sinks);
    Guard::new(enter.and_then(|enter| enter(&site)), None)
}

/// As `Scope::named`.
pub fn named(name: &'static str) -> Guard {
    let text = Text::new(name);
    let begin = || scopes::begin_named_quickly(text).or_else(|| scopes::begin_named(text, false));
    match (ROUTE.load(Relaxed) != 0).then(begin).flatten() {
        Some(scope) => Guard::new(scope.open, Some(scope.number)),
        None => Guard::new(None, None),
    }
}

impl Guard {
    fn new(open: Option<Open>, number: Option<usize>) -> Self {
        if let Some(open) = open {
            let (guards, me) = (state::<Guards>(), sys::thread_identity());
            let shared = guards.0.borrow().iter().any(|guard| guard.0 == open && guard.1 != me);
            assert!(!shared, "another thread has a guard for this slot");
            guards.0.borrow_mut().push((open, me));
        }
        Self { open, number }
    }

    /// `None` if the scope is not recorded.
    pub fn slot(&self) -> Option<Open> {
        self.open
    }

    /// As `mem::forget`.
    pub fn leak(mut self) {
        self.take();
    }

    fn take(&mut self) -> Option<Open> {
        let open = self.open.take()?;
        let guards = state::<Guards>();
        let index = guards.0.borrow().iter().position(|guard| guard.0 == open);
        guards.0.borrow_mut().swap_remove(index.unwrap());
        Some(open)
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let Some(open) = self.take().filter(|_| !std::thread::panicking()) else { return };
        // SAFETY: the scope began on this thread, since a guard is not `Send`, and ends only here.
        // Its slot lives until the test has returned.
        unsafe {
            match self.number {
                Some(number) => open.as_ref().leave_named.get()(open, number),
                None => open.as_ref().leave.get()(open),
            }
        }
    }
}
