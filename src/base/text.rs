//! Names, as profilers and the journal need them.
#![forbid(unsafe_code)]

use std::ffi::CString;

/// As much of the text as fits in this many bytes.
#[inline]
pub(crate) fn clip(text: &str, bytes: usize) -> &str {
    if text.len() <= bytes {
        return text;
    }
    (0..=bytes).rev().find_map(|end| text.get(..end)).unwrap_or_default()
}

/// The text with a `?` for each NUL.
pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "?")).unwrap_or_default()
}
