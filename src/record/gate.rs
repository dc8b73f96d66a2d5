//! The gate: once it has closed and drained, no thread is inside a vendor's event call or ever
//! enters one.
//!
//! Each thread has a door of its own, so threads share no cache line. This file is model-checked.
#![forbid(unsafe_code)]

use crate::base::sync::atomic::{AtomicU32, Ordering, fence};

const CLOSED: u32 = 1;
const VACANT: u32 = 2;
/// The bits above the flags count down from this, once for each entry that is under way.
const EMPTY: u32 = 4;

/// One thread's way through the gate.
pub(super) struct Door(pub(super) AtomicU32);

impl Door {
    /// The two states in which a door can start.
    pub(super) const OPEN: u32 = EMPTY;
    pub(super) const SHUT: u32 = Self::OPEN | CLOSED;

    /// False if the door is closed, or the owner is already inside: the allocator may use a scope
    /// in the middle of another. A subtraction takes fewer instructions than an exchange.
    #[inline(always)]
    pub(super) fn enter(&self) -> bool {
        self.enter_or(|| ())
    }

    /// The same, and does `refused` if it gives false.
    #[inline(always)]
    pub(super) fn enter_or(&self, refused: impl FnOnce()) -> bool {
        let entered = self.0.fetch_sub(EMPTY, Ordering::Acquire) == Self::OPEN;
        if !entered {
            refused();
            self.leave();
        }
        entered
    }

    #[inline(always)]
    pub(super) fn leave(&self) {
        self.0.fetch_add(EMPTY, Ordering::Release);
    }

    /// `OPEN` if `enter` would succeed. Enough for work that the finish need not wait for.
    #[inline(always)]
    pub(super) fn state(&self) -> u32 {
        self.0.load(Ordering::Relaxed)
    }

    pub(super) fn close(&self) {
        self.0.fetch_or(CLOSED, Ordering::AcqRel);
    }

    /// Closes the door, and stops counting an owner that may never come out.
    pub(super) fn abandon(&self) {
        self.0.store(Self::SHUT, Ordering::Release);
    }

    pub(super) fn is_closed(&self) -> bool {
        self.0.load(Ordering::Acquire) & CLOSED != 0
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.load(Ordering::Acquire) as i32 >= EMPTY as i32
    }

    /// Gives the door up for another thread. Its owner must be outside, and never try it again.
    pub(super) fn vacate(&self) {
        self.0.store(Self::SHUT | VACANT, Ordering::Release);
    }

    /// Takes over a vacant door, which is then open; call [`Gate::admits`] next.
    pub(super) fn occupy(&self) -> bool {
        let vacant = |state: u32| (state & VACANT != 0).then_some(Self::OPEN);
        self.0.fetch_update(Ordering::AcqRel, Ordering::Relaxed, vacant).is_ok()
    }
}

/// Counts openings and closings, so it is even while open.
#[derive(Default)]
pub(crate) struct Gate(pub(super) AtomicU32);

impl Gate {
    /// A number that changes whenever the gate does; `None` while it is closed.
    pub(crate) fn era(&self) -> Option<u32> {
        Some(self.0.load(Ordering::SeqCst)).filter(|count| count & 1 == 0)
    }

    /// Checks a door that `close` can already find. Either it sees the door, or we see it.
    pub(super) fn admits(&self, door: &Door) -> bool {
        fence(Ordering::SeqCst);
        let open = self.era().is_some();
        if !open {
            door.close();
        }
        open
    }

    /// Closes every door. Threads that are inside stay so until their door `is_empty`.
    pub(super) fn close<'a, I: Iterator<Item = &'a Door>>(&self, doors: impl FnOnce() -> I) {
        self.0.fetch_or(1, Ordering::SeqCst);
        fence(Ordering::SeqCst);
        doors().for_each(Door::close);
    }

    /// Lets threads take new doors. Closed ones stay closed, so older guards do nothing.
    pub(crate) fn open(&self) {
        let reopened = |count: u32| (count & 1 == 1).then(|| count.wrapping_add(1));
        let _ = self.0.fetch_update(Ordering::SeqCst, Ordering::SeqCst, reopened);
    }
}
