//! `profguard explain`, on failures, on healthy logs, and on logs as people save them.

use crate::common::{Place, has, lacks, write};
use testkit::Launch;

/// One message for each rule, and words of the title that it must get.
#[rustfmt::skip]
const FAILURES: &[(&str, &str)] = &[
    ("vtune: Error: [Instrumentation Engine]: SYSCALL_INSPECTOR: NTDLL module is rebased", "cannot handle this Windows"),
    ("vtune: Error: [Instrumentation Engine]: StartServer: 212: assertion failed: ok", "failed an assertion"),
    ("vtune: Error: Cannot start data collection because the scope of ptrace system call is limited.", "may not trace"),
    ("Stack size provided to sigaltstack is too small. Please increase the stack size to 64K minimum.", "signal stack"),
    ("vtune: Warning: The specified data limit of 1000 MB is reached. Data collection is stopped.", "stopped collecting"),
    ("[Outside any known module]   [Unknown]   291.440s", "no module"),
    ("ERROR: The driver failed to start profiling. (error code 0x80070021)", "cannot take the profiling hardware"),
    ("ERROR: The raw file has no data!", "uProf recorded no samples"),
    ("==9080== Error: Internal profiling error 4168:999.", "inside the driver"),
    ("==ERROR== ERR_NVGPUCTRPERM - The user does not have permission", "performance counters"),
    ("\tNo reports were generated", "wrote no report"),
    ("==ERROR== Nsight Compute failed to connect to the CUDA driver (stub libcuda.so[.1] on path?).", "(error 34)"),
    ("CUDA driver version is insufficient for CUDA runtime version", "(error 35)"),
    ("the launch timed out and was terminated", "error 702)"),
    ("system has unsupported display driver / cuda driver combination", "(error 803)"),
    ("forward compatibility was attempted on non supported HW", "(error 804)"),
    ("Access to performance monitoring and observability operations is limited.", "may not open"),
    ("WARNING: The perf.data file's data size field is 0 which is unexpected.", "never finished"),
];

/// The same failures in other words or with other numbers, and the two vague ones.
#[rustfmt::skip]
const KIN: &[(&str, &str)] = &[
    ("vtune: Collection failed.", "names no known cause"),
    ("2025-03-01T10:00:00.1Z Collection failed", "names no known cause"),
    ("The perf.data data has no samples!", "perf recorded no samples"),
    ("Assertion failed: server.cpp:88: StartServer: no pipe", "failed an assertion"),
    ("Failed to start profiling because the scope of ptrace() system call application is limited.", "may not trace"),
    ("amplxe: Warning: The specified data limit of 0.5 GB is\n    reached.", "stopped collecting"),
    ("Outside any module  97%", "no module"),
    ("==8307== Error: Internal profiling error 4277:1.", "inside the driver"),
    ("cudaGetDeviceCount returned 35", "(error 35)"),
    ("======== Error: CUDA error: 35", "(error 35)"),
    ("cuInit failed with error code 803", "(error 803)"),
    ("CUDA error at k.cu:9 code=702(cudaErrorLaunchTimeout)", "error 702)"),
    ("Err(CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE)", "(error 804)"),
    ("perf_event_open(..., 0) failed unexpectedly with error 13 (Permission denied)", "may not open"),
    ("You may not have permission to collect system-wide stats.", "may not open"),
];

const HEALTHY: &str = "\
vtune: Collection started. To stop the collection, either press CTRL-C or enter: vtune -command stop
vtune: Collection stopped.
vtune -collect hotspots -data-limit=0 -run-pass-thru=--no-altstack -- ./app
kernel.yama.ptrace_scope = 0, perf_event_paranoid setting is 2
==PROF== Profiling \"matmul\" - 0: 0%....50%....100% - 35 passes
Generated:\n\t/data/report702.nsys-rep
[ perf record: Captured and wrote 0.804 MB perf.data (803 samples) ]
CUDA 12.4, 35 kernels, error 0.0035, cudaMalloc 702 calls, CUDA error 0, CUDA error 3500, cuda: 804
CUDA errors: 0\n35 tests passed; last CUDA error\n702 ms
HTTP error 803, exit code 35, address 0x800700210
cp: cannot open 'x': Permission denied
warning: garbage collection failed. Garbage Collection failed.
StartServer listening; the file is outside any module of this workspace
";

fn explain(log: impl AsRef<[u8]>) -> String {
    let place = Place::new();
    write(&place.path("log"), log);
    let ended = place.profguard("explain log").run().success();
    assert_eq!(ended.stderr, "");
    // Free space may change from one run to the next.
    ended.stdout.split_inclusive('\n').filter(|line| !line.contains("disk-space")).collect()
}

fn titles(answer: &str) -> Vec<&str> {
    answer.lines().filter(|line| line.starts_with(char::is_alphabetic)).collect()
}

fn all_failures() -> String {
    FAILURES.iter().map(|(message, _)| format!("{message}\n")).collect()
}

#[test]
fn each_failure_is_named_with_its_line() {
    let answer = explain(all_failures());
    assert_eq!(titles(&answer).len(), FAILURES.len(), "{answer}");
    for ((line, finding), (_, title)) in (1..).zip(answer.split("\n\n")).zip(FAILURES) {
        has(titles(finding)[0], title);
        for part in [&format!("  line {line}: "), "  1. ", "Fix: ", "Source: "] {
            has(finding, part);
        }
    }
}

#[test]
fn the_kind_of_message_is_matched_and_not_its_numbers() {
    testkit::in_parallel(2, KIN, |(message, title)| {
        let answer = explain(message);
        assert_eq!(titles(&answer).len(), 1, "{message}: {answer}");
        has(titles(&answer)[0], title);
    });
}

#[test]
fn a_healthy_log_gets_silence() {
    assert_eq!(explain(HEALTHY), "");
}

#[test]
fn an_internal_profiling_error_blames_the_watchdog_first_and_asks_this_machine() {
    let answer = explain("Internal profiling error 4168:999");
    let order = [
        "1. Likely",
        "TdrDelay",
        "machine, cuda-watchdog: ",
        "2. Possible",
        "do not match",
        "3. ",
        "stop API",
    ];
    assert!(order.map(|words| answer.find(words).expect(words)).is_sorted(), "{answer}");
}

#[test]
fn a_vague_message_gives_way_to_a_specific_one() {
    let answer = explain("vtune: Collection failed.\nNTDLL module is rebased\n");
    assert_eq!(titles(&answer), ["VTune's instrumentation engine cannot handle this Windows"]);
}

#[test]
fn a_log_gives_the_same_answer_however_it_was_saved() {
    // In UTF-16 these characters contain the bytes of a line feed and of an escape.
    let log = format!("上丛 größe\n{}{HEALTHY}", all_failures());
    let crlf = log.replace('\n', "\r\n");
    let wide =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    let prefixed =
        |prefix: &str| log.lines().flat_map(|line| [prefix, line, "\n"]).collect::<String>();
    let coloured = log.replace(' ', "\x1b[0m\x1b(B \x1b[1;31m");
    let invalid =
        log.bytes().flat_map(|byte| if byte == b' ' { vec![0xff, b' ', 0] } else { vec![byte] });
    let forms: [(&str, Vec<u8>); 12] = [
        ("CRLF", crlf.clone().into()),
        ("CR", log.replace('\n', "\r").into()),
        ("a BOM", format!("\u{feff}{log}").into()),
        ("UTF-16", wide(&format!("\u{feff}{crlf}"), u16::to_le_bytes)),
        ("UTF-16, big-endian", wide(&format!("\u{feff}{crlf}"), u16::to_be_bytes)),
        ("UTF-16 with no BOM", wide(&format!("> {log}"), u16::to_le_bytes)),
        ("colour in UTF-16", wide(&format!("\u{feff}{coloured}"), u16::to_le_bytes)),
        ("colour", coloured.into()),
        ("timestamps", prefixed("2025-03-01T10:35:02.803Z ").into()),
        ("ranks", prefixed("[1,35]<stderr>:").into()),
        ("no-break spaces", log.replace(' ', "\u{a0}").into()),
        ("invalid bytes", invalid.collect()),
    ];
    let expected = explain(&log);
    testkit::in_parallel(2, &forms, |(form, bytes)| assert_eq!(explain(bytes), expected, "{form}"));
}

#[test]
fn a_message_that_powershell_wrapped_and_appended_is_found() {
    let wrapped = "vtune : the scope of ptrace \r\n    system call is limited\r\n";
    let log = b"started\n".iter().copied().chain(wrapped.encode_utf16().flat_map(u16::to_le_bytes));
    has(&explain(log.collect::<Vec<_>>()), "line 2: scope of ptrace system call is limited");
}

#[test]
fn what_cannot_be_read_is_not_called_healthy() {
    let place = Place::new();
    write(&place.path("log.gz"), b"\x1f\x8b\x08\0");
    for (file, words) in
        [("log.gz", "gzip -dc"), ("absent", "cannot read absent"), ("bin", "cannot read bin")]
    {
        let ended = place.profguard("explain").arg(file).run();
        assert_eq!(ended.status.code(), Some(1));
        has(&ended.stderr, words);
    }
    write(&place.path("empty"), "");
    has(&place.profguard("explain empty").run().success().stderr, "empty is empty");
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let place = Place::new();
    write(&place.path("log"), "No reports were generated");
    let with = |variables: &[(&str, &str)]| {
        let mut explain = place.profguard("explain log");
        explain.env_remove("NO_COLOR").envs(variables.iter().copied()).run().stdout
    };
    lacks(&with(&[]), "\x1b");
    has(&with(&[("CLICOLOR_FORCE", "1")]), "\x1b[");
    lacks(&with(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]), "\x1b");
}

#[cfg(unix)]
fn in_shell(script: &str) -> testkit::Ended {
    let place = Place::new();
    let mut shell = testkit::host_command("sh");
    shell.args(["-c", script, "sh"]).args(testkit::launch(env!("CARGO_BIN_EXE_profguard")));
    place.enter(&mut shell).run().success()
}

#[cfg(unix)]
#[test]
fn a_closed_pipe_is_a_quiet_exit() {
    // The log arrives only once the reader has gone.
    let ended = in_shell(
        r#"mkfifo log; { "$@" explain log; echo "status $?" >&2; } |
           { exec <&-; echo No reports were generated >log; }"#,
    );
    assert_eq!(ended.stderr, "status 0\n");
}

/// `PROFGUARD_TEST_RUNS` is the size in MB.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[test]
fn one_line_larger_than_the_memory_limit_streams_from_standard_input() {
    let ended = in_shell(&format!(
        r#"{{ head -c {}000000 /dev/zero | tr '\0' .; echo No reports were generated; }} |
           (ulimit -d 8000; "$@" explain)"#,
        testkit::runs(9).max(9)
    ));
    has(&ended.stdout, "line 1: No reports were generated");
}
