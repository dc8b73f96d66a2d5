//! Free when unused, and no allocation in a scope when used.
#![cfg(all(unix, not(inert)))]

use crate::support::*;
use testkit::*;

#[test]
fn with_no_profiler_there_is_no_thread_handler_file_output_or_allocation() {
    let folder = scratch();
    let ended = command(program("idle")).current_dir(folder.path()).run().success();
    assert_eq!((&*ended.stdout, &*ended.stderr), ("first 0\nlater 0\nuntouched true\n", ""));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_known_name_allocates_nothing_with_every_sink_attached() {
    let (mut program, folder) = (command(program("idle")), scratch());
    let _log = StandIns::both(program.env("PROFGUARD_JOURNAL", folder.path()));
    let ended = program.run().success();
    assert!(ended.stdout.ends_with("later 0\nuntouched false\n"), "{ended:?}");
}

#[test]
fn the_allocator_itself_may_use_scopes() {
    let (mut program, folder) = (command(program("idle")), scratch());
    let collection =
        Collection::of(program.arg("--instrumented").env("PROFGUARD_JOURNAL", folder.path()));
    program.run().success();
    assert!(collection.tasks("alloc") > 0);
    assert_eq!(collection.tasks("work"), 10_002);
}
