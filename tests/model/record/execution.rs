//! State that starts afresh for each interleaving that loom tries.
//!
//! Loom does not see this state, so using it orders nothing and hides no race.

use std::any::Any;
use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::rc::Rc;

std::thread_local! {
    /// Not dropped with the thread, since the states' destructors come back here.
    static STATES: ManuallyDrop<RefCell<Vec<Rc<dyn Any>>>> = ManuallyDrop::default();
}

/// This execution's one value of the type.
pub fn state<T: Any + Default>() -> Rc<T> {
    STATES.with(|states| {
        let mut states = states.borrow_mut();
        let known = states.iter().find_map(|state| state.clone().downcast().ok());
        known.unwrap_or_else(|| {
            let new = Rc::new(T::default());
            states.push(new.clone());
            new
        })
    })
}

pub fn reset() {
    drop(STATES.with(|states| states.take()));
}
