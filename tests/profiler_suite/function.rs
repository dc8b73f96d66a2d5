//! `Function::register`, with a stand-in for VTune's JIT agent and with real perf.
#![cfg(not(inert))]

use testkit::*;

/// What the agent is told, as `module_script` obeys these words. `_` is a space in a name.
fn told(words: &str, variables: &[(&str, &str)]) -> Ended {
    let mut program = command(program("module_script"));
    program.args(words.split(' ').map(|word| word.replace('_', " ")));
    program.env("INTEL_JIT_PROFILER64", stand_in("function_agent"));
    program.envs(variables.iter().copied()).run()
}

#[test]
fn the_agent_learns_each_name_at_once_with_a_session_or_without_collecting_or_not() {
    let ended = told("fn:first@1000-1010 session fn:a_second_one@2000-2100 unload kill", &[]);
    let loads = "jit load 1 1000 10 first\njit load 2 2000 100 a second one\n";
    assert_eq!((&*ended.stdout, &*ended.stderr), (loads, ""));
}

#[test]
fn the_finish_shuts_the_agent_down_once_and_only_if_it_was_used() {
    let said = told("session fn:f@10-20 unload finish fn:late@30-40", &[]).success().stdout;
    assert_eq!(said, "jit load 1 10 10 f\njit shutdown\nprofguard:\n  itt: stopped and flushed\n");
    assert_eq!(told("session", &[]).success().stdout, "");
    for variable in [("PROFGUARD", "off"), ("PROFGUARD_BACKENDS", "none")] {
        assert_eq!(told("session fn:f@10-20", &[variable]).success().stdout, "");
    }
}

#[test]
fn the_agent_works_beside_a_collector() {
    let mut program = command(program("module_script"));
    let collection = Collection::of(program.args(["session", "capture", "fn:f@10-20"]));
    let ended = program.env("INTEL_JIT_PROFILER64", stand_in("function_agent")).run().success();
    assert_eq!(ended.stdout, "jit load 1 10 10 f\njit shutdown\n");
    assert_eq!(collection.controls(), ["pause", "resume", "pause", "detach"]);
}

#[test]
fn an_empty_range_is_an_error_and_a_bad_agent_or_a_huge_function_a_message() {
    let error = profguard::Function::register("f", 0x20..0x20).unwrap_err().to_string();
    assert!(error.starts_with("cannot register the function \"f\": the range 0x20..0x20 is empty"));

    let not_an_agent = reference_collector().display().to_string();
    for (agent, problem) in [("missing", "did not load"), (&not_an_agent, "is not a JIT agent")] {
        let ended = told("fn:f@10-20 fn:g@20-30", &[("INTEL_JIT_PROFILER64", agent)]).success();
        assert_eq!((ended.stderr.lines().count(), ended.stderr.contains(problem)), (1, true));
    }
    let ended = told("fn:huge@0-100000000 fn:f@10-20", &[]).success();
    assert!(
        ended.stderr.contains("under 4 GiB") && ended.stdout.ends_with(" 10 10 f\n"),
        "{ended:?}"
    );
}

#[cfg(target_os = "linux")]
fn take_map(pid: &str) -> String {
    let path = format!("/tmp/perf-{}.map", pid.trim());
    let text = std::fs::read_to_string(&path).unwrap_or_default();
    let _ = std::fs::remove_file(path);
    text
}

#[test]
#[cfg(target_os = "linux")]
fn perfs_map_gets_one_line_for_any_name_and_a_forked_child_those_that_live() {
    let mut program = command(program("module_script"));
    program.args([
        "wait",
        "fn:gone@10-20",
        "unload",
        "fn:a\nb@20-30",
        "fn:@30-40",
        "fork",
        "session",
    ]);
    let mut child = program.env("PROFGUARD_BACKENDS", "perf").start();
    let parent = child.id().to_string();
    // An earlier process may have had this id.
    take_map(&parent);
    child.say("");
    let forked = child.expect("child");
    child.wait().success();
    let living = "20 10 a?b\n30 10 (no name)\n";
    assert_eq!(take_map(&parent), format!("10 10 gone\n{living}"));
    assert!(take_map(&forked).ends_with(living));
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[ignore = "needs perf: run .ci/install"]
fn real_perf_names_generated_code_even_after_sigkill() {
    let share = |arguments: &[&str]| {
        let folder = scratch();
        let perf = |arguments: &[&str]| {
            let mut perf = host_command("perf");
            perf.args(arguments).current_dir(folder.path()).env("PROFGUARD_BACKENDS", "perf");
            perf
        };
        let mut record = perf(&["record", "-q", "-N", "-e", "cpu-clock:u", "-o", "data", "--"]);
        let said = record.arg(program("generated")).args(arguments).run().stdout;
        let samples = perf(&["script", "-i", "data", "-F", "ip,sym"]).run().success().stdout;
        take_map(said.strip_prefix("pid").unwrap());
        assert!(samples.lines().count() > 100, "{samples}");
        100 * samples.lines().filter(|line| line.ends_with(" count down")).count()
            / samples.lines().count()
    };
    assert!(share(&["kill"]) >= 90 && share(&["return"]) >= 90);
    assert_eq!(share(&["kill", "--unnamed"]), 0);
}
