//! Keeps an idle layer from enabling call sites.
//!
//! Under a global filter a plain layer changes nothing. Beside per-layer filters it would turn on
//! every call site that they reject, and a filter of our own would make each of the others be asked
//! at run time. So there the layer presents itself as a filtered one, which casts no vote until
//! something listens.
//!
//! `tracing-subscriber` recognises such layers by downcasting to private marker types. We answer
//! through its own layers, as any wrapper does.

use std::any::TypeId;
use std::sync::{LazyLock, OnceLock};

use tracing_core::{LevelFilter, Metadata, Subscriber};
use tracing_subscriber::filter::Filtered;
use tracing_subscriber::layer::Identity;
use tracing_subscriber::{Layer, Registry};

use crate::link::calls;

/// A layer whose filter passes everything.
static VOTER: LazyLock<Filtered<Identity, LevelFilter, Registry>> =
    LazyLock::new(|| Identity::new().with_filter(LevelFilter::TRACE));

/// The marker of layers with a filter. It is what a layer is asked for when another joins it.
fn filter_marker() -> Option<TypeId> {
    static ASKED: OnceLock<TypeId> = OnceLock::new();
    struct Probe;
    impl Layer<Registry> for Probe {
        unsafe fn downcast_raw(&self, id: TypeId) -> Option<*const ()> {
            ASKED.get_or_init(|| id);
            None
        }
    }
    let _ = Probe.and_then(Identity::new());
    // SAFETY: the pointer is not used.
    ASKED.get().copied().filter(|id| unsafe { VOTER.downcast_raw(*id) }.is_some())
}

pub(super) fn has_filters(subscriber: &impl Subscriber) -> bool {
    // SAFETY: the pointer is not used.
    filter_marker().is_some_and(|id| unsafe { subscriber.downcast_raw(id) }.is_some())
}

/// The markers of a filtered layer and, while idle, of an absent one. Where a wrapper hides the
/// first, the second keeps our level from capping those of other layers.
pub(super) fn marker(id: TypeId) -> Option<*const ()> {
    static ABSENT: Option<Identity> = None;
    // SAFETY: each answer points into a static, at a value of the type that was asked for.
    unsafe {
        if Some(id) == filter_marker() {
            VOTER.downcast_raw(id)
        } else {
            Layer::<Registry>::downcast_raw(&ABSENT, id).filter(|_| is_idle())
        }
    }
}

pub(super) fn is_idle() -> bool {
    !calls::has_listener(session_started)
}

pub(super) fn vote(metadata: &'static Metadata<'static>) {
    if !is_idle() {
        VOTER.register_callsite(metadata);
    }
}

/// A journal may have begun, so call sites must be asked again.
fn session_started() {
    if !is_idle() {
        tracing_core::callsite::rebuild_interest_cache();
    }
}
