//! Room to handle a stack overflow in, on x86-64 Linux.
//!
//! Rust's overflow handler calls `abort`, so two signal frames share its 8 KiB signal stack. With
//! AVX-512 they take nearly 7 KiB, and our handlers on top would overflow that stack as well.

use std::cell::UnsafeCell;
use std::mem::zeroed;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::delivery::Delivery;

const SIZE: usize = 128 << 10;
/// How far from the stack pointer a fault may be and still look like an overflow.
const NEAR: u64 = 64 << 10;

#[repr(align(16))]
struct Spare(UnsafeCell<[u8; SIZE]>);

// SAFETY: only the thread that set `TAKEN` uses it.
unsafe impl Sync for Spare {}

static SPARE: Spare = Spare(UnsafeCell::new([0; SIZE]));
static TAKEN: AtomicBool = AtomicBool::new(false);

pub(super) fn with_room(delivery: &Delivery, handle: fn(&Delivery)) {
    // SAFETY: the context is null or the kernel's, which lives as long as the handler runs.
    let context = unsafe { delivery.context().cast::<libc::ucontext_t>().as_ref() };
    let overflowed = context.is_some_and(|context| {
        let stack_pointer = context.uc_mcontext.gregs[libc::REG_RSP as usize] as u64;
        delivery.fault_address().abs_diff(stack_pointer) < NEAR
    });
    // SAFETY: a `stack_t` is plain data, and the call only writes to it.
    let usual = unsafe {
        let mut usual: libc::stack_t = zeroed();
        if overflowed {
            libc::sigaltstack(null(), &mut usual);
        }
        usual
    };
    // A runtime that recovers from overflows has brought a larger stack of its own.
    let cramped = usual.ss_flags == libc::SS_ONSTACK && usual.ss_size < 32 << 10;
    if !cramped || TAKEN.swap(true, SeqCst) {
        return handle(delivery);
    }
    // SAFETY: the spare stack is ours and aligned. Once off it, we may put the usual one back.
    unsafe {
        call_on(&Call { delivery, handle }, on_spare, SPARE.0.get().cast::<u8>().add(SIZE));
        libc::sigaltstack(&libc::stack_t { ss_flags: 0, ..usual }, null_mut());
    }
    TAKEN.store(false, SeqCst);
}

struct Call<'a> {
    delivery: &'a Delivery,
    handle: fn(&Delivery),
}

extern "C" fn on_spare(call: &Call<'_>) {
    // Otherwise a nested signal would start at the top of the usual stack, over our frames.
    let spare = libc::stack_t { ss_sp: SPARE.0.get().cast(), ss_flags: 0, ss_size: SIZE };
    // SAFETY: the memory is static and ours, and we are not on the stack being replaced.
    unsafe { libc::sigaltstack(&spare, null_mut()) };
    (call.handle)(call.delivery);
}

/// Calls `function(call)` with the stack pointer at `top`. A debugger can unwind through it.
///
/// # Safety
/// `top` is the aligned end of memory that nothing else uses, and large enough.
#[unsafe(naked)]
unsafe extern "C" fn call_on(call: &Call<'_>, function: extern "C" fn(&Call<'_>), top: *mut u8) {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov rsp, rdx",
        "call rsi",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}
