//! The check itself, on small crates.

use crate::rules;

/// The faults of a library with these files in `src/`. A file with no `mod` line needs none.
fn faults(files: &[(&str, &str)]) -> Vec<String> {
    let files = [("lib.rs", "")].iter().chain(files);
    let sources = files.map(|(name, text)| (format!("src/{name}"), text.to_string())).collect();
    rules::faults(&sources, "src/lib.rs")
}

#[track_caller]
fn assert_one_fault(files: &[(&str, &str)], wanted: &str) {
    let faults = faults(files);
    assert!(matches!(&faults[..], [fault] if fault.contains(wanted)), "{files:#?}\n{faults:#?}");
}

/// A crate in which `b.rs` imports `a.rs`, so that any import the other way makes a circle.
fn with_a(text: &str) -> [(&str, &str); 4] {
    let b = "use crate::a::A; pub struct B; pub const fn b() {} thread_local!(pub static T: u8);
        #[macro_export] macro_rules! exported { () => {} } macro_rules! textual { () => {} }";
    let lib = "#[macro_use] mod b; mod a; mod all; pub use b::{B as Renamed, b};";
    [("lib.rs", lib), ("all.rs", "pub use crate::b::*;"), ("a.rs", text), ("b.rs", b)]
}

#[test]
fn a_circle_is_printed_with_the_line_of_each_import() {
    let files = [
        ("a.rs", "use crate::b::B; pub struct A;"),
        ("b.rs", "pub struct B(\ncrate::c::C);"),
        ("c.rs", "pub struct C(super::a::A);"),
    ];
    let wanted = "a circle, src/a.rs -> src/b.rs -> src/c.rs -> src/a.rs:
  src/a.rs:1: `crate::b::B` is in src/b.rs
  src/b.rs:2: `crate::c::C` is in src/c.rs
  src/c.rs:1: `super::a::A` is in src/a.rs";
    assert_eq!(faults(&files), [wanted]);
}

#[test]
fn every_way_to_name_an_item_imports_its_file() {
    for text in [
        "use crate::{b::{B as _}};",
        "use super::Renamed;",
        "use crate::all::B;",
        "use crate::all::T;",
        "use crate::b::*;",
        "use crate::all::*; fn f() { b() }",
        "use crate::b::{self as other}; fn f() { other::b() }",
        "pub use crate::b::B; fn f(_: &'static B) {}",
        "pub use crate::b::B; fn f(_: *const B) {}",
        "fn f() { use crate::b::B; }",
        "fn f() { crate::b() }",
        "fn f() { g(0..self::super::b::B::new::<u8>()) }",
        "fn f() { println!(\"{}\", crate::b::defined_by_a_macro()) }",
        "fn f() { crate::exported!() }",
        "fn f() { textual!() }",
        "macro_rules! m { () => { $crate::Renamed } }",
        "mod inner { use super::super::b::B; }",
        "#[cfg(not(test))] mod inner { use crate::b::B; }",
    ] {
        assert_one_fault(&with_a(text), "src/a.rs -> src/b.rs -> src/a.rs");
    }
}

#[test]
fn re_exports_comments_and_tests_import_nothing() {
    for text in [
        "pub(crate) use crate::b::B;",
        "pub use crate::b::{B as _, *}; fn f() { let _ = 1; }",
        "/// [`crate::b::B`]\npub(in crate::a) fn f() {}",
        "#[cfg(test)] mod tests { use crate::b::B; }",
        "#[cfg(all(test, unix))] mod tests { mod inner { use crate::b::B; } }",
        "pub use crate::b::b; fn f(x: X) { x.b(); X::b(); X { b: 1 }; }",
        "use ::b::B; use other::b::B;",
    ] {
        assert_eq!(faults(&with_a(text)), [""; 0], "{text}");
    }
}

#[test]
fn a_child_may_use_what_its_parent_re_exports_but_not_what_it_defines() {
    let parent = "mod child; mod kind; pub use kind::Kind; struct Own; fn f() { child::g() }";
    let files = |child| {
        [("cuda/mod.rs", parent), ("cuda/kind.rs", "pub enum Kind {}"), ("cuda/child.rs", child)]
    };
    assert_eq!(faults(&files("use super::Kind;")), [""; 0]);
    assert_one_fault(&files("use super::Own;"), "a circle");
}

#[test]
fn each_file_that_cfg_may_choose_is_followed_but_they_do_not_import_each_other() {
    let sys = r#"#[cfg_attr(unix, path = "unix/mod.rs")] #[cfg_attr(windows, path = "windows.rs")]
        mod os; pub use os::*;"#;
    let files = [
        ("sys/mod.rs", sys),
        ("sys/unix/mod.rs", "mod inner; pub use inner::*;"),
        ("sys/unix/inner.rs", "pub fn pid() { crate::sys::pid() }"),
        ("sys/windows.rs", "pub fn pid() { crate::sys::pid() }"),
        ("sys/os.rs", "pub fn pid() {}"),
        ("sys/user.rs", "use super::pid; pub struct User;"),
    ];
    assert_eq!(faults(&files), [""; 0]);
    for (file, _) in &files[2..5] {
        let changed = [(*file, "pub fn pid(_: crate::sys::user::User) {}")];
        assert_one_fault(&[&files[..], &changed].concat(), &format!("is in src/{file}"));
    }
}

#[test]
fn a_layer_imports_only_those_below_it() {
    let rows =
        ["cuda", "link", "session", "record control ending", "profiler journal", "base", "sys"];
    let folders = rows.iter().enumerate();
    let folders = folders.flat_map(|(row, names)| names.split(' ').map(move |name| (row, name)));
    for (from_row, from) in folders.clone() {
        for (to_row, to) in folders.clone().filter(|&(_, to)| to != from) {
            let faults = faults(&[
                (&format!("{from}/mod.rs"), &format!("use crate::{to}::Item;")),
                (&format!("{to}/mod.rs"), "pub struct Item;"),
            ]);
            assert_eq!(faults.len(), usize::from(from_row >= to_row), "{from}, {to}: {faults:?}");
        }
    }
}

#[test]
fn the_public_guards_are_one_layer() {
    let scope = ("scope.rs", "pub struct Scope;");
    assert_eq!(faults(&[scope, ("tracing/mod.rs", "use crate::scope::Scope;")]), [""; 0]);
    let link = ("link/mod.rs", "use crate::scope::Scope;");
    assert_one_fault(&[scope, link], "link must not import the public guards");
}

#[test]
fn an_unknown_folder_is_a_fault() {
    assert_one_fault(&[("engine/mod.rs", "")], "src/engine/ is in no layer");
}

#[test]
fn one_profiler_may_not_import_another() {
    let files = [
        ("profiler/mod.rs", "list!(itt, nvtx);"),
        ("profiler/itt/mod.rs", "mod abi; pub use abi::Handle;"),
        ("profiler/itt/abi.rs", "pub struct Handle;"),
        ("profiler/nvtx/mod.rs", "use super::itt::Handle;"),
    ];
    assert_one_fault(&files, "the profiler nvtx must not import the profiler itt");
}

#[test]
fn a_macro_imports_the_modules_that_it_declares_and_calls() {
    let list = "macro_rules! list { ($($name:ident),*) => {
        $(mod $name;)* fn begin() { $($name::begin();)* } } } list!(itt); struct Shared;";
    let files = [
        ("profiler/mod.rs", list),
        ("profiler/itt/mod.rs", "mod events; pub use events::begin;"),
        ("profiler/itt/events.rs", "pub fn begin(_: crate::profiler::Shared) {}"),
    ];
    assert_one_fault(&files, "src/profiler/itt/events.rs -> src/profiler/mod.rs");
}
