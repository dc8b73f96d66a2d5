//! The loop of `scope!`, in a shared library. Its host holds no copy of the crate, so the engine is
//! here too, and pays for a library's thread-locals.

use std::hint::black_box;
use std::time::Instant;

#[inline(never)]
fn work() {
    black_box(());
}

/// Callgrind counts inside this function only.
#[inline(never)]
fn measured(scopes: u64) {
    for _ in 0..black_box(scopes) {
        profguard::scope!("scope");
        work();
    }
}

/// Prints the nanoseconds for one scope.
#[unsafe(no_mangle)]
extern "C" fn run_scopes(scopes: u64) {
    let _session = profguard::Session::start().unwrap();
    measured(scopes / 10);
    let began = Instant::now();
    measured(scopes);
    println!("{}", began.elapsed().as_secs_f64() * 1e9 / scopes as f64);
}
