//! The checked-in bindings against `vendor/*.h`. Set `PROFGUARD_BLESS=1` to rewrite them.
#![cfg(feature = "bindgen")]

#[test]
fn the_bindings_match_the_declarations_in_vendor() {
    for header in testkit::root().join("vendor").read_dir().unwrap() {
        let header = header.unwrap().path();
        if header.extension().is_some_and(|extension| extension == "h") {
            check(&header, header.file_stem().unwrap().to_str().unwrap());
        }
    }
}

fn check(header: &std::path::Path, profiler: &str) {
    let generated = bindgen::builder()
        .header(header.display().to_string())
        .allowlist_item("(pg|PG)_.*")
        .override_abi(bindgen::Abi::System, "pg_amd.*")
        .raw_line(format!(
            "// Generated from vendor/{profiler}.h by tests/api_suite/bindings.rs. Do not edit."
        ))
        .disable_header_comment()
        .generate_comments(false)
        .layout_tests(false) // they would hold for one pointer width only
        .derive_debug(false)
        .use_core()
        .formatter(bindgen::Formatter::Prettyplease)
        .generate()
        .unwrap()
        .to_string();
    let path = testkit::root().join(format!("src/profiler/{profiler}/abi.rs"));
    if std::env::var_os("PROFGUARD_BLESS").is_some() {
        std::fs::write(&path, &generated).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == generated, "rerun with PROFGUARD_BLESS=1");
}
