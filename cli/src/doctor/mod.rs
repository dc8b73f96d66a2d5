//! `profguard doctor`: read-only checks of the machine's set-up.

mod check;
mod cuda;
mod disk;
mod installed;
mod itt;
mod probe;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
#[cfg_attr(not(any(target_os = "linux", windows)), path = "other.rs")]
mod system;

use std::io::{self, Write};
use std::process::ExitCode;

use serde_json::json;

use crate::terminal::{self, escape};
use crate::tool::Tool;
use check::{Check, Diagnosis, Status};
use probe::Probe;

/// Check this machine's set-up before a run
///
/// Changes nothing. Exits with 1 if a check finds something that blocks TOOL, or, with no TOOL,
/// an installed profiler.
#[derive(clap::Args)]
pub struct Args {
    /// Check only what matters to this profiler, and require it
    #[arg(ignore_case = true)]
    tool: Option<Tool>,

    /// Print JSON
    #[arg(long)]
    json: bool,

    #[arg(long, hide = true, exclusive = true)]
    probe: Option<Probe>,
}

/// Every check that this system has.
pub fn checks() -> impl Iterator<Item = &'static Check> {
    [installed::CHECKS, itt::CHECKS, system::CHECKS, cuda::CHECKS, disk::CHECKS]
        .into_iter()
        .flatten()
}

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    if let Some(probe) = args.probe {
        probe::answer(match probe {
            Probe::Itt => itt::probe,
            Probe::CudaDriver => cuda::probe_driver,
            Probe::CudaRuntimes => cuda::probe_runtimes,
        });
    }
    let in_question = match args.tool {
        Some(tool) => vec![tool],
        None => Tool::ALL.iter().copied().filter(|tool| tool.find().is_some()).collect(),
    };
    let rows: Vec<_> = checks()
        .filter(|check| args.tool.is_none_or(|tool| check.tools.contains(&tool)))
        .map(|check| {
            let diagnosis = (check.run)();
            Row { check, status: diagnosis.status(&in_question), diagnosis }
        })
        .collect();
    let blocked: Vec<_> = in_question
        .into_iter()
        .filter(|&tool| rows.iter().any(|row| row.diagnosis.status(&[tool]) == Status::Failure))
        .map(Tool::name)
        .collect();

    let printed = if args.json { print_json(&rows, &blocked) } else { print_text(&rows, &blocked) };
    match printed {
        // `doctor | head` keeps its verdict.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ if blocked.is_empty() => Ok(ExitCode::SUCCESS),
        _ => Ok(ExitCode::FAILURE),
    }
}

struct Row {
    check: &'static Check,
    diagnosis: Diagnosis,
    status: Status,
}

fn print_text(rows: &[Row], blocked: &[&str]) -> io::Result<()> {
    let mut out = terminal::stdout();
    let width = rows.iter().map(|row| row.check.name.len()).max().unwrap_or(0);
    let labels = rows.iter().map(|row| row.status.label().len()).max().unwrap_or(0);
    for Row { check, diagnosis, status } in rows {
        let (style, label, detail) = (status.style(), status.label(), escape(&diagnosis.detail));
        writeln!(out, "{style}{label:labels$}{style:#}  {:width$}  {detail}", check.name)?;
        if let Some(fix) = diagnosis.fix() {
            writeln!(out, "{:labels$}  {:width$}  Fix: {}", "", "", escape(fix))?;
        }
    }
    match blocked {
        [] => writeln!(out, "\nFound nothing that blocks a run."),
        _ => writeln!(out, "\nBlocked: {}. Fix the failures above.", blocked.join(", ")),
    }
}

fn print_json(rows: &[Row], blocked: &[&str]) -> io::Result<()> {
    let check = |Row { check, diagnosis, status }: &Row| {
        json!({
            "name": check.name,
            "status": if *status == Status::Unknown { "unknown" } else { status.label() },
            "tools": check.tools.iter().map(|tool| tool.name()).collect::<Vec<_>>(),
            "detail": diagnosis.detail,
            "fix": diagnosis.fix(),
        })
    };
    let checks: Vec<_> = rows.iter().map(check).collect();
    writeln!(io::stdout(), "{:#}", json!({ "blocked": blocked, "checks": checks }))
}
