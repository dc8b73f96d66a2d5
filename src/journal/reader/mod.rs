//! Opens a journal. Time and memory are bounded by the file's real size, whatever it claims.

#![forbid(unsafe_code)]

mod events;
mod scan;
mod source;

use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::ending::Ending;
use super::format::{self, BLOCK, Layout, header};
use super::model::{Fate, Journal, Losses, OpenScope, Thread, Total};
use super::os;
use super::scale::Scale;
use super::timeline::{Names, Timeline};
use scan::{Open, Scan};
use source::{Source, invalid, text};

/// A writer on another host that has been silent for this long is taken to be gone.
const SILENCE: Duration = Duration::from_secs(120);

impl Journal {
    /// Reads everything but the events, which [`events`](Self::events) streams.
    ///
    /// A truncated or damaged journal opens with what is sound, and says so in
    /// [`damage`](Self::damage).
    ///
    /// # Errors
    /// If the file cannot be read, or with [`io::ErrorKind::InvalidData`] if it is no journal of a
    /// version that this release knows. The message leaves the path to the caller.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let source = Source::open(path)?;
        check_identity(&source.words(0..BLOCK)?, &source)?;
        // The lock comes first: a process that ends in between has then recorded its ending.
        let locked = os::is_locked(path);
        let head = source.words(0..BLOCK)?;

        let mut damage = Vec::new();
        let layout = layout(&head, &source, &mut damage)?;
        let scale = scale(&head, &mut damage);
        let mut scan = Scan::new(&source, &layout, scale);
        scan.read_blocks()?;
        let (ranges, switches) = (scan.read_ranges()?, scan.read_switches()?);
        let modules = scan.read_modules()?;
        let ending = ending(&head, &scale, &mut scan);
        let (names, unsound_names) = source.table(&layout.names)?;
        let names = Names::new(names);

        let host = text(&head[header::HOST]);
        let started = SystemTime::UNIX_EPOCH + Duration::from_nanos(head[header::START_UNIX_NANOS]);
        let locked = locked.filter(|_| head[header::FLAGS] & header::LOCKED != 0);
        let fate = fate(ending, locked, &host, started + scan.latest);
        // A block that changes while it is read looks damaged, and is not.
        let unsound = scan.unsound + unsound_names;
        if unsound > 0 && locked != Some(true) {
            let records = if unsound == 1 { "record was" } else { "records were" };
            damage.push(format!("{unsound} damaged {records} left out"));
        }

        let named = |open: Vec<Open>| {
            let scope = |(name, start)| OpenScope { name: names.get(name).clone(), start };
            open.into_iter().map(scope).collect()
        };
        let threads = scan.threads.into_values();
        let totals = scan.totals.into_iter();
        let totals = totals.map(|(name, total)| Total { name: names.get(name).clone(), ..total });
        let rank = head[header::RANK];
        Ok(Self {
            path: path.to_owned(),
            host,
            program: text(&head[header::PROGRAM]),
            pid: head[header::PID] as u32,
            rank: (rank != 0).then_some((rank as u32, (rank >> 32) as u32)),
            started,
            duration: scan.latest,
            fate,
            threads: threads.map(|(thread, open)| Thread { open: named(open), ..thread }).collect(),
            open_ranges: named(ranges),
            totals: Total::merge(totals.collect()),
            modules,
            event_count: scan.events + switches.len() as u64,
            losses: Losses {
                overwritten: head[header::OVERWRITTEN],
                dropped: head[header::DROPPED],
            },
            damage,
            timeline: Timeline { scale, names, blocks: scan.blocks, switches },
        })
    }
}

fn check_identity(head: &[u64], source: &Source) -> io::Result<()> {
    let problem = match (head[header::MAGIC], head[header::VERSION]) {
        (0, _) if source.bytes.is_multiple_of(format::BLOCK_BYTES) => {
            "the file is empty: it is no journal, or its process was still creating it".into()
        }
        (magic, _) if magic != format::MAGIC => {
            "not a profguard journal; give a .pgj file, or the folder that holds them".into()
        }
        _ if !source.has(BLOCK) => {
            format!(
                "the journal is cut off in its header, at {} bytes; copy it again",
                source.bytes
            )
        }
        (_, format::VERSION) => return Ok(()),
        (_, version) => format!(
            "the journal has format version {version} and this release reads version {}; \
             update profguard",
            format::VERSION
        ),
    };
    Err(invalid(problem))
}

fn layout(head: &[u64], source: &Source, damage: &mut Vec<String>) -> io::Result<Layout> {
    let mut sizes = [head[header::SIZE], source.bytes];
    if format::checksum(&head[..header::CHECKSUM]) != head[header::CHECKSUM] {
        damage.push("the header is damaged, so the process and its times may be wrong".into());
        sizes.reverse();
    }
    let found = sizes.into_iter().find_map(|size| Some((size, Layout::new(size)?)));
    let (size, layout) = found.ok_or_else(|| {
        invalid("the journal's header is damaged and its size is unknown; copy it again")
    })?;
    if source.bytes < size {
        damage.push(format!(
            "the file is cut off at {} of {size} bytes, so totals and events may be missing",
            source.bytes
        ));
    }
    Ok(layout)
}

fn scale(head: &[u64], damage: &mut Vec<String>) -> Scale {
    let number = head[header::CALIBRATION];
    Scale::new(head, number).or_else(|| Scale::new(head, number ^ 1)).unwrap_or_else(|| {
        damage.push("the clock's rate is damaged, so times are right only in proportion".into());
        Scale::guess(head)
    })
}

fn ending(head: &[u64], scale: &Scale, scan: &mut Scan) -> Option<Ending> {
    let place = header::ending(Some(head[header::ENDING]).filter(|&number| number != 0)?);
    let ending = Ending::decode([head[place], head[place + 1]]);
    scan.checked(ending.and(scale.time(head[place + 2])));
    ending
}

fn fate(ending: Option<Ending>, locked: Option<bool>, host: &str, seen: SystemTime) -> Fate {
    // Some cluster file systems keep their locks to one host.
    let is_silent = || seen.elapsed().is_ok_and(|silence| silence > SILENCE);
    match (ending, locked) {
        (Some(ending), _) => Fate::Ended(ending),
        (None, Some(true)) => Fate::Running,
        (None, Some(false)) if host == os::host() || is_silent() => Fate::Vanished,
        (None, _) => Fate::Unknown,
    }
}
