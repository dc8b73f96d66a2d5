//! Programs that also use ITT or NVTX by themselves.
#![cfg(all(unix, not(inert)))]

use std::os::unix::process::ExitStatusExt;

use testkit::*;

#[test]
fn tasks_from_the_ittapi_crate_are_saved_with_ours_whoever_came_first() {
    let program =
        cargo(&["build", "-p", "test-programs", "--features", "ittapi", "--bin", "others_itt"]);
    in_parallel(2, &["before", "domain-before", "after"], |order| {
        let mut both = command(&program);
        let collection = Collection::of(both.args([order, "term"]));
        assert_eq!(both.run().status.signal(), Some(libc::SIGTERM), "{order}");
        let first = usize::from(*order == "before");
        let tasks = ["first", "ours", "theirs", "last"].map(|name| collection.tasks(name));
        assert_eq!(tasks, [first, 1000, 1000, 1], "{order}");
        assert_eq!(collection.count("task_end"), 2001 + first, "{order}");
    });
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs nsys and NVIDIA's headers: run .ci/install"]
fn ranges_from_nvidias_headers_are_saved_with_ours_whoever_came_first() {
    let headers = format!("-I{}", tool("cu13/nvidia/cu13/include").display());
    let source = root().join("tests/stand_ins/others_nvtx.c");
    let library = shared_library(&source, "libothers_nvtx.so", &[&headers, "-ldl"]);
    let cases = [(&[][..], "before"), (&[], "after"), (CAPTURE_RANGE, "after")];
    in_parallel(3, &cases, |(flags, order)| {
        let (mut profile, reports) = Nsys::profile(flags, &program("others_nvtx"));
        let ended = profile.args([order, "term"]).arg(&library).run();
        assert_eq!(ended.status.code(), Some(128 + libc::SIGTERM), "{ended:?}");
        let ranges = ["first", "ours", "theirs", "last"].map(|name| reports.ranges(name));
        assert_eq!(ranges, [usize::from(*order == "before"), 1000, 1000, 1], "{order} {flags:?}");
    });
}
