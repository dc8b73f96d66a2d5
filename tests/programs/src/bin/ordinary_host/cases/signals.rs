//! Programs that set timers, ignore signals, filter system calls and trap.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use test_programs::{argument, end, flag, ready, work};

use super::*;

pub const CASES: Cases = &[
    ("alarm-in-sleep", alarm_in_sleep),
    ("handled-timer", handled_timer),
    ("ignored-signals", ignored_signals),
    ("profilers-signals", profilers_signals),
    ("raise-on-worker", raise_on_worker),
    ("forbidden-call", forbidden_call),
    ("handled-term", handled_term),
    ("restored-action", restored_action),
    ("waits-for-signals", waits_for_signals),
    ("raise-during-timer", raise_during_timer),
    ("watchdog", watchdog),
    ("raise-after-signal-call", raise_after_signal_call),
    ("breakpoint", breakpoint),
    ("core", core),
];

static CALLS: AtomicU32 = AtomicU32::new(0);

extern "C" fn count(_: c_int) {
    CALLS.fetch_add(1, SeqCst);
}

fn set_timer(microseconds: i64, repeat: bool) {
    let time = |microseconds: i64| libc::timeval { tv_sec: 0, tv_usec: microseconds as _ };
    let interval = time(if repeat { microseconds } else { 0 });
    let timer = libc::itimerval { it_interval: interval, it_value: time(microseconds) };
    // SAFETY: the timer is plain data.
    unsafe { libc::setitimer(libc::ITIMER_REAL, &timer, std::ptr::null_mut()) };
}

/// C's `sleep` returns early after any handler.
fn alarm_in_sleep() {
    let _session = start();
    set_timer(20_000, false);
    // SAFETY: the call takes a plain value.
    unsafe { libc::sleep(60) };
    say("woke\n");
    exit_now(3)
}

fn handled_timer() {
    handle(libc::SIGALRM, count);
    let _session = start();
    set_timer(500, true);
    while CALLS.load(SeqCst) < 100 {
        work(1);
    }
    set_timer(0, false);
    println!("timed");
}

/// They stay ignored in the program, and in what it starts.
fn ignored_signals() {
    let signals = [libc::SIGALRM, libc::SIGXFSZ, libc::SIGTRAP, libc::SIGSYS, libc::SIGIO];
    signals.iter().for_each(|signal| set_action(*signal, libc::SIG_IGN));
    let _session = start();
    signals.into_iter().chain([libc::SIGPIPE]).for_each(raise);
    let script = "kill -ALRM $$; kill -XFSZ $$; echo alive";
    println!("{}", std::process::Command::new("sh").args(["-c", script]).status().unwrap());
}

fn profilers_signals() {
    let _session = start();
    for signal in [libc::SIGPROF, libc::SIGVTALRM].into_iter().chain(34..=libc::SIGRTMAX() - 2) {
        // SAFETY: an action is plain data, and none is changed.
        let action = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            action
        };
        println!("{signal} {}", action.sa_sigaction);
    }
    raise(libc::SIGPROF);
}

fn raise_on_worker() {
    let _session = start();
    let worker = std::thread::spawn(|| {
        raise(libc::SIGUSR1);
        say("ran on\n");
        exit_now(3)
    });
    worker.join().unwrap()
}

/// A seccomp filter traps one call. With `--handled` the program survives that.
fn forbidden_call() {
    if flag("--handled") {
        handle(libc::SIGSYS, count);
    }
    let _session = start();
    let step = |code: u32, skip, k| libc::sock_filter { code: code as u16, jt: 0, jf: skip, k };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, 1, libc::SYS_getppid as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_TRAP),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // SAFETY: the filter outlives the call, and binds this thread only.
    unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &filter), 0);
        libc::syscall(libc::SYS_getppid);
    }
    println!("trapped {}", CALLS.load(SeqCst));
}

/// Has a handler from before the session, raises SIGTERM, and waits for a line.
fn handled_term() {
    extern "C" fn announce(_: c_int) {
        say("handled\n");
    }
    handle(libc::SIGTERM, announce);
    let _session = start();
    raise(libc::SIGTERM);
    ready();
}

/// Saves the action for SIGTERM and puts it back, as code round a critical section does.
fn restored_action() {
    let _session = start();
    // SAFETY: an action is plain data, and the one that is set is the one that was there.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGTERM, std::ptr::null(), &mut action);
        libc::sigaction(libc::SIGTERM, &action, std::ptr::null_mut());
    }
    end("term");
}

/// Blocks every signal once the session runs, and takes them with `sigwait`.
fn waits_for_signals() {
    let _session = start();
    for signal in [libc::SIGTRAP, libc::SIGSYS, libc::SIGABRT, libc::SIGALRM] {
        // SAFETY: the set is initialised before use, and the target is this process.
        unsafe {
            let (mut all, mut taken) = (std::mem::zeroed(), 0);
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_BLOCK, &all, std::ptr::null_mut());
            libc::kill(libc::getpid(), signal);
            // Long enough for any thread that had the signal open to take it.
            profguard::flush();
            libc::sigwait(&all, &mut taken);
            println!("took {taken}");
        }
    }
}

/// The timer's signal can only go to a worker, which has Rust's small signal stack.
fn raise_during_timer() {
    extern "C" fn announce(_: c_int) {
        if CALLS.load(SeqCst) > 0 && CALLS.fetch_add(1, SeqCst) == 20 {
            say("the timer's handler ran on\n");
        }
    }
    handle(libc::SIGALRM, announce);
    let _session = start();
    let (go, told) = std::sync::mpsc::channel();
    let worker = std::thread::spawn(move || {
        told.recv().unwrap();
        set_timer(1000, true);
        CALLS.store(1, SeqCst);
        raise(libc::SIGTERM);
    });
    // SAFETY: the set is initialised before use.
    unsafe {
        let mut timer = std::mem::zeroed();
        libc::sigemptyset(&mut timer);
        libc::sigaddset(&mut timer, libc::SIGALRM);
        libc::pthread_sigmask(libc::SIG_BLOCK, &timer, std::ptr::null_mut());
    }
    go.send(()).unwrap();
    worker.join().unwrap();
}

/// Another thread ends the main one, which holds a lock that the finish needs.
fn watchdog() {
    unsafe extern "C" {
        fn _IO_list_lock();
        fn _IO_list_unlock();
    }
    let _session = start();
    // SAFETY: the main thread outlives the watchdog, and unlocks what it has locked.
    unsafe {
        let main = libc::pthread_self();
        _IO_list_lock();
        std::thread::spawn(move || {
            while CALLS.load(SeqCst) == 0 {}
            libc::pthread_kill(main, libc::SIGTERM);
            CALLS.store(2, SeqCst);
        });
        CALLS.store(1, SeqCst);
        while CALLS.load(SeqCst) == 1 {}
        // The signal may take a moment more, and must not find us just leaving a system call.
        let sent = std::time::Instant::now();
        while sent.elapsed().as_millis() < 20 {}
        _IO_list_unlock();
    }
    std::thread::sleep(std::time::Duration::MAX);
}

/// `signal` puts our handler back without the flag that tells it who sent a signal.
fn raise_after_signal_call() {
    let _session = start();
    // SAFETY: the handler is the one that was there.
    unsafe { libc::signal(libc::SIGTERM, libc::signal(libc::SIGTERM, libc::SIG_IGN)) };
    end("raise-term");
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn stop_here() {
    work(1);
}

fn breakpoint() {
    let _session = start();
    stop_here();
    raise(libc::SIGTRAP);
    stop_here();
}

/// Allows a core dump, and ends as the second argument says.
fn core() {
    set_limit(libc::RLIMIT_CORE, 1 << 30);
    let _session = start();
    end(&argument(2));
}
