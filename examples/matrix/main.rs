//! A threaded matrix multiplication under profguard, which can die in any way you name.
//!
//! `cargo run --release --example matrix -- --help`

#[path = "../common/endings.rs"]
mod endings;
mod gpu;
mod multiply;
mod options;

use std::error::Error;
use std::process::ExitCode;
use std::time::Instant;

use gpu::Gpu;
use multiply::{BAND, FORMS, Form, Matrix, Pool};
use options::Options;
use profguard::journal::Journal;
use profguard::{Scope, Session};

fn main() -> ExitCode {
    if let Err(error) = run(&Options::from_command_line()) {
        eprintln!("matrix: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(options: &Options) -> Result<(), Box<dyn Error>> {
    options.ending.inspect(|ending| (ending.prepare)());
    let builder = Session::builder().paused().journal("target/journals");
    let session = options.guarded.then(|| builder.start()).transpose()?;

    // Set-up is not collected.
    let (left, right) = (Matrix::pattern(options.size, 1), Matrix::pattern(options.size, 0x5bd1));
    let gpu = options.gpu.then(Gpu::open).transpose()?;
    std::thread::scope(|scope| {
        let pool = Pool::start(scope, (&left, &right), options.threads)?;
        let _capture = profguard::capture();
        compare_forms(&pool, &left, &right, gpu.as_ref(), options)
    })?;

    let Some(report) = session.map(Session::finish) else { return Ok(()) };
    println!("\n{report}");
    if let Some(path) = report.journal() {
        println!("\n{}", Journal::open(path)?);
        println!("For the timeline, run this and open trace.json at https://ui.perfetto.dev:");
        println!(
            "  cargo run --release -p profguard-cli -- report {} --trace trace.json",
            path.display()
        );
    }
    Ok(())
}

fn compare_forms(
    pool: &Pool,
    left: &Matrix,
    right: &Matrix,
    gpu: Option<&Gpu>,
    options: &Options,
) -> Result<(), Box<dyn Error>> {
    let Options { size, threads, .. } = *options;
    println!(
        "{size} x {size} on {threads} threads, in {} `band` scopes",
        FORMS.len() * size.div_ceil(BAND)
    );
    let timed = |(name, form): (&str, Form)| {
        let _scope = Scope::named(name);
        let began = Instant::now();
        let product = pool.multiply(form);
        let seconds = began.elapsed().as_secs_f64();
        let gflops = 2.0 * (size as f64).powi(3) / seconds / 1e9;
        println!("{name:<13}{:>10.2} ms{gflops:>8.1} GFLOP/s", seconds * 1e3);
        profguard::counter!("GFLOP/s", gflops);
        product
    };
    let [first, others @ ..] = FORMS;
    let expected = timed(first);
    let verify = |product: Matrix| {
        profguard::scope!("verify");
        if product == expected { Ok(()) } else { Err("the products differ") }
    };
    others.into_iter().try_for_each(|form| verify(timed(form)))?;
    if let Some(gpu) = gpu {
        verify(gpu.multiply(left, right)?)?;
    }

    profguard::scope!("verify");
    println!("all products agree");
    if let Some(ending) = options.ending {
        (ending.happen)();
    }
    Ok(())
}
