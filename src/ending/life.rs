//! Finish-once: one word that every ending goes through. This file is model-checked.
//!
//! Anyone may ask for the finish, from a signal handler too. The keeper alone performs it.
#![forbid(unsafe_code)]

use crate::base::sync::atomic::{AtomicU32, Ordering::SeqCst};

const ENDING: u32 = 1;
const FINISHED: u32 = 2;
/// A fatal ending is under way, so nothing else may end the process.
const DYING: u32 = 4;
const SURVIVED: u32 = 8;
const HURRY: u32 = 16;
const SIGNAL_SHIFT: u32 = 8;

/// Waiters block on the word itself.
#[derive(Default)]
pub(crate) struct Life(pub(crate) AtomicU32);

/// What became of a fatal ending.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fatal {
    /// It is the one that the process will die of.
    First,
    /// Another came before it.
    Later,
    /// The finish is over and no death is on its way, so the caller must end the process itself.
    TooLate,
}

/// A value of the word.
#[derive(Clone, Copy)]
pub(crate) struct Stage(pub(crate) u32);

impl Life {
    pub(crate) fn stage(&self) -> Stage {
        Stage(self.0.load(SeqCst))
    }

    /// Asks for the finish. True for the first to ask.
    pub(crate) fn end(&self) -> bool {
        !Stage(self.0.fetch_or(ENDING, SeqCst)).is_ending()
    }

    /// Asks for the finish and then for death: by the keeper, with `signal`, or else by the caller.
    pub(crate) fn end_fatally(&self, signal: Option<u8>) -> Fatal {
        let fatal = ENDING | DYING | u32::from(signal.unwrap_or(0)) << SIGNAL_SHIFT;
        let first = |word: u32| (word & (DYING | FINISHED) == 0).then_some(word | fatal);
        match self.0.fetch_update(SeqCst, SeqCst, first) {
            Ok(_) => Fatal::First,
            Err(word) if Stage(word).awaits_death() => Fatal::Later,
            Err(_) => Fatal::TooLate,
        }
    }

    /// Asks the keeper not to wait long.
    pub(crate) fn hurry(&self) {
        self.0.fetch_or(HURRY, SeqCst);
    }

    /// The keeper is done. Returns the signal that it must now deliver.
    pub(crate) fn finish(&self) -> Option<u8> {
        let signal = (self.0.fetch_or(FINISHED, SeqCst) >> SIGNAL_SHIFT) as u8;
        (signal != 0).then_some(signal)
    }

    /// The death did not come: another copy of this crate is finishing in its turn, say.
    pub(crate) fn survive(&self) {
        self.0.fetch_or(SURVIVED, SeqCst);
    }
}

impl Stage {
    pub(crate) fn is_ending(self) -> bool {
        self.0 & ENDING != 0
    }

    pub(crate) fn is_finished(self) -> bool {
        self.0 & FINISHED != 0
    }

    pub(crate) fn is_hurried(self) -> bool {
        self.0 & HURRY != 0
    }

    /// Whether an exit now would take the place of a death that is on its way.
    pub(crate) fn awaits_death(self) -> bool {
        self.0 & (DYING | SURVIVED) == DYING
    }
}
