//! Which types may cross threads. The same must hold with the `off` feature, or code that builds
//! with it would break without it.

use std::future::Ready;
use std::marker::PhantomPinned;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::rc::Rc;

use profguard::*;

/// Whether the type has the trait: an inherent constant hides a trait's, where it exists.
macro_rules! has {
    ($type:ty: $trait:path) => {{
        #[allow(dead_code)]
        trait Lacks {
            const HAS: bool = false;
        }
        struct Probe<T>(T);
        impl<T> Lacks for Probe<T> {}
        #[allow(dead_code)]
        impl<T: $trait> Probe<T> {
            const HAS: bool = true;
        }
        <Probe<$type>>::HAS
    }};
}

macro_rules! assert_markers {
    ($expected:expr; $($type:ty),+ $(,)?) => {$(
        let markers = [
            ("Send", has!($type: Send)),
            ("Sync", has!($type: Sync)),
            ("Unpin", has!($type: Unpin)),
        ];
        assert_eq!(names(&markers), $expected, stringify!($type));
    )+};
}

fn names(markers: &[(&str, bool)]) -> String {
    Vec::from_iter(markers.iter().filter(|marker| marker.1).map(|marker| marker.0)).join(" ")
}

#[test]
fn sessions_guards_and_results_may_cross_threads() {
    assert_markers!("Send Sync Unpin";
        Session, Builder, Capture, Pause, Range, Module, Function, Report, Outcome, Selection, Error,
        cuda::Profiler, cuda::Error,
        journal::Journal, journal::Summary<'static>, journal::Event<'static>, journal::EventKind,
        journal::Ending, journal::Fate, journal::Losses, journal::ModuleChange, journal::OpenScope,
        journal::Thread, journal::Total,
    );
    #[cfg(feature = "tracing")]
    assert_markers!("Send Sync Unpin"; profguard::tracing::Layer);
}

#[test]
fn scopes_stay_on_their_thread() {
    assert_markers!("Unpin"; Scope);
}

#[test]
fn a_profiled_future_has_the_markers_of_the_future() {
    assert_markers!("Send Sync Unpin"; Profiled<Ready<()>>);
    assert_markers!("Unpin"; Profiled<Ready<Rc<()>>>);
    assert_markers!("Send Sync"; Profiled<PhantomPinned>);
}

#[test]
fn guards_may_be_held_across_catch_unwind() {
    macro_rules! lacking {
        ($($type:ty),+) => {
            names(&[$((stringify!($type), !has!($type: UnwindSafe) || !has!($type: RefUnwindSafe))),+])
        };
    }
    assert_eq!(
        lacking!(Session, Capture, Pause, Range, Scope, Module, Function, cuda::Profiler),
        ""
    );
}

#[test]
fn guards_have_a_destructor_so_that_borrows_last_as_long() {
    use std::mem::needs_drop;
    assert!(needs_drop::<Session>() && needs_drop::<Capture>() && needs_drop::<Pause>());
    assert!(needs_drop::<Scope>() && needs_drop::<Range>() && needs_drop::<cuda::Profiler>());
    assert!(needs_drop::<Module>() && needs_drop::<Function>());
}
