//! `cuda WORD...`: does what the words say, with whichever CUDA libraries are on the library path.
//! A word is `verb` or `verb:argument`. Guards and the session live until dropped or the end.

#[cfg(unix)]
pub fn main() {
    test_programs::prepare_endings();
    script::Script::default().run(&mut std::env::args().skip(1).collect::<Vec<_>>().into_iter());
}

#[cfg(not(unix))]
pub fn main() {}

#[cfg(unix)]
mod script {
    use std::ffi::{CString, c_void};
    use std::ptr::null_mut;
    use std::vec::IntoIter;

    use profguard::{Builder, Error, Session, cuda};

    type Context = *mut c_void;

    /// Loads a library privately, as Python and cudarc do.
    fn load(library: &str) -> *mut c_void {
        let name = CString::new(library).unwrap();
        // SAFETY: the library is a stand-in or NVIDIA's own.
        let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY) };
        assert!(!handle.is_null(), "cannot load {library}");
        handle
    }

    macro_rules! call {
        ($library:literal, $name:ident($($argument:expr => $type:ty),*)) => {{
            let name = CString::new(stringify!($name)).unwrap();
            // SAFETY: each use gives the function's own parameters.
            let result = unsafe {
                let address = libc::dlsym(load($library), name.as_ptr());
                std::mem::transmute::<*mut c_void, extern "C" fn($($type),*) -> i32>(address)
            }($($argument),*);
            assert_eq!(result, 0, stringify!($name));
        }};
        ($($call:tt)*) => { call!("libcuda.so.1", $($call)*) };
    }

    #[derive(Default)]
    pub struct Script {
        builder: Builder,
        /// Dropped before the session, as they would be in `main`.
        guards: Vec<Box<dyn Send>>,
        session: Option<Session>,
    }

    impl Script {
        pub fn run(&mut self, words: &mut IntoIter<String>) {
            while let Some(word) = words.next() {
                let (verb, argument) = word.split_once(':').unwrap_or((&word, ""));
                match verb {
                    // These run the words up to `done` on another thread or in a forked child.
                    "thread" => std::thread::scope(|scope| _ = scope.spawn(|| self.run(words))),
                    "fork" => self.fork(words),
                    "done" => return,
                    "say" => println!("cuda -- {argument}"),
                    "wait" => _ = std::io::stdin().read_line(&mut String::new()),
                    "end" => test_programs::end(argument),
                    "threads" => {
                        let count = std::fs::read_dir("/proc/self/task").unwrap().count();
                        println!("threads {count}");
                    }
                    _ => self.guard(verb, argument).unwrap_or_else(|| act(verb, argument)),
                }
            }
        }

        fn guard(&mut self, verb: &str, argument: &str) -> Option<()> {
            match verb {
                "paused" => self.builder = self.builder.clone().paused(),
                "cuda_device" => {
                    self.builder = self.builder.clone().cuda_device(argument.parse().unwrap());
                }
                "session" => self.session = Some(self.builder.clone().start().unwrap()),
                "finish" => println!("{}", self.session.take().unwrap().finish()),
                "capture" => self.guards.push(Box::new(profguard::capture())),
                "pause" => self.guards.push(Box::new(profguard::pause())),
                "profiler" => match cuda::Profiler::start() {
                    Ok(profiler) => self.guards.push(Box::new(profiler)),
                    Err(Error::Cuda(error)) => {
                        println!("error {error:?} {:?}: {error}", error.code());
                    }
                    Err(error) => panic!("{error}"),
                },
                "drop" => drop(self.guards.pop().unwrap()),
                "drop-oldest" => drop(self.guards.remove(0)),
                "flush" => profguard::flush(),
                "detach" => profguard::detach(),
                _ => return None,
            }
            Some(())
        }

        fn fork(&mut self, words: &mut IntoIter<String>) {
            // SAFETY: the program's one thread holds no lock of its own here.
            let child = unsafe { libc::fork() };
            if child == 0 {
                self.run(words);
                drop(std::mem::take(self));
                std::process::exit(0);
            }
            words.find(|word| word == "done");
            let mut status = -1;
            // SAFETY: `status` is writable.
            unsafe { libc::waitpid(child, &mut status, 0) };
            assert_eq!(status, 0);
        }
    }

    /// The program's own use of CUDA.
    fn act(verb: &str, argument: &str) {
        let number = argument.parse().unwrap_or(0);
        let mut context: Context = null_mut();
        match verb {
            "load" => _ = load(argument),
            "init" => call!(cuInit(0 => u32)),
            "retain" | "use" => {
                call!(cuDevicePrimaryCtxRetain(&mut context => *mut Context, number => i32));
                if verb == "use" {
                    call!(cuCtxSetCurrent(context => Context));
                }
            }
            "release" => call!(cuDevicePrimaryCtxRelease_v2(number => i32)),
            "reset" => call!(cuDevicePrimaryCtxReset_v2(number => i32)),
            "create" => {
                call!(cuCtxCreate_v2(&mut context => *mut Context, 0 => u32, number => i32))
            }
            "destroy" => {
                call!(cuCtxGetCurrent(&mut context => *mut Context));
                call!(cuCtxDestroy_v2(context => Context));
            }
            "pop" => call!(cuCtxPopCurrent_v2(&mut context => *mut Context)),
            "no-context" => {
                call!(cuCtxGetCurrent(&mut context => *mut Context));
                assert!(context.is_null());
            }
            "runtime" => call!("libcudart.so.12", cudaFree(null_mut() => *mut c_void)),
            "launch" => call!(standInLaunch(1 => i32)),
            "hang" => call!(standInLaunch(2 => i32)),
            "block" => call!(standInLaunch(3 => i32)),
            "kernel-fails" => call!(standInKernelFails(number => i32)),
            "fail" => call!(standInFail(number => i32)),
            _ => panic!("unknown word {verb}"),
        }
    }
}
