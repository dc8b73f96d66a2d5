//! The perf backend, against a stand-in that can be slow, silent or dead on demand.
#![cfg(all(not(inert), target_os = "linux"))]

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use testkit::*;

struct Fifos(TempDir);

impl Fifos {
    fn new() -> Self {
        let folder = scratch();
        host_command("mkfifo").args(["ctl", "ack"]).current_dir(folder.path()).run().success();
        Self(folder)
    }

    fn command(&self, channel: &str) -> Command {
        let mut command = command(program("perf_script"));
        command.current_dir(self.0.path()).env("PROFGUARD_PERF", channel);
        command
    }

    fn open(&self, name: &str) -> File {
        let mut options = File::options();
        options.read(true).write(true).custom_flags(libc::O_NONBLOCK);
        options.open(self.0.path().join(name)).unwrap()
    }

    /// A stand-in that has opened the FIFOs and reads nothing yet.
    fn silent_perf(&self) -> [File; 2] {
        ["ack", "ctl"].map(|name| self.open(name))
    }
}

/// A stand-in for perf. Like perf it reads byte by byte, and acknowledges the commands it knows
/// once they have taken effect. It dies on drop.
struct StandIn {
    done: Arc<Mutex<Vec<String>>>,
    thread: Option<std::thread::JoinHandle<()>>,
}

/// Long enough that a program which did not wait would be seen to be ahead.
const SLOW: Duration = Duration::from_millis(30);
const ALWAYS: usize = 0;
const NEVER: usize = usize::MAX;

impl StandIn {
    /// It is slow once it has done `slow_from` commands.
    fn serve([mut ack, mut control]: [File; 2], slow_from: usize) -> Self {
        let done = Arc::new(Mutex::new(Vec::new()));
        let alive = Arc::downgrade(&done);
        let thread = std::thread::spawn(move || {
            let (mut line, mut byte) = (String::new(), [0]);
            while let Some(done) = alive.upgrade() {
                if control.read(&mut byte).is_err() {
                    std::thread::sleep(Duration::from_micros(100));
                } else if byte != *b"\n" {
                    line.push(byte[0].into());
                } else if !line.is_empty() {
                    if done.lock().unwrap().len() >= slow_from {
                        std::thread::sleep(SLOW);
                    }
                    done.lock().unwrap().push(std::mem::take(&mut line));
                    let _ = ack.write(b"ack\n\0");
                }
            }
        });
        Self { done, thread: Some(thread) }
    }

    fn all(&self) -> Vec<String> {
        self.done.lock().unwrap().clone()
    }

    fn switches(&self) -> Vec<String> {
        self.all().into_iter().filter(|command| command != "ping").collect()
    }

    fn wait_until(&self, happened: impl Fn(&Self) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while !happened(self) {
            assert!(Instant::now() < deadline, "{:?}", self.all());
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.done = Arc::default();
        self.thread.take().unwrap().join().unwrap();
    }
}

fn order(child: &mut Child, word: &str) {
    child.say(word);
    child.expect(&format!("done {word}"));
}

fn finish(mut child: Child) -> Ended {
    child.say("finish");
    child.wait().success()
}

#[track_caller]
fn assert_one_message(ended: &Ended, text: &str) {
    assert!(ended.stderr.lines().count() == 1 && ended.stderr.contains(text), "{ended:#?}");
}

#[test]
fn a_guard_returns_only_when_perf_has_obeyed_in_every_spelling() {
    for channel in ["ctl,ack", "fifo:ctl,ack", "fifo:ctl", "fd:7,8", "fd:7"] {
        let fifos = Fifos::new();
        let perf = StandIn::serve(fifos.silent_perf(), ALWAYS);
        let mut shell = host_command("sh");
        shell.args(["-c", r#"exec "$@" 7>ctl 8<ack"#, "sh"]).args(launch(program("perf_script")));
        let mut child = shell.current_dir(fifos.0.path()).env("PROFGUARD_PERF", channel).start();
        order(&mut child, "capture");
        assert_eq!(perf.switches(), ["enable"], "{channel}");
        order(&mut child, "release");
        assert_eq!(perf.switches(), ["enable", "disable"], "{channel}");
        assert_eq!(finish(child).stderr, "", "{channel}");
    }
}

#[test]
fn named_events_are_disabled_one_by_one_from_the_start() {
    let fifos = Fifos::new();
    let perf = StandIn::serve(fifos.silent_perf(), ALWAYS);
    let mut child = fifos.command("ctl,ack").env("PROFGUARD_PERF_EVENTS", "a:P, b").start();
    order(&mut child, "capture");
    order(&mut child, "release");
    assert_eq!(perf.switches(), ["disable a:P", "disable b", "enable", "disable a:P", "disable b"]);
}

#[test]
fn an_ack_for_a_process_that_died_is_not_taken_for_ours() {
    let fifos = Fifos::new();
    let perf = StandIn::serve(fifos.silent_perf(), ALWAYS);
    let mut child = fifos.command("ctl,ack").arg("--no-session").start();
    child.expect("ready");
    // One ack has come already, and another is on its way.
    fifos.open("ack").write_all(b"ack\n\0").unwrap();
    fifos.open("ctl").write_all(b"ping\n\n").unwrap();
    order(&mut child, "capture");
    assert_eq!(perf.all(), ["ping", "enable"]);
}

#[test]
fn a_silent_perf_costs_one_wait_and_one_message_and_catches_up() {
    let fifos = Fifos::new();
    let silent = fifos.silent_perf();
    let mut child = fifos.command("ctl,ack").start();
    // With a wait for each of these 400 commands, the child would outlive its timeout.
    order(&mut child, "flicker");
    order(&mut child, "flush");
    let perf = StandIn::serve(silent, 400);
    // By the second ping, the program has seen an ack.
    perf.wait_until(|perf| perf.all().ends_with(&["ping".into(), "ping".into()]));
    assert_eq!(perf.switches(), ["enable", "disable"].repeat(200));
    order(&mut child, "capture");
    assert_eq!(perf.switches()[400..], ["enable"], "acks are awaited again");
    let ended = finish(child);
    assert_one_message(&ended, "perf did not answer");
    assert!(ended.stdout.contains("perf: perf did not answer"));
}

#[test]
fn a_perf_that_dies_raises_no_sigpipe_and_costs_one_message() {
    for flags in [&[][..], &["--no-session"]] {
        let fifos = Fifos::new();
        let perf = StandIn::serve(fifos.silent_perf(), NEVER);
        let mut child = fifos.command("ctl,ack").args(flags).start();
        child.say("flicker");
        perf.wait_until(|perf| !perf.switches().is_empty());
        drop(perf);
        child.expect("done flicker");
        order(&mut child, "flicker");
        assert_one_message(&finish(child), "no perf is listening");
    }
}

#[test]
fn a_perf_that_starts_late_is_told_of_the_open_capture_and_then_kept_awake() {
    let fifos = Fifos::new();
    let mut child = fifos.command("ctl,ack").start();
    order(&mut child, "capture");
    let perf = StandIn::serve(fifos.silent_perf(), NEVER);
    perf.wait_until(|perf| perf.all().len() >= 3);
    assert_eq!(perf.all()[..3], ["enable", "ping", "ping"]);
}

#[test]
fn processes_that_share_the_fifos_each_get_their_own_acks() {
    let fifos = Fifos::new();
    let perf = StandIn::serve(fifos.silent_perf(), NEVER);
    let mut children = [(); 3].map(|()| fifos.command("ctl,ack").start());
    children.iter_mut().for_each(|child| child.say("flicker"));
    for child in children {
        assert_eq!(finish(child).stderr, "");
    }
    assert_eq!(perf.switches().len(), 3 * 400);
}

#[test]
fn a_process_that_is_stuck_in_its_turn_keeps_its_ack_and_holds_nobody_up() {
    let fifos = Fifos::new();
    let [mut ack, control] = fifos.silent_perf();
    // SAFETY: all zeroes are a valid `flock` that covers the whole file; the call only reads it.
    let locked = unsafe {
        let lock = libc::flock { l_type: libc::F_WRLCK as _, ..std::mem::zeroed() };
        libc::fcntl(control.as_raw_fd(), libc::F_SETLK, &lock)
    };
    assert_eq!(locked, 0);
    ack.write_all(b"ack\n\0").unwrap();
    let mut child = fifos.command("ctl,ack").start();
    order(&mut child, "flicker");
    assert_one_message(&finish(child), "perf did not answer");
    assert_eq!(ack.read(&mut [0; 8]).unwrap(), 5);
}

#[test]
fn only_the_owner_of_the_run_disables_perf_on_its_way_out() {
    for (size, expected) in [("1", &["enable", "disable"][..]), ("2", &["enable"])] {
        let fifos = Fifos::new();
        let perf = StandIn::serve(fifos.silent_perf(), NEVER);
        let mut child =
            fifos.command("ctl,ack").envs([("PMI_RANK", "0"), ("PMI_SIZE", size)]).start();
        order(&mut child, "capture");
        child.say("term");
        assert_eq!(child.wait().stderr, "");
        assert_eq!(perf.switches(), expected);
    }
}

#[test]
fn what_is_no_fifo_is_named_and_never_written() {
    let fifos = Fifos::new();
    let (file, _perf) = (fifos.0.path().join("notes"), fifos.silent_perf());
    fs::write(&file, "mine").unwrap();
    for (channel, problem) in [
        ("notes,ack", "notes: not a FIFO"),
        ("ctl,absent", "absent: No such file"),
        ("fd:90,91", "fd/90: No such file"),
    ] {
        let mut child = fifos.command(channel).start();
        order(&mut child, "flicker");
        assert_one_message(&finish(child), problem);
    }
    assert_eq!(fs::read(file).unwrap(), b"mine");
}

#[test]
fn a_bad_value_fails_the_start_and_no_value_needs_no_channel() {
    let ended = Fifos::new().command("yes").run();
    assert_eq!(ended.status.code(), Some(1));
    assert!(ended.stderr.contains(r#"Error: PROFGUARD_PERF="yes" is not valid"#), "{ended:#?}");

    let mut child =
        Fifos::new().command("").current_dir("/").env("PROFGUARD_BACKENDS", "perf").start();
    order(&mut child, "flicker");
    let ended = finish(child);
    assert!(ended.stdout.contains("perf: stopped and flushed") && ended.stderr.is_empty());
}
