//! Intel's JIT API, which tells VTune the names of generated code.
//!
//! Its stub is not thread-safe. Callers take turns, and the shutdown comes after the gate has closed.

use std::ffi::OsStr;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use ittapi::jit::{Jit, MethodLoadBuilder};

use crate::profiler::backend::CallResult;
use crate::profiler::loading::load_tool;

pub(super) const VARIABLE: &str =
    if cfg!(target_pointer_width = "64") { "INTEL_JIT_PROFILER64" } else { "INTEL_JIT_PROFILER32" };

static USED: AtomicBool = AtomicBool::new(false);

/// Dropping one would shut the agent down, for every user in the process.
fn jit() -> ManuallyDrop<Jit> {
    ManuallyDrop::new(Jit::default())
}

pub(super) fn load_function(agent: &OsStr, name: &str, addresses: &Range<usize>) -> CallResult {
    // The stub would fail in silence.
    if !USED.load(SeqCst) && load_tool(VARIABLE, agent)?.symbol(c"NotifyEvent").is_none() {
        return Err(format!(
            "{VARIABLE} names {}, which is not a JIT agent, so generated code will have no names. \
             Unset the variable: VTune sets it by itself.",
            agent.display()
        ));
    }
    USED.store(true, SeqCst);
    let start = std::ptr::without_provenance(addresses.start);
    let method = MethodLoadBuilder::new(name.replace('\0', "?"), start, addresses.len());
    jit().load_method(method).map_err(|error| {
        format!("cannot name the function {name:?} ({error}). Register it in parts of under 4 GiB.")
    })
}

/// Lets the agent save what it has. It takes no more names afterwards.
pub(super) fn shut_down() {
    if USED.load(SeqCst) {
        // An agent's answer says nothing that the user could act on.
        let _ = jit().shutdown();
    }
}
