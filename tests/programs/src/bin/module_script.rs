//! `module_script WORD...`: obeys each word. `PATH@START-END` registers a module, in hexadecimal,
//! and `fn:NAME@START-END` a function.

use profguard::{Function, Module, Session};

fn main() -> Result<(), profguard::Error> {
    let (mut session, mut captures) = (None, Vec::new());
    let mut modules: Vec<Box<dyn std::any::Any>> = Vec::new();
    for word in std::env::args().skip(1) {
        match word.as_str() {
            "session" => session = Some(Session::builder().paused().start()?),
            "finish" => println!("{}", session.take().unwrap().finish()),
            "capture" => captures.push(profguard::capture()),
            "release" => captures.clear(),
            "unload" => drop(modules.pop()),
            "wait" => test_programs::ready(),
            #[cfg(unix)]
            "fork" => continue_in_child(),
            _ => match word.rsplit_once('@') {
                Some((path, range)) => {
                    let (start, end) = range.split_once('-').unwrap();
                    let hex = |text| usize::from_str_radix(text, 16).unwrap();
                    modules.push(match path.strip_prefix("fn:") {
                        Some(name) => Box::new(Function::register(name, hex(start)..hex(end))?),
                        None => Box::new(Module::register(path, hex(start)..hex(end))?),
                    });
                }
                None => test_programs::end(&word),
            },
        }
    }
    Ok(())
}

/// The parent prints the child's id, and ends without a word to any profiler.
#[cfg(unix)]
fn continue_in_child() {
    // SAFETY: the calls take plain values, and glibc's allocator works in a forked child.
    unsafe {
        let child = libc::fork();
        if child != 0 {
            libc::waitpid(child, std::ptr::null_mut(), 0);
            println!("child {child}");
            libc::_exit(0);
        }
    }
}
