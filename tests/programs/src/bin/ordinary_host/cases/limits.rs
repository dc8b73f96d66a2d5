//! Programs under `ulimit`.

use test_programs::{flag, number, work};

use super::*;

pub const CASES: Cases = &[
    ("file-size-limit", file_size_limit),
    ("descriptor-limit", descriptor_limit),
    ("memory-limit", memory_limit),
];

/// No file may grow from here on: not standard error, and not the collector's log.
fn file_size_limit() {
    extern "C" fn complain(_: c_int) {
        exit_now(9);
    }
    if flag("--handled") {
        handle(libc::SIGXFSZ, complain);
    }
    let session = start();
    set_limit(libc::RLIMIT_FSIZE, 0);
    // SAFETY: the only other threads are profguard's.
    match flag("--in-child").then(|| unsafe { libc::fork() }) {
        Some(0) => {
            work(1000);
            exit_now(0)
        }
        Some(child) => reap(child),
        None => {}
    }
    work(1000);
    let _module = profguard::Module::register(std::env::current_exe().unwrap(), 4096..8192);
    drop(profguard::pause());
    drop(session);
    println!("alive");
}

fn descriptor_limit() {
    let _session = start();
    set_limit(libc::RLIMIT_NOFILE, 0);
    raise(libc::SIGTERM);
}

/// Leaves `--room` KiB of address space, and prints what `start` says to that.
fn memory_limit() {
    let room = number("--room", 0) as u64;
    println!("limited");
    set_limit(libc::RLIMIT_AS, (status_field("VmSize") + room) << 10);
    match profguard::Session::start() {
        Ok(session) => {
            work(100);
            println!("started {}", session.finish().journal().is_some());
        }
        Err(error) => println!("error {error}"),
    }
}
