//! An executable that holds a copy of profguard, and loads libraries with copies of their own.

#[path = "../libraries.rs"]
mod libraries;

fn main() {
    libraries::obey(test_programs::steps::take);
}
