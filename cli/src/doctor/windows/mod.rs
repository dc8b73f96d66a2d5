//! The Windows settings that profilers depend on.

mod api;
#[cfg(test)]
mod tests;

use std::io;

use super::check::{Check, Diagnosis};
use crate::tool::Tool::{Ncu, Nsys, Uprof, Vtune};
use api::Key;

pub const CHECKS: &[Check] = &[
    Check {
        name: "elevation",
        tools: &[Nsys, Ncu, Vtune, Uprof],
        run: || elevation(api::elevated()),
    },
    Check {
        name: "hyper-v",
        tools: &[Vtune, Uprof],
        run: || hyper_v(api::hypervisor().as_deref()),
    },
    Check { name: "other-profilers", tools: &[Vtune, Uprof], run: || rivals(api::processes()) },
    Check { name: "tdr", tools: &[Nsys, Ncu], run: || tdr(&Key::of_machine(GRAPHICS_DRIVERS)) },
];

const GRAPHICS_DRIVERS: &str = r"SYSTEM\CurrentControlSet\Control\GraphicsDrivers";

/// Programs that take the processor's counters for themselves.
const PROFILERS: &[&str] = &[
    "AMDProfilerService.exe",
    "AMDuProf.exe",
    "AMDuProfCLI.exe",
    "AMDuProfPcm.exe",
    "vtune.exe",
    "vtune-gui.exe",
    "amplxe-runss.exe",
];

fn elevation(elevated: io::Result<bool>) -> Diagnosis {
    match elevated {
        Ok(true) => Diagnosis::ok("running as administrator"),
        Ok(false) => Diagnosis::warning(
            "not running as administrator, which hardware sampling and GPU counters usually need",
            "Start the terminal with \"Run as administrator\".",
        ),
        Err(error) => Diagnosis::unknown(error.to_string()),
    }
}

/// `signature` is the hypervisor's, and empty when there is none.
fn hyper_v(signature: Option<&str>) -> Diagnosis {
    match signature {
        None => Diagnosis::unknown("this processor has no CPUID to ask"),
        Some("") => Diagnosis::ok("no hypervisor is running"),
        Some("Microsoft Hv") => Diagnosis::warning(
            "Hyper-V is running (WSL 2 and Memory integrity use it too), so uProf has no hardware events",
            "Sample by timer, or run `bcdedit /set hypervisorlaunchtype off` as administrator and \
             reboot. That also turns off WSL 2 and Memory integrity.",
        ),
        Some(other) => Diagnosis::warning(
            format!("this is a virtual machine ({other}), which may hide the hardware counters"),
            "Sample by timer, or turn on the virtual PMU in the hypervisor.",
        ),
    }
}

fn rivals(processes: io::Result<Vec<(u32, String)>>) -> Diagnosis {
    let mut running = match processes {
        Ok(processes) => processes,
        Err(error) => return Diagnosis::unknown(error.to_string()),
    };
    running.retain(|(_, name)| PROFILERS.iter().any(|known| known.eq_ignore_ascii_case(name)));
    if running.is_empty() {
        return Diagnosis::ok("no other profiler is running");
    }
    let names: Vec<_> = running.iter().map(|(id, name)| format!("{name} ({id})")).collect();
    let ids: String = running.iter().map(|(id, _)| format!(" /PID {id}")).collect();
    Diagnosis::warning(
        format!("{} may hold the hardware counters", names.join(", ")),
        format!("Let any collection finish, then close them, or run: taskkill /F{ids}"),
    )
}

fn tdr(key: &Key) -> Diagnosis {
    // What Windows uses for an absent value.
    let (default_level, default_delay) = (3, 2);
    let read = |name, default| key.number(name).map(|value| value.unwrap_or(default));
    match (read("TdrLevel", default_level), read("TdrDelay", default_delay)) {
        (Ok(0), _) => Diagnosis::ok("TdrLevel is 0, so the GPU watchdog is off"),
        (Err(error), _) | (_, Err(error)) => Diagnosis::unknown(error.to_string()),
        (Ok(_), Ok(delay @ 10..)) => Diagnosis::ok(format!("TdrDelay gives a kernel {delay} s")),
        (Ok(level), Ok(delay)) => Diagnosis::warning(
            format!(
                "TdrLevel is {level} and TdrDelay {delay} s, which a profiled kernel can exceed"
            ),
            format!(
                "As administrator, run `reg add HKLM\\{GRAPHICS_DRIVERS} /v TdrDelay /t REG_DWORD \
                 /d 60 /f` and reboot."
            ),
        ),
    }
}
