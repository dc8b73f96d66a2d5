//! Obeys the command line, whose steps go to the executable or to libraries that it loads.
//!
//! `load:NAME` loads a private copy of the plug-in from the working folder, `unload:NAME` unloads it
//! and prints whether it is gone, and `NAME/STEP` has it take a step. `churn:NAME,STEP,...` loads,
//! uses and unloads it 200 times, while the executable repeats those steps. `together:NAME,...` has
//! each record 100 scopes, on threads that start at the same moment. `on-load:STEP,...` has the
//! libraries that follow take those steps in a constructor. `aside:NAME` loads one on another thread,
//! and goes on once its constructor has had time to begin.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use libloading::Library;

fn path(name: &str) -> std::path::PathBuf {
    std::path::absolute(libloading::library_filename(name)).unwrap()
}

fn load(name: &str) -> Library {
    // SAFETY: the library is tests/programs/examples/plug_in.rs.
    unsafe { Library::new(path(name)) }.unwrap()
}

fn tell(library: &Library, step: &str) {
    type Take = unsafe extern "C" fn(*const u8, usize);
    // SAFETY: that is the type of the plug-in's function, and it is given a `str`.
    unsafe { library.get::<Take>(b"take_step").unwrap()(step.as_ptr(), step.len()) }
}

#[cfg(unix)]
fn is_loaded(name: &str) -> bool {
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
    // SAFETY: this loads nothing.
    unsafe { libloading::os::unix::Library::open(Some(path(name)), flags) }.is_ok()
}

#[cfg(windows)]
fn is_loaded(name: &str) -> bool {
    libloading::os::windows::Library::open_already_loaded(path(name)).is_ok()
}

/// As a daemon does, which closes descriptor 2 and then opens a file of its own.
fn reuse_stderr() {
    #[cfg(unix)]
    // SAFETY: the descriptor is not in use, and the texts end in NUL.
    unsafe {
        libc::close(2);
        libc::fopen(c"data".as_ptr(), c"w".as_ptr());
    }
}

fn churn(words: &str, own_step: fn(&str)) {
    let (mut words, done) = (words.split(','), AtomicBool::new(false));
    let name = words.next().unwrap();
    std::thread::scope(|threads| {
        threads.spawn(|| {
            for _ in 0..200 {
                tell(&load(name), "work:1");
            }
            done.store(true, SeqCst);
        });
        while !done.load(SeqCst) {
            words.clone().for_each(own_step);
        }
    });
}

pub fn obey(own_step: fn(&str)) {
    let (mut libraries, mut loading) = (HashMap::new(), Vec::new());
    for word in std::env::args().skip(1) {
        if let Some(name) = word.strip_prefix("load:") {
            libraries.insert(name.to_owned(), load(name));
        } else if let Some(steps) = word.strip_prefix("on-load:") {
            // SAFETY: the tests give this step while no other thread reads the environment.
            unsafe { std::env::set_var("PLUG_IN_ON_LOAD", steps) };
        } else if let Some(name) = word.strip_prefix("aside:").map(str::to_owned) {
            loading.push(std::thread::spawn(move || std::mem::forget(load(&name))));
            std::thread::sleep(std::time::Duration::from_millis(200));
        } else if let Some(name) = word.strip_prefix("unload:") {
            libraries.remove(name).unwrap().close().unwrap();
            println!("{name} {}", if is_loaded(name) { "stays" } else { "is gone" });
        } else if let Some(words) = word.strip_prefix("churn:") {
            churn(words, own_step);
        } else if let Some(names) = word.strip_prefix("together:") {
            let start = std::sync::Barrier::new(names.split(',').count());
            std::thread::scope(|threads| {
                for library in names.split(',').map(|name| &libraries[name]) {
                    threads.spawn(|| {
                        start.wait();
                        tell(library, "work:100");
                    });
                }
            });
        } else if word == "reuse-stderr" {
            reuse_stderr();
        } else if let Some((name, step)) = word.split_once('/') {
            tell(&libraries[name], step);
        } else {
            own_step(&word);
        }
    }
    loading.into_iter().for_each(|thread| thread.join().unwrap());
    std::mem::forget(libraries);
}
