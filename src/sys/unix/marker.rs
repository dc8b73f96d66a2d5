//! Tells a process's descendants, through the environment, that the run already has an owner.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicPtr, Ordering};

const NAME: &str = "PROFGUARD_OWNER";

/// The entry that this copy of the crate made.
static OURS: AtomicPtr<c_char> = AtomicPtr::new(std::ptr::null_mut());

/// False if an ancestor or another copy of the crate owns the run. Otherwise it is ours, and with
/// `claim` we say so.
///
/// The value is `PID:ADDRESS`, the address being the entry's own. `exec` keeps the pid but moves
/// the entry, which tells an earlier image of this process from another copy in this one.
pub(crate) fn owns_run(claim: bool) -> bool {
    let slot = super::system::environ();
    if slot.is_null() {
        return true;
    }
    let prefix = format!("{NAME}=");
    let mine = format!("{prefix}{}:", std::process::id());
    // SAFETY: `environ` is an aligned pointer that lives for ever.
    let slot = unsafe { AtomicPtr::from_ptr(slot) };
    let mut entries: Vec<*mut c_char> = Vec::new();
    let mut cursor = slot.load(Ordering::Acquire);
    // SAFETY: the list is null or ends in null, and its entries are C strings. Whoever changes the
    // environment must already exclude readers on other threads.
    while let Some(&entry) = unsafe { cursor.as_ref() }.filter(|entry| !entry.is_null()) {
        // SAFETY: as above.
        let text = unsafe { CStr::from_ptr(entry) }.to_bytes();
        if text == format!("{mine}{entry:018p}").as_bytes() {
            return entry == OURS.load(Ordering::Relaxed);
        } else if !text.starts_with(prefix.as_bytes()) {
            entries.push(entry);
        } else if !text.starts_with(mine.as_bytes()) && text.len() > prefix.len() {
            return false;
        }
        cursor = cursor.wrapping_add(1);
    }

    if !claim {
        return true;
    }
    // `setenv` would free the old list under a `getenv` on another thread, and profilers have
    // threads. So a new list takes its place, and neither is ever freed.
    let mut text: Vec<u8> = Vec::with_capacity(mine.len() + 19);
    text.extend(format!("{mine}{:018p}\0", text.as_ptr()).bytes());
    let entry = text.leak().as_mut_ptr().cast();
    OURS.store(entry, Ordering::Relaxed);
    entries.extend([entry, std::ptr::null_mut()]);
    slot.store(entries.leak().as_mut_ptr(), Ordering::Release);
    true
}
