//! A session never harms its host: the program's output, files and status stay as they would be.
#![cfg(all(target_os = "linux", target_env = "gnu", not(inert)))]

mod differential;
mod journal;
mod resources;
mod signals;
mod streams;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use profguard::journal::Journal;
use testkit::*;

/// A case of `tests/programs/src/bin/ordinary_host`, with a working folder and a folder for its journal.
struct Host {
    command: Command,
    folder: TempDir,
    journals: TempDir,
}

impl Host {
    fn new(words: &str) -> Self {
        Self::of(command(program("ordinary_host")), words)
    }

    fn of(mut command: Command, words: &str) -> Self {
        let (folder, journals) = (scratch(), scratch());
        command.args(words.split_whitespace()).current_dir(folder.path());
        command.env("PROFGUARD_JOURNAL", journals.path()).env("PROFGUARD_JOURNAL_SIZE", "1MiB");
        Self { command, folder, journals }
    }

    /// The same behind a shell command.
    fn behind(setup: &str, words: &str) -> Self {
        let mut shell = host_command("sh");
        shell
            .args(["-c", &format!("{setup} && exec \"$@\""), "sh"])
            .args(launch(program("ordinary_host")));
        Self::of(shell, words)
    }

    /// What it has written in its working folder.
    fn files(&self) -> BTreeMap<String, String> {
        let read = |path: &Path| String::from_utf8_lossy(&std::fs::read(path).unwrap()).into();
        let entries = self.folder.path().read_dir().unwrap().map(Result::unwrap);
        entries.map(|it| (it.file_name().into_string().unwrap(), read(&it.path()))).collect()
    }

    /// Its journals, oldest first.
    fn journals(&self) -> Vec<Journal> {
        let files = self.journals.path().read_dir().unwrap();
        let mut all = Vec::from_iter(files.map(|it| Journal::open(it.unwrap().path()).unwrap()));
        all.sort_by_key(|journal| journal.started);
        all
    }
}

fn count(journal: &Journal, name: &str) -> u64 {
    journal.totals.iter().find(|total| &*total.name == name).map_or(0, |total| total.count)
}

/// qemu-user has threads, memory and a `/proc` of its own, and neither seccomp nor cleared pages.
fn is_native() -> bool {
    launch("").len() == 1
}

fn plug_in() -> std::path::PathBuf {
    cargo(&["build", "-p", "test-programs", "--example", "plug_in"])
}
