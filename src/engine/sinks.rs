//! Where events go at this moment. Scopes read this, and nothing else that is shared.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU8};

use super::scopes::{self, Enter};
use super::threads::GATE;

/// A set of the three constants below.
pub(super) type Sinks = u8;
pub(super) const ITT: Sinks = 1;
pub(super) const NVTX: Sinks = 2;
pub(super) const JOURNAL: Sinks = 4;

/// The `Enter` function for the current sinks, or null for none. Until we have looked for
/// profilers, it is the one that looks.
static ENTER: AtomicPtr<()> = AtomicPtr::new(scopes::enter_slowly as Enter as *mut ());
static CURRENT: AtomicU8 = AtomicU8::new(0);

#[inline(always)]
pub(super) fn enter() -> Option<Enter> {
    // SAFETY: `ENTER` holds null or an `Enter`, as does an `Option<Enter>`.
    unsafe { std::mem::transmute(ENTER.load(Relaxed)) }
}

pub(super) fn current() -> Sinks {
    CURRENT.load(Acquire)
}

pub(super) fn set(sinks: Sinks) {
    let store = |sinks: Sinks| {
        CURRENT.store(sinks, SeqCst);
        ENTER.store(scopes::enter_for(sinks).map_or(null_mut(), |enter| enter as *mut ()), SeqCst);
    };
    store(sinks);
    // The finish takes no lock, so it may have come in between.
    if GATE.era().is_none() {
        store(0);
    }
}

/// Makes the next event look for profilers again.
pub(super) fn reset() {
    CURRENT.store(0, SeqCst);
    ENTER.store(scopes::enter_slowly as Enter as *mut (), SeqCst);
}
