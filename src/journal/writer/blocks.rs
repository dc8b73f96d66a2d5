//! The mapped file as words, and the blocks that threads take from it.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, fence};

use super::mapping::Mapping;
use super::pool::{Claim, Pool};
use crate::journal::format::{BLOCK, Layout, header};

pub struct Blocks {
    map: Mapping,
    words: usize,
    /// Apart from the rest, so that a claim does not evict that from other cores' caches.
    pool: Apart<Pool>,
    closed: AtomicBool,
}

#[repr(align(128))]
struct Apart<T>(T);

impl Blocks {
    pub fn new(map: Mapping, layout: &Layout) -> Self {
        let pool = Apart(Pool::new(layout));
        Self { map, words: layout.blocks.end, pool, closed: AtomicBool::new(false) }
    }

    pub fn pool(&self) -> &Pool {
        &self.pool.0
    }

    /// Parts from the file. Threads may still be writing.
    pub fn close(&self) {
        self.closed.store(true, Release);
        self.map.release_file();
    }

    pub fn has_faulted(&self) -> bool {
        self.map.has_faulted()
    }

    /// Whether what is written now reaches the file.
    pub fn is_attached(&self) -> bool {
        !self.closed.load(Acquire) && !self.has_faulted()
    }

    /// Takes the next block and makes its old contents invalid.
    pub fn claim(&self) -> Option<Claim> {
        // With no file behind them, further blocks would only take the program's memory.
        let claim = self.is_attached().then(|| self.pool.0.claim())??;
        self.store(claim.place, 0);
        fence(Release);
        if claim.evicted > 0 {
            self.add(header::OVERWRITTEN, claim.evicted.into());
        }
        Some(claim)
    }

    /// Takes an empty block for good.
    pub fn keep(&self, kind: u64) -> Option<usize> {
        let Claim { place, number, .. } = self.claim()?;
        (place..place + BLOCK).for_each(|place| self.store(place, 0));
        self.store(place, number << 8 | kind);
        Some(place)
    }

    pub fn base(&self) -> *mut u64 {
        self.map.start().cast()
    }

    pub fn word(&self, place: usize) -> &AtomicU64 {
        let place = place.min(self.words - 1);
        // SAFETY: the word is inside the mapping, which is aligned and lives as long as `self`.
        // Plain accesses reach only blocks that one thread holds, from that thread.
        unsafe { AtomicU64::from_ptr(self.base().add(place)) }
    }

    pub fn load(&self, place: usize) -> u64 {
        u64::from_le(self.word(place).load(Relaxed))
    }

    /// Becomes visible after every earlier store.
    pub fn store(&self, place: usize, word: u64) {
        self.word(place).store(word.to_le(), Release);
    }

    /// Adds to a word that several threads write, and returns its new value.
    pub fn add(&self, place: usize, amount: u64) -> u64 {
        let sum = |word| u64::from_le(word).wrapping_add(amount);
        let next = |word| Some(sum(word).to_le());
        let (Ok(old) | Err(old)) = self.word(place).fetch_update(Release, Relaxed, next);
        sum(old)
    }
}
