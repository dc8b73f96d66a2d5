//! Every ending on Windows, in a real process, under Intel's reference collector and in the journal.
#![cfg(all(windows, not(inert)))]

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use profguard::journal::{Ending, Fate, Journal};
use testkit::*;

const CONTROL_C_EXIT: i32 = 0xC000_013A_u32 as i32;

/// What the program printed, less thread ids and addresses.
fn words(ended: &Ended) -> String {
    ended.stderr.replace(|c: char| c.is_ascii_hexdigit(), "")
}

/// Runs the program. After a stack overflow Wine kills only the thread, so if that is the main one
/// the process stays and has no status; then we wait until it has `finished`, and kill it.
fn to_its_end(program: &mut Command, finished: impl Fn() -> bool) -> Option<Ended> {
    if !under_wine() || program.get_args().next().unwrap() != "overflow" {
        return Some(program.run());
    }
    let (_child, deadline) = (program.start(), Instant::now() + Duration::from_secs(60));
    while !finished() {
        assert!(Instant::now() < deadline, "{program:?} never finished");
        std::thread::sleep(Duration::from_millis(5));
    }
    None
}

fn assert_whole(program: &Path, arguments: &[&str], scopes: usize) {
    let bare = command(program).args(arguments).arg("--unguarded").run();
    // Wine's default handler exits with 0, where Windows has a status for it.
    let interrupted = under_wine() && arguments[0].starts_with("ctrl-");
    let status = if interrupted { Some(CONTROL_C_EXIT) } else { bare.status.code() };
    for _ in 0..runs(1) {
        let mut guarded = command(program);
        let collection = Collection::of(guarded.args(arguments));
        let guarded = to_its_end(&mut guarded, || collection.count("detach") > 0);
        if let Some(guarded) = guarded {
            let said = (guarded.status.code(), words(&guarded));
            assert_eq!(said, (status, words(&bare)), "{arguments:?}");
        }
        assert_eq!(collection.tasks("work"), scopes, "{arguments:?}");
        assert!(collection.count("task_end") >= scopes, "{arguments:?}");
        assert_eq!(collection.count("detach"), 1, "{arguments:?}");
        assert_eq!(collection.calls().last().unwrap(), "detach", "{arguments:?}");
    }
}

#[test]
fn every_catchable_ending_keeps_all_scopes_and_its_exit_status() {
    let catchable = Vec::from_iter(crate::ways_to_end::all().filter(|ending| ending.catchable));
    in_parallel(2, &catchable, |ending| assert_whole(&program("ending"), &[ending.name], 1000));
}

#[test]
fn a_panic_that_aborts_keeps_all_scopes() {
    assert_whole(&aborting_program("ending"), &["panic"], 1000);
}

#[test]
fn scopes_from_eight_threads_are_kept() {
    in_parallel(2, &["ctrl-c", "segv-worker", "exit"], |ending| {
        assert_whole(&program("ending"), &[ending, "--threads", "8", "--scopes", "16000"], 16_000);
    });
}

/// Checks that the journal has every scope, and returns what it says of the ending.
fn fate_in_journal(program: &Path, ending: &str, profiled: bool) -> Fate {
    let (folder, mut guarded) = (scratch(), command(program));
    let _collection = profiled.then(|| Collection::of(&mut guarded));
    let read = || Journal::open(folder.path().read_dir().ok()?.next()?.ok()?.path()).ok();
    let has_ending = || read().is_some_and(|journal| matches!(journal.fate, Fate::Ended(_)));
    to_its_end(guarded.arg(ending).env("PROFGUARD_JOURNAL", folder.path()), has_ending);
    let journal = read().unwrap();
    let work = journal.totals.iter().find(|total| &*total.name == "work").unwrap();
    assert_eq!((work.count, &*journal.damage), (1000, &[][..]), "{ending}");
    let main = &journal.threads[0];
    let open = Vec::from_iter(main.open.iter().map(|scope| &*scope.name));
    let unwound = ending == "return" || journal.fate == Fate::Ended(Ending::Panicked);
    assert_eq!(main.name, "main");
    assert_eq!(open, if unwound { &[][..] } else { &["outer"] }, "{ending}");
    journal.fate
}

#[test]
fn the_journal_names_each_ending_with_or_without_a_profiler() {
    let exception = |code, address| Ending::Exception { code, address };
    let cases = [
        ("return", Ending::Exited(None)),
        ("panic", Ending::Panicked),
        ("exit", Ending::Exited(Some(3))),
        ("guard-exit", Ending::Exited(Some(3))),
        ("c-exit", Ending::Exited(None)),
        ("c-abort", Ending::Crashed { signal: 6, address: 0 }),
        ("segv-worker", exception(0xC000_0005, crate::ways_to_end::BAD_ADDRESS as u64)),
        ("overflow", exception(0xC000_00FD, 0)),
        ("raise", exception(0xE000_0042, 0)),
        ("ctrl-c", Ending::Console(0)),
        ("ctrl-break", Ending::Console(1)),
        ("close", Ending::Console(2)),
    ];
    in_parallel(2, &cases, |&(ending, expected)| {
        for profiled in [false, true] {
            let fate = fate_in_journal(&program("ending"), ending, profiled);
            assert_eq!(fate, Fate::Ended(expected), "{ending}, profiled: {profiled}");
        }
    });
    let aborted = fate_in_journal(&aborting_program("ending"), "panic", false);
    assert_eq!(aborted, Fate::Ended(Ending::Crashed { signal: 6, address: 0 }));
}

#[test]
fn the_journal_survives_terminate_process_and_abort() {
    for ending in ["kill", "abort"] {
        assert_eq!(fate_in_journal(&program("ending"), ending, false), Fate::Vanished, "{ending}");
    }
}
