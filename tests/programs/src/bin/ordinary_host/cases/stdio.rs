//! C streams, exit hooks, forks, pipes and daemons.

use std::ffi::{CStr, c_int};
use std::fs::File;
use std::io::Write;
use std::time::Duration;

use test_programs::{flag, work};

use super::*;

pub const CASES: Cases = &[
    ("unlocked-writes", unlocked_writes),
    ("unwritten-buffer", unwritten_buffer),
    ("stream-opened-during-load", stream_opened_during_load),
    ("buffered-fork", buffered_fork),
    ("exit-hooks", || exit_hooks(libc::atexit, libc::exit)),
    ("quick-exit-hooks", || exit_hooks(at_quick_exit, quick_exit)),
    ("slow-exit-hook", slow_exit_hook),
    ("closed-pipe", closed_pipe),
    ("closed-stderr", closed_stderr),
    ("daemon", daemon),
    ("load", load),
];

unsafe extern "C" {
    fn putc_unlocked(byte: c_int, stream: *mut libc::FILE) -> c_int;
    fn at_quick_exit(hook: extern "C" fn()) -> c_int;
    fn quick_exit(status: c_int) -> !;
    fn __itt_get_collection_state() -> c_int;
}

/// A stream with a row in its buffer.
fn open_with_row(name: &CStr) -> *mut libc::FILE {
    // SAFETY: the texts end in NUL, and the working folder is writable.
    unsafe {
        let stream = libc::fopen(name.as_ptr(), c"w".as_ptr());
        libc::fputs(c"row\n".as_ptr(), stream);
        stream
    }
}

/// With `--itt-first`, other code has ITT load the collector before profguard does.
fn use_itt_if_asked() {
    if flag("--itt-first") {
        // SAFETY: the call takes nothing, and no other thread uses ITT.
        unsafe { __itt_get_collection_state() };
    }
}

/// A stream that only one thread knows needs no lock.
fn unlocked_writes() {
    use_itt_if_asked();
    let _session = start();
    let stream = open_with_row(c"letters");
    let flusher = std::thread::spawn(|| (0..200).for_each(|_| profguard::flush()));
    // SAFETY: the stream is open, and this thread's alone.
    unsafe {
        (0..2_000_000).for_each(|_| _ = putc_unlocked(b'a'.into(), stream));
        libc::fclose(stream);
    }
    flusher.join().unwrap();
}

/// A program that dies leaves its buffers unwritten.
fn unwritten_buffer() {
    open_with_row(c"before");
    use_itt_if_asked();
    let _session = start();
    open_with_row(c"after");
    profguard::flush();
    raise(libc::SIGTERM);
}

/// The stand-in collector prints `loading`, and waits for the file `opened`.
fn stream_opened_during_load() {
    std::thread::spawn(|| {
        std::io::stdin().read_line(&mut String::new()).unwrap();
        open_with_row(c"opened");
    });
    let _session = start();
    profguard::flush();
    raise(libc::SIGTERM);
}

fn buffered_fork() {
    let _session = start();
    let stream = open_with_row(c"rows");
    // SAFETY: the only other threads are profguard's. The stream is open.
    unsafe {
        match libc::fork() {
            0 => {
                drop(start());
                exit_now(0)
            }
            child => reap(child),
        }
        libc::fclose(stream);
    }
}

type Register = unsafe extern "C" fn(extern "C" fn()) -> c_int;

fn exit_hooks(register: Register, exit: unsafe extern "C" fn(c_int) -> !) {
    extern "C" fn older() {
        say("older hook\n");
    }
    extern "C" fn newer() {
        profguard::mark!("hook");
        say("newer hook\n");
    }
    // SAFETY: the hooks are plain functions, and no other thread exits.
    unsafe {
        register(older);
        let _session = Session::start().unwrap();
        let _scope = flag("--inside-scope").then(|| profguard::Scope::named("open"));
        register(newer);
        puts(c"buffered");
        exit(3)
    }
}

/// The hook outlasts several flush timeouts of a quarter of a second.
fn slow_exit_hook() {
    extern "C" fn save() {
        std::thread::sleep(Duration::from_millis(2000));
        puts(c"checkpoint saved");
    }
    // SAFETY: the hook is a plain function.
    unsafe { libc::atexit(save) };
    let _session = start();
}

/// Makes this descriptor a pipe that nobody reads.
fn break_pipe(descriptor: c_int) {
    let mut ends = [0; 2];
    // SAFETY: the array has room for both ends, and the descriptors are ours.
    unsafe {
        libc::pipe(ends.as_mut_ptr());
        libc::dup2(ends[1], descriptor);
        libc::close(ends[0]);
    }
}

/// `./app | head`, in C.
fn closed_pipe() {
    set_action(libc::SIGPIPE, libc::SIG_DFL);
    let _session = start();
    break_pipe(1);
    say("more\n");
    std::fs::write("ran on", "").unwrap();
    exit_now(3)
}

/// The test has given us a standard error that cannot be written. SIGPIPE is as in C.
fn closed_stderr() {
    set_action(libc::SIGPIPE, libc::SIG_DFL);
    drop(start());
    println!("alive");
}

/// Closes all descriptors, so that its files get the lowest numbers. With `--first` it does so
/// before the session starts.
fn daemon() {
    let early = (!flag("--first")).then(start);
    // SAFETY: no descriptor is in use.
    (0..1024).for_each(|descriptor| _ = unsafe { libc::close(descriptor) });
    let files = Vec::from_iter((0..8).map(|number| File::create(number.to_string()).unwrap()));
    let session = early.unwrap_or_else(start);
    work(1000);
    drop(profguard::pause());
    files.iter().for_each(|mut file| file.write_all(b"data\n").unwrap());
    drop(session);
    std::mem::forget(files);
}

/// The library starts a session in its constructor.
fn load() {
    let path = std::ffi::CString::new(std::env::var("PLUG_IN").unwrap()).unwrap();
    // SAFETY: the library is tests/programs/examples/plug_in.rs.
    assert!(!unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) }.is_null());
    println!("loaded");
}
