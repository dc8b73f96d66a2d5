//! `profguard doctor` as a whole, and the checks that load libraries. The checks of the kernel's
//! settings are tested beside their code, against a fake root.
#![cfg(target_os = "linux")]

use std::path::Path;

use crate::common::{Diagnosis, Place, has, lacks, write};
use testkit::{Launch, host_command, stand_in};

#[test]
fn an_installed_tool_shows_its_version_and_a_broken_one_fails() {
    let place = Place::with_stand_ins();
    let all = Diagnosis::of(&mut place.profguard("doctor"));
    for tool in ["nsys", "ncu", "vtune", "uprof"] {
        all.says(tool, "ok", "\"2025.1.0, /");
    }
    let broken = Diagnosis::of(place.profguard("doctor").env("STAND_IN_FAILS", "no libfoo"));
    for tool in ["nsys", "ncu", "vtune", "uprof"] {
        broken.says(tool, "failure", "does not run: no libfoo");
    }
    assert_eq!(broken.code, 1);
}

#[test]
fn a_missing_tool_is_a_failure_only_when_it_is_named() {
    let place = Place::new();
    let doctor = |words| Diagnosis::of(place.profguard(words).env("PATH", place.path("bin")));
    let unnamed = doctor("doctor");
    unnamed.says("perf", "warning", "not installed");
    lacks(&unnamed.json["blocked"].to_string(), "perf");
    assert_eq!(unnamed.code == 0, unnamed.json["blocked"] == serde_json::json!([]));
    let named = doctor("doctor Perf");
    named.says("perf", "failure", "linux-perf");
    assert_eq!((named.code, &named.json["blocked"]), (1, &serde_json::json!(["perf"])));
}

#[test]
fn a_failure_counts_only_against_the_tools_that_it_blocks() {
    let place = Place::with_stand_ins().install("libcuda.so.1", &stand_in("cli_cuda_driver"));
    let doctor = |words| {
        let mut doctor = place.profguard(words);
        doctor.env("LD_LIBRARY_PATH", place.path("bin")).env("STAND_IN_INIT", "100").run()
    };
    let (ncu, nsys) = (doctor("doctor ncu"), doctor("doctor nsys").success());
    assert_eq!(ncu.status.code(), Some(1));
    has(&ncu.stdout, "Fix: Check CUDA_VISIBLE_DEVICES");
    has(&ncu.stdout, "Blocked: ncu.");
    has(&nsys.stdout, "sees no GPU");
    lacks(&nsys.stdout, "failure");
    lacks(&nsys.stdout, "itt-collector");
}

#[test]
fn each_way_for_a_collector_not_to_load_is_told_apart() {
    let place = Place::with_stand_ins();
    let collector = stand_in("cli_collector");
    let mut foreign = std::fs::read(&collector).unwrap();
    foreign[18] = 3;
    write(&place.path("foreign.so"), foreign);
    write(&place.path("text.so"), "not a library");
    let with = |path: &Path| {
        let mut doctor = place.profguard("doctor vtune");
        doctor.env("INTEL_LIBITTNOTIFY64", path);
        doctor
    };
    Diagnosis::of(&mut with(Path::new(""))).says("itt-collector", "ok", "is not set");
    Diagnosis::of(&mut with(&collector)).says("itt-collector", "ok", "loads");
    for (path, words) in [
        (place.path("absent.so"), "does not exist"),
        (place.path("foreign.so"), "wrong architecture: x86, not"),
        (place.path("text.so"), "does not load: "),
        (stand_in("cli_cuda_driver"), "is not a collector"),
    ] {
        assert_eq!(Diagnosis::of(&mut with(&path)).says("itt-collector", "failure", words).code, 1);
    }
    let crashed = Diagnosis::of(with(&collector).env("STAND_IN_CRASHES", "1"));
    crashed.says("itt-collector", "failure", "SIGABRT");
}

#[test]
fn the_cuda_checks_follow_what_the_driver_says() {
    // Any library will do for a runtime, since its name tells its version.
    let place = Place::with_stand_ins()
        .install("libcuda.so.1", &stand_in("cli_cuda_driver"))
        .install("libcudart.so.19", &stand_in("cli_cuda_driver"));
    let with = |name: &str, value: &str| {
        let mut doctor = place.profguard("doctor ncu");
        Diagnosis::of(doctor.env("LD_LIBRARY_PATH", place.path("bin")).env(name, value))
    };
    with("STAND_IN_VERSION", "19020")
        .says("cuda-driver", "ok", "CUDA 19.2, 2 GPUs")
        .says("cuda-runtime", "ok", "runtime 19")
        .says("cuda-watchdog", "ok", "no GPU limits");
    with("STAND_IN_VERSION", "10020").says(
        "cuda-runtime",
        "failure",
        "19 is too new for a CUDA 10",
    );
    with("STAND_IN_WATCHDOG_ON", "1").says("cuda-watchdog", "warning", "on GPU 1,");
    with("STAND_IN_INIT", "34").says("cuda-driver", "failure", "stub");
    with("STAND_IN_INIT", "803")
        .says("cuda-driver", "failure", "does not match its kernel module (error 803)")
        .says("cuda-runtime", "unknown", "no working driver")
        .says("cuda-watchdog", "unknown", "no working driver");
    with("STAND_IN_CRASHES", "1").says("cuda-driver", "failure", "SIGABRT");
}

#[test]
fn a_full_disk_is_a_failure() {
    let place = Place::with_stand_ins();
    // A file system with no free block.
    let full =
        Diagnosis::of(place.profguard("doctor nsys").current_dir("/proc").env("TMPDIR", "/proc"));
    full.says("disk-space", "failure", "only 0 MiB").says("temp-space", "failure", "TMPDIR");
    let usual = Diagnosis::of(&mut place.profguard("doctor nsys"));
    assert_ne!(usual.check("disk-space")["status"], "failure");
    assert_ne!(usual.check("temp-space")["status"], "failure");
}

#[test]
#[ignore = "needs perf, Nsight and NVIDIA's libraries"]
fn doctor_tells_the_truth_about_this_machine() {
    let place = Place::new()
        .install("nsys", &testkit::nsight("nsys"))
        .install("ncu", &testkit::tool("nsight/nsight-compute-2026.1.0/ncu"));
    let mut doctor = place.profguard("doctor");
    let found = Diagnosis::of(doctor.env("INTEL_LIBITTNOTIFY64", testkit::reference_collector()));
    let output = |words: &str| {
        let ended = place.enter(host_command("sh").args(["-c", words])).run();
        (ended.status.success(), ended.stdout.trim().to_owned() + &ended.stderr)
    };
    let passes = |name| found.check(name)["status"] == "ok";

    found.says("nsys", "ok", "2026.1.0").says("ncu", "ok", "2026.1.0");
    found.says("itt-collector", "ok", "loads");
    found.says("perf", "ok", output("perf --version").1.trim_start_matches("perf version "));
    assert_eq!(passes("perf-events"), output("perf record -e cpu-clock:u -o data true").0);
    assert_eq!(
        passes("hardware-counters"),
        !output("perf stat -e cycles:u true").1.contains("<not s")
    );
    assert_eq!(passes("cuda-driver"), output("nvidia-smi").0);
    for (name, file) in
        [("perf-event-paranoid", "perf_event_paranoid"), ("kptr-restrict", "kptr_restrict")]
    {
        let value = output(&format!("cat /proc/sys/kernel/{file}")).1;
        assert!(found.check(name)["detail"].as_str().unwrap().starts_with(&value), "{name}");
    }
    let free: f64 = output("df -Pk . | awk 'NR == 2 { print $4 / 1048576 }'").1.parse().unwrap();
    let detail = found.check("disk-space")["detail"].as_str().unwrap();
    let said = detail.split_once(" GiB").map_or(0.0, |(number, _)| number.parse().unwrap());
    assert!((free - said).abs() < 2.0, "{free} GiB: {detail}");
}

#[test]
#[ignore = "needs NVIDIA's libraries"]
fn the_real_stub_and_a_real_runtime_are_recognised() {
    let with = |place: Place| {
        Diagnosis::of(place.profguard("doctor ncu").env("LD_LIBRARY_PATH", place.path("bin")))
    };
    let stub = testkit::tool("cuda-stub/targets/x86_64-linux/lib/stubs/libcuda.so");
    with(Place::new().install("libcuda.so.1", &stub)).says("cuda-driver", "failure", "stub");
    let place = Place::new()
        .install("libcuda.so.1", &stand_in("cli_cuda_driver"))
        .install("libcudart.so.12", &testkit::tool("cu12/nvidia/cuda_runtime/lib/libcudart.so.12"))
        .install("libcudart.so.13", &testkit::tool("cu13/nvidia/cu13/lib/libcudart.so.13"));
    with(place).says("cuda-runtime", "warning", "runtime 13 is too new for a CUDA 12 driver");
}
