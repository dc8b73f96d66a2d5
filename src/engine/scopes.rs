//! Scopes: the path that must cost nothing.
//!
//! A call site loads one function pointer. Null means that nothing records; otherwise it is a
//! version of `enter` compiled for exactly the sinks in use. The thread's slot holds the
//! matching `leave`.

use std::marker::PhantomData;

use once_cell::race::OnceRef;

use super::journal;
use super::names::Name;
use super::sinks::{self, JOURNAL, Sinks};
use super::threads::{self, Slot};

pub(super) type Enter = fn(&'static Site) -> Entered;
pub(super) type Leave = unsafe fn(&'static Slot);

/// For each set of sinks but the empty one.
const FUNCTIONS: [(Enter, Leave); 7] = [
    (enter::<1>, leave::<1>),
    (enter::<2>, leave::<2>),
    (enter::<3>, leave::<3>),
    (enter_journal, leave_journal),
    (enter::<5>, leave::<5>),
    (enter::<6>, leave::<6>),
    (enter::<7>, leave::<7>),
];

fn functions(sinks: Sinks) -> Option<&'static (Enter, Leave)> {
    FUNCTIONS.get(usize::from(sinks).checked_sub(1)?)
}

pub(super) fn enter_for(sinks: Sinks) -> Option<Enter> {
    functions(sinks).map(|functions| functions.0)
}

/// What ends the scopes of a thread that records to these sinks.
pub(super) fn leave_for(sinks: Sinks) -> Leave {
    functions(sinks).map_or(leave_journal, |functions| functions.1)
}

/// A call site, which caches its name's handles.
pub(crate) struct Site {
    name: OnceRef<'static, Name>,
    text: &'static str,
}

/// An open scope. It stays on its thread.
pub(crate) struct Entered {
    open: Option<&'static Slot>,
    _thread: PhantomData<*const ()>,
}

impl Site {
    pub(crate) const fn new(text: &'static str) -> Self {
        Self { name: OnceRef::new(), text }
    }

    #[inline(always)]
    pub(crate) fn enter(&'static self) -> Entered {
        match sinks::enter() {
            None => Entered::new(None),
            Some(enter) => enter(self),
        }
    }

    /// Call this inside the gate.
    pub(super) fn name(&self, sinks: Sinks) -> &'static Name {
        self.name.get_or_init(|| Name::constant(self.text, sinks))
    }
}

impl Entered {
    #[inline(always)]
    fn new(open: Option<&'static Slot>) -> Self {
        Self { open, _thread: PhantomData }
    }
}

impl Drop for Entered {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(slot) = self.open {
            // SAFETY: the guard cannot leave its thread, and a slot with guards is not vacated.
            unsafe { slot.leave.get()(slot) }
        }
    }
}

#[inline(never)]
fn enter<const SINKS: Sinks>(site: &'static Site) -> Entered {
    let slot = threads::mine();
    if let Some(name) = site.name.get()
        // SAFETY: the slot comes from `mine`.
        && let Some(mut pass) = unsafe { slot.pass() }
        && (SINKS & JOURNAL == 0 || pass.local().is_ready_for(name))
    {
        pass.local().begin(name, SINKS);
        // The journal may have started since the thread did.
        if SINKS & JOURNAL != 0 {
            slot.leave.set(leave_for(SINKS));
        }
        return Entered::new(Some(slot));
    }
    enter_slowly(site)
}

/// # Safety
/// As for [`Slot::pass`].
#[inline(never)]
unsafe fn leave<const SINKS: Sinks>(slot: &'static Slot) {
    // SAFETY: as the caller promises.
    match unsafe { slot.pass() } {
        Some(mut pass) => pass.local().end(SINKS),
        None => slot.count_guards(-1),
    }
}

/// With the journal alone there is no vendor, and so no need to go through the gate.
fn enter_journal(site: &'static Site) -> Entered {
    let slot = threads::mine();
    if let Some(name) = site.name.get()
        // SAFETY: the slot comes from `mine`, and the journal's writer does not allocate.
        && let Some(local) = unsafe { slot.peek(journal::fast_door()) }
        && local.begin_counted(name)
    {
        return Entered::new(Some(slot));
    }
    enter::<JOURNAL>(site)
}

/// # Safety
/// As for [`Slot::pass`].
pub(super) unsafe fn leave_journal(slot: &'static Slot) {
    // SAFETY: as the caller promises, and the journal's writer does not allocate.
    unsafe {
        match slot.peek(journal::fast_door()) {
            Some(local) => local.end_counted(),
            None => leave::<JOURNAL>(slot),
        }
    }
}

/// The first scope of a process, a thread or a call site.
#[cold]
#[inline(never)]
pub(super) fn enter_slowly(site: &'static Site) -> Entered {
    Entered::new(super::admit().and_then(|(mut pass, sinks)| {
        let sinks = pass.local().prepare_and_begin(site.name(sinks), sinks);
        if sinks & JOURNAL != 0 {
            pass.slot.leave.set(leave_for(sinks));
        }
        (sinks != 0).then_some(pass.slot)
    }))
}

/// An open scope with a run-time name. It stays on its thread.
pub(crate) struct Scope {
    open: Option<(&'static Slot, &'static Name, Sinks)>,
    _thread: PhantomData<*const ()>,
}

impl Scope {
    #[inline(always)]
    pub(crate) fn named(text: &str) -> Self {
        Self { open: sinks::enter().and_then(|_| Self::begin(text)), _thread: PhantomData }
    }

    fn begin(text: &str) -> Option<(&'static Slot, &'static Name, Sinks)> {
        let (mut pass, sinks) = super::admit()?;
        let name = Name::computed(text, sinks);
        Some((pass.slot, name, pass.local().begin_named(name, sinks))).filter(|open| open.2 != 0)
    }

    fn end(&self) -> Option<()> {
        let (slot, name, sinks) = self.open?;
        // SAFETY: the guard cannot leave its thread, and a slot with guards is not vacated.
        match unsafe { slot.pass() } {
            Some(mut pass) => pass.local().end_named(name, sinks),
            None => slot.count_guards(-1),
        }
        Some(())
    }
}

impl Drop for Scope {
    #[inline(always)]
    fn drop(&mut self) {
        if self.open.is_some() {
            self.end();
        }
    }
}
