//! What `run` says at the end: what went wrong, where the results are and how to open them.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use profguard::journal::{Event, EventKind, Journal};

use super::completion::Completion;
use super::plan::{Plan, Profiler};
use super::results::{Results, entries};
use super::shell;
use crate::tool::{self, Tool};
use crate::{explain, terminal};

impl Results {
    /// Returns whether the profiler did its part.
    pub(super) fn summarise(&self, plan: &Plan, completion: &Completion) -> bool {
        if completion.cancelled {
            terminal::note("interrupted before the program started");
            return true;
        }
        let mut journals = entries(&self.journal());
        journals.retain(|path| path.extension().is_some_and(|end| end == "pgj"));
        let guarded = !journals.is_empty();
        let failed =
            completion.program.is_none() || completion.tool.is_some_and(|it| !it.success());
        // On Windows the status of a program that never ran is the profiler's.
        let doubtful = plan.profiler.is_some() && completion.tool.is_none();
        let ran = completion.program.is_some_and(|status| status.success() || !doubtful);
        let mut commands = Vec::new();
        if let Some(profiler) = &plan.profiler {
            if failed {
                report_failure(profiler, completion);
            }
            if failed || guarded || !ran {
                explain_log(&profiler.log);
            }
            commands = self.commands_to_open(profiler.tool);
            if commands.is_empty() && guarded && !failed {
                let (tool, log) = (profiler.tool, profiler.log.display());
                terminal::warning(format_args!(
                    "{tool} wrote no result. Its messages are in {log}"
                ));
            }
        }
        if guarded {
            if journals.iter().all(|journal| never_collected(journal)) {
                terminal::warning(
                    "the session never began to collect, so the results are empty.\nIf it starts \
                     paused, hold a profguard::capture(). Check its delay, steps and ranks too.",
                );
            }
            commands.push(format!("profguard report {}", quote(&self.journal())));
        } else if ran {
            warn_of_no_guard(plan);
        }

        if commands.is_empty() || completion.program.is_none() {
            self.remove_if_empty();
        } else {
            let (folder, commands) = (self.folder.display(), commands.join("\n  "));
            terminal::note(format_args!(
                "the results are in {folder}. Open them with:\n  {commands}"
            ));
        }
        !failed
    }

    fn commands_to_open(&self, tool: Tool) -> Vec<String> {
        let (suffix, viewers): (_, &[&str]) = match tool {
            Tool::Nsys => (".nsys-rep", &["nsys-ui", "nsys stats"]),
            Tool::Ncu => (".ncu-rep", &["ncu-ui", "ncu --import"]),
            Tool::Vtune => ("", &["vtune-gui", "vtune -report hotspots -result-dir"]),
            Tool::Perf => ("perf.data", &["perf report -i"]),
            Tool::Uprof => ("", &["AMDuProfCLI report -i"]),
        };
        let mut found = match tool {
            Tool::Uprof => entries(&self.folder.join(tool.name())),
            _ => entries(&self.folder),
        };
        found.retain(|path| match suffix {
            "" => path.is_dir() && *path != self.journal(),
            _ => {
                path.to_string_lossy().ends_with(suffix)
                    && path.metadata().is_ok_and(|it| it.len() > 0)
            }
        });
        found.sort_by_key(|path| tool::numbers(path.as_os_str()));
        let Some(first) = found.first() else { return Vec::new() };
        let more = match found.len() {
            1 => String::new(),
            count => format!("  # the first of {count}"),
        };
        viewers.iter().map(|viewer| format!("{viewer} {}{more}", quote(first))).collect()
    }
}

fn quote(path: &Path) -> String {
    String::from_utf8_lossy(&shell::quote(path)).into_owned()
}

/// False if in doubt.
fn never_collected(journal: &Path) -> bool {
    let Ok(journal) = Journal::open(journal) else { return false };
    let is_off = |event: std::io::Result<Event>| {
        event.is_ok_and(|it| it.kind == EventKind::Collection(false))
    };
    journal.damage.is_empty() && journal.events().is_ok_and(|mut events| events.all(is_off))
}

fn warn_of_no_guard(plan: &Plan) {
    let consequence = match &plan.profiler {
        Some(profiler) => format!("nothing told {} to start collecting", profiler.tool),
        None => "nothing was recorded".into(),
    };
    let off = std::env::var("PROFGUARD").is_ok_and(|it| it.trim().eq_ignore_ascii_case("off"));
    let advice = match off {
        true => "PROFGUARD=off is set: unset it.",
        false => {
            "Put `let _session = profguard::Session::start()?;` first in main, and build without \
             the `off` feature."
        }
    };
    terminal::warning(format_args!(
        "the program started no profguard session, so {consequence}.\n{advice}"
    ));
}

fn report_failure(profiler: &Profiler, completion: &Completion) {
    let (tool, log) = (profiler.tool, profiler.log.display());
    let status = completion.tool.map(|status| format!(" ({status})")).unwrap_or_default();
    let what =
        if completion.program.is_some() { "failed" } else { "did not run the program to its end" };
    terminal::error(format_args!(
        "{tool} {what}{status}. Try `profguard doctor {tool}`. From {log}:{}",
        excerpt(&profiler.log).unwrap_or_default()
    ));
}

/// A short log whole, or both ends of a long one: a usage error comes first, other errors last.
fn excerpt(log: &Path) -> std::io::Result<String> {
    const END: u64 = 1000;
    let mut file = File::open(log)?;
    let mut bytes = Vec::new();
    if file.metadata()?.len() > 2 * END {
        (&file).take(END).read_to_end(&mut bytes)?;
        bytes.extend(b"\n...\n");
        file.seek(SeekFrom::End(-(END as i64)))?;
    }
    file.take(2 * END).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    // A progress bar redraws its line after each carriage return.
    let lines = text.lines().filter_map(|line| line.rsplit('\r').find(|it| !it.trim().is_empty()));
    Ok(lines.map(|line| format!("\n  {}", line.replace('\t', "    "))).collect())
}

/// Some failures, such as VTune's data limit, leave the tool's status at 0.
fn explain_log(log: &Path) {
    if let Ok(findings) = File::open(log).and_then(explain::scan) {
        let _ = explain::print(&mut terminal::stderr(), &findings);
    }
}
