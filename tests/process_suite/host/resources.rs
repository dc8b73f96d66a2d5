//! Threads and memory: what a session takes, it gives back.

#[cfg(target_arch = "x86_64")]
use profguard::journal::{Ending, Fate};

use super::*;
use crate::support::StandIns;

/// Asserts that nine tenths of the work took next to no more than the first. Where slots or
/// mappings pile up, so does the time to search them.
fn assert_flat(ended: &Ended) -> u64 {
    let numbers = ended.stdout.split_whitespace().map(|number| number.parse::<u64>().unwrap());
    let [_, maps, size, used, journals, later_maps, later_size, later_used] =
        Vec::from_iter(numbers)[..]
    else {
        panic!("{ended:?}")
    };
    // A thread of ours may come to need an arena of the allocator, which reserves 64 MiB.
    let is_flat = later_maps < maps + 50 && later_size < size + 200_000 && later_used < used + 400;
    assert!(is_flat || !is_native(), "{ended:?}");
    journals
}

#[test]
fn a_thousand_sessions_with_a_pool_of_threads_leave_no_mapping_and_memory_flat() {
    for with_tools in [false, true] {
        let sessions = if is_native() { 1000 } else { 30 };
        let mut host = Host::new(&format!("many-sessions --sessions {sessions}"));
        let _log = with_tools.then(|| StandIns::itt(host.command.env("STAND_IN_QUIET", "1")));
        let ended = host.command.env("PROFGUARD_DETACH", "never").run().success();
        assert_eq!((assert_flat(&ended), &*ended.stderr), (0, ""), "{ended:?}");
        let [last] = &host.journals()[..] else { panic!("only the last is kept") };
        // No guard of the session before has ended a scope of this one.
        let open = last.threads.iter().flat_map(|thread| &thread.open);
        assert_eq!(open.filter(|scope| &*scope.name == "across").count(), 16, "{last}");
        assert!(count(last, "work") >= 260 && last.damage.is_empty(), "{last}");
    }
}

#[test]
fn thirty_thousand_threads_that_end_inside_a_scope_leave_memory_flat() {
    let threads = if is_native() { 30_000 } else { 300 };
    let mut host = Host::new(&format!("threads-with-open-scopes --threads {threads}"));
    assert_flat(&host.command.run().success());
    assert_eq!(count(&host.journals()[0], "open"), threads);
}

#[test]
fn a_guard_that_a_late_destructor_drops_ends_no_other_threads_scope() {
    let mut host = Host::new("late-guard");
    host.command.run().success();
    let journal = &host.journals()[0];
    assert_eq!([count(journal, "late"), count(journal, "second")], [1, 0], "{journal}");
}

#[test]
fn a_first_scope_in_a_late_destructor_is_recorded_even_where_a_panic_would_abort() {
    let mut host = Host::of(command(aborting_program("ordinary_host")), "late-destructor");
    assert_eq!(host.command.run().success().stderr, "");
    assert_eq!(count(&host.journals()[0], "work"), 101);
}

#[test]
#[cfg(target_arch = "x86_64")] // for want of an emulator whose /proc shows the program's threads
fn the_session_finishes_when_the_programs_last_thread_ends() {
    for (words, status, scopes) in [("main-exits", 7, 100), ("main-pthread-exit", 0, 200)] {
        let mut host = Host::new(words);
        let collection = Collection::of(host.command.env("C_HOST", stand_in("host_main")));
        assert_eq!(host.command.run().status.code(), Some(status));
        assert_eq!((collection.tasks("work"), collection.count("detach")), (scopes, 1));
        assert_eq!(host.journals()[0].fate, Fate::Ended(Ending::Exited(Some(status))));
    }
}

#[test]
#[cfg(target_arch = "x86_64")] // as above
fn a_thread_that_is_stuck_in_a_profiler_keeps_no_process_alive() {
    let cases = [("main-exits", 7, ""), ("main-pthread-exit", 0, "worker done\nexit hook\n")];
    in_parallel(2, &cases, |&(words, status, said)| {
        for when in ["", "--dropped"] {
            let mut host = Host::new(&format!("{words} {when}"));
            host.command.env("C_HOST", stand_in("host_main")).env("STAND_IN_HANG", "detach");
            let _log = StandIns::itt(host.command.env("PROFGUARD_FLUSH_TIMEOUT", "500ms"));
            let ended = host.command.run();
            let stdout = ended.stdout.replace("hanging\n", "");
            assert_eq!((ended.status.code(), &*stdout), (Some(status), said), "{words} {when}");
        }
    });
}

#[test]
#[cfg(target_arch = "x86_64")] // for want of an emulator that passes the limit on
fn under_any_limit_on_memory_start_succeeds_or_gives_an_error() {
    let rooms = Vec::from_iter((0..24_000).step_by(100).chain([1 << 20]));
    let outcomes = std::sync::Mutex::new(std::collections::BTreeSet::new());
    in_parallel(2, &rooms, |room| {
        let mut host = Host::new(&format!("memory-limit --room {room}"));
        let _collection = Collection::of(&mut host.command);
        let ended = host.command.run();
        assert!(ended.status.success(), "{room} KiB: {ended:?}");
        let outcome = ended.stdout.lines().nth(1).unwrap();
        assert_eq!(host.journals().len(), usize::from(outcome == "started true"), "{outcome}");
        outcomes.lock().unwrap().insert(Vec::from_iter(outcome.split(' ').take(3)).join(" "));
    });
    let expected = ["error cannot create", "error cannot start", "started true"];
    assert_eq!(Vec::from_iter(outcomes.into_inner().unwrap()), expected);
}
