//! `Module::register` and perf's map file.
#![cfg(all(not(inert), target_os = "linux"))]

use std::fs;
use std::path::{Path, PathBuf};

use testkit::*;

fn image(name: &str, flags: &[&str]) -> PathBuf {
    shared_library(&root().join("tests/stand_ins/module_image.c"), name, flags)
}

/// The map file of one of our children, which is removed on drop.
struct Map(PathBuf);

impl Map {
    fn of(pid: impl std::fmt::Display) -> Self {
        Self(format!("/tmp/perf-{pid}.map").into())
    }

    fn text(&self) -> String {
        fs::read_to_string(&self.0).unwrap()
    }

    fn entries(&self) -> Vec<(u64, u64, String)> {
        let entry = |line: &str| {
            let [start, size, name] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!() };
            (hex(start), hex(size), name.to_owned())
        };
        self.text().lines().map(entry).collect()
    }

    fn name_at(&self, address: u64) -> Option<String> {
        let mut found = self.entries();
        found.retain(|(start, size, _)| (*start..start + size).contains(&address));
        assert!(found.len() < 2, "{found:?}");
        found.pop().map(|entry| entry.2)
    }
}

impl Drop for Map {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

fn hex(text: &str) -> u64 {
    u64::from_str_radix(text, 16).unwrap()
}

/// A symbol's address, as binutils sees it.
fn address(image: &Path, symbol: &str) -> u64 {
    let table = host_command("nm").arg(image).run().success().stdout;
    hex(table.lines().find(|line| line.ends_with(symbol)).unwrap().split(' ').next().unwrap())
}

const BASE: u64 = 0x7000_0000;
const PERF: [(&str, &str); 1] = [("PROFGUARD_BACKENDS", "perf")];

/// Runs the words, in which `register` places the image at `BASE`, after `prepare` has had the
/// path of the map file.
fn run(
    image: &Path,
    words: &str,
    variables: &[(&str, &str)],
    prepare: impl Fn(&Path),
) -> (Ended, Map) {
    let register = format!("{}@{BASE:x}-{:x}", image.display(), BASE + 0x10_0000);
    let words = words.split(' ').map(|word| if word == "register" { &register } else { word });
    let mut command = command(program("module_script"));
    let mut child = command.arg("wait").args(words).envs(variables.iter().copied()).start();
    // An earlier process may have had this id.
    drop(Map::of(child.id()));
    let map = Map::of(child.id());
    prepare(&map.0);
    child.say("go");
    (child.wait(), map)
}

#[test]
fn functions_are_at_their_real_addresses_after_sigkill_wherever_the_image_was_linked() {
    let high = ["-Wl,-Ttext-segment=0x400000"];
    for (image, linked_at) in [(image("plain.so", &[]), 0), (image("high.so", &high), 0x40_0000)] {
        let (_, map) = run(&image, "session register kill", &PERF, |_| ());
        let name_at =
            |symbol, offset| map.name_at(BASE + address(&image, symbol) - linked_at + offset);
        for function in ["exported_function", "hidden_function", "sizeless_function"] {
            assert_eq!(name_at(function, 0).unwrap(), function);
            assert_eq!(name_at(function, 1).unwrap(), function);
        }
        assert_eq!(*name_at("exported_data", 0).unwrap(), *image.file_name().unwrap());
        assert_eq!([BASE - 1, BASE + 0x10_0000].map(|outside| map.name_at(outside)), [None, None]);
    }
}

#[test]
fn code_with_no_symbol_goes_under_the_files_name() {
    let (whole, stripped) = (image("plain.so", &[]), image("stripped.so", &["-s"]));
    let (_, map) = run(&stripped, "register", &PERF, |_| ());
    let name_at = |symbol| map.name_at(BASE + address(&whole, symbol)).unwrap();
    assert_eq!(
        ["hidden_function", "exported_function"].map(name_at),
        ["stripped.so", "exported_function"]
    );

    let folder = scratch();
    for contents in [&b""[..], b"raw code", &fs::read(whole).unwrap()[..100]] {
        let blob = folder.path().join("a b\n.bin");
        fs::write(&blob, contents).unwrap();
        let (ended, map) = run(&blob, "register", &PERF, |_| ());
        assert_eq!((&*map.text(), &*ended.success().stderr), ("70000000 100000 a b?.bin\n", ""));
    }
}

#[test]
fn other_writers_lines_are_kept_and_ours_are_written_once() {
    let theirs = "1000 10 jitted\n2000 10 unfinished";
    let words = "register session unload register";
    let (_, map) =
        run(&image("plain.so", &[]), words, &PERF, |map| fs::write(map, theirs).unwrap());
    assert!(map.text().starts_with(&format!("{theirs}\n70000000 ")));
    assert_eq!(map.text().matches("hidden_function").count(), 1);
}

#[test]
fn a_planted_link_or_fifo_is_reported_and_not_followed() {
    // In /tmp, as a hard link must be, and removed in the same way.
    let files = ["victim", "absent"].map(|name| Map::of(format!("{name}-{}", std::process::id())));
    let [victim, absent] = files.each_ref().map(|file| &*file.0);
    fs::write(victim, "mine").unwrap();
    type Plant<'a> = &'a dyn Fn(&Path);
    let plants: [(Plant, &str); 4] = [
        (&|map| std::os::unix::fs::symlink(victim, map).unwrap(), "a symbolic link"),
        (&|map| std::os::unix::fs::symlink(absent, map).unwrap(), "a symbolic link"),
        (&|map| fs::hard_link(victim, map).unwrap(), "a hard link"),
        (&|map| _ = host_command("mkfifo").arg(map).run().success(), "not a regular file"),
    ];
    for (plant, problem) in plants {
        let (ended, _map) = run(&image("plain.so", &[]), "session register finish", &PERF, plant);
        assert!(ended.stdout.contains(problem) && ended.stderr.contains(problem), "{ended:#?}");
        ended.success();
    }
    assert_eq!((&*fs::read(victim).unwrap(), absent.exists()), (&b"mine"[..], false));
}

#[test]
fn with_no_perf_there_is_no_map_file() {
    for variables in [&[][..], &[("PROFGUARD", "off"), PERF[0]]] {
        let (ended, map) = run(&image("plain.so", &[]), "session register", variables, |_| ());
        assert_eq!((map.0.exists(), &*ended.success().stderr), (false, ""));
    }
}

#[test]
fn a_forked_child_gets_a_map_file_of_its_own() {
    let (ended, parents) = run(&image("plain.so", &[]), "register fork capture", &PERF, |_| ());
    let childs = Map::of(ended.stdout.split_once("child ").unwrap().1.trim());
    assert!(childs.text().ends_with(&parents.text()) && parents.text().contains("hidden_function"));
}

#[test]
fn a_module_that_perf_cannot_have_seen_is_reported_at_the_next_capture() {
    let folder = scratch();
    let fifo = folder.path().join("ctl");
    host_command("mkfifo").arg(&fifo).run().success();
    // A stand-in for a perf that sends no acks.
    let mut reader = host_command("sh");
    let mut reader = reader.args(["-c", r#"exec <>"$0"; echo open; exec cat"#]).arg(&fifo).start();
    reader.expect("open");
    let channel = format!("fifo:{}", fifo.display());
    for (words, events, warned) in [
        ("session register capture release capture", "", false),
        ("session capture release register", "", false),
        ("session capture release register capture", "", true),
        ("session capture release register capture", "cycles", false),
    ] {
        let variables = [("PROFGUARD_PERF", &*channel), ("PROFGUARD_PERF_EVENTS", events)];
        let (ended, _map) = run(&image("plain.so", &[]), words, &variables, |_| ());
        assert_eq!(ended.stderr.contains("between captures"), warned, "{words} {ended:#?}");
    }
}
