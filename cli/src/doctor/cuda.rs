//! The CUDA driver, the runtimes that a program would load, and the kernel watchdog.

use std::ffi::{OsString, c_int, c_uint};
use std::path::PathBuf;
use std::sync::OnceLock;

use serde_json::{Value, json};

use super::check::{Check, Diagnosis};
use super::probe::{self, Probe};
use crate::tool::Tool::{Ncu, Nsys};

pub const CHECKS: &[Check] = &[
    Check { name: "cuda-driver", tools: &[Nsys, Ncu], run: || check_driver(driver()) },
    Check { name: "cuda-runtime", tools: &[Nsys, Ncu], run: || check_runtimes(driver()) },
    Check { name: "cuda-watchdog", tools: &[Nsys, Ncu], run: || check_watchdog(driver()) },
];

const STUB_LIBRARY: i64 = 34;
const NO_DEVICE: i64 = 100;
const SYSTEM_DRIVER_MISMATCH: i64 = 803;
const COMPAT_NOT_SUPPORTED_ON_DEVICE: i64 = 804;
const ATTRIBUTE_KERNEL_EXEC_TIMEOUT: c_int = 17;

enum Driver {
    Absent,
    Broken(String),
    /// `cuInit` returned this error.
    Refuses(i64),
    /// For each GPU, whether it has a watchdog, if the driver tells.
    Works {
        version: i64,
        watchdogs: Vec<Option<bool>>,
    },
}

/// Several checks need it, and asking is slow, so it is asked once.
fn driver() -> &'static Driver {
    static DRIVER: OnceLock<Driver> = OnceLock::new();
    DRIVER.get_or_init(|| match Probe::CudaDriver.ask() {
        Err(end) => Driver::Broken(end),
        Ok(answer) => match answer["init"].as_i64() {
            None => Driver::Absent,
            Some(0) => Driver::Works {
                version: answer["version"].as_i64().unwrap_or(0),
                watchdogs: items(&answer["watchdogs"]).map(Value::as_bool).collect(),
            },
            Some(error) => Driver::Refuses(error),
        },
    })
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// Without a driver Nsight Systems still records NVTX and the CPU, so only `ncu` is blocked.
fn check_driver(driver: &Driver) -> Diagnosis {
    let reinstall = "See whether nvidia-smi works. If not, reboot, then reinstall the driver.";
    let (detail, fix) = match driver {
        Driver::Works { version, watchdogs } => {
            let (major, minor, count) = (version / 1000, version % 1000 / 10, watchdogs.len());
            let plural = if count == 1 { "" } else { "s" };
            return Diagnosis::ok(format!("supports CUDA {major}.{minor}, {count} GPU{plural}"));
        }
        Driver::Absent => (
            "no driver library loads, so no GPU work can be profiled".into(),
            "Install NVIDIA's driver, or start the container with --gpus all.",
        ),
        Driver::Broken(end) => {
            (format!("the driver breaks a process that starts it: {end}"), reinstall)
        }
        Driver::Refuses(STUB_LIBRARY) => (
            "the toolkit's stub, which is only for linking, is loaded as the driver (error 34)"
                .into(),
            "Take the stubs folder out of LD_LIBRARY_PATH, and install the driver if there is none.",
        ),
        Driver::Refuses(NO_DEVICE) => (
            "the driver sees no GPU (error 100)".into(),
            "Check CUDA_VISIBLE_DEVICES, and that the job or container was given a GPU.",
        ),
        Driver::Refuses(error @ (SYSTEM_DRIVER_MISMATCH | COMPAT_NOT_SUPPORTED_ON_DEVICE)) => (
            format!("the driver's library does not match its kernel module (error {error})"),
            "Reboot if the driver was just updated. Otherwise remove the cuda-compat package.",
        ),
        Driver::Refuses(error) => (format!("cuInit fails with error {error}"), reinstall),
    };
    Diagnosis::blocks(&[Ncu], detail, fix)
}

/// Within one major version any runtime works with any driver.
fn check_runtimes(driver: &Driver) -> Diagnosis {
    let Driver::Works { version, .. } = driver else {
        return Diagnosis::unknown("there is no working driver to compare a runtime with");
    };
    let majors: Vec<_> = match Probe::CudaRuntimes.ask() {
        Ok(answer) => items(&answer).filter_map(Value::as_i64).collect(),
        Err(end) => return Diagnosis::unknown(format!("a runtime would not load: {end}")),
    };
    let (Some(oldest), Some(newest)) = (majors.iter().min(), majors.iter().max()) else {
        return Diagnosis::unknown("found no shared runtime; a program may have its own linked in");
    };
    let supported = version / 1000;
    if *newest <= supported {
        return Diagnosis::ok(format!("the driver supports runtime {newest}"));
    }
    Diagnosis::blocks(
        if *oldest > supported { &[Ncu] } else { &[] },
        format!(
            "runtime {newest} is too new for a CUDA {supported} driver, and fails with error 35"
        ),
        format!("Update the driver, or build the program with CUDA {supported}."),
    )
}

fn check_watchdog(driver: &Driver) -> Diagnosis {
    let Driver::Works { watchdogs, .. } = driver else {
        return Diagnosis::unknown("there is no working driver to ask");
    };
    let limited = (0..).zip(watchdogs).filter(|(_, watchdog)| **watchdog == Some(true));
    let limited: Vec<_> = limited.map(|(index, _)| format!("GPU {index}")).collect();
    if !limited.is_empty() {
        let limited = limited.join(", ");
        Diagnosis::warning(
            format!("a watchdog ends long kernels on {limited}, and profiling slows kernels"),
            match cfg!(windows) {
                true => "Raise TdrDelay, as the tdr check says.",
                false => {
                    "Choose a GPU with no display in CUDA_VISIBLE_DEVICES, or stop the desktop."
                }
            },
        )
    } else if watchdogs.contains(&None) {
        Diagnosis::unknown("the driver does not say")
    } else {
        Diagnosis::ok("no GPU limits a kernel's time")
    }
}

/// Runs in the child. It makes no context, so it takes no GPU memory.
pub fn probe_driver() -> Value {
    type Init = unsafe extern "system" fn(c_uint) -> c_int;
    type Get = unsafe extern "system" fn(*mut c_int) -> c_int;
    type GetDevice = unsafe extern "system" fn(*mut c_int, c_int) -> c_int;
    type GetAttribute = unsafe extern "system" fn(*mut c_int, c_int, c_int) -> c_int;

    let names: &[&str] =
        if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so.1", "libcuda.so"] };
    let Some(library) = names.iter().find_map(|name| probe::load(name.as_ref()).ok()) else {
        return Value::Null;
    };
    let ask = |call: &dyn Fn(*mut c_int) -> Option<c_int>| {
        let mut value = 0;
        (call(&raw mut value)? == 0).then_some(value)
    };
    // SAFETY: these are the signatures in cuda.h, and each pointer is to a live `c_int`.
    unsafe {
        let init = library.get::<Init>("cuInit").ok().map(|init| init(0));
        let get = |name: &str| ask(&|out| Some(library.get::<Get>(name).ok()?(out)));
        let watchdog = |index| {
            let get_device = library.get::<GetDevice>("cuDeviceGet").ok()?;
            let get_attribute = library.get::<GetAttribute>("cuDeviceGetAttribute").ok()?;
            let device = ask(&|out| Some(get_device(out, index)))?;
            Some(ask(&|out| Some(get_attribute(out, ATTRIBUTE_KERNEL_EXEC_TIMEOUT, device)))? != 0)
        };
        let watchdogs: Vec<_> = (0..get("cuDeviceGetCount").unwrap_or(0)).map(watchdog).collect();
        json!({ "init": init, "version": get("cuDriverGetVersion"), "watchdogs": watchdogs })
    }
}

/// Runs in the child: the major versions of the runtimes that load. The file's name tells, and
/// `cudaRuntimeGetVersion` does not: it fails in the very case of a driver that is too old.
pub fn probe_runtimes() -> Value {
    let loads = |major: &u32| runtime_files(*major).iter().any(|file| probe::load(file).is_ok());
    (11..20).filter(loads).collect()
}

fn runtime_files(major: u32) -> Vec<OsString> {
    let toolkits = ["CUDA_PATH", "CUDA_HOME"].into_iter().filter_map(std::env::var_os);
    let toolkits = toolkits.map(PathBuf::from);
    let (file, folders): (_, Vec<_>) = if cfg!(windows) {
        let file = format!("cudart64_{major}{}.dll", if major == 11 { "0" } else { "" });
        let folders = toolkits.flat_map(|root| [root.join("bin"), root.join(r"bin\x64")]);
        (file, folders.chain(crate::tool::search_path()).collect())
    } else {
        let file = format!("libcudart.so.{major}{}", if major == 11 { ".0" } else { "" });
        (file, toolkits.chain(["/usr/local/cuda".into()]).map(|root| root.join("lib64")).collect())
    };
    let folders = folders.iter().filter(|folder| folder.is_absolute());
    folders.map(|folder| folder.join(&file).into()).chain([file.clone().into()]).collect()
}
