//! Each check against a fake root.

use super::super::check::Status::{Failure, Ok as Pass, Unknown, Warning};
use super::*;

const PARANOID: &str = "proc/sys/kernel/perf_event_paranoid";
const ROOT: (&str, &str) = ("proc/self/status", "Name:\tsh\nCapEff:\t000001ffffffffff\n");
const ROOTLESS: (&str, &str) = ("proc/self/uid_map", "         0       1000          1\n");

type Events = fn(Event) -> io::Result<()>;
const ALL: Events = |_| Ok(());
const DENIED: Events = |_| Err(io::Error::from_raw_os_error(libc::EACCES));
const TIMER_ONLY: Events = |event| match event {
    Event::CpuClock => Ok(()),
    Event::Cycles => Err(io::Error::from_raw_os_error(libc::ENOENT)),
};

fn on(files: &[(&str, &str)], open_event: Events, check: fn(&System) -> Diagnosis) -> Diagnosis {
    let root = testkit::scratch();
    for (name, text) in files {
        let path = root.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    check(&System { root: root.path().into(), open_event, perf_is_privileged: || false })
}

#[test]
fn a_ptrace_scope_above_zero_blocks_vtune_alone() {
    let scope = "proc/sys/kernel/yama/ptrace_scope";
    let with = |files: &[_]| on(files, ALL, System::ptrace_scope);
    with(&[(scope, "0\n")]).is(Pass, "0");
    with(&[(scope, "1\n")]).is(Failure, "sysctl -w kernel.yama.ptrace_scope=0");
    assert_eq!(with(&[(scope, "1\n")]).status(&[Perf, Nsys]), Warning);
    with(&[(scope, "1\n"), ROOT]).is(Warning, "needs 0");
    with(&[(scope, "3\n"), ROOT]).is(Failure, "reboot");
    with(&[(PARANOID, "2\n")]).is(Pass, "does not restrict");
    with(&[(scope, "many\n")]).is(Unknown, "holds \"many");
    with(&[]).is(Unknown, "/proc/sys/kernel/yama/ptrace_scope");
}

#[test]
fn a_paranoid_level_fails_only_where_the_kernel_enforces_it() {
    on(&[(PARANOID, "-1\n")], ALL, System::paranoid).is(Pass, "-1");
    on(&[(PARANOID, "2\n")], ALL, System::paranoid).is(Pass, "the kernel cannot");
    on(&[(PARANOID, "4\n")], DENIED, System::paranoid).is(Failure, "perf_event_paranoid=2");
    on(&[(PARANOID, "3\n")], ALL, System::paranoid).is(Pass, "the kernel cannot");
    on(&[(PARANOID, "4\n"), ROOT], ALL, System::paranoid).is(Pass, "does not bind");
    on(&[], ALL, System::paranoid).is(Unknown, "perf_event_paranoid");
}

#[test]
fn refused_perf_events_get_the_fix_for_whatever_refuses_them() {
    let with = |files: &[_], events| on(files, events, System::perf_events);
    with(&[], TIMER_ONLY).is(Pass, "lets this user sample");
    with(&[(PARANOID, "4\n")], DENIED).is(Failure, "sysctl");
    with(&[(PARANOID, "2\n"), (".dockerenv", "")], DENIED).is(Failure, "--cap-add PERFMON");
    with(&[(PARANOID, "2\n")], DENIED).is(Failure, "seccomp");
    with(&[], |_| Err(io::Error::from_raw_os_error(libc::ENOSYS)))
        .is(Failure, "CONFIG_PERF_EVENTS");
}

#[test]
fn a_perf_with_capabilities_of_its_own_is_not_called_blocked() {
    let system = System { open_event: DENIED, perf_is_privileged: || true, ..System::real() };
    assert_eq!(system.perf_events().status(&[Perf]), Warning);
}

#[test]
fn missing_hardware_counters_are_blamed_on_the_virtual_machine_or_container() {
    let guest = ("proc/cpuinfo", "flags\t\t: fpu hypervisor avx2\n");
    on(&[guest], ALL, System::counters).is(Pass, "opens");
    on(&[guest], TIMER_ONLY, System::counters).is(Warning, "virtual machine");
    on(&[("run/.containerenv", "")], TIMER_ONLY, System::counters).is(Warning, "container");
    on(&[], TIMER_ONLY, System::counters).is(Warning, "does not open");
    on(&[guest], DENIED, System::counters).is(Unknown, "not available");
}

#[test]
fn hidden_kernel_addresses_are_a_warning() {
    let level = "proc/sys/kernel/kptr_restrict";
    let with = |files: &[_]| on(files, ALL, System::kptr_restrict);
    with(&[(level, "0\n")]).is(Pass, "0");
    with(&[(level, "1\n")]).is(Warning, "kernel.kptr_restrict=0");
    with(&[(level, "1\n"), ROOT]).is(Pass, "does not bind");
    with(&[(level, "2\n"), ROOT]).is(Warning, "no function names");
    with(&[]).is(Unknown, "kptr_restrict");
}

#[test]
fn gpu_counters_for_administrators_block_ncu_for_everyone_else() {
    let params = "proc/driver/nvidia/params";
    let closed = (params, "ModifyDeviceFiles: 1\nRmProfilingAdminOnly: 1\n");
    let with = |files: &[_]| on(files, ALL, System::gpu_counters);
    with(&[(params, "RmProfilingAdminOnly: 0\n")]).is(Pass, "all users");
    with(&[closed]).is(Failure, "NVreg_RestrictProfilingToAdminUsers=0");
    with(&[closed, ROOT]).is(Pass, "like this user");
    with(&[closed, ROOT, ROOTLESS]).is(Failure, "ERR_NVGPUCTRPERM");
    with(&[(params, "ModifyDeviceFiles: 1\n")]).is(Unknown, "does not show");
    with(&[]).is(Unknown, "params");
}
