//! NVIDIA's own runtimes and driver stub, on a machine with no driver: their error paths.
#![cfg(all(target_os = "linux", target_arch = "x86_64", not(inert)))]

use std::path::Path;

use crate::cuda_kit::*;
use testkit::*;

fn run(program: &Path, libraries: &TempDir, words: &[&str]) -> Ended {
    let mut command = command(program);
    command.args(words).env("LD_LIBRARY_PATH", libraries.path());
    command.env("PROFGUARD_BACKENDS", "cuda").run()
}

/// `first` is the word that brings the runtime in.
fn assert_error_paths(program: &Path, first: &str) {
    let (nothing, stub) = (scratch(), stub());
    for (libraries, expected) in
        [(&nothing, "InsufficientDriver Some(35)"), (&stub, "StubLibrary Some(34)")]
    {
        let ended = run(program, libraries, &[first, "profiler"]).success();
        assert!(error(&ended).starts_with(expected), "{first}: {ended:#?}");
        let ended = run(program, libraries, &[first, "session", "profiler", "capture", "end:exit"]);
        assert_eq!(ended.status.code(), Some(3), "{first}: {ended:#?}");
    }
    // A capture does not call a runtime that has no context, so that runtime cannot fail.
    let ended = run(program, &nothing, &[first, "session", "capture", "finish"]).success();
    assert!(ended.stdout.contains("cuda: stopped and flushed"), "{first}: {ended:#?}");
}

#[test]
#[ignore = "needs NVIDIA's libcudart 11, 12 and 13 and the driver stub, and no driver"]
fn the_shared_runtimes_give_typed_errors() {
    for runtime in [
        "cu11/nvidia/cuda_runtime/lib/libcudart.so.11.0",
        "cu12/nvidia/cuda_runtime/lib/libcudart.so.12",
        "cu13/nvidia/cu13/lib/libcudart.so.13",
    ] {
        assert_error_paths(&program("cuda"), &format!("load:{}", tool(runtime).display()));
    }
}

#[test]
#[ignore = "needs NVIDIA's libcudart_static.a 12 and 13 and the driver stub, and no driver"]
fn the_static_runtimes_give_typed_errors() {
    for libraries in ["cu12/nvidia/cuda_runtime/lib", "cu13/nvidia/cu13/lib"] {
        let archive = tool(libraries).join("libcudart_static.a");
        // As in a program that allocates on the GPU and never names the profiler's functions.
        let flags = ["-Wl,--undefined=cudaMalloc", archive.to_str().unwrap()];
        let (program, _in_use) = linked_with(&flags);
        assert_error_paths(&program, "say:linked");
    }
}

#[test]
#[ignore = "needs NVIDIA's driver stub"]
fn the_driver_stub_is_named_as_the_cause() {
    let (program, stub) = (program("cuda"), stub());
    assert!(error(&run(&program, &stub, &["profiler"])).starts_with("StubLibrary Some(34)"));
    for first in ["load:libcuda.so.1", "cuda_device:0"] {
        let ended = run(&program, &stub, &[first, "session", "finish"]).success();
        assert!(ended.stdout.contains("cuda: CUDA error 34"), "{ended:#?}");
        assert_eq!(ended.stderr.matches("CUDA error 34").count(), 1, "{ended:#?}");
    }
}

#[test]
#[ignore = "needs a machine with no CUDA driver"]
fn with_no_cuda_at_all_the_error_says_so() {
    let (program, nothing) = (program("cuda"), scratch());
    assert!(error(&run(&program, &nothing, &["profiler"])).starts_with("NotInstalled None"));
    let ended = run(&program, &nothing, &["cuda_device:0", "session", "finish"]).success();
    assert!(ended.stdout.contains("cuda: CUDA was not found"), "{ended:#?}");
}
