//! `process::exit` inside scopes, under Intel's reference collector.
#![cfg(not(inert))]

use testkit::*;

#[test]
fn exit_closes_the_scopes_of_the_thread_that_calls_it() {
    let mut guarded = command(program("ending"));
    let collection = Collection::of(guarded.args(["exit", "--capture"]));
    guarded.run();
    assert_eq!((collection.count("task_begin"), collection.count("task_end")), (1001, 1001));
    assert_eq!(collection.controls(), ["pause", "resume", "pause", "detach"]);
}

#[test]
fn exit_never_crashes_or_hangs_while_other_threads_are_inside_scopes() {
    in_parallel(2, &Vec::from_iter(0..runs(if cfg!(windows) { 20 } else { 200 })), |run| {
        let mut busy = command(program("ending"));
        busy.args([["exit", "exit-worker"][run % 2], "--busy", "3", "--scopes", "10"]);
        // Scopes must be safe to use with no session, too.
        let _collection = Collection::of(busy.args((run % 5 == 0).then_some("--unguarded")));
        let ended = busy.run();
        assert_eq!((ended.status.code(), &*ended.stdout), (Some(3), ""), "{ended:?}");
    });
}
