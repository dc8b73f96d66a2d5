//! Finds a vendor's command. The `profguard` command looks for the tools that it starts in the same
//! way, so that the library and it agree on which installation is meant.
#![forbid(unsafe_code)]

use std::env::consts::EXE_SUFFIX;
use std::ffi::OsStr;
use std::path::PathBuf;

/// Where the command of this name may be: in the folders of `path`, then where its installer puts it.
pub fn places_of_command(name: &str, path: &OsStr, usual_folders: &[&str]) -> Vec<PathBuf> {
    let file = format!("{name}{EXE_SUFFIX}");
    // A relative entry would make the working folder decide which profiler runs.
    let on_path = std::env::split_paths(path).filter(|folder| folder.is_absolute());
    let usual = usual_folders.iter().flat_map(|pattern| expand(pattern));
    on_path.chain(usual).map(|folder| folder.join(&file)).collect()
}

/// The paths that a pattern stands for, latest version first. Its first part may be a
/// `$VARIABLE`, and any other part may end in `*`.
fn expand(pattern: &str) -> Vec<PathBuf> {
    let mut parts = pattern.split('/');
    let mut paths: Vec<PathBuf> = match parts.next().and_then(|first| first.strip_prefix('$')) {
        Some(variable) => std::env::var_os(variable).into_iter().map(Into::into).collect(),
        None => vec!["/".into()],
    };
    for part in parts {
        let Some(prefix) = part.strip_suffix('*') else {
            paths.iter_mut().for_each(|path| path.push(part));
            continue;
        };
        let entries = paths.iter().flat_map(|path| path.read_dir()).flatten().flatten();
        let matching =
            entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
        paths = matching.map(|entry| entry.path()).collect();
        paths.sort_by_key(|path| std::cmp::Reverse(numbers(path.as_os_str())));
    }
    paths
}

/// The numbers in a name, to sort `2` before `10`.
pub fn numbers(name: &OsStr) -> Vec<u64> {
    name.to_string_lossy().split(|c: char| !c.is_ascii_digit()).flat_map(str::parse).collect()
}
