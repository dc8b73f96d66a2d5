//! What the model-checked files take from the standard library. `tests/model` puts loom's here.

pub(crate) use std::cell::{Cell, UnsafeCell};
pub(crate) use std::sync::{Mutex, atomic};

pub(crate) use once_cell::race::OnceBox;
