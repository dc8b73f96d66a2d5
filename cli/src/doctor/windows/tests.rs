//! Each check against planted registry keys and given facts.

use std::sync::atomic::{AtomicU32, Ordering};

use windows_sys::Win32::System::Registry::{
    HKEY_CURRENT_USER, REG_DWORD, REG_SZ, RegDeleteKeyW, RegSetKeyValueW,
};

use super::super::check::Status::{Ok as Pass, Unknown, Warning};
use super::*;

/// A key of this test's own, which Windows never reads.
struct Planted(Key);

impl Planted {
    fn new(kind: u32, values: &[(&str, u32)]) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let (process, count) = (std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let path = api::wide(&format!(r"Software\profguard-test-{process}-{count}"));
        let planted = Self(Key { hive: HKEY_CURRENT_USER, path });
        let Key { hive, path } = &planted.0;
        for (name, value) in values {
            let (name, data) = (api::wide(name), std::ptr::from_ref(value).cast());
            // SAFETY: both names end in NUL, and `data` points to four bytes.
            let error =
                unsafe { RegSetKeyValueW(*hive, path.as_ptr(), name.as_ptr(), kind, data, 4) };
            assert_eq!(error, 0);
        }
        planted
    }
}

impl Drop for Planted {
    fn drop(&mut self) {
        // SAFETY: the path ends in NUL.
        unsafe { RegDeleteKeyW(self.0.hive, self.0.path.as_ptr()) };
    }
}

#[test]
fn a_short_watchdog_delay_is_a_warning_unless_the_watchdog_is_off() {
    let with = |values: &[_]| tdr(&Planted::new(REG_DWORD, values).0);
    with(&[]).is(Warning, "TdrLevel is 3 and TdrDelay 2 s");
    with(&[("TdrLevel", 1), ("TdrDelay", 5)]).is(Warning, "TdrLevel is 1 and TdrDelay 5 s");
    with(&[("TdrDelay", 5)]).is(Warning, r"reg add HKLM\SYSTEM\CurrentControlSet\Control\Graph");
    with(&[("TdrDelay", 60)]).is(Pass, "60 s");
    with(&[("TdrLevel", 0), ("TdrDelay", 2)]).is(Pass, "off");
    tdr(&Planted::new(REG_SZ, &[("TdrDelay", b'8'.into())]).0).is(Unknown, "REG_DWORD");
}

#[test]
fn a_planted_key_is_removed() {
    let planted = Planted::new(REG_DWORD, &[("TdrDelay", 60)]);
    let key = Key { hive: planted.0.hive, path: planted.0.path.clone() };
    assert_eq!(key.number("TdrDelay").unwrap(), Some(60));
    drop(planted);
    assert_eq!(key.number("TdrDelay").unwrap(), None);
}

#[test]
fn running_without_elevation_is_a_warning() {
    elevation(Ok(true)).is(Pass, "as administrator");
    elevation(Ok(false)).is(Warning, "Run as administrator");
    assert_ne!(elevation(api::elevated()).status(&[]), Unknown);
}

#[test]
fn a_hypervisor_is_a_warning() {
    hyper_v(Some("")).is(Pass, "no hypervisor");
    hyper_v(Some("Microsoft Hv")).is(Warning, "hypervisorlaunchtype off");
    hyper_v(Some("KVMKVMKVM")).is(Warning, "virtual machine (KVMKVMKVM)");
}

#[test]
fn other_profilers_are_named_whatever_their_case() {
    let with = |name: &str| rivals(Ok(vec![(4, "System".into()), (77, name.into())]));
    with("notepad.exe").is(Pass, "no other profiler");
    with("amduprof.EXE").is(Warning, "taskkill /F /PID 77");
}
