//! Threads that end in unusual ways, and that outlive sessions.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Barrier};

use profguard::{Scope, scope};
use test_programs::{flag, number, work};

use super::*;

pub const CASES: Cases = &[
    ("main-exits", main_exits),
    ("main-pthread-exit", main_pthread_exit),
    ("threads-after-session", threads_after_session),
    ("late-destructor", late_destructor),
    ("late-guard", late_guard),
    ("many-sessions", many_sessions),
    ("threads-with-open-scopes", threads_with_open_scopes),
];

/// With `--dropped`, the session is over by the time that the main thread ends.
fn start_for_good() {
    let session = start();
    if !flag("--dropped") {
        std::mem::forget(session);
    }
}

/// The bare system call runs no exit hook, and the last thread's status is the process's.
fn main_exits() {
    start_for_good();
    puts(c"never written");
    // SAFETY: no other thread of the program refers to this one's stack.
    unsafe { libc::syscall(libc::SYS_exit, 7) };
}

/// Rust's `main` cannot be unwound by `pthread_exit`, so a C library calls it.
fn main_pthread_exit() {
    let library = std::ffi::CString::new(std::env::var("C_HOST").unwrap()).unwrap();
    extern "C" fn begin() {
        start_for_good();
    }
    extern "C" fn worker() {
        work(100);
    }
    type Run = extern "C" fn(extern "C" fn(), extern "C" fn());
    // SAFETY: that is the type of the function in tests/stand_ins/host_main.c.
    let run = unsafe {
        let library = libc::dlopen(library.as_ptr(), libc::RTLD_NOW);
        std::mem::transmute::<*mut c_void, Run>(libc::dlsym(library, c"run_as_main".as_ptr()))
    };
    run(begin, worker);
}

fn threads_after_session() {
    let before = status_field("Threads");
    for _ in 0..20 {
        drop(start());
        println!("{} more", status_field("Threads") - before);
    }
}

/// Runs `destructor` as the calling thread ends, after Rust's own clean-up.
fn when_thread_is_nearly_gone(destructor: Box<dyn FnOnce()>) {
    static KEY: AtomicU32 = AtomicU32::new(u32::MAX);
    type Pending = (u32, Box<dyn FnOnce()>);
    fn postpone(pending: Pending) {
        // SAFETY: the key exists, and `run` takes the box back.
        unsafe {
            libc::pthread_setspecific(KEY.load(SeqCst), Box::into_raw(pending.into()).cast())
        };
    }
    extern "C" fn run(pending: *mut c_void) {
        // SAFETY: it is the box from above.
        match *unsafe { Box::from_raw(pending.cast::<Pending>()) } {
            (0, destructor) => destructor(),
            (rounds, destructor) => postpone((rounds - 1, destructor)),
        }
    }
    if KEY.load(SeqCst) == u32::MAX {
        // SAFETY: the key is writable, and only one thread at a time comes here.
        unsafe { libc::pthread_key_create(KEY.as_ptr(), Some(run)) };
    }
    postpone((2, destructor));
}

fn late_destructor() {
    let _session = start();
    let worker = std::thread::Builder::new().name("a-long-worker-name".into());
    worker.spawn(|| when_thread_is_nearly_gone(Box::new(|| work(1)))).unwrap().join().unwrap();
}

/// A guard is dropped after its thread has begun to end, and after another thread has begun.
fn late_guard() {
    let _session = start();
    let turns = Arc::new(Barrier::new(2));
    let theirs = turns.clone();
    let first = std::thread::spawn(move || {
        let guard = Scope::named("late");
        when_thread_is_nearly_gone(Box::new(move || {
            theirs.wait();
            theirs.wait();
            drop(guard);
        }));
    });
    turns.wait();
    let second = std::thread::spawn(move || {
        scope!("second");
        turns.wait();
        first.join().unwrap();
        exit_now(0)
    });
    second.join().unwrap()
}

fn print_memory() {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let (journals, all) = (maps.matches(".pgj").count(), maps.lines().count());
    println!("{journals} {all} {} {}", status_field("VmSize"), status_field("RssAnon"));
}

/// Sixteen threads record in every session, and are inside a scope as each ends and the next begins.
/// Prints the memory after a tenth of the sessions, and after all.
fn many_sessions() {
    let (sessions, turns) = (number("--sessions", 1000), Barrier::new(17));
    std::thread::scope(|threads| {
        for _ in 0..16 {
            threads.spawn(|| {
                let mut _open = None;
                for _ in 0..sessions {
                    turns.wait();
                    _open = None;
                    work(10);
                    _open = Some(Scope::named("across"));
                    turns.wait();
                    work(200);
                }
                turns.wait();
            });
        }
        for index in 1..=sessions {
            let session = start();
            turns.wait();
            turns.wait();
            let report = session.finish();
            assert!(report.is_ok(), "{report}");
            if index < sessions {
                report.journal().inspect(|file| std::fs::remove_file(file).unwrap());
            }
            if index == sessions / 10 || index == sessions {
                print_memory();
            }
        }
        turns.wait();
    });
}

fn threads_with_open_scopes() {
    let _session = start();
    let threads = number("--threads", 30_000);
    for index in 1..=threads {
        std::thread::spawn(|| std::mem::forget(Scope::named("open"))).join().unwrap();
        if index == threads / 10 || index == threads {
            print_memory();
        }
    }
}
