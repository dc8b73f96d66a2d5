//! The list of cases, and what they share.

mod journal;
mod limits;
mod signals;
mod stdio;
mod threads;

use std::ffi::{CStr, c_int};
use std::os::unix::process::ExitStatusExt;

use profguard::Session;

pub fn run(name: &str) {
    let lists = [journal::CASES, limits::CASES, signals::CASES, stdio::CASES, threads::CASES];
    let found = lists.into_iter().flatten().find(|case| case.0 == name);
    found.unwrap_or_else(|| panic!("unknown case {name}")).1();
}

type Cases = &'static [(&'static str, fn())];

/// Starts a session, and records 100 scopes called `work`.
fn start() -> Session {
    let session = Session::start().unwrap();
    test_programs::work(100);
    session
}

/// Prints through C's buffer, which only an orderly exit writes out.
fn puts(text: &CStr) {
    // SAFETY: the text ends in NUL.
    unsafe { libc::puts(text.as_ptr()) };
}

fn exit_now(status: c_int) -> ! {
    // SAFETY: the call takes a plain value.
    unsafe { libc::_exit(status) }
}

fn raise(signal: c_int) {
    // SAFETY: the call takes a plain value.
    unsafe { libc::raise(signal) };
}

fn set_action(signal: c_int, action: libc::sighandler_t) {
    // SAFETY: every handler in this program is async-signal-safe.
    unsafe { libc::signal(signal, action) };
}

fn handle(signal: c_int, handler: extern "C" fn(c_int)) {
    set_action(signal, handler as libc::sighandler_t);
}

/// Writes to standard output at once. Async-signal-safe.
fn say(text: &str) {
    // SAFETY: the pointer and the length are one string's.
    unsafe { libc::write(1, text.as_ptr().cast(), text.len()) };
}

fn set_limit(resource: libc::__rlimit_resource_t, value: u64) {
    // SAFETY: a limit is plain data.
    unsafe {
        let mut limit: libc::rlimit = std::mem::zeroed();
        libc::getrlimit(resource, &mut limit);
        limit.rlim_cur = value as _;
        assert_eq!(libc::setrlimit(resource, &limit), 0);
    }
}

/// Waits for a child, and prints how it ended.
fn reap(child: libc::pid_t) {
    let mut status = 0;
    // SAFETY: the status is writable.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
    println!("child {}", std::process::ExitStatus::from_raw(status));
}

/// A number from `/proc/self/status`.
fn status_field(name: &str) -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let value = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    value.unwrap().split_whitespace().next().unwrap().parse().unwrap()
}
