//! Takes the place of `peers.rs` without the feature `peers`.

use crate::cases::Case;

pub const CASES: &[Case] = &[];
