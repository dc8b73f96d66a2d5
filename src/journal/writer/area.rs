//! An area is one thread's stack and rows of totals. The next thread takes it over and adds to the
//! same rows, so an exit moves no totals and cannot be caught halfway.

use std::cell::UnsafeCell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use memmap2::{MmapMut, MmapRaw};

use super::blocks::Blocks;
use crate::journal::format::{BLOCK, LINE, MAX_NAMES, OTHER_NAMES, block, key, row};

/// Where an area waits between threads.
#[derive(Default)]
pub struct Parking {
    taken: AtomicBool,
    area: UnsafeCell<Option<Area>>,
}

// SAFETY: only the thread that set `taken` touches `area`.
unsafe impl Sync for Parking {}

/// What an area knows of each name. All zeroes stand for a name that it has not used.
#[repr(C)]
pub struct Names {
    /// The key of the name's frames.
    pub keys: [u64; MAX_NAMES],
    /// The place of its row, counted from the area's row for "(other names)". So every entry leads
    /// to a row of this area, even for the 16 bits of name in a damaged frame.
    pub rows: [i32; 1 << 16],
}

pub struct Area {
    spot: usize,
    /// `Names`, and then the place of each of the stack's blocks as a `u32`. It is a mapping because
    /// the pages that are never touched cost nothing.
    tables: MmapRaw,
    /// The first block of the stack.
    pub stack: usize,
    stack_blocks: usize,
    next_row: usize,
    pub other_row: usize,
}

impl Area {
    pub fn take(parking: &[Parking], blocks: &Blocks) -> Option<Self> {
        let is_free = |spot: &Parking| !spot.taken.load(Relaxed) && !spot.taken.swap(true, Acquire);
        let index = parking.iter().position(is_free)?;
        let spot = &parking[index];
        // SAFETY: this thread set `taken`.
        let area = unsafe { (*spot.area.get()).take() }.or_else(|| Self::new(blocks, index));
        if area.is_none() {
            spot.taken.store(false, Release);
        }
        area
    }

    fn new(blocks: &Blocks, spot: usize) -> Option<Self> {
        let places = blocks.pool().most_stack_blocks() * size_of::<u32>();
        let tables = MmapMut::map_anon(size_of::<Names>() + places).ok()?.into();
        let stack = blocks.keep(block::STACK)?;
        let other_row = blocks.keep(block::ROWS)? + LINE;
        blocks.store(other_row + row::KEY, key::pack(key::SCOPE, OTHER_NAMES.0, other_row as u32));
        let next_row = other_row + LINE;
        let mut area = Self { spot, tables, stack, stack_blocks: 1, next_row, other_row };
        area.stack_places()[0] = stack as u32;
        Some(area)
    }

    pub fn give_back(self, parking: &[Parking]) {
        let spot = &parking[self.spot];
        // SAFETY: `taken` has been set since this area was taken.
        unsafe { *spot.area.get() = Some(self) };
        spot.taken.store(false, Release);
    }

    pub fn names(&self) -> *mut Names {
        self.tables.as_mut_ptr().cast()
    }

    /// The key for a name. Its first use gives it a row.
    pub fn key(&mut self, blocks: &Blocks, name: u32) -> u64 {
        let index = name as usize % MAX_NAMES;
        // SAFETY: the tables begin with the names, and only the area's holder touches them.
        let names = unsafe { &mut *self.names() };
        if names.keys[index] == 0 {
            let place = self.new_row(blocks, index as u32).unwrap_or(self.other_row);
            names.keys[index] = key::pack(key::SCOPE, index as u32, place as u32);
            // A file has at most 2^31 words.
            names.rows[index] = place as i32 - self.other_row as i32;
        }
        names.keys[index]
    }

    fn new_row(&mut self, blocks: &Blocks, name: u32) -> Option<usize> {
        if self.next_row.is_multiple_of(BLOCK) {
            self.next_row = blocks.pool().allow_extra().then(|| blocks.keep(block::ROWS))?? + LINE;
        }
        let place = self.next_row;
        self.next_row += LINE;
        blocks.store(place + row::KEY, key::pack(key::SCOPE, name, place as u32));
        Some(place)
    }

    /// The places of the stack's blocks, with room for as many as it may have.
    fn stack_places(&mut self) -> &mut [u32] {
        let count = (self.tables.len() - size_of::<Names>()) / size_of::<u32>();
        // SAFETY: that is the rest of the tables, which only the area's holder touches.
        unsafe { std::slice::from_raw_parts_mut(self.names().add(1).cast(), count) }
    }

    /// The stack's block with this index. The one after the last is added if there is room.
    pub fn stack_block(&mut self, blocks: &Blocks, index: usize) -> Option<usize> {
        if index == self.stack_blocks {
            let allowed = index < self.stack_places().len() && blocks.pool().allow_extra();
            let new = allowed.then(|| blocks.keep(block::MORE_STACK))??;
            let last = self.stack_places()[index - 1] as usize;
            self.stack_places()[index] = new as u32;
            self.stack_blocks += 1;
            // The links are for the reader alone.
            blocks.store(new + block::PREVIOUS, last as u64);
            blocks.store(last + block::NEXT, new as u64);
        }
        self.stack_places().get(index).map(|place| *place as usize)
    }
}
