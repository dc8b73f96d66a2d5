//! The same as `copies`, but the executable holds no copy, as if it were written in C.

#[path = "../libraries.rs"]
mod libraries;

fn main() {
    libraries::obey(|step| panic!("the executable cannot {step}"));
}
