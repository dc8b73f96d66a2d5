//! `neighbour WHO [--first]`: a program with signal handling, children or plug-ins of its own. With
//! `--first` it sets that up before the session starts. It records `work` before the event under
//! test, and `after` once it has survived it.

#[cfg(not(unix))]
fn main() {}

#[cfg(unix)]
fn main() {
    unix::main();
}

#[cfg(unix)]
mod unix {
    use std::ffi::{CString, c_int, c_void};
    use std::mem::zeroed;
    use std::ptr::null_mut;
    use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::SeqCst};

    use test_programs::{argument, end, flag, work};

    /// What to do once the session runs and `work` is recorded.
    type Event = Box<dyn FnOnce()>;

    pub fn main() {
        let early = flag("--first").then(set_up);
        let session = profguard::Session::start().unwrap();
        let event = early.unwrap_or_else(set_up);
        work(1000);
        event();
        profguard::scope!("after");
        drop(session);
    }

    fn send(signal: c_int) {
        // SAFETY: plain values, and the target is this process.
        unsafe { libc::kill(libc::getpid(), signal) };
    }

    /// Returns the handler that it replaced.
    fn handle(signal: c_int, handler: Handler) -> usize {
        // SAFETY: the handlers below are async-signal-safe.
        unsafe {
            let (mut action, mut old): (libc::sigaction, libc::sigaction) = zeroed();
            (action.sa_sigaction, action.sa_flags) =
                (handler as usize, libc::SA_SIGINFO | libc::SA_ONSTACK);
            libc::sigaction(signal, &action, &mut old);
            old.sa_sigaction
        }
    }

    fn set_up() -> Event {
        match &*argument(1) {
            "tokio" => {
                use tokio::signal::unix::{SignalKind, signal};
                let runtime =
                    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
                let mut term = runtime.block_on(async { signal(SignalKind::terminate()) }).unwrap();
                Box::new(move || {
                    send(libc::SIGTERM);
                    runtime.block_on(term.recv());
                })
            }
            "signal-hook" => {
                let mut signals = signal_hook::iterator::Signals::new([libc::SIGTERM]).unwrap();
                Box::new(move || {
                    send(libc::SIGTERM);
                    signals.forever().next();
                })
            }
            "ctrlc" => {
                let (sender, receiver) = std::sync::mpsc::channel();
                ctrlc::set_handler(move || sender.send(()).unwrap()).unwrap();
                Box::new(move || {
                    // A program may take any number of interrupts.
                    for _ in 0..3 {
                        send(libc::SIGINT);
                        receiver.recv().unwrap();
                    }
                })
            }
            // SAFETY: the set is initialised before use.
            "sigwait" => unsafe {
                let mut set = zeroed();
                libc::sigemptyset(&mut set);
                libc::sigaddset(&mut set, libc::SIGTERM);
                libc::pthread_sigmask(libc::SIG_BLOCK, &set, null_mut());
                Box::new(move || {
                    send(libc::SIGTERM);
                    // Long enough for any thread that had the signal open to take it.
                    profguard::flush();
                    libc::sigwait(&set, &mut 0);
                })
            },
            "hangup" => Box::new(|| send(libc::SIGHUP)),
            "reraise" => {
                handle(libc::SIGTERM, reraise);
                Box::new(|| end("term"))
            }
            "exit-in-handler" => {
                handle(libc::SIGTERM, exit_in_handler);
                Box::new(|| end("term"))
            }
            "abort-handler" => {
                handle(libc::SIGABRT, ignore);
                Box::new(|| end("abort"))
            }
            "recover" => {
                PREVIOUS.store(handle(libc::SIGSEGV, recover), SeqCst);
                Box::new(|| {
                    (0..3).for_each(|_| touch_a_guarded_page());
                    end(&argument(2));
                })
            }
            "one-shot" => {
                // SAFETY: the action is the one just installed, with one more flag.
                unsafe {
                    let mut action: libc::sigaction = zeroed();
                    handle(libc::SIGSEGV, recover);
                    libc::sigaction(libc::SIGSEGV, null_mut(), &mut action);
                    action.sa_flags |= libc::SA_RESETHAND;
                    libc::sigaction(libc::SIGSEGV, &action, null_mut());
                }
                Box::new(touch_a_guarded_page)
            }
            "one-argument" => {
                let handler = chain_with_one_argument as extern "C" fn(c_int);
                // SAFETY: the handler is async-signal-safe.
                PREVIOUS.store(unsafe { libc::signal(libc::SIGABRT, handler as usize) }, SeqCst);
                Box::new(|| end("abort"))
            }
            // While the finish waits for a profiler, the address becomes valid or a worker exits.
            "heal" | "fault-and-exit" => Box::new(|| {
                std::thread::spawn(|| {
                    test_programs::ready();
                    if argument(1) == "fault-and-exit" {
                        end("exit");
                    }
                    // SAFETY: the page is ours.
                    unsafe { libc::mprotect(PAGE.load(SeqCst), 1, libc::PROT_WRITE) };
                });
                touch_a_guarded_page();
            }),
            "stdin" => {
                // SAFETY: reading a C stream, whose lock the thread then keeps while it waits.
                std::thread::spawn(|| unsafe {
                    libc::fgetc(libc::fdopen(libc::dup(0), c"r".as_ptr()))
                });
                Box::new(|| end("term"))
            }
            "fork" => Box::new(fork),
            "spawn" => Box::new(|| {
                let mut child = std::process::Command::new(argument(2));
                println!("child {}", child.args(std::env::args().skip(3)).status().unwrap());
            }),
            "plug-in" => {
                let path = CString::new(std::env::var("PLUG_IN").unwrap()).unwrap();
                // SAFETY: the library is tests/programs/examples/plug_in.rs, which has this function.
                unsafe {
                    let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
                    let start = libc::dlsym(library, c"start_session".as_ptr());
                    std::mem::transmute::<*mut c_void, extern "C" fn()>(start)();
                    libc::dlclose(library);
                }
                Box::new(|| end(&argument(2)))
            }
            other => panic!("unknown neighbour {other}"),
        }
    }

    type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

    extern "C" fn ignore(_: c_int, _: *mut libc::siginfo_t, _: *mut c_void) {}

    extern "C" fn chain_with_one_argument(signal: c_int) {
        // What the other two registers might hold.
        let garbage = std::ptr::without_provenance_mut(8);
        // SAFETY: the previous handler is profguard's, which must bear this.
        unsafe {
            std::mem::transmute::<usize, Handler>(PREVIOUS.load(SeqCst))(
                signal,
                garbage,
                garbage.cast(),
            )
        }
    }

    extern "C" fn reraise(signal: c_int, _: *mut libc::siginfo_t, _: *mut c_void) {
        // SAFETY: both calls are async-signal-safe.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }

    extern "C" fn exit_in_handler(_: c_int, _: *mut libc::siginfo_t, _: *mut c_void) {
        // SAFETY: the interrupted thread is in `kill` or asleep, and holds no lock.
        unsafe { libc::exit(7) }
    }

    static PAGE: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
    static PREVIOUS: AtomicUsize = AtomicUsize::new(0);

    /// As a virtual machine does: mends faults on its own page, and passes the others on.
    extern "C" fn recover(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
        // SAFETY: `info` is the kernel's; the previous handler is Rust's or profguard's.
        unsafe {
            if (*info).si_addr() == PAGE.load(SeqCst) {
                libc::mprotect(PAGE.load(SeqCst), 1, libc::PROT_WRITE);
            } else {
                std::mem::transmute::<usize, Handler>(PREVIOUS.load(SeqCst))(signal, info, context);
            }
        }
    }

    fn touch_a_guarded_page() {
        // SAFETY: the page is ours, and the handler makes it writable.
        unsafe {
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            PAGE.store(libc::mmap(null_mut(), 1, libc::PROT_NONE, flags, -1, 0), SeqCst);
            PAGE.load(SeqCst).cast::<u8>().write_volatile(1);
        }
    }

    /// The child records `child`, and ends as the second argument says; `return` drops the guards
    /// that it inherited.
    fn fork() {
        use std::os::unix::process::ExitStatusExt;
        let _inherited = (profguard::capture(), profguard::Scope::named("inherited"));
        // SAFETY: the only other threads are profguard's, which is what is under test.
        let child = unsafe { libc::fork() };
        if argument(2) == "killed" {
            // SAFETY: plain values, and the target is our child.
            unsafe {
                if child == 0 { libc::sleep(60) as c_int } else { libc::kill(child, libc::SIGTERM) }
            };
        }
        if child == 0 {
            if flag("--no-journal") {
                // SAFETY: the child has one thread.
                unsafe { std::env::remove_var("PROFGUARD_JOURNAL") };
            }
            let _own = flag("--own-session").then(|| profguard::Session::start().unwrap());
            (0..10).for_each(|_| drop(profguard::Scope::named("child")));
            return end(&argument(2));
        }
        let mut status = 0;
        // SAFETY: `status` is writable.
        unsafe { libc::waitpid(child, &mut status, 0) };
        println!("child {}", std::process::ExitStatus::from_raw(status));
    }
}
