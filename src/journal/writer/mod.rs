//! Writes a journal in place, through a shared mapping.
//!
//! The process may die between any two instructions. So every record is written first, and then
//! made valid by one store of one word.
//!
//! Anyone may change the file meanwhile. So no place is ever taken from it: what is read back can
//! spoil the journal's numbers, but cannot lead a write astray.

pub(super) mod clock;
mod counter;
mod file;
#[cfg_attr(unix, path = "mapping_unix.rs")]
#[cfg_attr(windows, path = "mapping_windows.rs")]
mod mapping;
mod pool;
mod slot;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;
mod thread;
mod word;

pub(crate) use file::JournalFile;
#[cfg(unix)]
pub(crate) use mapping::recover_from_fault;
pub(crate) use thread::ThreadWriter;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, fence};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use super::format::{self, BLOCK, BLOCK_BYTES, Layout, OPEN_RANGE, Table, header, key};
use super::{Ending, Losses, os};
use crate::sys;
use clock::{Calibration, Clock};
use mapping::Mapping;
use pool::{Claim, Pool};
use slot::Seat;

pub(crate) const MIN_SIZE: u64 = format::SMALLEST_FILE;
pub(crate) const MAX_SIZE: u64 = if usize::BITS < 64 { 1 << 30 } else { format::LARGEST_FILE };
/// An id that `Writer::name` never returns.
pub(crate) const NO_NAME: u32 = format::MAX_NAMES as u32 - 1;
pub(crate) const DEFAULT_SIZE: u64 = 64 << 20;

/// The parts of a journal that all threads share. Only `create` locks or allocates.
pub(crate) struct Writer {
    clock: Arc<Clock>,
    map: Mapping,
    layout: Layout,
    file: Arc<JournalFile>,
    /// Apart from the rest, so that a claim does not evict the clock from other cores' caches.
    pool: Apart<Pool>,
    seats: Box<[Seat]>,
    names: Filled,
    modules: Filled,
    switches: AtomicU64,
    calibrating: AtomicBool,
    closed: AtomicBool,
    lock: Mutex<Option<system::Lock>>,
}

#[repr(align(128))]
struct Apart<T>(T);

/// How much of a table is taken.
#[derive(Default)]
struct Filled {
    entries: AtomicU64,
    words: AtomicU64,
}

impl Writer {
    /// Makes the folder and a new file in it. `rank` is the rank and the number of ranks.
    pub(crate) fn create(dir: &Path, size: u64, rank: Option<(u32, u32)>) -> io::Result<Self> {
        Self::with_clock(dir, size, rank, clock::counter_is_trusted())
    }

    pub(super) fn with_clock(
        dir: &Path,
        size: u64,
        rank: Option<(u32, u32)>,
        use_counter: bool,
    ) -> io::Result<Self> {
        let size = size - size % BLOCK_BYTES;
        let layout = Layout::new(size).filter(|_| size <= MAX_SIZE).ok_or_else(|| {
            let message = format!("a journal takes from {MIN_SIZE} to {MAX_SIZE} bytes");
            io::Error::new(io::ErrorKind::InvalidInput, message)
        })?;
        let host = os::host();
        std::fs::create_dir_all(dir)?;
        let (file, path) = create_file(dir, &host, rank)?;
        let prepare = || {
            system::reserve(&file, size)?;
            let map = Mapping::new(&file)?;
            // What the pool and the seats take from the heap.
            sys::ensure_room(layout.block_count() + Pool::MOST_THREADS * size_of::<Seat>())?;
            io::Result::Ok((map, system::Location::of(&file, &path)?))
        };
        let (map, location) = prepare().inspect_err(|_| drop(std::fs::remove_file(&path)))?;
        let (pool, lock) = (Pool::new(&layout), system::lock(file, &location));
        let clock = Arc::new(Clock::new(use_counter));
        let head = header_words(&clock, size, &host, rank, lock.is_some());
        let writer = Self {
            lock: Mutex::new(lock),
            seats: (0..pool.most_threads()).map(|_| Seat::default()).collect(),
            pool: Apart(pool),
            map,
            layout,
            file: Arc::new(JournalFile::new(path, location, &head, clock.clone())),
            names: Filled::default(),
            modules: Filled::default(),
            switches: AtomicU64::new(0),
            calibrating: AtomicBool::new(false),
            closed: AtomicBool::new(false),
            clock,
        };
        writer.name(format::OTHER_NAMES.1);
        writer.name(format::STEP_NAME.1);
        writer.publish(writer.clock.latest());
        // Backwards, so that the magic number comes last.
        head.iter().enumerate().rev().for_each(|(place, &word)| writer.store(place, word));
        Ok(writer)
    }

    pub(crate) fn file(&self) -> Arc<JournalFile> {
        self.file.clone()
    }

    /// Ends the recording and parts from the file, which can then do the process no harm. Threads
    /// may still be writing. Neither blocks nor allocates.
    pub(crate) fn close(&self) {
        self.closed.store(true, Release);
        self.map.release_file();
        drop(self.lock.try_lock().map(|mut lock| lock.take()));
    }

    /// Whether a write to the mapping has failed, which ends the recording.
    pub(crate) fn has_faulted(&self) -> bool {
        self.map.has_faulted()
    }

    /// What has happened to the file, if anything has.
    pub(crate) fn problem(&self) -> Option<&'static str> {
        self.file.problem().or(self.has_faulted().then_some(file::UNWRITABLE))
    }

    /// Stores a name and returns its id: that of "(other names)" once the table is full.
    pub(crate) fn name(&self, text: &str) -> u32 {
        let id = self.append(&self.layout.names, &self.names, &[], format::clip(text, 255));
        id.filter(|id| *id != NO_NAME).unwrap_or(format::OTHER_NAMES.0)
    }

    /// A writer for one thread. With no room left, it only counts what it drops.
    pub(crate) fn thread(self: &Arc<Self>, os_id: u64, name: &str) -> ThreadWriter {
        ThreadWriter::new(self.clone(), os_id, name)
    }

    /// Records that collection was switched on or off.
    pub(crate) fn collection(&self, on: bool) {
        if self.is_live() {
            let ring = &self.layout.switches;
            let turn = self.switches.fetch_add(1, Relaxed);
            if turn >= ring.len() as u64 {
                self.add(header::OVERWRITTEN, 1);
            }
            let ticks = self.clock.now().wrapping_sub(self.clock.start_ticks);
            let place = ring.start + (turn % ring.len() as u64) as usize;
            self.store(place, ticks << 2 | 2 | u64::from(on));
        }
    }

    /// Records that a module was loaded or unloaded.
    pub(crate) fn module(&self, path: &str, start: u64, end: u64, loaded: bool) {
        let fields = [self.clock.now(), start, end, loaded.into()];
        let path = format::clip(path, 4096);
        let stored = self.append(&self.layout.modules, &self.modules, &fields, path);
        if stored.is_none() && self.is_live() {
            self.add(header::DROPPED, 1);
        }
    }

    /// Records how the session ended; the last call wins. Async-signal-safe.
    pub(crate) fn ending(&self, ending: Ending) {
        let through_mapping = |words: &[(usize, u64)]| {
            self.is_live() && {
                words.iter().for_each(|&(place, word)| self.store(place, word));
                self.is_live()
            }
        };
        // A fault inside a signal handler may find SIGBUS blocked, or the signal stack full.
        self.file.ending_with(ending, |words| {
            !mapping::CAN_FAULT && through_mapping(words)
                || self
                    .file
                    .write(words)
                    .map_or_else(|go_on| go_on && through_mapping(words), |()| true)
        });
    }

    /// Calibrates the clock, which also records that the process was alive just now.
    pub(crate) fn tick(&self) {
        if self.is_live() && !self.calibrating.swap(true, Acquire) {
            self.publish(self.clock.calibrate());
            self.calibrating.store(false, Release);
        }
    }

    /// Whether the cycle counter gives the time. Only `tick` changes that.
    #[inline(always)]
    pub(crate) fn is_counting(&self) -> bool {
        self.clock.is_counting()
    }

    pub(crate) fn losses(&self) -> Losses {
        Losses { overwritten: self.load(header::OVERWRITTEN), dropped: self.load(header::DROPPED) }
    }

    /// Whether what is written now reaches the file.
    fn is_attached(&self) -> bool {
        !self.closed.load(Acquire) && !self.has_faulted()
    }

    /// The same, but false in a child process too. That shares the mapping, but not the counters
    /// that share it out.
    fn is_live(&self) -> bool {
        self.is_attached() && self.file.is_ours()
    }

    fn publish(&self, calibration: Calibration) {
        let number = self.load(header::CALIBRATION).wrapping_add(1);
        self.store(header::calibration(number), calibration.ticks);
        self.store(header::calibration(number) + 1, calibration.nanos);
        self.store(header::CALIBRATION, number);
    }

    fn append(&self, table: &Table, filled: &Filled, fields: &[u64], text: &str) -> Option<u32> {
        if !self.is_live() {
            return None;
        }
        let take = |counter: &AtomicU64, amount: usize, room: usize| {
            let more = |used| Some(used + amount as u64).filter(|&used| used <= room as u64);
            counter.fetch_update(Relaxed, Relaxed, more).ok().map(|used| used as usize)
        };
        let bytes = 8 * fields.len() + text.len();
        let offset = take(&filled.words, bytes.div_ceil(8), table.data.len())?;
        let id = take(&filled.entries, 1, table.index.len())?;
        let words = fields.iter().copied().chain(format::words_of(text.as_bytes()));
        (table.data.start + offset..).zip(words).for_each(|(place, word)| self.store(place, word));
        self.store(table.index.start + id, 1 << 63 | (offset as u64) << 16 | bytes as u64);
        Some(id as u32)
    }

    /// Takes the next block and makes its old contents invalid.
    fn claim(&self) -> Option<Claim> {
        // With no file behind them, further blocks would only take the program's memory.
        let claim = self.is_attached().then(|| self.pool.0.claim())??;
        self.store(claim.place, 0);
        fence(Release);
        if claim.evicted > 0 {
            self.add(header::OVERWRITTEN, claim.evicted.into());
        }
        Some(claim)
    }

    /// Takes an empty block for good.
    fn keep(&self, kind: u64) -> Option<usize> {
        let Claim { place, number, .. } = self.claim()?;
        (place..place + BLOCK).for_each(|place| self.store(place, 0));
        self.store(place, number << 8 | kind);
        Some(place)
    }

    /// The places where a range may be listed as open, and the word that claims one for it.
    fn range_places(&self, id: u64) -> (impl Iterator<Item = usize>, u64) {
        let ranges = &self.layout.ranges;
        let count = (ranges.len() / OPEN_RANGE) as u64;
        let home = (id.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % count;
        let place = move |step| ranges.start + ((home + step) % count) as usize * OPEN_RANGE;
        ((0..16).map(place), id | 1 << 63)
    }

    /// Lists a range as open. One that finds no place is still counted when it ends.
    fn open_range(&self, name: u32, id: u64, start: u64) {
        let (mut places, claim) = self.range_places(id);
        let take = |&place: &usize| {
            self.word(place).compare_exchange(0, claim.to_le(), Acquire, Relaxed).is_ok()
        };
        if let Some(place) = places.find(take) {
            self.store(place + 2, start);
            self.store(place + 1, key::pack(key::RANGE, name, 0));
        }
    }

    fn close_range(&self, id: u64) {
        let (mut places, claim) = self.range_places(id);
        if let Some(place) = places.find(|&place| self.load(place) == claim) {
            self.store(place + 1, 0);
            self.store(place, 0);
        }
    }

    fn base(&self) -> *mut u64 {
        self.map.start().cast()
    }

    fn word(&self, place: usize) -> &AtomicU64 {
        let place = place.min(self.layout.blocks.end - 1);
        // SAFETY: the word is inside the mapping, which is aligned and lives as long as `self`.
        // Plain accesses reach only blocks that one thread holds, from that thread.
        unsafe { AtomicU64::from_ptr(self.base().add(place)) }
    }

    fn load(&self, place: usize) -> u64 {
        u64::from_le(self.word(place).load(Relaxed))
    }

    /// Becomes visible after every earlier store.
    fn store(&self, place: usize, word: u64) {
        self.word(place).store(word.to_le(), Release);
    }

    /// Adds to a word that several threads write, and returns its new value.
    fn add(&self, place: usize, amount: u64) -> u64 {
        let sum = |word| u64::from_le(word).wrapping_add(amount);
        let next = |word| Some(sum(word).to_le());
        let (Ok(old) | Err(old)) = self.word(place).fetch_update(Release, Relaxed, next);
        sum(old)
    }
}

/// The part of the header that never changes.
fn header_words(
    clock: &Clock,
    size: u64,
    host: &str,
    rank: Option<(u32, u32)>,
    locked: bool,
) -> [u64; header::CHECKSUM + 1] {
    let since_epoch = clock.start_time.duration_since(SystemTime::UNIX_EPOCH);
    let program = std::env::current_exe().unwrap_or_default();
    let mut words = [0; header::CHECKSUM + 1];
    words[header::MAGIC] = format::MAGIC;
    words[header::VERSION] = format::VERSION;
    words[header::SIZE] = size;
    words[header::PID] = std::process::id().into();
    words[header::RANK] =
        rank.map_or(0, |(rank, ranks)| u64::from(rank) | u64::from(ranks.max(1)) << 32);
    words[header::FLAGS] = if locked { header::LOCKED } else { 0 }
        | if clock.is_counting() { header::CYCLE_COUNTER } else { 0 };
    words[header::START_UNIX_NANOS] = since_epoch.unwrap_or_default().as_nanos() as u64;
    words[header::START_TICKS] = clock.start_ticks;
    format::put_text(&mut words[header::HOST], host);
    let program = program.file_name().unwrap_or_default().to_string_lossy();
    format::put_text(&mut words[header::PROGRAM], &program);
    words[header::CHECKSUM] = format::checksum(&words[..header::CHECKSUM]);
    words
}

/// Creates `HOST[-rankR]-PID[-N].pgj`. A pid is not unique: `exec` keeps it and containers reuse it.
fn create_file(dir: &Path, host: &str, rank: Option<(u32, u32)>) -> io::Result<(File, PathBuf)> {
    let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let host = host.split('.').next().filter(|host| !host.is_empty()).unwrap_or("host");
    let host: String = host.chars().take(64).map(plain).collect();
    let rank = rank.map_or(String::new(), |(rank, _)| format!("-rank{rank}"));
    let stem = format!("{host}{rank}-{}", std::process::id());
    // Absolute, because the program may change its working folder.
    let dir = std::path::absolute(Path::new(".").join(dir))?;
    let mut path = dir.join(format!("{stem}.pgj"));
    for attempt in 2..1_000_000 {
        match system::create(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            result => return Ok((result?, path)),
        }
        path = dir.join(format!("{stem}-{attempt}.pgj"));
    }
    Err(io::ErrorKind::AlreadyExists.into())
}
