//! Scopes for futures.

use std::pin::Pin;
use std::task::{Context, Poll};

use crate::link::calls::Scope;

/// Adds [`profiled`](Self::profiled) to every future.
///
/// A scope belongs to a thread, and a task may continue on another after any `.await`. So a task
/// that can move may not hold one there. This does not compile:
///
/// ```compile_fail
/// tokio::spawn(async {
///     profguard::scope!("request");
///     tokio::task::yield_now().await;
/// });
/// ```
///
/// Nor does this:
///
/// ```compile_fail
/// tokio::spawn(async {
///     let _scope = profguard::Scope::named("request");
///     tokio::task::yield_now().await;
/// });
/// ```
///
/// These do:
///
/// ```no_run
/// use profguard::FutureExt;
///
/// let request = async {
///     let _waiting = profguard::Range::named("from start to end");
///     {
///         profguard::scope!("between two awaits");
///         let _scope = profguard::Scope::named("the same");
///     }
///     tokio::task::yield_now().await;
/// };
/// tokio::spawn(request.profiled("each poll"));
/// ```
pub trait FutureExt: Future + Sized {
    /// Puts a scope around each poll, on whichever thread polls. The time between polls is in no
    /// scope, so a task that moves or is cancelled leaves nothing open.
    ///
    /// With no profiler and no journal this adds one load and one branch to a poll. The name is
    /// kept for ever, so do not leak a new string for each future.
    fn profiled(self, name: &'static str) -> Profiled<Self> {
        Profiled { future: self, name }
    }
}

impl<F: Future> FutureExt for F {}

/// The future from [`FutureExt::profiled`]. It is `Send`, `Sync` and `Unpin` if `F` is.
#[must_use = "futures do nothing unless you `.await` or poll them"]
#[derive(Clone, Debug)]
pub struct Profiled<F> {
    future: F,
    name: &'static str,
}

impl<F: Future> Future for Profiled<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let _scope = Scope::new(self.name, true);
        // SAFETY: nothing moves the field: `Profiled` has no `Drop`, no `Unpin` of its own and no
        // method that hands the field out.
        unsafe { self.map_unchecked_mut(|this| &mut this.future) }.poll(context)
    }
}
