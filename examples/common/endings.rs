//! Real ways for a process to end. This table drives the examples' `--end` and the process tests.
#![allow(dead_code)] // each program that includes this file uses a part of it

use std::hint::black_box;

/// One way to end.
pub struct Ending {
    pub name: &'static str,
    pub what: &'static str,
    /// Whether any code in the process can run first.
    pub catchable: bool,
    /// What must be done before the session starts.
    pub prepare: fn(),
    /// Returns only for `return`.
    pub happen: fn(),
}

const fn caught(name: &'static str, what: &'static str, happen: fn()) -> Ending {
    Ending { name, what, catchable: true, prepare: || (), happen }
}

const fn uncaught(name: &'static str, what: &'static str, happen: fn()) -> Ending {
    Ending { name, what, catchable: false, prepare: || (), happen }
}

const EVERYWHERE: &[Ending] = &[
    caught("return", "return from main", || ()),
    caught("exit", "std::process::exit(3)", || std::process::exit(3)),
    caught("exit-worker", "the same, on another thread", || on_worker(|| std::process::exit(3))),
    caught("guard-exit", "profguard::exit(3)", || profguard::exit(3)),
    caught("panic", "panic in main; build with --profile abort for panic = \"abort\"", || {
        panic!("as asked")
    }),
    Ending {
        name: "abort",
        what: "std::process::abort()",
        // On Windows it goes straight to the kernel.
        catchable: cfg!(unix),
        prepare: || (),
        happen: || std::process::abort(),
    },
    caught("segv", "write to an unmapped address", segv),
    caught("segv-worker", "the same, on another thread", || on_worker(segv)),
    caught("overflow", "overflow the stack", || _ = recurse(0)),
    caught("overflow-worker", "the same, on another thread", || on_worker(|| _ = recurse(0))),
];

/// Every ending that this system has.
pub fn all() -> impl Iterator<Item = &'static Ending> {
    EVERYWHERE.iter().chain(system::ENDINGS)
}

pub fn find(name: &str) -> Option<&'static Ending> {
    all().find(|ending| ending.name.eq_ignore_ascii_case(name))
}

/// The address that `segv` writes to.
pub const BAD_ADDRESS: usize = 0x18;

fn segv() {
    // SAFETY: it is not; crashing is the point. No system maps its first page.
    unsafe { std::ptr::without_provenance_mut::<u64>(black_box(BAD_ADDRESS)).write_volatile(1) }
}

fn recurse(depth: u64) -> u64 {
    let frame = black_box([depth; 64]);
    if frame[0] == u64::MAX { 0 } else { recurse(depth + 1) + black_box(&frame)[1] }
}

fn on_worker(happen: fn()) {
    let _ = std::thread::spawn(happen).join();
}

#[cfg(unix)]
mod system {
    use std::io::Write;
    use std::os::unix::process::CommandExt;
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

    use super::{Ending, caught, uncaught};

    pub const ENDINGS: &[Ending] = &[
        caught("int", "SIGINT, as from Ctrl-C", || signal(libc::SIGINT)),
        caught("term", "SIGTERM, as from kill or a scheduler", || signal(libc::SIGTERM)),
        caught("hup", "SIGHUP, as from a closed terminal", || signal(libc::SIGHUP)),
        caught("quit", "SIGQUIT", || signal(libc::SIGQUIT)),
        caught("xcpu", "SIGXCPU, as from a limit on CPU time", || signal(libc::SIGXCPU)),
        caught("usr1", "SIGUSR1", || signal(libc::SIGUSR1)),
        caught("usr2", "SIGUSR2, LSF's warning", || signal(libc::SIGUSR2)),
        caught("bus", "read a mapping beyond its file's end", bus),
        caught("ill", "run an illegal instruction", illegal),
        caught("fpe", "SIGFPE", || signal(libc::SIGFPE)),
        caught("alrm", "SIGALRM, as from alarm()", || signal(libc::SIGALRM)),
        #[cfg(target_os = "linux")]
        caught("io", "SIGIO", || signal(libc::SIGIO)),
        #[cfg(target_os = "linux")]
        caught("pwr", "SIGPWR", || signal(libc::SIGPWR)),
        caught("sys", "SIGSYS", || signal(libc::SIGSYS)),
        caught("trap", "run a breakpoint instruction with no debugger", trap),
        caught("xfsz", "write past the limit on file size", exceed_file_size),
        Ending {
            // SAFETY: the call takes plain values. It undoes what Rust does before `main`.
            prepare: || _ = unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) },
            ..caught("pipe", "write to a closed pipe, with SIGPIPE as in C", break_pipe)
        },
        // SAFETY: both calls take plain values.
        caught("raise-term", "raise(SIGTERM), with _exit(3) on the next line", || unsafe {
            libc::raise(libc::SIGTERM);
            libc::_exit(3)
        }),
        // SAFETY: the calls take plain values, and the target is this process.
        caught("kill-term", "the same with kill(getpid(), SIGTERM)", || unsafe {
            libc::kill(libc::getpid(), libc::SIGTERM);
            libc::_exit(3)
        }),
        #[cfg(not(target_os = "macos"))]
        caught("quick-exit", "quick_exit(3)", || quick_exit(3)),
        uncaught("kill", "SIGKILL, as from the OOM killer", || signal(libc::SIGKILL)),
        // SAFETY: `_exit` takes a plain value.
        uncaught("_exit", "_exit(3), which runs no hook", || unsafe { libc::_exit(3) }),
        uncaught("exec", "become the program `true`", || {
            panic!("{}", std::process::Command::new("true").exec())
        }),
    ];

    unsafe extern "C" {
        safe fn quick_exit(status: i32) -> !;
    }

    /// Another thread sends it, so that it comes as one from outside does. That thread stays, since
    /// a thread's end could be what saves a profiler's events.
    fn signal(signal: i32) {
        static SPAWNED: AtomicBool = AtomicBool::new(false);
        std::thread::spawn(move || {
            while !SPAWNED.load(SeqCst) {
                std::thread::yield_now();
            }
            // SAFETY: both calls take plain values, and the target is this process.
            unsafe { libc::kill(libc::getpid(), signal) };
            std::thread::sleep(std::time::Duration::MAX);
        });
        SPAWNED.store(true, SeqCst);
        // A guarded program runs on if its profilers are slow to flush.
        std::thread::sleep(std::time::Duration::from_secs(60));
        panic!("signal {signal} is ignored or handled");
    }

    fn bus() {
        // SAFETY: it is not; crashing is the point. The file is empty, so its first page is a hole.
        unsafe {
            let file = libc::fileno(libc::tmpfile());
            let page =
                libc::mmap(std::ptr::null_mut(), 1, libc::PROT_READ, libc::MAP_SHARED, file, 0);
            page.cast::<u8>().read_volatile();
        }
    }

    fn break_pipe() {
        let (reader, mut writer) = std::io::pipe().unwrap();
        drop(reader);
        panic!("SIGPIPE is ignored or handled: {:?}", writer.write(b"x"));
    }

    fn exceed_file_size() {
        // SAFETY: a limit is plain data, and the byte is a literal's.
        unsafe {
            let mut limit: libc::rlimit = std::mem::zeroed();
            libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit);
            // High enough to leave the profilers' files alone.
            limit.rlim_cur = limit.rlim_cur.min(i32::MAX as _);
            libc::setrlimit(libc::RLIMIT_FSIZE, &limit);
            libc::pwrite(
                libc::fileno(libc::tmpfile()),
                c"x".as_ptr().cast(),
                1,
                limit.rlim_cur as _,
            );
        }
        panic!("SIGXFSZ is ignored or handled");
    }

    fn trap() {
        // SAFETY: the instruction touches nothing; it only raises SIGTRAP.
        unsafe {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            std::arch::asm!("int3");
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("brk #0");
            #[cfg(not(any(
                target_arch = "x86",
                target_arch = "x86_64",
                target_arch = "aarch64"
            )))]
            libc::raise(libc::SIGTRAP);
            libc::_exit(3)
        }
    }

    fn illegal() {
        // SAFETY: the instruction touches nothing; it only raises SIGILL.
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        unsafe {
            std::arch::asm!("ud2")
        };
        signal(libc::SIGILL);
    }
}

#[cfg(windows)]
pub mod system {
    use std::ffi::{CStr, c_char, c_void};
    use std::os::windows::io::AsRawHandle;

    use super::{Ending, caught, uncaught};

    pub const CTRL_C: u32 = 0;
    pub const CTRL_BREAK: u32 = 1;
    pub const CLOSE: u32 = 2;

    pub const ENDINGS: &[Ending] = &[
        caught("ctrl-c", "Ctrl-C", || die_of(CTRL_C)),
        caught("ctrl-break", "Ctrl-Break", || die_of(CTRL_BREAK)),
        caught("close", "the event of a console that closes", || die_of(CLOSE)),
        // SAFETY: the exception has no arguments.
        caught("raise", "raise the exception 0xE0000042", || unsafe {
            RaiseException(0xE000_0042, 0, 0, std::ptr::null())
        }),
        caught("c-exit", "C's exit(3)", || exit(3)),
        caught("c-abort", "C's abort()", || abort()),
        uncaught("dll-exit", "ExitProcess(3), as another DLL calls it", || {
            // SAFETY: that is the function's type.
            unsafe { kernel32::<extern "system" fn(u32)>(c"ExitProcess")(3) }
        }),
        // SAFETY: the calls take plain values, and the target is this process.
        uncaught("kill", "TerminateProcess, as from Task Manager", || unsafe {
            TerminateProcess(GetCurrentProcess(), 1);
        }),
    ];

    unsafe extern "C" {
        safe fn exit(status: i32) -> !;
        safe fn abort() -> !;
    }

    unsafe extern "system" {
        fn GetCurrentProcess() -> *mut c_void;
        fn GetModuleHandleA(name: *const c_char) -> *mut c_void;
        fn GetProcAddress(module: *mut c_void, name: *const c_char) -> *mut c_void;
        fn RaiseException(code: u32, flags: u32, count: u32, arguments: *const usize);
        fn SetConsoleCtrlHandler(handler: *const c_void, add: i32) -> i32;
        fn TerminateProcess(process: *mut c_void, status: u32) -> i32;
        fn WaitForSingleObject(handle: *mut c_void, milliseconds: u32) -> u32;
    }

    /// # Safety
    /// `F` is the function's type.
    unsafe fn kernel32<F>(name: &CStr) -> F {
        // SAFETY: the names are NUL-terminated, and the caller vouches for the type.
        unsafe {
            let address = GetProcAddress(GetModuleHandleA(c"kernel32".as_ptr()), name.as_ptr());
            assert!(!address.is_null(), "this Windows has no {name:?}");
            std::mem::transmute_copy(&address)
        }
    }

    /// Runs the routine that the console starts for an event, and waits for the handlers. Asking
    /// the console itself would interrupt the shell and all else that shares it.
    pub fn console_event(event: u32) {
        // SAFETY: null stands for "ignore Ctrl-C", which a new process group starts with. The
        // routine has the type of a thread's function.
        let routine = unsafe {
            SetConsoleCtrlHandler(std::ptr::null(), 0);
            kernel32::<extern "system" fn(usize) -> u32>(c"CtrlRoutine")
        };
        // Windows ends the thread from within the routine, so only its handle can tell us.
        let thread = std::thread::spawn(move || routine(event as usize));
        // SAFETY: the handle lives as long as `thread`.
        unsafe { WaitForSingleObject(thread.as_raw_handle(), u32::MAX) };
    }

    fn die_of(event: u32) {
        console_event(event);
        // A guarded program runs on while its profilers are flushed.
        std::thread::sleep(std::time::Duration::from_secs(60));
        panic!("console event {event} is ignored or handled");
    }
}

#[cfg(not(any(unix, windows)))]
mod system {
    pub const ENDINGS: &[super::Ending] = &[];
}
