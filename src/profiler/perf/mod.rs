//! Linux perf: the channel of its `--control` option, and its map file.
#![forbid(unsafe_code)]

#[cfg_attr(not(target_os = "linux"), path = "absent.rs")]
mod control;
#[cfg(target_os = "linux")]
mod map;
#[cfg(target_os = "linux")]
mod symbols;
mod variables;

use super::contract::{Attached, Profiler};
use crate::base::error::Error;
use crate::base::settings::Settings;
use variables::Variables;

pub(crate) struct Vendor;

impl Profiler for Vendor {
    /// perf leaves no trace in the programs that it runs, so the user has to say that it is there.
    const VARIABLES: &[&str] = &[];
    type Events = ();

    fn check(settings: &Settings) -> Result<(), Error> {
        Variables::read(settings).map(drop)
    }

    fn attach(settings: &Settings) -> Attached {
        let variables = Variables::read(settings).ok()?;
        (variables.channel.is_some() || settings.names("perf")).then(|| control::attach(&variables))
    }
}
