//! A plug-in with a copy of profguard of its own.

#[unsafe(no_mangle)]
extern "C" fn start_session() {
    std::mem::forget(profguard::Session::start());
    for _ in 0..1000 {
        profguard::scope!("plug-in");
    }
}

#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
#[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
static ON_LOAD: extern "C" fn() = on_load;

/// With `PLUG_IN_STARTS_ON_LOAD`, the session starts while the loader holds its lock.
/// `PLUG_IN_ON_LOAD` has steps to take then.
extern "C" fn on_load() {
    if std::env::var_os("PLUG_IN_STARTS_ON_LOAD").is_some() {
        start_session();
    }
    let steps = std::env::var("PLUG_IN_ON_LOAD").unwrap_or_default();
    steps.split_terminator(',').for_each(test_programs::steps::take);
}

/// # Safety
/// The arguments are the parts of a `str`.
#[unsafe(no_mangle)]
unsafe extern "C" fn take_step(text: *const u8, length: usize) {
    // SAFETY: as the caller promises.
    let step = unsafe { std::slice::from_raw_parts(text, length) };
    test_programs::steps::take(str::from_utf8(step).unwrap());
}
