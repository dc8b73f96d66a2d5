//! `ordinary_host CASE [ARGUMENT]`: ordinary programs, which a session must leave as they are. Each writes
//! its files in the working folder.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod cases;

fn main() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    cases::run(&test_programs::argument(1));
}
