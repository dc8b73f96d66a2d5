//! Room to handle a stack overflow in, where the thread's own stack has enough.

pub(super) fn with_room(handle: extern "C" fn()) {
    handle();
}
