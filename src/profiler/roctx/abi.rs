// Generated from vendor/roctx.h by tests/api_suite/bindings.rs. Do not edit.

pub type pg_roctxMarkA = ::core::option::Option<
    unsafe extern "C" fn(message: *const ::core::ffi::c_char),
>;
pub type pg_roctxRangePushA = ::core::option::Option<
    unsafe extern "C" fn(message: *const ::core::ffi::c_char) -> ::core::ffi::c_int,
>;
pub type pg_roctxRangePop = ::core::option::Option<
    unsafe extern "C" fn() -> ::core::ffi::c_int,
>;
pub type pg_roctxRangeStartA = ::core::option::Option<
    unsafe extern "C" fn(message: *const ::core::ffi::c_char) -> u64,
>;
pub type pg_roctxRangeStop = ::core::option::Option<unsafe extern "C" fn(range: u64)>;
pub type pg_roctxNameOsThread = ::core::option::Option<
    unsafe extern "C" fn(name: *const ::core::ffi::c_char) -> ::core::ffi::c_int,
>;
pub type pg_roctxProfilerPause = ::core::option::Option<
    unsafe extern "C" fn(thread: u64) -> ::core::ffi::c_int,
>;
pub type pg_roctxProfilerResume = ::core::option::Option<
    unsafe extern "C" fn(thread: u64) -> ::core::ffi::c_int,
>;
