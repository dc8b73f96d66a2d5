//! `storm SEED`: random threads, guards, forks and flushes, and one or two endings at random
//! moments: from before `start` to the middle of the finish. Each ending is announced on standard
//! output just before it happens, so that the test knows which statuses are fair.

#[cfg(not(target_os = "linux"))]
fn main() {}

#[cfg(target_os = "linux")]
fn main() {
    unix::main();
}

#[cfg(target_os = "linux")]
mod unix {
    use std::alloc::{GlobalAlloc, Layout, System};
    use std::any::Any;
    use std::cell::Cell;
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
    use std::time::Duration;

    use fastrand::Rng;

    thread_local! {
        /// How many allocations from now this thread ends the process, and how.
        static FUSE: Cell<(u32, &'static str)> = const { Cell::new((0, "")) };
    }

    /// Ends the process from inside an allocation.
    struct Mined;

    // SAFETY: each call is passed on to the system's allocator.
    unsafe impl GlobalAlloc for Mined {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            let (left, ending) = FUSE.get();
            FUSE.set((left.saturating_sub(1), ending));
            if left == 1 {
                end(ending);
            }
            // SAFETY: as the caller promises.
            unsafe { System.alloc(layout) }
        }

        unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
            // SAFETY: as the caller promises.
            unsafe { System.dealloc(pointer, layout) }
        }
    }

    #[global_allocator]
    static ALLOCATOR: Mined = Mined;

    fn announce(line: &str) {
        // SAFETY: the pointer and length are one string's.
        unsafe { libc::write(1, line.as_ptr().cast(), line.len()) };
    }

    const SIGNALS: [&str; 6] = ["term\n", "int\n", "hup\n", "alrm\n", "io\n", "pwr\n"];
    const CRASHES: [&str; 4] = ["abort\n", "segv\n", "trap\n", "sys\n"];
    const SELF_MADE: [&str; 4] = ["raise-term\n", "pipe\n", "xfsz\n", "heap\n"];
    const EXITS: [&str; 2] = ["exit\n", "quick-exit\n"];

    fn end(ending: &'static str) {
        announce(ending);
        let signal = match ending {
            "term\n" => libc::SIGTERM,
            "int\n" => libc::SIGINT,
            "hup\n" => libc::SIGHUP,
            "alrm\n" => libc::SIGALRM,
            "io\n" => libc::SIGIO,
            "pwr\n" => libc::SIGPWR,
            "sys\n" => return signal_hook::low_level::raise(libc::SIGSYS).unwrap(),
            "heap\n" => return corrupt_the_heap(),
            _ => return test_programs::end(ending.trim()),
        };
        // SAFETY: plain values, and the target is this process.
        unsafe { libc::kill(libc::getpid(), signal) };
        announce("sent\n");
    }

    /// The C library aborts inside `free`, with this thread's arena locked.
    fn corrupt_the_heap() {
        // AddressSanitizer would report the damage first.
        if std::env::var_os("ASAN_OPTIONS").is_some() {
            std::process::abort();
        }
        // SAFETY: it is not; crashing is the point.
        unsafe {
            let [block, _neighbour] = [(); 2].map(|()| std::hint::black_box(libc::malloc(4000)));
            libc::free(std::hint::black_box(block));
            libc::free(std::hint::black_box(block));
        }
        std::process::abort();
    }

    fn fork() {
        // SAFETY: the child uses only profguard and the allocator, which bear a fork.
        unsafe {
            let (child, mut status) = (libc::fork(), 0);
            if child == 0 {
                // Its parent may die first; the test then waits for it, and so would see it hang.
                FUSE.set((0, ""));
                let capture = profguard::capture();
                test_programs::work(3);
                drop(profguard::Scope::named("child"));
                drop(capture);
                profguard::flush();
                libc::_exit(0);
            }
            if libc::waitpid(child, &mut status, 0) == child && status != 0 {
                announce("a child failed\n");
            }
        }
    }

    fn churn(mut random: Rng, rounds: usize) {
        let mut held: Vec<Box<dyn Any>> = Vec::new();
        for _ in 0..rounds {
            match random.u8(..40) {
                0..=3 => held.push(Box::new(profguard::capture())),
                4 => held.push(Box::new(profguard::pause())),
                5..=8 => {
                    held.push(Box::new(profguard::Scope::named(&format!("{}", random.u8(..)))))
                }
                9 => held.push(Box::new(profguard::Range::named("range"))),
                10..=22 if !held.is_empty() => drop(held.swap_remove(random.usize(..held.len()))),
                23 => profguard::flush(),
                24 if random.u8(..8) == 0 => fork(),
                25 => std::thread::spawn(|| test_programs::work(2)).join().unwrap(),
                26 => profguard::step(),
                27 => profguard::mark!("mark"),
                28 if random.u8(..200) == 0 => profguard::detach(),
                // So that signals often interrupt the real malloc.
                29..=33 => (0..20).for_each(|_| drop(vec![0_u8; random.usize(..50_000)])),
                _ => test_programs::work(random.usize(..30)),
            }
        }
    }

    /// Whether `Session::start` has returned.
    static STARTED: AtomicBool = AtomicBool::new(false);

    pub fn main() {
        let mut random = Rng::with_seed(test_programs::argument(1).parse().unwrap());
        (test_programs::endings::find("pipe").unwrap().prepare)();
        // C allows `quick_exit` to be called only once.
        let all = [&SIGNALS[..], &CRASHES, &SELF_MADE, &EXITS, &EXITS[..1]].concat();
        let count = random.usize(1..=2);
        for ending in random.choose_multiple(all, count) {
            let limit = random.choice([300, 3000, 12_000]).unwrap();
            let delay = Duration::from_micros(random.u64(..limit));
            // Loading a library while another thread exits is not safe in C, with us or without.
            let early = random.u8(..4) == 0 && !EXITS.contains(&ending);
            std::thread::spawn(move || {
                while !early && !STARTED.load(SeqCst) {
                    std::thread::yield_now();
                }
                std::thread::sleep(delay);
                end(ending);
            });
        }
        if random.u8(..4) == 0 {
            FUSE.set((
                random.u32(1..150),
                random.choice([&SIGNALS[..], &CRASHES].concat()).unwrap(),
            ));
        }
        let builder = profguard::Session::builder();
        let session = if random.bool() { builder.paused() } else { builder }.start().unwrap();
        STARTED.store(true, SeqCst);
        announce("started\n");
        for _ in 0..random.u8(..5) {
            let random = random.fork();
            std::thread::spawn(move || churn(random, usize::MAX));
        }
        churn(random.fork(), random.usize(..150));
        FUSE.set((0, ""));
        announce("return\n");
        drop(session);
    }
}
