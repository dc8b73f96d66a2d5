//! Hands out the file's blocks in a circle, so that the oldest events give way first.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};

use crate::journal::format::{BLOCK, Layout};

/// Above any number of events that a block can hold.
const HELD: u8 = u8::MAX;

/// Threads hold at most half of the blocks (three each) and extras at most a third, so a sixth
/// is always left for the timeline.
pub struct Pool {
    first: usize,
    /// For each block, `HELD` or the number of events in it.
    states: Box<[AtomicU8]>,
    turns: AtomicU64,
    extras_left: AtomicUsize,
}

pub struct Claim {
    pub place: usize,
    /// Grows with every claim.
    pub number: u64,
    /// How many old events the block held.
    pub evicted: u8,
}

impl Pool {
    pub const MOST_THREADS: usize = 4096;

    pub fn new(layout: &Layout) -> Self {
        Self {
            first: layout.blocks.start,
            states: (0..layout.block_count()).map(|_| AtomicU8::new(0)).collect(),
            turns: AtomicU64::new(0),
            extras_left: AtomicUsize::new(layout.block_count() / 3),
        }
    }

    pub fn most_threads(&self) -> usize {
        (self.states.len() / 6).min(Self::MOST_THREADS)
    }

    /// So that one runaway recursion leaves extras for the other threads.
    pub fn most_stack_blocks(&self) -> usize {
        self.states.len() / 16
    }

    pub fn claim(&self) -> Option<Claim> {
        let count = self.states.len() as u64;
        // Other threads take turns too, so one lap does not show this one every block.
        (0..4 * count).find_map(|_| {
            let turn = self.turns.fetch_add(1, Relaxed);
            let index = (turn % count) as usize;
            let evicted = self.states[index].swap(HELD, Acquire);
            let place = self.first + index * BLOCK;
            (evicted != HELD).then_some(Claim { place, number: turn + 1, evicted })
        })
    }

    /// Reserves a block that the ring will not overwrite, for a deep stack or many names.
    pub fn allow_extra(&self) -> bool {
        self.extras_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
    }

    pub fn release(&self, place: usize, events: u8) {
        self.states[(place - self.first) / BLOCK].store(events, Release);
    }
}
