//! The addresses of functions in other libraries.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::NonNull;

pub(crate) type Address = NonNull<c_void>;

/// A function listed in `vendor/weak.c`, if it was linked into the program.
pub(crate) fn linked(name: &CStr) -> Option<Address> {
    unsafe extern "C" {
        #[link_name = env!("PROFGUARD_SHIM")]
        fn lookup(name: *const c_char) -> *mut c_void;
    }
    // SAFETY: the shim only reads the NUL-terminated name.
    NonNull::new(unsafe { lookup(name.as_ptr()) })
}

/// Gives an address its type.
///
/// # Safety
/// `F` is the function's true type, as a function pointer or an `Option` of one.
pub(crate) unsafe fn typed<F: Copy>(address: Address) -> F {
    const { assert!(size_of::<F>() == size_of::<Address>()) };
    // SAFETY: the sizes agree, and the caller vouches for the type.
    unsafe { std::mem::transmute_copy(&address) }
}
