//! Whatever happens to the journal's file costs the journal, and never the program.

#[cfg(target_arch = "x86_64")]
use profguard::journal::{Ending, Fate};

use super::*;

#[track_caller]
fn assert_told(ended: &Ended, problem: &str) {
    let (warning, report) = ended.stderr.split_once("profguard: ok false").expect(&ended.stderr);
    assert_eq!((&*ended.stdout, warning.lines().count()), ("alive\n", 1), "{ended:?}");
    assert!(warning.contains(problem) && report.contains(problem), "{problem}: {ended:?}");
}

#[test]
fn a_file_that_is_cut_deleted_or_replaced_is_reported_and_the_program_goes_on() {
    let harms = [
        ("cut", "was cut short"),
        ("cut --blocked", "was cut short"),
        ("halve", "was cut short"),
        ("delete", "was deleted or moved"),
        ("replace", "was replaced"),
        ("cut-and-regrow", "the journal is lost"),
    ];
    in_parallel(2, &harms.repeat(runs(2)), |(harm, problem)| {
        for threads in [0, 1, 16] {
            let mut host = Host::new(&format!("harmed-journal {harm} --threads {threads}"));
            assert_told(&host.command.run().success(), problem);
        }
    });
}

#[test]
fn nothing_that_is_written_over_the_file_leads_the_writer_astray() {
    in_parallel(2, &Vec::from_iter(0..runs(10)), |seed| {
        let mut host = Host::new(&format!("harmed-journal scribble --threads 2 --seed {seed}"));
        assert_told(&host.command.run().success(), "was replaced");
    });
}

#[test]
#[ignore = "needs unshare and leave to mount in a namespace"]
fn a_disk_that_fills_during_the_run_costs_only_the_journal() {
    let mut unshare = host_command("unshare");
    let mount = "mount -t tmpfs -o size=5m none \"$PROFGUARD_JOURNAL\" && exec \"$@\"";
    unshare
        .args(["--map-root-user", "--mount", "sh", "-c", mount, "sh"])
        .arg(program("ordinary_host"));
    let mut host = Host::of(unshare, "harmed-journal fill-disk --late-threads 8");
    let ended = host.command.env("PROFGUARD_JOURNAL_SIZE", "4MiB").run().success();
    assert_told(&ended, "could no longer be written");
}

#[test]
fn a_file_that_is_cut_after_the_finish_is_not_written_again() {
    let mut host = Host::new("cut-after-finish cut");
    assert_eq!(host.command.run().success().stderr, "");
    let file = host.journals.path().read_dir().unwrap().next().unwrap().unwrap();
    assert_eq!(file.metadata().unwrap().len(), 0);
}

#[test]
#[cfg(target_arch = "x86_64")] // for want of an emulator that clears pages in a child
fn a_child_that_no_fork_hook_has_seen_leaves_its_parents_journal_whole() {
    for (words, with_collector) in [("", false), ("", true), ("--own-session", false)] {
        let mut host = Host::new(&format!("raw-fork {words}"));
        let _collection = with_collector.then(|| Collection::of(&mut host.command));
        let ended = host.command.run().success();
        assert_eq!((&*ended.stdout, &*ended.stderr), ("child exit status: 0\n", ""));
        let journals = host.journals();
        let parent = &journals[0];
        let mut totals = Vec::from_iter(parent.totals.iter().map(|it| (&*it.name, it.count)));
        totals.sort();
        assert_eq!(totals, [("inner", 1), ("outer", 1), ("range", 1), ("work", 100)], "{parent}");
        assert_eq!((parent.event_count, &*parent.damage), (104, &[][..]), "{parent}");
        assert_eq!(parent.fate, Fate::Ended(Ending::Exited(Some(0))));
        let children = Vec::from_iter(journals[1..].iter().map(|child| count(child, "work")));
        assert_eq!(children, if words.is_empty() { &[][..] } else { &[100] });
    }
}

#[test]
fn a_word_for_no_makes_no_journal_and_no_folder() {
    for word in ["off", "0", "false", "No", "none"] {
        let mut host = Host::new("late-destructor");
        host.command.env("PROFGUARD_JOURNAL", word).run().success();
        assert_eq!(host.folder.path().read_dir().unwrap().count(), 0, "{word}");
    }
}
