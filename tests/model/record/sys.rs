//! Stands in for the system's threads.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use crate::execution::state;
use crate::reentry;
use crate::sync::atomic::{AtomicU32, Ordering};

#[derive(Default)]
struct Threads {
    started: Cell<u64>,
    /// A token is used again once its thread has been joined, as a `pthread_t` is.
    tokens: RefCell<BTreeSet<usize>>,
    /// By identity. The kernel orders all that a thread did before the news that it is gone.
    ended: [AtomicU32; loom::MAX_THREADS + 1],
}

const MAIN: u64 = 1;

loom::thread_local! {
    static IDENTITY: Cell<u64> = Cell::new(MAIN);
    static TOKEN: Cell<usize> = Cell::new(MAIN as usize);
    static AT_EXIT: Cell<Option<fn()>> = Cell::new(None);
}

pub struct Thread(loom::thread::JoinHandle<()>, usize);

/// Runs `work` on a new thread, then the library's exit callback, and then drops what `work`
/// returned, as a late destructor would.
pub fn spawn<T>(work: impl FnOnce() -> T + 'static) -> Thread {
    let threads = state::<Threads>();
    threads.started.set(threads.started.get() + 1);
    let identity = MAIN + threads.started.get();
    let token = (MAIN as usize + 1..).find(|it| threads.tokens.borrow_mut().insert(*it)).unwrap();
    let thread = loom::thread::spawn(move || {
        IDENTITY.with(|it| it.set(identity));
        TOKEN.with(|it| it.set(token));
        let kept = work();
        AT_EXIT.with(Cell::take).inspect(|callback| callback());
        drop(kept);
        threads.ended[identity as usize].store(1, Ordering::Release);
    });
    Thread(thread, token)
}

impl Thread {
    pub fn join(self) {
        self.0.join().unwrap();
        state::<Threads>().tokens.borrow_mut().remove(&self.1);
    }
}

pub fn has_thread_ended(identity: u64) -> bool {
    state::<Threads>().ended[identity as usize].load(Ordering::Acquire) != 0
}

pub fn at_thread_exit(callback: fn()) {
    reentry::allow();
    AT_EXIT.with(|it| it.set(Some(callback)));
}

pub fn thread_identity() -> u64 {
    IDENTITY.with(Cell::get)
}

pub fn thread_id() -> u64 {
    thread_identity()
}

pub fn thread_token() -> usize {
    TOKEN.with(Cell::get)
}

pub fn thread_name() -> String {
    reentry::allow();
    "worker".to_owned()
}
