//! One run of the enclave. The guards are the three lines with `guarded` in them.

use std::ffi::CString;
use std::hint::black_box;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use profguard::{Module, Session};

use super::Result;
use super::loader::{self, Enclave};
use super::options::Options;

pub fn once(options: &Options) -> Result {
    let (path, guarded) = (loader::build(&options.folder)?, options.guarded);
    options.ending.inspect(|ending| (ending.prepare)());
    let _session = guarded.then(|| Session::builder().paused().start()).transpose()?;
    let enclave = Enclave::load(&path)?;
    let addresses = enclave.addresses.clone();
    println!("enclave {} {:x} {:x}", std::process::id(), addresses.start, addresses.end);
    let _module = guarded.then(|| Module::register(&path, addresses)).transpose()?;
    if !options.guarded {
        announce_as_the_sdk_does(&path, &enclave)?;
    }

    let limit = prepare_input();
    let _capture = guarded.then(profguard::capture);
    println!("calls {}", compute(&enclave, limit, options)?);
    options.ending.inspect(|ending| (ending.happen)());
    Ok(())
}

/// Work on the host's side, which does not belong in the profile.
#[unsafe(no_mangle)]
#[inline(never)]
fn prepare_input() -> u64 {
    let mut state = 1_u64;
    let mut left = black_box(10_000_000);
    while left > 0 {
        (state, left) = (state ^ state << 13 ^ state >> 7, left - 1);
    }
    black_box(state);
    20_000
}

fn compute(enclave: &Enclave, limit: u64, options: &Options) -> Result<u64> {
    let (began, used_before, mut calls) = (Instant::now(), cpu_time(), 0);
    loop {
        let answer = {
            profguard::scope!("ecall");
            enclave.call(limit)
        };
        // There are 2,262 primes below 20,000, and the longest chain below 2,000 has 181 steps.
        if answer != 2_262_181 {
            return Err(format!("the enclave answered {answer}, which is wrong").into());
        }
        calls += 1;
        let share = (cpu_time() - used_before).div_duration_f64(options.work).min(1.0);
        std::thread::sleep(options.lasting.mul_f64(share).saturating_sub(began.elapsed()));
        if share == 1.0 {
            return Ok(calls);
        }
    }
}

fn cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Intel's SDK makes this one call for a debug or simulation enclave, and never detaches.
fn announce_as_the_sdk_does(path: &Path, enclave: &Enclave) -> Result {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let (first, last) = (enclave.addresses.start, enclave.addresses.end - 1);
    // SAFETY: no other thread uses ITT. The pointer's first call loads the collector, if any.
    unsafe {
        if let Some(load) = ittapi_sys::__itt_module_load_ptr__3_0 {
            load(first as *mut _, last as *mut _, path.as_ptr());
        }
    }
    Ok(())
}
