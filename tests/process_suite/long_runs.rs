//! Delays, budgets, step windows, periodic flushing and ranks.
#![cfg(all(unix, not(inert)))]

use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, SystemTime};

use crate::support::*;
use testkit::*;

fn itt_calls(steps: &str, variables: &[(&str, &str)]) -> String {
    let mut program = script(steps);
    let log = StandIns::itt(program.envs(variables.iter().copied()));
    let ended = program.run();
    let unguarded = script(steps).env("PROFGUARD", "off").run();
    assert_eq!(ended.status, unguarded.status, "{ended:?}");
    assert!(ended.status.success() || steps.contains("end:"), "{ended:?}");
    log.calls("itt")
}

/// Runs a script that says `ready`, and lets it go on once the collector has had this call.
fn itt_calls_waiting_for(call: &str, steps: &str, variables: &[(&str, &str)]) -> String {
    let mut program = script(steps);
    let log = StandIns::itt(program.envs(variables.iter().copied()));
    let mut child = program.start();
    child.expect("ready");
    eventually(call, || log.calls("itt").ends_with(call));
    child.say("");
    child.wait().success();
    log.calls("itt")
}

#[test]
fn only_the_chosen_steps_are_collected() {
    let window = |steps: &[u32]| {
        let scopes: String = steps.iter().map(|step| format!("begin {step}, end, ")).collect();
        format!("resume, {scopes}pause, ")
    };
    let calls = itt_calls("start iterate:12", &[("PROFGUARD_STEPS", "1-2,4/5")]);
    assert_eq!(calls, format!("pause, {}{}{}detach", window(&[1, 2]), window(&[4]), window(&[9])));
    let calls = itt_calls("only-step:0 only-step:2 start iterate:4", &[]);
    assert_eq!(calls, format!("{}{}detach", window(&[0]), window(&[2])));
}

#[test]
fn leaving_a_window_early_stops_once_and_a_later_window_still_starts() {
    let steps = [("PROFGUARD_STEPS", "1-2,4-5")];
    for ending in ["return", "panic", "exit", "term"] {
        let calls = itt_calls(&format!("start iterate:2 end:{ending}"), &steps);
        assert_eq!(calls, "pause, resume, begin 1, end, pause, detach", "{ending}");
    }
    // `break` and `?` drop the loop's capture in the middle of the first window.
    let calls =
        itt_calls("paused start capture:a iterate:2 drop:a iterate:1 capture:b iterate:2", &steps);
    assert_eq!(calls, "pause, resume, begin 1, end, pause, resume, begin 4, end, pause, detach");
}

#[test]
fn a_run_that_never_reaches_its_window_says_so() {
    for steps in ["only-step:9 start iterate:2", "delay:3600000 start work:1"] {
        let mut program = script(steps);
        let log = StandIns::itt(&mut program);
        assert!(program.run().stderr.contains("nothing was collected"), "{steps}");
        assert_eq!(log.calls("itt"), "pause, detach");
    }
}

#[test]
fn collection_starts_by_itself_after_the_delay() {
    let calls = itt_calls_waiting_for("resume", "start ready mark", &[("PROFGUARD_DELAY", "30ms")]);
    assert_eq!(calls, "pause, resume, mark milestone, pause, detach");
}

#[test]
fn the_budget_detaches_and_the_program_goes_on() {
    let calls =
        itt_calls_waiting_for("detach", "start ready work:1", &[("PROFGUARD_BUDGET", "30ms")]);
    assert_eq!(calls, "resume, pause, detach");
}

#[test]
fn a_signal_still_kills_after_the_budget() {
    let mut program = script("budget:1 start ready");
    let log = StandIns::itt(&mut program);
    let mut child = program.start();
    child.expect("ready");
    eventually("detach", || log.calls("itt").ends_with("detach"));
    child.signal(libc::SIGTERM);
    assert_eq!(child.wait().status.signal(), Some(libc::SIGTERM));
}

#[test]
fn the_session_finishes_before_slurm_ends_the_job() {
    program("script"); // built before the clock starts
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let end = (now + 4).to_string();
    let calls =
        itt_calls_waiting_for("detach", "start ready work:1", &[("SLURM_JOB_END_TIME", &end)]);
    assert_eq!(calls, "resume, pause, detach");
}

#[test]
fn the_reference_collector_is_flushed_in_time_for_a_sigkill() {
    let mut program = script("start work:1000 ready");
    let collection = Collection::of(&mut program);
    let mut child = program.start();
    child.expect("ready");
    eventually("a periodic flush", || collection.count("task_end") == 1000);
    child.kill();
    child.wait();
    assert_eq!((collection.tasks("work"), collection.controls()), (1000, vec!["resume".into()]));
}

#[test]
fn flush_saves_everything_before_an_ending_that_runs_no_code() {
    for ending in ["kill", "_exit", "exec"] {
        let mut program = script(&format!("start work:1000 flush end:{ending}"));
        let collection = Collection::of(&mut program);
        program.run();
        assert_eq!(collection.count("task_end"), 1000, "{ending}");
    }
}

#[test]
#[ignore = "needs nsys: run .ci/install"]
fn sigkill_two_seconds_after_the_last_scope_loses_nothing() {
    in_parallel(4, &[&[], CAPTURE_RANGE].repeat(runs(1)), |flags| {
        let (mut profile, reports) = Nsys::profile(flags, &program("script"));
        let collection = Collection::of(profile.args([
            "start",
            "work:1000",
            "mark",
            "count:7",
            "ready",
            "end:kill",
        ]));
        let mut child = profile.start();
        child.expect("ready");
        std::thread::sleep(Duration::from_secs(2));
        child.say("");
        assert_eq!(child.wait().status.code(), Some(128 + libc::SIGKILL));
        assert_eq!((reports.ranges("work"), collection.count("task_end")), (1000, 1000));
        assert_eq!(reports.count("name = 'milestone' or name = 'depth' and doubleValue = 7"), 2);
        assert!(reports.count("name = 'flush' and domainId != 0") > 0);
        assert_eq!(reports.count("name = 'flush' and domainId = 0"), 0);
    });
}

const RANK_ONE: &[(&str, &str)] = &[("OMPI_COMM_WORLD_RANK", "1"), ("OMPI_COMM_WORLD_SIZE", "4")];

#[test]
fn one_rank_of_several_neither_detaches_nor_pauses_on_its_way_out() {
    for ending in ["return", "exit", "term"] {
        let calls = itt_calls(&format!("start capture:c mark end:{ending}"), RANK_ONE);
        assert_eq!(calls, "resume, mark milestone", "{ending}");
    }
    let always = [RANK_ONE, &[("PROFGUARD_DETACH", "always")]].concat();
    assert_eq!(itt_calls("start", &always), "resume, pause, detach");
}

#[test]
fn a_rank_still_pauses_when_it_means_to() {
    assert_eq!(itt_calls("start pause:p drop:p", RANK_ONE), "resume, pause, resume");
    // The end of a capture is passed on once it is clear that the process is not ending.
    let calls =
        itt_calls_waiting_for("resume, pause", "capture:c paused start drop:c ready", RANK_ONE);
    assert_eq!(calls, "resume, pause");
    assert_eq!(itt_calls("capture:c paused start drop:c", RANK_ONE), "resume");
}

#[test]
fn a_rank_that_is_not_chosen_does_nothing() {
    assert_eq!(itt_calls("only-rank:0 start capture:c work:1", RANK_ONE), "");
    assert_eq!(itt_calls("only-rank:1 start mark", RANK_ONE), "resume, mark milestone");
}
