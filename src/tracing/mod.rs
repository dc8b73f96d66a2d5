//! Sends the spans and events of [`tracing`](https://docs.rs/tracing) to every profiler and to the
//! journal.
//!
//! ```
//! use tracing_subscriber::prelude::*;
//!
//! #[tracing::instrument]
//! fn multiply() {}
//!
//! tracing_subscriber::registry()
//!     .with(tracing_subscriber::fmt::layer())
//!     .with(profguard::tracing::layer())
//!     .init();
//! let _session = profguard::Session::start()?;
//! multiply();
//! # Ok::<(), profguard::Error>(())
//! ```

mod interest;
mod spans;

use std::any::TypeId;

use tracing_core::span::Id;
use tracing_core::{Event, Interest, LevelFilter, Metadata, Subscriber};
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

use crate::base::abi::Site;
use crate::link::calls;

/// A layer that records a scope each time a span is entered, so on every poll of an instrumented
/// future, and a mark for each event. Both take the name of their call site; fields are not read.
///
/// Add it after the other layers. Then, until there is a profiler or a journal, exactly the same
/// call sites are enabled as without it. It may be built before or after the
/// [`Session`](crate::Session) starts.
pub fn layer() -> Layer {
    Layer { among_filters: false }
}

/// The layer from [`layer`].
#[must_use = "a layer does nothing until it is added to a subscriber"]
#[derive(Clone, Debug)]
pub struct Layer {
    /// Whether an earlier layer has a filter of its own; see `interest`.
    among_filters: bool,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Layer {
    #[inline]
    fn on_enter(&self, span: &Id, context: Context<'_, S>) {
        if calls::may_record() {
            enter(span, &context);
        }
    }

    #[inline]
    fn on_exit(&self, span: &Id, _: Context<'_, S>) {
        spans::exit(span.into_u64());
    }

    #[inline]
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        calls::mark(&Site::new(event.metadata().name()));
    }

    fn on_layer(&mut self, subscriber: &mut S) {
        self.among_filters = interest::has_filters(subscriber);
    }

    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        if self.among_filters {
            interest::vote(metadata);
        }
        // Anything less would be a filter for the whole subscriber.
        Interest::always()
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        (self.among_filters && interest::is_idle()).then_some(LevelFilter::OFF)
    }

    unsafe fn downcast_raw(&self, id: TypeId) -> Option<*const ()> {
        if id == TypeId::of::<Self>() {
            return Some(std::ptr::from_ref(self).cast());
        }
        self.among_filters.then(|| interest::marker(id))?
    }
}

fn enter<S: Subscriber + for<'a> LookupSpan<'a>>(span: &Id, context: &Context<'_, S>) {
    // A guard held across `.await` is dropped on another thread, which cannot end our scope. We
    // end it here, once the span is gone.
    while let Some(open) = spans::innermost()
        && !context.exists(&Id::from_u64(open))
        && spans::exit(open)
    {}
    if let Some(metadata) = context.metadata(span) {
        spans::enter(span.into_u64(), metadata.name());
    }
}
