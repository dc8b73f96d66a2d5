//! The matrix example, as the README runs it.
#![cfg(all(unix, not(inert)))]

use std::os::unix::process::ExitStatusExt;

use profguard::journal::{Ending, Fate, Journal};
use testkit::*;

fn matrix(arguments: &str) -> (Ended, TempDir) {
    let folder = scratch();
    let mut matrix = command(example("matrix"));
    (matrix.args(arguments.split_whitespace()).current_dir(folder.path()).run(), folder)
}

#[test]
fn alone_it_checks_its_products_and_prints_its_journal() {
    // Not a multiple of the band or of the block.
    let (ended, _folder) = matrix("--size 131 --threads=3");
    let printed = ended.success().stdout;
    for expected in
        ["in 51 `band` scopes", "all products agree", "no profiler attached", "--trace trace.json"]
    {
        assert!(printed.contains(expected), "{printed}");
    }
    assert!(
        printed.lines().any(|line| line.trim().starts_with("51 ") && line.ends_with(" band")),
        "{printed}"
    );
}

#[test]
fn it_dies_as_asked_inside_the_scope_that_the_help_names() {
    let (ended, folder) = matrix("--size 16 --end TERM");
    assert_eq!(ended.status.signal(), Some(libc::SIGTERM));
    let file = folder.path().join("target/journals").read_dir().unwrap().next().unwrap().unwrap();
    let journal = Journal::open(file.path()).unwrap();
    assert_eq!(journal.fate, Fate::Ended(Ending::Signal(libc::SIGTERM)));
    assert_eq!(&*journal.threads[0].open[0].name, "verify");
}

#[test]
fn the_help_lists_the_endings_and_a_mistake_points_to_it() {
    let help = matrix("--help").0.success().stdout;
    assert!(
        ["--unguarded", "  segv-worker ", "* kill "].iter().all(|word| help.contains(word)),
        "{help}"
    );
    for mistake in ["--end never", "--size 0", "--threads", "--colour"] {
        let (ended, _folder) = matrix(mistake);
        assert!(
            ended.status.code() == Some(2) && ended.stderr.ends_with("see --help\n"),
            "{ended:?}"
        );
    }
}

#[test]
#[ignore = "needs nsys: run .ci/install"]
fn killed_by_sigterm_under_nsys_it_yields_a_whole_report() {
    let ((mut profile, reports), folder) = (Nsys::profile(&[], &example("matrix")), scratch());
    profile.args(["--size", "64", "--end", "term"]).current_dir(folder.path());
    assert_eq!(profile.run().status.code(), Some(128 + libc::SIGTERM));
    assert_eq!(
        ["band", "naive", "interchanged", "blocked"].map(|name| reports.ranges(name)),
        [24, 1, 1, 1]
    );
}
