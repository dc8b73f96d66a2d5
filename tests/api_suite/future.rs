//! Futures that move between threads, and ranges that end on another.
#![cfg(all(unix, not(inert)))]

use std::collections::BTreeMap;

use crate::tracks::Tracks;
use testkit::*;

#[test]
fn a_thousand_futures_that_hop_across_four_threads_leave_every_stack_balanced() {
    let tracks = Tracks::of(&mut command(program("future")));
    assert_eq!(tracks.threads().len(), 4);
    for thread in tracks.threads() {
        assert_eq!(thread.matches("poll(inner())").count(), 500);
        assert_eq!(thread.replace("inner()", ""), "poll()".repeat(1250));
    }
    assert_eq!((tracks.journaled("poll"), tracks.journaled("inner")), (5000, 2000));
    // Each thread may race to make the first handle.
    assert!((1..=4).contains(&tracks.count("handle", "poll")));
}

#[test]
fn intels_reference_collector_gets_every_poll() {
    let mut futures = command(program("future"));
    let collection = Collection::of(&mut futures);
    futures.run().success();
    assert_eq!((collection.tasks("poll"), collection.count("task_end")), (5000, 7000));
}

#[test]
fn a_cancelled_future_leaves_nothing_open_and_its_range_ends_on_another_thread() {
    let tracks = Tracks::of(command(program("future")).args(["--polls", "2"]));
    assert_eq!(tracks.threads().concat(), "poll()".repeat(2000));
    let threads = |call: &str| -> BTreeMap<_, _> {
        let calls = tracks.calls.iter().filter(|made| made.call == call);
        calls.map(|made| (made.id, made.thread)).collect()
    };
    let (began, ended) = (threads("open"), threads("close"));
    assert_eq!((began.len(), ended.len(), tracks.count("open", "life")), (1000, 1000, 1000));
    assert!(began.iter().all(|(id, thread)| ended[id] != *thread));
    assert_eq!((tracks.journaled("life"), tracks.journal.open_ranges.len()), (1000, 0));
}

#[test]
fn a_poll_that_panics_ends_its_scope_and_names_at_one_address_stay_apart() {
    let tracks = Tracks::of(command(program("future")).arg("--panic"));
    assert_eq!(tracks.threads(), ["panics()after()after all()"]);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs nsys: run .ci/install"]
fn nsys_shows_every_poll_and_every_range_with_both_of_its_threads() {
    let (mut profile, reports) = Nsys::profile(&[], &program("future"));
    profile.args(["--polls", "3"]).run().success();
    assert_eq!(reports.ranges("poll"), 3000);
    assert_eq!(reports.count("name = 'life' and endGlobalTid != globalTid"), 1000);
}
