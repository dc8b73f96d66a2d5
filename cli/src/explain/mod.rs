//! `profguard explain`: the causes behind a profiler's failure message.

mod rules;
mod scan;

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;

use crate::doctor;
use crate::terminal::{self, BAD, BOLD, DIM};
use rules::Certainty;
pub use scan::{Finding, scan};

/// Name the likely causes of a profiler's failure, from its log
///
/// Prints nothing for a log with no known failure. The log may have any size and encoding.
#[derive(clap::Args)]
pub struct Args {
    /// What the profiler printed [default: standard input]
    log: Option<PathBuf>,
}

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    let (name, findings) = match args.log.filter(|log| log != Path::new("-")) {
        Some(log) => (log.display().to_string(), File::open(&log).and_then(read)),
        None => {
            if io::stdin().is_terminal() {
                let end = if cfg!(windows) { "Ctrl-Z and Enter" } else { "Ctrl-D" };
                terminal::note(format_args!("paste the profiler's output, then press {end}"));
            }
            ("standard input".into(), read(io::stdin()))
        }
    };
    match findings.with_context(|| format!("cannot read {name}"))? {
        None => terminal::note(format_args!(
            "{name} is empty. Profilers write their errors to standard error: save it with 2>&1."
        )),
        Some(findings) => print(&mut terminal::stdout(), &findings)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// The findings, or `None` for an empty log.
fn read(log: impl Read) -> io::Result<Option<Vec<Finding>>> {
    let mut log = BufReader::new(log);
    if log.fill_buf()?.is_empty() { Ok(None) } else { scan(log).map(Some) }
}

/// Prints each finding's causes, with what `doctor` says about them on this machine.
pub fn print(out: &mut impl Write, findings: &[Finding]) -> io::Result<()> {
    for (index, Finding { rule, line, message }) in findings.iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        writeln!(out, "{BAD}{}{BAD:#}", rule.title)?;
        writeln!(out, "  line {line}: {message}")?;
        for (number, cause) in (1..).zip(rule.causes) {
            let certainty = match cause.certainty {
                Certainty::Certain => "Certain",
                Certainty::Likely => "Likely",
                Certainty::Possible => "Possible",
            };
            writeln!(out, "  {number}. {BOLD}{certainty}:{BOLD:#} {}", cause.what)?;
            writeln!(out, "     Fix: {}", cause.fix)?;
            for check in doctor::checks().filter(|check| cause.checks.contains(&check.name)) {
                let diagnosis = (check.run)();
                let status = diagnosis.status(&[rule.tool]);
                let (style, detail) = (status.style(), terminal::escape(&diagnosis.detail));
                let (name, label) = (check.name, status.label());
                writeln!(out, "     On this machine, {name}: {style}{label}{style:#}: {detail}")?;
            }
        }
        writeln!(out, "  {DIM}Source: {}{DIM:#}", rule.sources.join("; "))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::rules::RULES;

    const MANUAL: &str = include_str!("../../../docs/doctor.md");

    #[test]
    fn every_rule_has_a_source_and_its_surest_cause_first() {
        for rule in RULES {
            assert!(!rule.sources.is_empty() && !rule.causes.is_empty(), "{}", rule.title);
            assert!(rule.causes.is_sorted_by_key(|cause| cause.certainty), "{}", rule.title);
        }
    }

    /// The manual lists the checks of all systems; this build has those of one.
    #[test]
    fn the_manual_has_every_check_that_exists_or_that_a_rule_names() {
        let named = RULES.iter().flat_map(|rule| rule.causes).flat_map(|cause| cause.checks);
        for name in named.copied().chain(crate::doctor::checks().map(|check| check.name)) {
            assert!(MANUAL.contains(&format!("`{name}`")), "{name}");
        }
    }
}
