//! The perf backend and the enclave example under real perf.
#![cfg(all(not(inert), target_os = "linux", target_arch = "x86_64"))]

use std::collections::HashMap;
use std::ops::Range;
use std::process::Command;
use std::time::{Duration, Instant};

use testkit::*;

struct Recording(TempDir);

impl Recording {
    fn new() -> Self {
        let folder = scratch();
        host_command("mkfifo").args(["ctl", "ack"]).current_dir(folder.path()).run().success();
        Self(folder)
    }

    /// perf in pipe mode, to be followed by a program. The shell gives that its output back.
    fn perf(&self, flags: &str) -> Command {
        let script = format!(
            "exec perf record -q -e cpu-clock:u --no-bpf-event {flags} -o - -- \
             sh -c 'exec \"$@\" >&9' sh \"$@\" 9>&1 >perf.data"
        );
        let mut command = host_command("sh");
        command.args(["-c", &script, "sh"]).current_dir(self.0.path());
        command
    }

    fn guarded(&self) -> Command {
        let mut command = self.perf("-D -1 --control fifo:ctl,ack");
        command.env("PROFGUARD_PERF", "ctl,ack");
        command
    }

    /// Each sample's address and function.
    fn samples(&self) -> Vec<(u64, String)> {
        let mut script = host_command("perf");
        script.args(["script", "-i", "perf.data", "-F", "ip,sym"]).current_dir(self.0.path());
        let sample = |line: &str| {
            let (address, name) = line.trim().split_once(' ')?;
            Some((u64::from_str_radix(address, 16).ok()?, name.to_owned()))
        };
        script.run().stdout.lines().filter_map(sample).collect()
    }

    fn count(&self, function: &str) -> usize {
        self.samples().iter().filter(|sample| sample.1 == function).count()
    }
}

fn script(perf: &mut Command, words: &[&str]) -> Child {
    let mut child = perf.arg(program("perf_script")).start();
    words.iter().for_each(|word| child.say(word));
    child
}

#[test]
#[ignore = "needs perf"]
fn under_one_percent_of_samples_fall_outside_captures_of_a_millisecond() {
    for flags in ["--control fifo:ctl,ack", "--control fd:7,8 7<>ctl 8<>ack"] {
        let recording = Recording::new();
        let mut perf = recording.perf(&format!("-D -1 {flags}"));
        perf.env("PROFGUARD_PERF", flags.split(' ').nth(1).unwrap());
        let ended = script(&mut perf, &["windows", "kill"]).wait();
        let (inside, outside) =
            (recording.count("inside_capture"), recording.count("outside_capture"));
        println!("{flags}: {inside} samples inside, {outside} outside");
        assert!(inside > 100 && outside * 100 < inside && ended.stderr.is_empty(), "{ended:#?}");
    }
}

#[test]
#[ignore = "needs perf"]
fn samples_reach_the_file_unasked_and_the_program_outlives_perf() {
    let recording = Recording::new();
    let mut perf = script(&mut recording.guarded(), &["capture", "work"]);
    perf.expect("done work");
    // Far too few to fill perf's buffer, so only a tick can make it write them.
    let deadline = Instant::now() + Duration::from_secs(30);
    while recording.count("inside_capture") == 0 {
        assert!(Instant::now() < deadline);
    }
    perf.kill();
    ["release", "flicker", "finish"].iter().for_each(|word| perf.say(word));
    let ended = perf.wait();
    assert!(ended.stdout.contains("done flicker\nprofguard:"), "{ended:#?}");
    assert_eq!(ended.stderr.lines().count(), 1, "{ended:#?}");
    assert!(recording.count("inside_capture") > 0);
}

#[test]
#[ignore = "needs perf"]
fn the_program_goes_on_while_perf_is_stopped() {
    let recording = Recording::new();
    let mut perf = script(&mut recording.guarded(), &["capture"]);
    perf.expect("done capture");
    perf.signal(libc::SIGSTOP);
    ["release", "flicker"].iter().for_each(|word| perf.say(word));
    perf.expect("done flicker");
    perf.signal(libc::SIGCONT);
    perf.say("finish");
    let ended = perf.wait().success();
    assert!(ended.stderr.lines().count() == 1 && ended.stderr.contains("did not answer"));
}

#[test]
#[ignore = "needs perf"]
fn code_loaded_between_captures_resolves_only_if_the_events_are_named() {
    for (events, resolves) in [("", false), ("cpu-clock:u", true)] {
        let recording = Recording::new();
        let mut command = recording.guarded();
        let mut perf =
            script(command.env("PROFGUARD_PERF_EVENTS", events), &["capture", "release"]);
        perf.expect("done release");
        perf.say("child");
        perf.expect("ready");
        ["capture", "child-work", "release", "windows", "finish"]
            .iter()
            .for_each(|word| perf.say(word));
        perf.wait().success();
        let (unknown, inside) = (recording.count("[unknown]"), recording.count("inside_capture"));
        println!("{events:?}: {inside} samples with a name, {unknown} with none");
        assert_eq!(unknown * 20 < inside, resolves);
        assert!(recording.count("outside_capture") * 100 < inside);
    }
}

/// The share of the enclave's samples whose name agrees with `nm`, and of all samples that fell
/// before the capture.
fn killed_enclave(guarded: bool) -> (f64, f64) {
    let recording = Recording::new();
    // Built beforehand, or the compiler would be sampled too.
    let mut build = command(example("enclave"));
    build.args(["run", "--work", "0", "--folder"]).arg(recording.0.path()).run().success();
    let mut perf = if guarded { recording.guarded() } else { recording.perf("") };
    perf.arg(example("enclave")).args(["run", "--work", "0.5", "--end", "kill", "--folder", "."]);
    let mut perf = perf.args((!guarded).then_some("--unguarded")).start();
    let line = perf.expect("enclave");
    perf.wait();
    let [pid, start, end] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
    let samples = recording.samples();
    assert_eq!(std::fs::remove_file(format!("/tmp/perf-{pid}.map")).is_ok(), guarded);

    let hex = |text| u64::from_str_radix(text, 16).unwrap();
    let mut nm = host_command("nm");
    let symbols = nm.args(["-S", "enclave.signed.so"]).current_dir(recording.0.path()).run().stdout;
    let functions: HashMap<&str, Range<u64>> = (symbols.lines())
        .filter_map(|line| <[&str; 4]>::try_from(line.split(' ').collect::<Vec<_>>()).ok())
        .map(|[at, size, _, name]| (name, hex(start) + hex(at)..hex(start) + hex(at) + hex(size)))
        .collect();
    let inside: Vec<_> =
        samples.iter().filter(|it| (hex(start)..hex(end)).contains(&it.0)).collect();
    let right =
        inside.iter().filter(|it| functions.get(&*it.1).is_some_and(|at| at.contains(&it.0)));
    let (right, early) = (right.count(), recording.count("prepare_input"));
    println!("guarded {guarded}: {right} of {} right, {early} before the capture", inside.len());
    assert!(inside.len() > 500);
    (right as f64 / inside.len() as f64, early as f64 / samples.len() as f64)
}

#[test]
#[ignore = "needs perf"]
fn after_sigkill_the_enclaves_samples_have_the_right_names_only_if_guarded() {
    let ((resolved, early), (unguarded, unguarded_early)) =
        (killed_enclave(true), killed_enclave(false));
    assert!(resolved >= 0.95 && early < 0.01);
    assert!(unguarded == 0.0 && unguarded_early > 0.0);
}
