//! Room to handle a stack overflow in, on x86-64.
//!
//! Windows leaves a handler several pages of the stack. Wine leaves it about half of one.

use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use windows_sys::Win32::System::Threading::GetCurrentThreadStackLimits;

const SIZE: usize = 64 << 10;
/// This counts the stack's last page, which can never be used.
const ENOUGH: usize = 12 << 10;

#[repr(align(16))]
struct Spare(UnsafeCell<[u8; SIZE]>);

// SAFETY: only the thread that set `TAKEN` uses it.
unsafe impl Sync for Spare {}

static SPARE: Spare = Spare(UnsafeCell::new([0; SIZE]));
static TAKEN: AtomicBool = AtomicBool::new(false);

/// `handle` must raise no exception, and have no frame as large as a page: the system would look
/// for both on the thread's own stack.
pub(super) fn with_room(handle: extern "C" fn()) {
    let (mut low, mut high) = (0, 0);
    // SAFETY: both places are writable.
    unsafe { GetCurrentThreadStackLimits(&mut low, &mut high) };
    if (&raw const high).addr().wrapping_sub(low) >= ENOUGH || TAKEN.swap(true, SeqCst) {
        return handle();
    }
    // SAFETY: the spare stack is ours and aligned, with the 32 bytes above it that a callee may use.
    // The callee preserves r12, from which the stack pointer is put back.
    unsafe {
        std::arch::asm!(
            "mov r12, rsp",
            "lea rsp, [rax + {top}]",
            "call rcx",
            "mov rsp, r12",
            top = const SIZE - 32,
            in("rax") SPARE.0.get(),
            in("rcx") handle,
            out("r12") _,
            clobber_abi("C"),
        );
    }
    TAKEN.store(false, SeqCst);
}
