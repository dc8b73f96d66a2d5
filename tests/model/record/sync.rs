//! What the library takes from `base::sync`, on top of loom.
//!
//! The library needs `const` constructors and statics, but a loom object lasts for one execution.
//! So each value here finds its loom object by its own address, and must not move once it is used.
//!
//! Loom takes an object's creation for a write, which would race with other threads if it came at
//! the first use. So [`prepare`] creates them all before any other thread starts.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::thread::panicking;

use crate::execution::state;
use crate::reentry;

type Word = loom::sync::atomic::AtomicU64;
type Accesses = loom::cell::UnsafeCell<()>;
/// A box, and the [`free`] for its type.
type ErasedBox = (*mut (), unsafe fn(*mut ()));

#[derive(Default)]
struct Objects {
    /// By initial value.
    spare_words: RefCell<BTreeMap<u64, Vec<Word>>>,
    spare_cells: RefCell<Vec<Accesses>>,
    words: RefCell<BTreeMap<usize, Rc<Word>>>,
    cells: RefCell<BTreeMap<usize, Accesses>>,
    boxes: RefCell<Vec<ErasedBox>>,
}

/// Creates this many atomics with each initial value, and this many cells.
pub fn prepare(words: &[(u32, usize)], cells: usize) {
    let objects = state::<Objects>();
    for &(initial, count) in words {
        let spare = (0..count).map(|_| Word::new(initial.into())).collect();
        objects.spare_words.borrow_mut().insert(initial.into(), spare);
    }
    objects.spare_cells.replace((0..cells).map(|_| Accesses::new(())).collect());
}

/// How many `OnceBox`es have been filled.
pub fn box_count() -> usize {
    state::<Objects>().boxes.borrow().len()
}

/// Frees what the `OnceBox`es hold.
///
/// # Safety
/// Nothing that came from a `OnceBox` is used again in this execution, nor is any `OnceBox`.
pub unsafe fn free_boxes() {
    for (pointer, free) in state::<Objects>().boxes.take() {
        // SAFETY: `OnceBox::set` paired the two, and the caller promises that the box is unused.
        unsafe { free(pointer) };
    }
}

fn address<T>(value: &T) -> usize {
    std::ptr::from_ref(value).addr()
}

/// Runs an atomic operation. Not while a failed test unwinds: loom would panic again, and abort.
fn with_word<R: Default>(address: usize, initial: u64, operation: impl FnOnce(&Word) -> R) -> R {
    if panicking() {
        return R::default();
    }
    let objects = state::<Objects>();
    let take = || objects.spare_words.borrow_mut().get_mut(&initial)?.pop().map(Rc::new);
    let take = || take().unwrap_or_else(|| panic!("prepare more atomics that start at {initial}"));
    let word = objects.words.borrow_mut().entry(address).or_insert_with(take).clone();
    operation(&word)
}

/// Has loom check a plain access for a race.
fn check_access(address: usize, writes: bool) {
    if panicking() {
        return;
    }
    let objects = state::<Objects>();
    let take = || objects.spare_cells.borrow_mut().pop().expect("prepare more cells");
    let mut cells = objects.cells.borrow_mut();
    let cell = cells.entry(address).or_insert_with(take);
    if writes { cell.with_mut(|_| ()) } else { cell.with(|_| ()) }
}

pub mod atomic {
    pub use loom::sync::atomic::{Ordering, fence};

    use super::{Word, address, with_word};

    /// Each is a 64-bit word cut to its own width. The field is the initial value.
    macro_rules! atomics {
        ($($name:ident($type:ty)),*) => {$(
            pub struct $name($type);

            impl $name {
                pub const fn new(initial: $type) -> Self {
                    Self(initial)
                }

                fn with(&self, operation: impl FnOnce(&Word) -> u64) -> $type {
                    with_word(address(self), self.0 as u64, operation) as $type
                }

                pub fn load(&self, order: Ordering) -> $type {
                    self.with(|word| word.load(order))
                }

                /// An exchange, since loom lets a racing read-modify-write undo a plain store.
                pub fn store(&self, value: $type, order: Ordering) {
                    self.with(|word| word.swap(value as u64, order));
                }

                pub fn fetch_add(&self, value: $type, order: Ordering) -> $type {
                    self.with(|word| word.fetch_add(value as u64, order))
                }

                pub fn fetch_sub(&self, value: $type, order: Ordering) -> $type {
                    self.with(|word| word.fetch_sub(value as u64, order))
                }

                pub fn fetch_or(&self, value: $type, order: Ordering) -> $type {
                    self.with(|word| word.fetch_or(value as u64, order))
                }

                pub fn compare_exchange(
                    &self,
                    old: $type,
                    new: $type,
                    success: Ordering,
                    failure: Ordering,
                ) -> Result<$type, $type> {
                    let found = self.with(|word| {
                        let result = word.compare_exchange(old as u64, new as u64, success, failure);
                        result.unwrap_or_else(|found| found)
                    });
                    if found == old { Ok(found) } else { Err(found) }
                }

                pub fn fetch_update(
                    &self,
                    success: Ordering,
                    failure: Ordering,
                    mut update: impl FnMut($type) -> Option<$type>,
                ) -> Result<$type, $type> {
                    let mut updated = false;
                    let found = self.with(|word| {
                        let update = |old| update(old as $type).map(|new| new as u64);
                        let result = word.fetch_update(success, failure, update);
                        updated = result.is_ok();
                        result.unwrap_or_else(|found| found)
                    });
                    if updated { Ok(found) } else { Err(found) }
                }
            }

            impl Default for $name {
                fn default() -> Self {
                    Self::new(0)
                }
            }
        )*};
    }

    atomics!(AtomicU32(u32), AtomicU64(u64), AtomicUsize(usize));
}

/// Stands for some plain memory. Loom reports a use that races with a write.
#[derive(Default)]
pub struct Memory {
    _has_own_address: u8,
}

impl Memory {
    pub const fn new() -> Self {
        Self { _has_own_address: 0 }
    }

    pub fn read(&self) {
        check_access(address(self), false);
    }

    pub fn write(&self) {
        check_access(address(self), true);
    }
}

impl Drop for Memory {
    /// Another thread may get the address for something else.
    fn drop(&mut self) {
        if !panicking() {
            state::<Objects>().cells.borrow_mut().remove(&address(self));
        }
    }
}

pub struct Cell<T>(std::cell::Cell<T>, Memory);

impl<T: Copy> Cell<T> {
    pub const fn new(value: T) -> Self {
        Self(std::cell::Cell::new(value), Memory::new())
    }

    pub fn get(&self) -> T {
        self.1.read();
        self.0.get()
    }

    pub fn set(&self, value: T) {
        self.1.write();
        self.0.set(value);
    }
}

pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>, Memory);

impl<T> UnsafeCell<T> {
    pub const fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value), Memory::new())
    }

    /// Counts as a write, now. How long the caller uses the pointer cannot be seen from here.
    pub fn get(&self) -> *mut T {
        reentry::note_borrow(address(self));
        self.1.write();
        self.0.get()
    }
}

/// Has the orderings of `once_cell::race::OnceBox`. The execution owns the box.
pub struct OnceBox<T>(atomic::AtomicUsize, PhantomData<T>);

impl<T> OnceBox<T> {
    pub const fn new() -> Self {
        Self(atomic::AtomicUsize::new(0), PhantomData)
    }

    pub fn get(&self) -> Option<&T> {
        let pointer = std::ptr::with_exposed_provenance::<T>(self.0.load(Acquire));
        // SAFETY: it is null or comes from `set`, whose box lives until `free_boxes`.
        unsafe { pointer.as_ref() }
    }

    pub fn set(&self, value: Box<T>) -> Result<(), Box<T>> {
        reentry::allow();
        let pointer = Box::into_raw(value);
        if self.0.compare_exchange(0, pointer.expose_provenance(), Release, Acquire).is_err() {
            // SAFETY: it came from a box just now, and no one else has seen it.
            return Err(unsafe { Box::from_raw(pointer) });
        }
        state::<Objects>().boxes.borrow_mut().push((pointer.cast(), free::<T>));
        Ok(())
    }
}

/// # Safety
/// The pointer came from a `Box<T>`, and is not used again.
unsafe fn free<T>(pointer: *mut ()) {
    // SAFETY: as the caller promises.
    drop(unsafe { Box::from_raw(pointer.cast::<T>()) });
}
