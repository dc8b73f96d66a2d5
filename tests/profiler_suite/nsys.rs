//! Every ending, in a real process, under real Nsight Systems.
#![cfg(all(target_os = "linux", not(inert)))]

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::time::Duration;

use testkit::*;

/// Each catchable ending with its program; the last is `panic = "abort"`.
fn catchable() -> Vec<(PathBuf, &'static str)> {
    let names =
        crate::ways_to_end::all().filter(|ending| ending.catchable).map(|ending| ending.name);
    names
        .map(|name| (program("ending"), name))
        .chain([(aborting_program("ending"), "panic")])
        .collect()
}

fn assert_whole(flags: &[&str], cases: &[(PathBuf, &str)], arguments: &[&str], scopes: usize) {
    let repeated: Vec<_> = cases.iter().cycle().take(cases.len() * runs(1)).collect();
    in_parallel(4, &repeated, |(program, ending)| {
        let bare = command(program).args([ending, "--unguarded"]).run().status;
        let (mut profile, reports) = Nsys::profile(flags, program);
        let ended = profile.arg(ending).args(arguments).run();
        // nsys passes a signal on as a shell does.
        let status = bare.code().or(bare.signal().map(|signal| 128 + signal));
        assert_eq!(
            (reports.ranges("work"), ended.status.code()),
            (scopes, status),
            "{ending} {ended:?}"
        );
    });
}

#[test]
#[ignore = "needs nsys: run .ci/install"]
fn every_ending_keeps_all_ranges_under_a_plain_profile() {
    assert_whole(&[], &catchable(), &[], 1000);
}

#[test]
#[ignore = "needs nsys: run .ci/install"]
fn every_ending_keeps_all_ranges_with_the_capture_range() {
    assert_whole(CAPTURE_RANGE, &catchable(), &["--capture"], 1000);
}

#[test]
#[ignore = "needs nsys: run .ci/install"]
fn two_hundred_thousand_ranges_from_eight_threads_are_kept_on_a_busy_machine() {
    let mut cases = catchable();
    if std::env::var_os("PROFGUARD_TEST_RUNS").is_none() {
        cases.retain(|(_, ending)| ["term", "segv-worker"].contains(ending));
    }
    // With no profiler, these only burn the processors.
    let mut load = command(program("spin"));
    let _load = [load.start(), load.start()];
    for flags in [&[], CAPTURE_RANGE] {
        assert_whole(flags, &cases, &["--threads", "8", "--scopes", "200000"], 200_000);
    }
}

#[test]
#[ignore = "needs nsys: run .ci/install"]
fn without_the_guard_sigterm_loses_ranges() {
    let (mut profile, reports) = Nsys::profile(&[], &program("ending"));
    let ended = profile.args(["term", "--unguarded", "--scopes", "100000"]).run();
    let kept = reports.ranges("work");
    assert_eq!(ended.status.code(), Some(128 + libc::SIGTERM), "{ended:?}");
    assert!((1..100_000).contains(&kept), "{kept} ranges: {ended:?}");
}

#[test]
#[ignore = "needs nsys: run .ci/install"]
fn the_sigterm_that_nsys_sends_while_the_capture_range_ends_loses_nothing() {
    // With the default --capture-range-end, whether a capture, an exit or the keeper ends the range.
    let cases = [["return", "--capture"], ["return", ""], ["exit", ""], ["int", ""]];
    in_parallel(4, &cases.repeat(runs(1)), |arguments| {
        let (mut profile, reports) = Nsys::profile(&CAPTURE_RANGE[..4], &program("ending"));
        let ended = profile.args(arguments).run();
        assert_eq!(reports.ranges("work"), 1000, "{arguments:?} {ended:?}");
        assert!(!ended.stderr.contains("profguard:"), "{ended:?}");
    });
}

#[test]
#[ignore = "needs nsys: run .ci/install"]
fn a_capture_that_begins_before_nsys_is_watching_is_kept() {
    in_parallel(8, &[(); 8].repeat(runs(1)), |()| {
        let (mut profile, reports) = Nsys::profile(CAPTURE_RANGE, &program("ending"));
        let nsys = profile.args(["term", "--capture"]).start();
        // As an overloaded machine would. About one run in four then has the range come first.
        for _ in 0..80 {
            std::thread::sleep(Duration::from_millis(5));
            nsys.signal(libc::SIGSTOP);
            std::thread::sleep(Duration::from_millis(50));
            nsys.signal(libc::SIGCONT);
        }
        let ended = nsys.wait();
        assert_eq!(reports.ranges("work"), 1000, "{ended:?}");
    });
}
