// Generated from vendor/cuda.h by tests/api_suite/bindings.rs. Do not edit.

pub const PG_CUDA_SUCCESS: u32 = 0;
pub const PG_CUDA_ERROR_NOT_INITIALIZED: u32 = 3;
pub const PG_CUDA_ERROR_DEINITIALIZED: u32 = 4;
pub const PG_CUDA_ERROR_STUB_LIBRARY: u32 = 34;
pub const PG_cudaErrorInsufficientDriver: u32 = 35;
pub const PG_CUDA_ERROR_NO_DEVICE: u32 = 100;
pub const PG_CUDA_ERROR_INVALID_DEVICE: u32 = 101;
pub const PG_CUDA_ERROR_INVALID_CONTEXT: u32 = 201;
pub const PG_CUDA_ERROR_NOT_FOUND: u32 = 500;
pub const PG_CUDA_ERROR_LAUNCH_TIMEOUT: u32 = 702;
pub const PG_CUDA_ERROR_CONTEXT_IS_DESTROYED: u32 = 709;
pub const PG_CUDA_ERROR_SYSTEM_DRIVER_MISMATCH: u32 = 803;
pub const PG_CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE: u32 = 804;
pub const PG_CUDA_ERROR_UNKNOWN: u32 = 999;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct CUctx_st {
    _unused: [u8; 0],
}
pub type pg_CUcontext = *mut CUctx_st;
pub type pg_result = ::core::ffi::c_uint;
pub type pg_cuInit = ::core::option::Option<
    unsafe extern "C" fn(flags: ::core::ffi::c_uint) -> pg_result,
>;
pub type pg_cuDeviceGetCount = ::core::option::Option<
    unsafe extern "C" fn(count: *mut ::core::ffi::c_int) -> pg_result,
>;
pub type pg_cuDeviceGet = ::core::option::Option<
    unsafe extern "C" fn(
        device: *mut ::core::ffi::c_int,
        ordinal: ::core::ffi::c_int,
    ) -> pg_result,
>;
pub type pg_cuDevicePrimaryCtxGetState = ::core::option::Option<
    unsafe extern "C" fn(
        device: ::core::ffi::c_int,
        flags: *mut ::core::ffi::c_uint,
        active: *mut ::core::ffi::c_int,
    ) -> pg_result,
>;
pub type pg_cuDevicePrimaryCtxRetain = ::core::option::Option<
    unsafe extern "C" fn(
        context: *mut pg_CUcontext,
        device: ::core::ffi::c_int,
    ) -> pg_result,
>;
pub type pg_cuDevicePrimaryCtxRelease_v2 = ::core::option::Option<
    unsafe extern "C" fn(device: ::core::ffi::c_int) -> pg_result,
>;
pub type pg_cuCtxGetCurrent = ::core::option::Option<
    unsafe extern "C" fn(context: *mut pg_CUcontext) -> pg_result,
>;
pub type pg_cuCtxGetDevice = ::core::option::Option<
    unsafe extern "C" fn(device: *mut ::core::ffi::c_int) -> pg_result,
>;
pub type pg_cuCtxGetId = ::core::option::Option<
    unsafe extern "C" fn(
        context: pg_CUcontext,
        id: *mut ::core::ffi::c_ulonglong,
    ) -> pg_result,
>;
pub type pg_cuCtxPushCurrent_v2 = ::core::option::Option<
    unsafe extern "C" fn(context: pg_CUcontext) -> pg_result,
>;
pub type pg_cuCtxPopCurrent_v2 = ::core::option::Option<
    unsafe extern "C" fn(context: *mut pg_CUcontext) -> pg_result,
>;
pub type pg_cuCtxSynchronize = ::core::option::Option<
    unsafe extern "C" fn() -> pg_result,
>;
pub type pg_cuProfilerStart = ::core::option::Option<
    unsafe extern "C" fn() -> pg_result,
>;
pub type pg_cuProfilerStop = ::core::option::Option<unsafe extern "C" fn() -> pg_result>;
pub type pg_cudaProfilerStart = ::core::option::Option<
    unsafe extern "C" fn() -> pg_result,
>;
pub type pg_cudaProfilerStop = ::core::option::Option<
    unsafe extern "C" fn() -> pg_result,
>;
