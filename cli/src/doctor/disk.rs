//! Free space where results go, and where profilers keep their raw data meanwhile.

use std::io;
use std::path::Path;

use super::check::{Check, Diagnosis};
use crate::tool::Tool;

const MIB: u64 = 1 << 20;
/// Below this not even a short run fits.
const NEEDED: u64 = 64 * MIB;
/// A few minutes of sampling with stacks.
const COMFORTABLE: u64 = 1024 * MIB;

pub const CHECKS: &[Check] = &[
    Check { name: "disk-space", tools: Tool::ALL, run: results },
    Check { name: "temp-space", tools: &[Tool::Nsys], run: temporary },
];

fn results() -> Diagnosis {
    let fix = "Free some space, or send the results elsewhere: profguard run --output DIR";
    judge(free_space(Path::new(".")), "the working folder", Tool::ALL, fix)
}

fn temporary() -> Diagnosis {
    let folder = std::env::temp_dir();
    let variable = if cfg!(windows) { "TMP" } else { "TMPDIR" };
    let fix = format!("nsys collects there first. Free some space, or set {variable}.");
    judge(free_space(&folder), &folder.display().to_string(), &[Tool::Nsys], &fix)
}

fn judge(free: io::Result<u64>, place: &str, tools: &[Tool], fix: &str) -> Diagnosis {
    match free {
        Err(error) => Diagnosis::unknown(format!("{place}: {error}")),
        Ok(free @ COMFORTABLE..) => Diagnosis::ok(format!("{} GiB free in {place}", free >> 30)),
        Ok(free) => {
            let blocked = if free < NEEDED { tools } else { &[] };
            Diagnosis::blocks(blocked, format!("only {} MiB free in {place}", free / MIB), fix)
        }
    }
}

#[cfg(unix)]
fn free_space(folder: &Path) -> io::Result<u64> {
    let disk = rustix::fs::statvfs(folder)?;
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
}

#[cfg(windows)]
fn free_space(folder: &Path) -> io::Result<u64> {
    use std::os::windows::ffi::OsStrExt;
    use std::ptr::null_mut;
    use windows_sys::Win32::Storage::FileSystem::GetDiskFreeSpaceExW;

    // A network share's name must end in a backslash, which joining nothing adds.
    let folder = std::path::absolute(folder)?.join("");
    let name: Vec<_> = folder.as_os_str().encode_wide().chain([0]).collect();
    let mut free = 0;
    // SAFETY: the name ends in NUL, and the last two results are optional.
    match unsafe { GetDiskFreeSpaceExW(name.as_ptr(), &mut free, null_mut(), null_mut()) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(free),
    }
}

#[cfg(test)]
mod tests {
    use super::super::check::Status;
    use super::*;

    #[test]
    fn little_space_is_a_warning_and_next_to_none_a_failure() {
        let with = |free| judge(free, "here", Tool::ALL, "Free some.");
        with(Ok(5000 * MIB)).is(Status::Ok, "4 GiB free in here");
        with(Ok(500 * MIB)).is(Status::Warning, "only 500 MiB");
        with(Ok(MIB)).is(Status::Failure, "only 1 MiB");
        with(free_space(Path::new("no/such/folder"))).is(Status::Unknown, "here: ");
    }
}
