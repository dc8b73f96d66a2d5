//! ROCTx, against a stand-in for AMD's library.
#![cfg(all(target_os = "linux", not(inert)))]

use std::path::PathBuf;
use std::process::Command;

use testkit::*;

use crate::support::StandIns;

const FLAGS: [&str; 3] = ["-Wall", "-Wextra", "-Werror"];

fn library() -> PathBuf {
    shared_library(&root().join("tests/stand_ins/roctx.c"), "librocprofiler-sdk-roctx.so", &FLAGS)
}

fn steps(steps: &str) -> Command {
    let mut command = command(program("copies"));
    command
        .args(steps.split_whitespace())
        .env_remove("ROCP_TOOL_LIBRARIES")
        .env("ROCM_PATH", "/none");
    command
}

/// As `rocprofv3 --marker-trace` starts a program.
fn traced(words: &str) -> Command {
    let mut command = steps(words);
    preload(&mut command, &library()).env("ROCP_TOOL_LIBRARIES", "librocprofiler-sdk-tool.so");
    command
}

fn calls(ended: &Ended) -> String {
    Vec::from_iter(ended.stdout.lines()).join(", ")
}

#[test]
fn scopes_ranges_marks_and_captures_reach_the_library() {
    let words =
        "paused start work:1 capture:c open:a range:r mark count drop:a drop:r drop:c finish";
    let ended = traced(words).run().success();
    let expected = "pause 0, resume 0, thread main, push a, start r, mark mark, pop, \
                    stop 10000000001, pause 0, profguard:,   roctx: stopped and flushed";
    assert_eq!((&*calls(&ended), &*ended.stderr), (expected, ""));
}

#[test]
fn every_process_pauses_itself_on_any_ending() {
    in_parallel(2, &["return", "exit", "term", "segv"], |ending| {
        let mut rank = traced(&format!("start work:1 end:{ending}"));
        let ended = rank.env("PMI_RANK", "1").env("PMI_SIZE", "2").run();
        assert_eq!(calls(&ended), "resume 0, thread main, push work, pop, pause 0", "{ending}");
    });
}

#[test]
fn it_works_beside_other_profilers_and_the_journal() {
    let (mut program, folder) = (traced("start work:2"), scratch());
    let log = StandIns::both(program.env("PROFGUARD_JOURNAL", folder.path()));
    assert_eq!(calls(&program.run().success()).matches("push work, pop").count(), 2);
    assert_eq!(log.calls("nvtx").matches("push work, pop").count(), 2);
    assert_eq!(log.calls("itt").matches("begin work, end").count(), 2);
    let file = folder.path().read_dir().unwrap().next().unwrap().unwrap();
    assert_eq!(profguard::journal::Journal::open(file.path()).unwrap().totals[0].count, 2);
}

#[test]
fn the_library_is_used_only_under_the_tool_and_loaded_only_when_asked_for() {
    let folder = library().parent().unwrap().to_owned();
    let run = |variable, value: &str| {
        let mut program = steps("work:1");
        program.env("LD_LIBRARY_PATH", &folder).env(variable, value).run().success()
    };
    assert_eq!(calls(&run("PROFGUARD_BACKENDS", "roctx")), "thread main, push work, pop");
    let untraced = run("ROCP_TOOL_LIBRARIES", "tool.so");
    assert_eq!(untraced.stdout + &untraced.stderr, "");
    assert_eq!(calls(&traced("work:1").env_remove("ROCP_TOOL_LIBRARIES").run().success()), "");
}

#[test]
fn a_missing_library_an_old_one_and_a_refusal_are_each_one_problem() {
    let flags = [&FLAGS[..], &["-DROCTRACER"]].concat();
    let old = shared_library(&root().join("tests/stand_ins/roctx.c"), "libold.so", &flags);
    let words = "start work:1 finish";
    let (mut missing, mut cannot_pause, mut refusing) = (steps(words), steps(words), traced(words));
    preload(&mut cannot_pause, &old);
    refusing.env("STAND_IN_ANSWER", "3");
    for (program, problem, scopes) in [
        (&mut missing, "no ROCTx library was found", 0),
        (&mut cannot_pause, "has no such call", 1),
        (&mut refusing, "the tool answered 3", 1),
    ] {
        let ended = program.env("PROFGUARD_BACKENDS", "roctx").run().success();
        assert_eq!((ended.stderr.lines().count(), ended.stderr.contains(problem)), (1, true));
        assert!(ended.stdout.contains(problem), "{ended:?}");
        assert_eq!(ended.stdout.matches("push work").count(), scopes);
    }
}
