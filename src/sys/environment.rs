//! Environment variables that can be trusted.
#![forbid(unsafe_code)]

use std::ffi::OsString;

use super::os::system::is_setuid;

/// A variable's value, unless it is blank or the program runs with more rights than its caller.
pub(crate) fn variable(name: &str) -> Option<OsString> {
    let value = std::env::var_os(name)?;
    (!value.as_encoded_bytes().trim_ascii().is_empty() && !is_setuid()).then_some(value)
}
