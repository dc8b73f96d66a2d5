//! Each profiler's command line, and the environment that connects the guards to it.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};

use super::results::Results;
use crate::tool::Tool;

pub struct Plan {
    pub environment: Vec<(&'static str, OsString)>,
    pub profiler: Option<Profiler>,
}

pub struct Profiler {
    pub tool: Tool,
    pub executable: PathBuf,
    /// Everything before the program.
    pub arguments: Vec<OsString>,
    /// Where its messages go.
    pub log: PathBuf,
    /// The FIFOs to make for it.
    pub fifos: Vec<PathBuf>,
    /// The file for its standard output, if that is its data.
    pub data: Option<PathBuf>,
}

/// The two FIFOs through which the program steers perf.
pub struct Fifos([PathBuf; 2]);

impl Fifos {
    pub fn inside(folder: &Path) -> Self {
        let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.into());
        Self([folder.join("ctl"), folder.join("ack")])
    }

    fn list(&self) -> OsString {
        [self.0[0].as_os_str(), self.0[1].as_os_str()].join(OsStr::new(","))
    }
}

/// The words we pass, unless the user passes an option of one of these names.
type Usual = (&'static [&'static str], &'static [&'static str]);

fn usual_arguments(tool: Tool) -> &'static [Usual] {
    match tool {
        Tool::Nsys => &[
            (&[], &["profile"]),
            (&["t", "trace"], &["--trace=cuda,nvtx"]),
            (&["c", "capture-range"], &["--capture-range=nvtx"]),
            (&["c", "capture-range", "p", "nvtx-capture"], &["--nvtx-capture=profguard"]),
            // By default nsys kills the program when the first capture ends.
            (&["c", "capture-range", "capture-range-end"], &["--capture-range-end=repeat"]),
        ],
        Tool::Ncu => &[
            (&["profile-from-start"], &["--profile-from-start=off"]),
            (&["target-processes"], &["--target-processes=all"]),
            (&["nvtx"], &["--nvtx"]),
        ],
        Tool::Vtune => &[
            (&["c", "collect", "collect-with"], &["-collect", "hotspots"]),
            (&["start-paused"], &["-start-paused"]),
            (&["data-limit", "ring-buffer"], &["-data-limit=0"]),
            #[cfg(unix)]
            (&["run-pass-thru"], &["-run-pass-thru=--no-altstack"]),
            #[cfg(windows)]
            (&["return-app-exitcode"], &["-return-app-exitcode"]),
        ],
        Tool::Perf => &[(&[], &["record"]), (&["D", "delay"], &["--delay=-1"])],
        Tool::Uprof => &[
            (&[], &["collect"]),
            (&["config", "e", "event"], &["--config", "tbp"]),
            (&["start-paused"], &["--start-paused"]),
        ],
    }
}

/// The first of the user's arguments that is an option of one of these names.
fn given<'a>(tool: Tool, extra: &'a [OsString], names: &[&str]) -> Option<&'a OsString> {
    extra.iter().find(|argument| {
        let argument = argument.to_string_lossy();
        let Some(option) = argument.strip_prefix('-') else { return false };
        let name = option.trim_start_matches('-').split('=').next().unwrap_or_default();
        // As in `-tnvtx`. VTune's long options have one dash too.
        let short = option.get(..1).filter(|_| tool != Tool::Vtune);
        names.contains(&name) || short.is_some_and(|letter| names.contains(&letter))
    })
}

/// Refuses what could only fail, or put results where they might replace earlier ones.
pub fn check(tool: Tool, extra: &[OsString]) -> anyhow::Result<()> {
    ensure!(tool != Tool::Perf || cfg!(target_os = "linux"), tool.how_to_obtain());
    let output: &[&str] = match tool {
        Tool::Nsys | Tool::Perf => &["o", "output"],
        Tool::Ncu => &["o", "export"],
        Tool::Vtune => &["r", "result-dir"],
        Tool::Uprof => &["o", "output-dir"],
    };
    if let Some(option) = given(tool, extra, output) {
        let option = option.display();
        bail!("`run` chooses {tool}'s output itself. Instead of -X {option}, pass --output DIR.");
    }
    ensure!(
        !extra.iter().any(|argument| argument == "--"),
        "-X needs a value: one argument for {tool}, as in -X --verbose"
    );
    Ok(())
}

impl Plan {
    pub fn new(
        results: &Results,
        fifos: &Fifos,
        tool: Option<Tool>,
        extra: &[OsString],
    ) -> anyhow::Result<Self> {
        // Absolute, because the program may change its folder.
        let journal = std::path::absolute(results.journal())?;
        let mut environment = vec![("PROFGUARD_JOURNAL", journal.into())];
        let Some(tool) = tool else { return Ok(Self { environment, profiler: None }) };
        check(tool, extra)?;
        environment.extend(backends_for(tool).map(|list| ("PROFGUARD_BACKENDS", list)));

        let usual = usual_arguments(tool).iter();
        let usual = usual.filter(|(names, _)| given(tool, extra, names).is_none());
        let mut profiler = Profiler {
            tool,
            executable: tool.executable().into(),
            arguments: usual.flat_map(|(_, words)| words.iter().map(Into::into)).collect(),
            log: results.folder.join(format!("{tool}.log")),
            fifos: Vec::new(),
            data: None,
        };
        let output = results.folder.join(tool.name());
        let own: [OsString; 2] = match tool {
            Tool::Nsys => ["--output".into(), without_macros(&output)?],
            Tool::Ncu => ["--export".into(), without_macros(&output)?],
            Tool::Vtune => ["-result-dir".into(), output.into()],
            Tool::Uprof => ["--output-dir".into(), output.into()],
            Tool::Perf => {
                ensure!(
                    !fifos.0[0].to_string_lossy().contains(','),
                    "perf cannot use {}, which has a comma. Choose another --output.",
                    fifos.0[0].display()
                );
                environment.push(("PROFGUARD_PERF", fifos.list()));
                profiler.fifos = fifos.0.to_vec();
                // Pipe mode has no header to write last, so the file survives perf's own death.
                profiler.data = Some(output.with_extension("data"));
                let control = [OsStr::new("--control=fifo:"), &fifos.list()].join(OsStr::new(""));
                [control, "--output=-".into()]
            }
        };
        profiler.arguments.extend(own.into_iter().chain(extra.iter().cloned()));
        if matches!(tool, Tool::Vtune | Tool::Perf) {
            profiler.arguments.push("--".into());
        }
        Ok(Self { environment, profiler: Some(profiler) })
    }
}

/// NVIDIA's tools expand `%p` and its kin in a report's path.
fn without_macros(path: &Path) -> anyhow::Result<OsString> {
    match path.to_str() {
        Some(path) => Ok(path.replace('%', "%%").into()),
        None => bail!("{} is not UTF-8. Choose another --output.", path.display()),
    }
}

/// A new `PROFGUARD_BACKENDS`, if the tool's backend would be off without one.
fn backends_for(tool: Tool) -> Option<OsString> {
    let needed = match tool {
        Tool::Nsys => "nvtx",
        Tool::Ncu => "cuda",
        Tool::Vtune => "itt",
        Tool::Perf | Tool::Uprof => tool.name(),
    };
    let chosen = std::env::var("PROFGUARD_BACKENDS").unwrap_or_default();
    let mut names: Vec<_> = chosen.split(',').map(str::trim).filter(|it| !it.is_empty()).collect();
    // uProf's is opt-in, because its calls are undefined without `--start-paused`.
    let on_by_default = names.is_empty() && tool != Tool::Uprof;
    if on_by_default || names.iter().any(|name| name.eq_ignore_ascii_case(needed)) {
        return None;
    }
    names.push(needed);
    Some(names.join(",").into())
}
