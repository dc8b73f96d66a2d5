//! An allocator, or a profiler, that uses scopes itself.

use std::cell::Cell;

#[derive(Default)]
struct Thread {
    hook: Cell<Option<fn()>>,
    /// The address of the `UnsafeCell` that this thread borrowed last.
    borrowed: Cell<Option<usize>>,
    /// While the hook runs, the one that the interrupted code may still be using.
    in_use: Cell<Option<usize>>,
}

loom::thread_local!(static THREAD: Thread = Thread::default());

/// From now on this thread runs `hook` in each allocation and in each call to a profiler.
pub fn set_hook(hook: Option<fn()>) {
    THREAD.with(|thread| thread.hook.set(hook));
}

/// The stand-ins call this wherever the real code allocates, frees or calls a profiler.
pub fn allow() {
    if std::thread::panicking() {
        return;
    }
    THREAD.with(|thread| {
        let Some(hook) = thread.hook.take() else { return };
        thread.in_use.set(thread.borrowed.get());
        hook();
        thread.borrowed.set(thread.in_use.take());
        thread.hook.set(Some(hook));
    });
}

pub fn note_borrow(cell: usize) {
    THREAD.with(|thread| {
        assert_ne!(thread.in_use.get(), Some(cell), "a second `&mut Local`");
        thread.borrowed.set(Some(cell));
    });
}
