//! The text report on one or more journals.

#![forbid(unsafe_code)]

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use super::ending::Ending;
use super::escape::escape;
use super::model::{Fate, Journal, Losses, OpenScope, Total};

/// How each process ended, where its threads were, and one table by name for all of them.
///
/// `Display` prints it with control characters escaped; `{:#}` adds a terminal's colours. The
/// wording may change between releases.
#[derive(Debug)]
#[non_exhaustive]
pub struct Summary<'a> {
    journals: &'a [Journal],
    /// The totals of all the journals, the most self time first.
    pub totals: Vec<Total>,
}

const BOLD: &str = "1";
const RED: &str = "1;31";
const GREEN: &str = "32";
const YELLOW: &str = "33";
const CYAN: &str = "36";

/// A longer list of scopes, ranges or ranks is cut down to this.
const LISTED: usize = 16;

impl<'a> Summary<'a> {
    /// Merges the journals' totals.
    pub fn new(journals: &'a [Journal]) -> Self {
        let add = |sum: Vec<Total>, journal: &Journal| {
            Total::merge(sum.into_iter().chain(journal.totals.iter().cloned()).collect())
        };
        Self { journals, totals: journals.iter().fold(Vec::new(), add) }
    }

    /// In a long list of processes, the few that matter are easy to miss.
    fn write_verdict(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut died: Vec<_> = self.journals.iter().filter(|it| has_died(it.fate)).collect();
        // A launcher kills the other ranks when one dies, so the first is the likely cause.
        died.sort_by_key(|journal| journal.started + journal.duration);
        let order = if died.len() > 1 { ", in this order" } else { "" };
        if self.journals.len() > 1 && !died.is_empty() {
            let heading =
                format!("{} of {} processes died{order}:", died.len(), self.journals.len());
            writeln!(
                f,
                "{} {}",
                paint(f, RED, heading),
                list(died.iter().copied().map(Who), died.len())
            )?;
        }
        let ranks = self.journals.iter().filter_map(|journal| journal.rank);
        let count = ranks.clone().map(|(_, count)| count).max().unwrap_or(0);
        let found: BTreeSet<_> = ranks.map(|(rank, _)| rank).filter(|&it| it < count).collect();
        if self.journals.len() > 1 && found.len() < count as usize {
            let missing = (0..count).filter(|rank| !found.contains(rank));
            writeln!(f, "Ranks with no journal: {}", list(missing, count as usize - found.len()))?;
        }
        Ok(())
    }

    fn write_table(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let scopes = || self.totals.iter().filter(|total| total.count > 0);
        let Some(most) = scopes().map(|total| total.count).max() else {
            return write!(f, "\nNo scope has ended.");
        };
        let width = most.to_string().len().max(5);
        let heading = format!(
            "{:>width$} {:>9} {:>9} {:>9} {:>9} {:>6} {:10}  name",
            "count", "total", "self", "mean", "longest", "share", ""
        );
        write!(f, "\n{}", paint(f, BOLD, heading))?;
        let all: f64 = scopes().map(|total| total.self_time.as_secs_f64()).sum();
        for total in scopes() {
            write!(f, "\n{:>width$}", total.count)?;
            for time in [total.total, total.self_time, total.mean(), total.longest] {
                write!(f, " {:>9}", brief(time))?;
            }
            let share = total.self_time.as_secs_f64() / all.max(f64::MIN_POSITIVE);
            let (bar, name) = (paint(f, CYAN, bar(share)), escape(&total.name));
            write!(f, " {:>5.1}% {bar}  {name}", 100.0 * share)?;
        }
        Ok(())
    }

    fn write_tally(&self, f: &mut Formatter<'_>, what: &str, of: fn(&Total) -> u64) -> fmt::Result {
        let Some(most) = self.totals.iter().map(of).max().filter(|&most| most > 0) else {
            return Ok(());
        };
        let width = most.to_string().len().max(5);
        write!(f, "\n\n{}", paint(f, BOLD, format!("{:>width$}  {what}", "count")))?;
        let mut used = self.totals.iter().filter(|total| of(total) > 0);
        used.try_for_each(|total| write!(f, "\n{:>width$}  {}", of(total), escape(&total.name)))
    }
}

impl Display for Summary<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.journals.iter().try_for_each(|journal| write_process(f, journal))?;
        self.write_verdict(f)?;
        self.write_table(f)?;
        self.write_tally(f, "mark", |total| total.marks)?;
        self.write_tally(f, "counter", |total| total.samples)
    }
}

impl Display for Journal {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Summary::new(std::slice::from_ref(self)).fmt(f)
    }
}

fn has_died(fate: Fate) -> bool {
    use Ending::{Detached, Exited, Finished};
    !matches!(
        fate,
        Fate::Running | Fate::Unknown | Fate::Ended(Finished | Detached | Exited(None | Some(0)))
    )
}

fn write_process(f: &mut Formatter<'_>, journal: &Journal) -> fmt::Result {
    let rank = journal.rank.map(|(rank, count)| format!("rank {rank} of {count}, "));
    let colour = match journal.fate {
        fate if has_died(fate) => RED,
        Fate::Ended(_) => GREEN,
        _ => YELLOW,
    };
    let program = paint(f, BOLD, escape(&journal.program));
    let (rank, pid, host) = (rank.unwrap_or_default(), journal.pid, escape(&journal.host));
    let (fate, duration) = (paint(f, colour, journal.fate), brief(journal.duration));
    writeln!(f, "{program} ({rank}pid {pid} on {host}): {fate} after {duration}")?;

    let tense = if journal.fate == Fate::Running { "is" } else { "was" };
    for thread in journal.threads.iter().filter(|thread| !thread.open.is_empty()) {
        let gap = if thread.name.is_empty() { "" } else { " " };
        writeln!(f, "  thread {}{gap}{} {tense} inside", thread.os_id, escape(&thread.name))?;
        write_open(f, &thread.open, journal.duration)?;
    }
    if !journal.open_ranges.is_empty() {
        writeln!(f, "  open ranges")?;
        write_open(f, &journal.open_ranges, journal.duration)?;
    }
    if journal.losses != Losses::default() {
        writeln!(f, "  {}", journal.losses)?;
    }
    let warning = paint(f, YELLOW, "warning:");
    journal.damage.iter().try_for_each(|damage| writeln!(f, "  {warning} {damage}"))
}

/// One line for each run of one name, and both ends of a long list.
fn write_open(f: &mut Formatter<'_>, open: &[OpenScope], now: Duration) -> fmt::Result {
    let runs: Vec<_> = open.chunk_by(|a, b| a.name == b.name).collect();
    let hidden = LISTED / 2..runs.len().saturating_sub(LISTED / 2);
    for (index, run) in runs.iter().enumerate() {
        if !hidden.contains(&index) {
            let times = if run.len() > 1 { format!(" ({} times)", run.len()) } else { "".into() };
            let age = brief(now.saturating_sub(run[0].start));
            writeln!(f, "  {age:>9}  {}{times}", paint(f, BOLD, escape(&run[0].name)))?;
        } else if index == hidden.start {
            let count: usize = runs[hidden.clone()].iter().map(|run| run.len()).sum();
            writeln!(f, "  {:>9}  and {count} more", "...")?;
        }
    }
    Ok(())
}

fn list(items: impl Iterator<Item = impl Display>, count: usize) -> String {
    let mut items: Vec<_> = items.take(LISTED).map(|item| item.to_string()).collect();
    items.extend((count > LISTED).then(|| format!("and {} more", count - LISTED)));
    items.join(", ")
}

/// Three digits and a unit.
fn brief(time: Duration) -> String {
    let seconds = time.as_secs_f64();
    let units = [(1e-9, 999.5, "ns"), (1e-6, 999.5, "µs"), (1e-3, 999.5, "ms"), (1.0, 120.0, "s")];
    let mut units = units.into_iter().chain([(60.0, 120.0, "min"), (3600.0, 100.0, "h")]);
    let fitting = units.find(|&(size, most, _)| seconds / size < most);
    let (size, _, unit) = fitting.unwrap_or((86_400.0, 0.0, "d"));
    let value = seconds / size;
    let digits = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.*} {unit}", if unit == "ns" { 0 } else { digits })
}

/// Ten columns, from the two blocks that every console font has.
fn bar(share: f64) -> String {
    let halves = (20.0 * share).round() as usize;
    format!("{:10}", "█".repeat(halves / 2) + &"▌".repeat(halves % 2))
}

struct Who<'a>(&'a Journal);

impl Display for Who<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0.rank {
            Some((rank, _)) => write!(f, "rank {rank}"),
            None => write!(f, "pid {}", self.0.pid),
        }
    }
}

/// Coloured under `{:#}`.
fn paint(f: &Formatter<'_>, colour: &str, text: impl Display) -> String {
    if f.alternate() { format!("\x1b[{colour}m{text}\x1b[0m") } else { text.to_string() }
}
