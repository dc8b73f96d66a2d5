// Generated from vendor/uprof.h by tests/api_suite/bindings.rs. Do not edit.

pub const PG_AMD_PROFILE_ERROR_INTERNAL: i32 = -1;
pub const PG_AMD_PROFILE_WARN_PROFILE_ALREADY_RESUMED: i32 = -2;
pub const PG_AMD_PROFILE_WARN_PROFILE_ALREADY_PAUSED: i32 = -3;
pub const PG_AMD_PROFILE_ERROR_INVALID_ARG: i32 = -4;
pub const PG_AMD_PROFILE_CPU: u32 = 1;
pub type pg_amdProfileResumeImpl = ::core::option::Option<
    unsafe extern "system" fn() -> bool,
>;
pub type pg_amdProfilePauseImpl = ::core::option::Option<
    unsafe extern "system" fn() -> bool,
>;
pub type pg_amdProfileResume = ::core::option::Option<
    unsafe extern "system" fn(reserved: ::core::ffi::c_uint) -> bool,
>;
pub type pg_amdProfilePause = ::core::option::Option<
    unsafe extern "system" fn(reserved: ::core::ffi::c_uint) -> bool,
>;
pub type pg_amdGetLastProfileError = ::core::option::Option<
    unsafe extern "system" fn() -> ::core::ffi::c_int,
>;
