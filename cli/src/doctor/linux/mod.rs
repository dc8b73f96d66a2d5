//! The kernel settings that profilers depend on.

#[cfg(test)]
mod tests;

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use super::check::{Check, Diagnosis};
use crate::tool::Tool::{self, Ncu, Nsys, Perf, Uprof, Vtune};

const SAMPLERS: &[Tool] = &[Nsys, Vtune, Perf, Uprof];

pub const CHECKS: &[Check] = &[
    Check { name: "ptrace-scope", tools: &[Vtune], run: || System::real().ptrace_scope() },
    Check { name: "perf-event-paranoid", tools: SAMPLERS, run: || System::real().paranoid() },
    Check { name: "perf-events", tools: SAMPLERS, run: || System::real().perf_events() },
    Check { name: "hardware-counters", tools: SAMPLERS, run: || System::real().counters() },
    Check { name: "kptr-restrict", tools: &[Vtune, Perf], run: || System::real().kptr_restrict() },
    Check { name: "gpu-counters", tools: &[Ncu], run: || System::real().gpu_counters() },
];

const CAP_SYS_PTRACE: u32 = 19;
const CAP_SYS_ADMIN: u32 = 21;
const CAP_SYSLOG: u32 = 34;
const CAP_PERFMON: u32 = 38;

/// The kernel, as the checks see it. Tests put another in its place.
struct System {
    root: PathBuf,
    open_event: fn(Event) -> io::Result<()>,
    /// Whether perf was given capabilities that this process lacks.
    perf_is_privileged: fn() -> bool,
}

/// Event 0 of each of perf's first two types.
#[derive(Clone, Copy, PartialEq)]
enum Event {
    Cycles = 0,
    CpuClock = 1,
}

impl System {
    fn real() -> Self {
        Self { root: "/".into(), open_event, perf_is_privileged }
    }

    fn ptrace_scope(&self) -> Diagnosis {
        let detail = |scope| format!("{scope}, and VTune's user-mode sampling needs 0");
        let fix = sysctl("kernel.yama.ptrace_scope=0");
        match self.setting("yama/ptrace_scope") {
            Ok(0) => Diagnosis::ok("0"),
            Ok(scope @ 3..) => Diagnosis::blocks(
                &[Vtune],
                detail(scope),
                "Set kernel.yama.ptrace_scope=0 in /etc/sysctl.d and reboot: 3 cannot be lowered.",
            ),
            // The kernel lets this user trace, but VTune may go by the number.
            Ok(scope) if self.may(CAP_SYS_PTRACE) => Diagnosis::warning(detail(scope), fix),
            Ok(scope) => Diagnosis::blocks(&[Vtune], detail(scope), fix),
            Err(error) if error.kind() == ErrorKind::NotFound && self.has("proc/sys/kernel") => {
                Diagnosis::ok("this kernel does not restrict ptrace")
            }
            Err(error) => Diagnosis::unknown(error.to_string()),
        }
    }

    fn paranoid(&self) -> Diagnosis {
        match self.setting("perf_event_paranoid") {
            Err(error) => Diagnosis::unknown(error.to_string()),
            Ok(level @ ..=1) => Diagnosis::ok(level.to_string()),
            // Only some distributions' kernels give levels above 2 a meaning, so ask this one.
            Ok(level @ 3..) if (self.open_event)(Event::CpuClock).is_err() => Diagnosis::blocks(
                self.blocked_without_events(),
                format!("{level}, so this user may not sample at all"),
                sysctl("kernel.perf_event_paranoid=2"),
            ),
            Ok(level) if self.may(CAP_PERFMON) || self.may(CAP_SYS_ADMIN) => {
                Diagnosis::ok(format!("{level}, which does not bind this user"))
            }
            Ok(level) => Diagnosis::ok(format!(
                "{level}: your own programs can be sampled, the kernel cannot"
            )),
        }
    }

    fn perf_events(&self) -> Diagnosis {
        let Err(error) = (self.open_event)(Event::CpuClock) else {
            return Diagnosis::ok("the kernel lets this user sample");
        };
        let fix = if self.setting("perf_event_paranoid").is_ok_and(|level| level > 2) {
            sysctl("kernel.perf_event_paranoid=2")
        } else if self.in_container() {
            "Start the container with --cap-add PERFMON, so that its filter allows the call.".into()
        } else if error.kind() == ErrorKind::PermissionDenied {
            "Allow perf_event_open in the seccomp or SELinux policy that confines this shell."
                .into()
        } else {
            "Use a kernel built with CONFIG_PERF_EVENTS.".into()
        };
        Diagnosis::blocks(self.blocked_without_events(), format!("perf_event_open: {error}"), fix)
    }

    fn blocked_without_events(&self) -> &'static [Tool] {
        if (self.perf_is_privileged)() { &[Uprof] } else { &[Perf, Uprof] }
    }

    fn counters(&self) -> Diagnosis {
        let Err(error) = (self.open_event)(Event::Cycles) else {
            return Diagnosis::ok("the cycle counter opens");
        };
        if (self.open_event)(Event::CpuClock).is_err() {
            return Diagnosis::unknown("perf events are not available to this user");
        }
        let processor = self.read("proc/cpuinfo").unwrap_or_default();
        let (cause, fix) = if processor.split_whitespace().any(|flag| flag == "hypervisor") {
            ("this virtual machine has none".into(), "Turn on the virtual PMU in the hypervisor")
        } else if self.in_container() {
            ("this container has none".into(), "Profile on the host")
        } else {
            (format!("the cycle counter does not open: {error}"), "Update the kernel")
        };
        Diagnosis::warning(
            format!("{cause}, so only timer-based sampling works"),
            format!("{fix}, if you need cache or branch events."),
        )
    }

    fn kptr_restrict(&self) -> Diagnosis {
        match self.setting("kptr_restrict") {
            Err(error) => Diagnosis::unknown(error.to_string()),
            Ok(0) => Diagnosis::ok("0"),
            Ok(1) if self.may(CAP_SYSLOG) => Diagnosis::ok("1, which does not bind this user"),
            Ok(level) => Diagnosis::warning(
                format!("{level}, so samples in the kernel get no function names"),
                sysctl("kernel.kptr_restrict=0"),
            ),
        }
    }

    fn gpu_counters(&self) -> Diagnosis {
        let Ok(parameters) = self.read("proc/driver/nvidia/params") else {
            return Diagnosis::unknown(
                "NVIDIA's kernel module shows no /proc/driver/nvidia/params",
            );
        };
        match field(&parameters, "RmProfilingAdminOnly") {
            None => Diagnosis::unknown("the driver does not show RmProfilingAdminOnly"),
            Some("0") => Diagnosis::ok("open to all users"),
            Some(_) if self.may(CAP_SYS_ADMIN) => {
                Diagnosis::ok("for administrators, like this user")
            }
            Some(value) => Diagnosis::blocks(
                // Whether this capability is enough depends on the driver's version.
                if self.may(CAP_PERFMON) { &[] } else { &[Ncu] },
                format!("RmProfilingAdminOnly is {value}, so ncu gets ERR_NVGPUCTRPERM"),
                "Profile as root, or put `options nvidia NVreg_RestrictProfilingToAdminUsers=0` \
                 in /etc/modprobe.d/nvidia-profiling.conf, rebuild the initramfs and reboot.",
            ),
        }
    }

    fn read(&self, file: &str) -> io::Result<String> {
        std::fs::read_to_string(self.root.join(file))
            .map_err(|error| io::Error::new(error.kind(), format!("/{file}: {error}")))
    }

    fn has(&self, file: &str) -> bool {
        self.root.join(file).exists()
    }

    fn setting(&self, name: &str) -> io::Result<i32> {
        let file = format!("proc/sys/kernel/{name}");
        let text = self.read(&file)?;
        text.trim().parse().map_err(|_| io::Error::other(format!("/{file} holds {text:?}")))
    }

    /// Whether this process has a capability over the whole machine. Those of a rootless
    /// container's root count only inside it.
    fn may(&self, capability: u32) -> bool {
        let users = self.read("proc/self/uid_map");
        let confined = users.is_ok_and(|map| map.split_whitespace().ne(["0", "0", "4294967295"]));
        let status = self.read("proc/self/status").unwrap_or_default();
        let held = field(&status, "CapEff").and_then(|bits| u64::from_str_radix(bits, 16).ok());
        !confined && held.is_some_and(|bits| bits >> capability & 1 == 1)
    }

    fn in_container(&self) -> bool {
        let marks =
            [".dockerenv", "run/.containerenv", ".singularity.d", "run/secrets/kubernetes.io"];
        marks.iter().any(|mark| self.has(mark))
    }
}

/// The value in a line like `name: value`.
fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
}

fn sysctl(assignment: &str) -> String {
    format!("sudo sysctl -w {assignment} (to keep it, put the setting in /etc/sysctl.d)")
}

/// Opens an event on this thread, disabled and for user space only, and closes it.
fn open_event(event: Event) -> io::Result<()> {
    /// The first published version of `perf_event_attr`.
    #[repr(C)]
    #[derive(Default)]
    struct Attributes {
        kind: u32,
        size: u32,
        config_to_read_format: [u64; 4],
        flags: u64,
        rest: [u64; 2],
    }
    // The bit fields disabled, exclude_kernel and exclude_hv.
    let flags: u64 = 1 | 1 << 5 | 1 << 6;
    let flags = if cfg!(target_endian = "big") { flags.reverse_bits() } else { flags };
    let size = size_of::<Attributes>() as u32;
    let attributes = Attributes { kind: event as u32, size, flags, ..Default::default() };
    let (this_thread, any, none): (libc::c_long, libc::c_long, libc::c_long) = (0, -1, 0);
    // SAFETY: the kernel reads `size` bytes of the attributes, and the descriptor is ours to close.
    unsafe {
        match libc::syscall(libc::SYS_perf_event_open, &attributes, this_thread, any, any, none) {
            -1 => return Err(io::Error::last_os_error()),
            descriptor => libc::close(descriptor as i32),
        }
    };
    Ok(())
}

fn perf_is_privileged() -> bool {
    let mut value = [0u8; 64];
    Perf.find()
        .is_some_and(|perf| rustix::fs::getxattr(perf, "security.capability", &mut value).is_ok())
}
