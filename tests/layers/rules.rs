//! Which imports are faults.

use std::collections::{BTreeSet, VecDeque};

use crate::parse::{self, Sources};
use crate::resolve::{self, Imports};

/// The library's layers from the top, by their folders in `src/`. A folder may import the rows
/// below its own, but not the folders beside it.
const LAYERS: &[&[&str]] = &[
    &[GUARDS],
    &["link"],
    &["session"],
    &["record", "control", "ending"],
    &["profiler", "journal"],
    &["base"],
    &["sys"],
];

/// The top layer is the files directly in `src/`, together with [`GUARD_FOLDERS`].
const GUARDS: &str = "the public guards";
const GUARD_FOLDERS: &[&str] = &["cuda", "tracing"];

/// A message for each fault in the crate whose root is the file `root`.
pub fn faults(sources: &Sources, root: &str) -> Vec<String> {
    let modules = parse::modules(sources, root);
    let imports = resolve::imports(&modules);
    let parts: BTreeSet<_> = sources.keys().filter_map(|file| part_of(file)).collect();
    let unknown = parts.into_iter().filter(|part| layer_of(part).is_none()).map(|part| {
        format!("src/{part}/ is in no layer; move it, or add it to tests/layers/rules.rs")
    });
    let forbidden = imports.iter().filter_map(|(&(from, to), mention)| {
        Some(format!("{}:\n  {mention}", broken_rule(from, to)?))
    });
    unknown.chain(forbidden).chain(circles(&imports)).collect()
}

fn broken_rule(from: &str, to: &str) -> Option<String> {
    if let (Some(from), Some(to)) =
        (folder_in("src/profiler/", from), folder_in("src/profiler/", to))
        && from != to
    {
        return Some(format!("the profiler {from} must not import the profiler {to}"));
    }
    let (from, to) = (part_of(from)?, part_of(to)?);
    (from != to && layer_of(from)? >= layer_of(to)?)
        .then(|| format!("{from} must not import {to}, which is not in a lower layer"))
}

/// The entry of [`LAYERS`] that a file belongs to, if it is one of the library's.
fn part_of(file: &str) -> Option<&str> {
    let folder = folder_in("src/", file).filter(|folder| !GUARD_FOLDERS.contains(folder));
    file.starts_with("src/").then_some(folder.unwrap_or(GUARDS))
}

fn layer_of(part: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&part))
}

/// The folder directly in `parent` that holds the file.
fn folder_in<'a>(parent: &str, file: &'a str) -> Option<&'a str> {
    Some(file.strip_prefix(parent)?.split_once('/')?.0)
}

/// Enough circles to show every file that is in one.
fn circles(imports: &Imports) -> Vec<String> {
    let files: BTreeSet<_> = imports.keys().map(|&(from, _)| from).collect();
    let mut shown = BTreeSet::new();
    let mut messages = Vec::new();
    for file in files {
        if !shown.contains(file)
            && let Some(circle) = shortest_circle(imports, file)
        {
            let steps: Vec<_> = circle.windows(2).map(|it| &*imports[&(it[0], it[1])]).collect();
            messages.push(format!("a circle, {}:\n  {}", circle.join(" -> "), steps.join("\n  ")));
            shown.extend(circle);
        }
    }
    messages
}

/// The files on the shortest way from `start` back to it, with `start` at both ends.
fn shortest_circle<'a>(imports: &Imports<'a>, start: &'a str) -> Option<Vec<&'a str>> {
    let mut reached = BTreeSet::new();
    let mut ways = VecDeque::from([vec![start]]);
    while let Some(way) = ways.pop_front() {
        for &(_, next) in imports.keys().filter(|(from, _)| way.last() == Some(from)) {
            let longer = [&way[..], &[next]].concat();
            if next == start {
                return Some(longer);
            }
            if reached.insert(next) {
                ways.push_back(longer);
            }
        }
    }
    None
}
