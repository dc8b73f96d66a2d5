//! The program's C streams, exit hooks and standard error.

use std::os::unix::process::ExitStatusExt;

use super::*;
use crate::support::StandIns;

/// Runs the host under a collector with a log that only its timing gives away. Returns that log.
fn with_stream_collector(host: &mut Host, act: impl FnOnce(&mut Child)) -> (Ended, String) {
    let folder = scratch();
    let log = folder.path().join("log");
    host.command.env("INTEL_LIBITTNOTIFY64", stand_in("host_collector")).env("STAND_IN_LOG", &log);
    let mut child = host.command.start();
    act(&mut child);
    let ended = child.wait();
    assert_eq!(ended.status.signal(), Some(libc::SIGTERM), "{ended:?}");
    assert!(host.files().values().all(String::is_empty), "{:?}", host.files());
    (ended, std::fs::read_to_string(log).unwrap())
}

const DOUBT: &str = "cannot tell the collector's C streams from the program's";

#[test]
fn a_stream_that_only_the_collector_can_have_opened_is_flushed() {
    let (ended, log) = with_stream_collector(&mut Host::new("unwritten-buffer"), |_| ());
    // An emulator's threads could have opened it, for all that we can tell.
    let expected = if is_native() { ("loaded\n", false) } else { ("", true) };
    assert_eq!((&*log, ended.stderr.contains(DOUBT)), expected);
}

#[test]
fn a_stream_that_may_be_the_programs_is_left_alone_and_the_user_is_told() {
    let mut host = Host::new("stream-opened-during-load");
    host.command.env("STAND_IN_AWAIT", "opened");
    let raced = with_stream_collector(&mut host, |child| {
        child.expect("loading");
        child.say("");
    });
    let second = with_stream_collector(&mut Host::new("unwritten-buffer --itt-first"), |_| ());
    for (ended, log) in [raced, second] {
        assert_eq!((&*log, ended.stderr.matches(DOUBT).count()), ("", 1), "{ended:?}");
    }
}

#[test]
fn a_stream_that_takes_the_place_of_the_collectors_is_not_flushed() {
    let mut host = Host::new("unwritten-buffer");
    host.command.env("STAND_IN_CLOSE", "1");
    assert_eq!(with_stream_collector(&mut host, |_| ()).1, "loaded\n");
}

#[test]
fn a_collector_that_was_too_slow_does_not_cost_the_program_its_exit_hooks() {
    let mut host = Host::new("slow-exit-hook");
    host.command.env("STAND_IN_HANG", "detach").env("STAND_IN_HANG_MS", "600");
    let _log = StandIns::itt(host.command.env("PROFGUARD_FLUSH_TIMEOUT", "250ms"));
    let ended = host.command.run().success();
    assert!(ended.stdout.ends_with("checkpoint saved\n"), "{ended:?}");
    assert!(ended.stderr.contains("did not answer in time"), "{ended:?}");
}

#[test]
fn a_profiler_that_hangs_as_our_exit_hook_ends_a_scope_costs_no_hook_of_the_programs() {
    let exits = [("exit-hooks", "buffered\n"), ("quick-exit-hooks", "")];
    in_parallel(2, &exits, |(words, buffered)| {
        let mut host = Host::new(&format!("{words} --inside-scope"));
        host.command.env("STAND_IN_HANG", "end").env("PROFGUARD_FLUSH_TIMEOUT", "200ms");
        let _log = StandIns::itt(&mut host.command);
        let ended = host.command.run();
        let said = format!("newer hook\nhanging\nolder hook\n{buffered}");
        assert_eq!((ended.status.code(), ended.stdout), (Some(3), said));
    });
}

#[test]
fn a_message_that_cannot_be_written_raises_no_signal() {
    let mut full = Host::behind("ulimit -f 0 && exec 2>messages", "closed-stderr");
    let _log = StandIns::itt(&mut full.command);
    full.command.env("STAND_IN_LOG", "/dev/null").env("PROFGUARD_JOURNAL", "off");
    // qemu shows `/proc/self/stat` by writing a file of its own, and dies of this limit.
    if is_native() {
        assert_eq!(full.command.env("PROFGUARD_LOG", "1").run().success().stdout, "alive\n");
    }

    // A socket that is shut for writing still polls as writable.
    let mut shut = Host::new("closed-stderr");
    let (ours, theirs) = std::os::unix::net::UnixStream::pair().unwrap();
    theirs.shutdown(std::net::Shutdown::Write).unwrap();
    let descriptor = std::os::fd::AsRawFd::as_raw_fd(&theirs);
    let redirect = move || {
        // SAFETY: the descriptor is open until the child has started.
        unsafe { libc::dup2(descriptor, 2) };
        Ok(())
    };
    // SAFETY: `dup2` is async-signal-safe.
    unsafe { std::os::unix::process::CommandExt::pre_exec(&mut shut.command, redirect) };
    assert_eq!(shut.command.env("PROFGUARD_LOG", "1").run().success().stdout, "alive\n");
    drop((ours, theirs));
}

#[test]
fn a_file_size_limit_costs_the_collectors_log_and_perfs_map_and_the_user_is_told() {
    let mut host = Host::new("file-size-limit");
    let _collection = Collection::of(host.command.env("PROFGUARD_BACKENDS", "itt,perf"));
    let child = host.command.start();
    let map = format!("/tmp/perf-{}.map", child.id());
    let ended = child.wait().success();
    std::fs::remove_file(&map).unwrap();
    assert!(ended.stderr.contains("could not write all of its log"), "{ended:?}");
    assert!(ended.stderr.contains(&format!("cannot write {map}")), "{ended:?}");
}

#[test]
fn a_session_starts_in_a_constructor_without_waiting_for_the_loader() {
    for backends in ["itt", "itt,cuda"] {
        let mut host = Host::new("load");
        let collection = Collection::of(host.command.env("PROFGUARD_BACKENDS", backends));
        // Any wait for a thread that needs the loader would outlast the test.
        host.command.env("PROFGUARD_FLUSH_TIMEOUT", "1h").env("PLUG_IN_STARTS_ON_LOAD", "1");
        let ended = host.command.env("PLUG_IN", plug_in()).run().success();
        assert_eq!((&*ended.stdout, &*ended.stderr), ("loaded\n", ""));
        assert_eq!((collection.tasks("plug-in"), collection.count("detach")), (1000, 1));
        assert_eq!(count(&host.journals()[0], "plug-in"), 1000);
    }
}
