//! Whether the ITT collector named in the environment loads. ITT itself fails silently.

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::check::{Check, Diagnosis};
use super::probe::{self, Probe};
use crate::tool::Tool::Vtune;

pub const CHECKS: &[Check] = &[Check { name: "itt-collector", tools: &[Vtune], run: check }];

const VARIABLE: &str =
    if usize::BITS == 64 { "INTEL_LIBITTNOTIFY64" } else { "INTEL_LIBITTNOTIFY32" };

fn check() -> Diagnosis {
    let Some(path) = collector() else {
        return Diagnosis::ok(format!(
            "{VARIABLE} is not set, which matters only when VTune attaches to a running program"
        ));
    };
    let problem = match Probe::Itt.ask() {
        Ok(answer) if answer["collector"] == true => {
            return Diagnosis::ok(format!("{} loads", path.display()));
        }
        Ok(answer) => match answer["error"].as_str() {
            Some(error) => why_it_does_not_load(&path, error),
            None => "is not a collector: it exports no __itt_api_init".into(),
        },
        Err(end) => format!("breaks the process that loads it: {end}"),
    };
    let file = match cfg!(windows) {
        true => r"bin64\runtime\ittnotify_collector.dll",
        false => "lib64/runtime/libittnotify_collector.so",
    };
    Diagnosis::blocks(
        &[Vtune],
        format!("{VARIABLE} names {}, which {problem}", path.display()),
        format!("Unset {VARIABLE}, or set it to the full path of {file} in VTune's folder."),
    )
}

fn collector() -> Option<PathBuf> {
    let path = PathBuf::from(std::env::var_os(VARIABLE).filter(|path| !path.is_empty())?);
    // A bare name is for the system's loader to find.
    Some(if path.components().count() > 1 {
        std::path::absolute(&path).unwrap_or(path)
    } else {
        path
    })
}

/// Runs in the child.
pub fn probe() -> Value {
    match probe::load(&collector().map_or_else(OsString::new, Into::into)) {
        Ok(library) => {
            // SAFETY: the addresses are never used.
            let exports = |name: &str| unsafe { library.get::<*const ()>(name) }.is_ok();
            // The two generations of collector that Intel's stub tells apart.
            json!({ "collector": exports("__itt_api_init") || exports("__itt_api_version") })
        }
        Err(error) => json!({ "error": error }),
    }
}

/// The loader's own words mislead: glibc says "No such file" for another architecture.
fn why_it_does_not_load(path: &Path, error: &str) -> String {
    let mut header = Vec::new();
    match std::fs::File::open(path).and_then(|file| file.take(4096).read_to_end(&mut header)) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => "does not exist".into(),
        Err(error) => format!("cannot be read: {error}"),
        Ok(_) => match (architecture(&header), std::env::consts::ARCH) {
            (Some(theirs), ours) if theirs != ours => {
                format!("is for the wrong architecture: {theirs}, not {ours}")
            }
            _ => format!("does not load: {error}"),
        },
    }
}

/// The processor that an ELF or PE file is for, in Rust's words.
fn architecture(header: &[u8]) -> Option<&'static str> {
    let number = |at: usize| Some(u16::from_le_bytes([*header.get(at)?, *header.get(at + 1)?]));
    let machine = match header {
        [0x7f, b'E', b'L', b'F', ..] => number(18)?,
        [b'M', b'Z', ..] => number(usize::from(number(0x3c)?) + 4)?,
        _ => return None,
    };
    match machine {
        3 | 0x14c => Some("x86"),
        62 | 0x8664 => Some("x86_64"),
        40 | 0x1c4 => Some("arm"),
        183 | 0xaa64 => Some("aarch64"),
        _ => None,
    }
}
