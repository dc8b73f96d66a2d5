//! `cuda::Profiler`, against the stand-in driver and runtime.
#![cfg(all(target_os = "linux", not(inert)))]

use crate::cuda_kit::*;
use testkit::*;

/// The same must happen with a tool and without.
#[track_caller]
fn assert_switches(words: &str, expected: &str) {
    for command in [bare(words), profiled(words)] {
        assert_eq!(switches(&quietly(command)), expected, "{words}");
    }
}

#[test]
fn it_works_with_no_session() {
    assert_switches(
        "init create:0 profiler launch say:inside thread drop done say:after",
        "start own1, -- inside, stop own1, -- after",
    );
}

#[test]
fn it_shares_the_count_with_capture() {
    for session in ["", "paused session"] {
        for guards in ["profiler capture", "capture profiler", "profiler profiler"] {
            assert_switches(
                &format!("{session} init use:0 {guards} drop-oldest say:one drop say:none"),
                "start primary0, -- one, stop primary0, -- none",
            );
        }
    }
}

#[test]
fn it_covers_the_other_contexts_as_a_capture_does() {
    assert_switches(
        "init retain:0 use:1 profiler drop",
        "start primary1, start primary0, stop primary0, stop primary1",
    );
}

#[test]
fn in_a_session_that_is_not_paused_profiling_outlasts_it() {
    assert_switches(
        "init use:0 session profiler drop say:dropped",
        "start primary0, -- dropped, stop primary0",
    );
}

#[test]
fn the_runtime_makes_a_context_for_it() {
    assert_switches(
        "paused session load:libcudart.so.12 profiler say:inside",
        "start primary0 by the runtime, -- inside, stop primary0 by the runtime",
    );
}

#[test]
fn it_arms_a_session_that_found_no_tool() {
    for end in ["exit", "term", "segv-worker"] {
        let ended = bare(&format!("paused session init create:0 profiler launch end:{end}")).run();
        assert!(!ended.status.success());
        assert_eq!(switches(&ended), "start own1, stop own1", "{end}");
    }
}

#[test]
fn under_a_pause_it_starts_when_the_pause_ends() {
    for session in ["", "paused session"] {
        assert_switches(
            &format!(
                "{session} init create:0 pause profiler say:paused thread drop-oldest done say:on"
            ),
            "-- paused, start own1, -- on, stop own1",
        );
    }
}

#[test]
fn it_does_nothing_after_the_finish_or_when_turned_off() {
    assert_switches("session finish init use:0 profiler drop", "");
    assert_switches("session detach init use:0 profiler drop", "");
    for (variable, value) in [("PROFGUARD", "off"), ("PROFGUARD_BACKENDS", "itt")] {
        let ended = bare("init use:0 profiler drop").env(variable, value).run().success();
        assert_eq!(switches(&ended), "", "{variable}");
    }
}

#[test]
fn a_forked_child_is_told_that_cuda_cannot_work_and_stops_nothing() {
    let ended = quietly(bare("init use:0 paused session profiler fork profiler done say:parent"));
    assert!(error(&ended).starts_with("Forked None: CUDA does not work in a child"));
    assert_eq!(switches(&ended), "start primary0, -- parent, stop primary0");
}

#[test]
fn it_works_in_a_child_that_was_forked_first() {
    assert_switches(
        "load:libcuda.so.1 paused session fork init use:0 profiler say:child done",
        "start primary0, -- child, stop primary0",
    );
}

#[test]
fn each_error_has_a_type_and_advice() {
    let cases = [
        (34, "StubLibrary", "`stubs` folder"),
        (35, "InsufficientDriver", "newer driver"),
        (100, "NoDevice", "CUDA_VISIBLE_DEVICES"),
        (201, "NoContext", "make one current"),
        (702, "KernelTimeout", "TdrDelay"),
        (803, "DriverMismatch", "Reboot"),
        (804, "CompatibilityUnsupported", "cuda-compat"),
        (999, "Unknown", "profguard doctor"),
        (46, "Other { code: 46 }", "cuda.h"),
    ];
    for (code, name, advice) in cases {
        for before in ["init use:0", "load:libcudart.so.12"] {
            let ended = quietly(bare(&format!("{before} fail:{code} profiler")));
            let error = error(&ended);
            assert!(
                error.starts_with(&format!("{name} Some({code}): CUDA error {code}: ")),
                "{error}"
            );
            assert!(error.contains(advice), "{error}");
        }
    }
}

#[test]
fn with_only_the_driver_it_neither_initialises_nor_makes_a_context() {
    let ended = quietly(bare("profiler"));
    assert!(error(&ended).starts_with("NotInitialized Some(3)"));
    assert_eq!(events(&ended), [""; 0]);
    let ended = quietly(bare("init profiler"));
    assert!(error(&ended).starts_with("NoContext Some(201)"));
    assert_eq!(events(&ended), ["init"]);
}

#[test]
fn a_failed_start_counts_for_nothing() {
    assert_switches(
        "paused session init profiler use:0 flush say:failed profiler drop say:after",
        "-- failed, start primary0, stop primary0, -- after",
    );
}

#[test]
fn it_is_send_and_sync() {
    fn shareable<T: Send + Sync>() {}
    shareable::<profguard::cuda::Profiler>();
}
