//! The enclave example.
#![cfg(all(not(inert), target_os = "linux", target_arch = "x86_64"))]

use testkit::*;

/// The cells of each of the table's rows.
fn table(flags: &[&str]) -> Vec<Vec<String>> {
    let folder = scratch();
    let mut command = command(example("enclave"));
    let ended = command.args(flags).current_dir(folder.path()).run().success();
    assert!(ended.stdout.contains("do not prove"));
    let rows = ended.stdout.lines().skip_while(|line| !line.starts_with("run ")).skip(1).take(5);
    rows.map(|row| row[16..].split_whitespace().map(String::from).collect()).collect()
}

#[test]
fn the_stand_in_keeps_its_map_wherever_there_is_time_to_detach() {
    let expected = [
        "kept kept - - kept",
        "lost kept - - kept",
        "lost kept - - kept",
        "lost lost - - kept",
        "lost kept - - kept",
    ];
    assert_eq!(table(&["--no-perf"]).iter().map(|row| row.join(" ")).collect::<Vec<_>>(), expected);
}

#[test]
#[ignore = "needs perf"]
fn perf_resolves_every_guarded_run_and_no_other() {
    let rows = table(&[]);
    assert_eq!(rows.len(), 5);
    for row in rows {
        let share: f64 = row[3].trim_end_matches('%').parse().unwrap();
        assert!(row[2] == "0.0%" && share >= 95.0, "{row:?}");
    }
}

#[test]
fn a_bad_option_is_named() {
    for (words, text) in [
        ("run --work soon", "\"soon\" is not a number"),
        ("run --work -1", "\"-1\" is not a number"),
        ("run --end", "--end needs a value"),
        ("run --end never", "no such ending"),
        ("--unguarded", "--unguarded is not an option here"),
    ] {
        let ended = command(example("enclave")).args(words.split(' ')).run();
        assert!(ended.status.code() == Some(2) && ended.stderr.contains(text), "{ended:#?}");
    }
}
