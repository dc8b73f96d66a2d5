//! `many_signals A B C`: all three signals reach a worker thread at the same moment.

#[cfg(not(target_os = "linux"))]
fn main() {}

#[cfg(target_os = "linux")]
fn main() {
    let _session = profguard::Session::start().unwrap();
    let signals = [1, 2, 3].map(|place| test_programs::argument(place).parse().unwrap());
    // SAFETY: a set is plain data, and the target is this thread.
    let worker = std::thread::spawn(move || unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut before);
        for signal in signals {
            libc::pthread_kill(libc::pthread_self(), signal);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
    });
    worker.join().unwrap();
}
