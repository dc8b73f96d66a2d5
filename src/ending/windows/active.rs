//! Whether a session wants our handlers.
#![forbid(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::base::latest::Reading;
use crate::ending::session::{self, Session};

pub(super) static ACTIVE: AtomicBool = AtomicBool::new(false);

/// The session, if it lives and wants our handlers.
pub(super) fn session() -> Option<Reading<'static, dyn Session>> {
    ACTIVE.load(SeqCst).then(session::current)?
}
