//! The copies of the crate that use this engine. Each has a word that its call sites load, and we
//! keep them all current. Nothing here takes a lock, since the finish must not.

use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use crate::base::abi::{Client, Enter};
use crate::base::list::List;

struct Entry {
    /// Null while the entry is free.
    client: AtomicPtr<Client>,
    /// How many threads are using the client. Its library must stay until they are done.
    visitors: AtomicU32,
}

impl Entry {
    const fn new(client: *mut Client) -> Self {
        Self { client: AtomicPtr::new(client), visitors: AtomicU32::new(0) }
    }

    fn visit(&self, visit: impl Fn(&Client)) {
        self.visitors.fetch_add(1, SeqCst);
        // SAFETY: a client leaves before it is unloaded, and waits there for those who are counted.
        unsafe { self.client.load(SeqCst).as_ref() }.inspect(|client| visit(client));
        self.visitors.fetch_sub(1, SeqCst);
    }
}

/// The engine's own copy has an entry that needs no allocation.
static OWN: Entry = Entry::new(null_mut());
static OTHERS: List<Entry> = List::new();
/// What every client's word should hold.
static ENTER: AtomicPtr<()> = AtomicPtr::new(UNKNOWN);
/// Until we have looked for profilers, each word keeps the function that it starts with.
const UNKNOWN: *mut () = std::ptr::dangling_mut();

fn entries() -> impl Iterator<Item = &'static Entry> {
    std::iter::once(&OWN).chain(OTHERS.iter())
}

fn update(client: &Client) {
    // Another thread may change the value meanwhile, and store its own before we store ours.
    let mut stored = UNKNOWN;
    loop {
        let enter = ENTER.load(SeqCst);
        if enter == stored {
            return;
        }
        client.enter.store(enter, SeqCst);
        stored = enter;
    }
}

/// Threads that race may each do this for the same client.
///
/// # Safety
/// The client calls [`leave`] before it is unloaded, unless it is the engine's `own`.
pub(crate) unsafe fn join(client: &Client, own: bool) {
    static COUNT: AtomicU64 = AtomicU64::new(1);
    let _ = client.id.compare_exchange(0, COUNT.fetch_add(1, SeqCst), SeqCst, SeqCst);
    let pointer = std::ptr::from_ref(client).cast_mut();
    if own {
        OWN.client.store(pointer, SeqCst);
    } else {
        let take =
            |it: &Entry| it.client.compare_exchange(null_mut(), pointer, SeqCst, SeqCst).is_ok();
        OTHERS.find_or_add(take, || Entry::new(pointer));
    }
    update(client);
}

/// The client's word keeps its last value, which is safe to call for good.
pub(crate) fn leave(client: &Client) {
    // A visitor may have crashed, or have been killed by the exit of the process.
    let deadline = Instant::now() + Duration::from_secs(10);
    for entry in OTHERS.iter() {
        let pointer = std::ptr::from_ref(client).cast_mut();
        if entry.client.compare_exchange(pointer, null_mut(), SeqCst, SeqCst).is_ok() {
            while entry.visitors.load(SeqCst) > 0 && Instant::now() < deadline {
                std::thread::yield_now();
            }
        }
    }
}

/// False once the client with this id has left.
pub(super) fn is_joined(id: u64) -> bool {
    let found = Cell::new(false);
    entries()
        .for_each(|it| it.visit(|client| found.set(found.get() || client.id.load(SeqCst) == id)));
    found.get()
}

/// Makes this what every call site calls. Async-signal-safe.
pub(super) fn set_enter(enter: Option<Enter>) {
    ENTER.store(enter.map_or(null_mut(), |enter| enter as *mut ()), SeqCst);
    entries().for_each(|entry| entry.visit(update));
}

pub(super) fn announce_session() {
    entries().for_each(|entry| entry.visit(|client| (client.on_session)()));
}

/// Runs in the child of a fork, which lacks the visitors.
pub(super) fn after_fork() {
    entries().for_each(|entry| entry.visitors.store(0, SeqCst));
}
