//! The `tracing` layer.
#![cfg(all(unix, not(inert)))]

use std::path::PathBuf;

use crate::tracks::Tracks;
use profguard::journal::Journal;
use testkit::*;

fn program(name: &str) -> PathBuf {
    cargo(&["build", "-p", "test-programs", "--features", "tracing", "--bin", name])
}

fn tracks(case: &str) -> Tracks {
    Tracks::of(command(program("tracing_spans")).arg(case))
}

#[test]
fn spans_nest_with_scopes_and_each_call_site_makes_one_handle() {
    let tracks = tracks("nested");
    assert_eq!(tracks.threads(), ["a(scope(b(event!)))".repeat(2)]);
    assert_eq!(["a", "b", "event"].map(|name| tracks.count("handle", name)), [1, 1, 1]);
    assert_eq!((tracks.journaled("a"), tracks.journaled("b")), (2, 2));
}

#[test]
fn an_event_with_no_name_is_called_after_its_line() {
    assert!(tracks("unnamed-event").threads()[0].contains("tracing_spans.rs:"));
}

#[test]
fn every_poll_of_an_instrumented_future_is_a_scope_on_its_own_thread() {
    // Five polls, and `tracing` enters the span once more to drop the future.
    assert_eq!(tracks("polls").threads(), vec!["poll()".repeat(1500); 4]);
}

#[test]
fn a_span_exited_out_of_order_ends_and_those_inside_it_go_on() {
    assert_eq!(tracks("out-of-order").threads(), ["a(b())b(event!)"]);
}

#[test]
fn a_span_entered_while_collection_was_off_ends_no_other() {
    assert_eq!(tracks("entered-while-off").threads(), ["a(event!)"]);
}

#[test]
fn a_span_exited_while_collection_is_off_still_ends() {
    assert_eq!(tracks("exited-while-off").threads(), ["a()event!"]);
}

#[test]
fn a_span_exited_on_another_thread_ends_on_its_own_and_ends_no_other() {
    assert_eq!(tracks("exited-elsewhere").threads(), ["moved()b()", "a(event!)"]);
}

#[test]
fn a_span_that_outlives_its_threads_work_ends_with_the_thread() {
    assert_eq!(tracks("never-exited").threads(), ["a()"]);
    assert_eq!(tracks("in-a-destructor").threads(), ["a()"]);
}

#[test]
fn spans_beyond_a_depth_of_64_are_left_out() {
    assert_eq!(tracks("deep").threads(), ["a(".repeat(64) + &")".repeat(64) + "b()"]);
}

#[test]
fn a_span_from_an_earlier_session_ends_nothing_in_the_next() {
    let mut program = command(program("tracing_spans"));
    let tracks = Tracks::of(program.arg("second-session").env("PROFGUARD_DETACH", "never"));
    assert_eq!(tracks.threads(), ["early(a())b(event!)"]);
}

#[test]
fn spans_scopes_and_pauses_in_any_order_leave_the_stack_balanced() {
    in_parallel(2, &Vec::from_iter(0..runs(8)), |seed| {
        let mut storm = command(program("tracing_spans"));
        let tracks = Tracks::of(storm.args(["storm", "--seed", &seed.to_string()]));
        assert!(tracks.count("begin", "a") > 0, "seed {seed}");
    });
}

/// Each stack of layers, with the spans that our layer should get there once something listens.
const STACKS: [(&str, &str); 11] = [
    ("unfiltered", "db debug info trace"),
    ("global", "db info"),
    ("global-first", "db info"),
    ("global-joined", "db info"),
    ("fmt", "info"),
    ("per-layer", "db debug info trace"),
    ("per-layer-boxed", "db debug info trace"),
    ("per-layer-between", "db debug info trace"),
    ("mixed", "db debug info trace"),
    ("mixed-joined", "db debug info trace"),
    ("mixed-reloadable", "db debug info trace"),
];

#[test]
fn an_idle_layer_enables_nothing_disables_nothing_and_has_no_filter_asked_more_often() {
    in_parallel(2, &STACKS, |(stack, _)| {
        let run = |with| command(program("tracing_stacks")).args([*stack, with]).run().success();
        assert_eq!(run("with").stdout, run("without").stdout, "{stack}");
    });
}

#[test]
fn a_journal_that_starts_later_gets_the_spans_and_other_layers_see_no_more_than_before() {
    let stacks = [&STACKS[..], &[("own-filter", "info")]].concat();
    in_parallel(2, &stacks, |(stack, expected)| {
        let run = |with| {
            let folder = scratch();
            let mut program = command(program("tracing_stacks"));
            let ended = program.args([*stack, with]).arg(folder.path()).run().success();
            let file = folder.path().read_dir().unwrap().next().unwrap().unwrap().path();
            let mut totals = Journal::open(file).unwrap().totals;
            totals.retain(|total| total.count > 0);
            let mut spans = Vec::from_iter(totals.iter().map(|total| total.name.to_string()));
            spans.sort();
            let log = ended.stdout.lines().filter(|line| line.starts_with("log"));
            (spans.join(" "), log.collect::<String>())
        };
        assert_eq!(run("with"), (expected.to_string(), run("without").1), "{stack}");
    });
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs nsys: run .ci/install"]
fn nsys_shows_every_poll_of_an_instrumented_future() {
    let (mut profile, reports) = Nsys::profile(&[], &program("tracing_spans"));
    profile.arg("polls").run().success();
    assert_eq!(reports.ranges("poll"), 6000);
}
