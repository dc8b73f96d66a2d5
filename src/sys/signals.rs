//! Every signal that kills by default. The handlers and the journal both work from this table.
#![forbid(unsafe_code)]
// Windows has no signals, and uses the table only to read the journals of other systems.
#![cfg_attr(not(unix), allow(dead_code))]

/// Where a signal comes from, which decides what our handler does with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Someone asks the process to end. It can interrupt any thread anywhere.
    Request,
    /// A write failed, on the thread that gets the signal.
    FailedWrite,
    /// An instruction failed and runs again when the handler returns; or `abort` was called.
    Fault,
    /// Like a fault, but the thread may go on after the instruction when the handler returns.
    Trap,
    /// We install no handler: none is possible, or profilers take their samples with this signal.
    /// The real-time signals, which have no names, are left to profilers too.
    Uncaught,
}

pub(crate) struct Signal {
    pub(crate) name: &'static str,
    /// Its number in a journal, which is the one that it has on x86 Linux.
    pub(crate) portable: u32,
    /// Its number on this system.
    pub(crate) number: i32,
    pub(crate) kind: Kind,
}

/// Added in a journal to the writer's own number, for a signal that has no portable one.
pub(crate) const NOT_PORTABLE: u32 = 1 << 16;

macro_rules! table {
    ($($(#[$only:meta])* $name:ident $portable:expr, $kind:ident;)*) => {
        &[$($(#[$only])* Signal {
            name: stringify!($name),
            portable: $portable,
            #[cfg(unix)]
            number: libc::$name,
            #[cfg(not(unix))]
            number: $portable,
            kind: Kind::$kind,
        }),*]
    };
}

pub(crate) const ALL: &[Signal] = table! {
    SIGHUP 1, Request;
    SIGINT 2, Request;
    SIGQUIT 3, Request;
    SIGILL 4, Fault;
    SIGTRAP 5, Trap;
    SIGABRT 6, Fault;
    SIGBUS 7, Fault;
    SIGFPE 8, Fault;
    SIGKILL 9, Uncaught;
    SIGUSR1 10, Request;
    SIGSEGV 11, Fault;
    SIGUSR2 12, Request;
    SIGPIPE 13, FailedWrite;
    SIGALRM 14, Request;
    SIGTERM 15, Request;
    #[cfg(any(
        not(unix),
        all(
            target_os = "linux",
            not(any(target_arch = "mips", target_arch = "mips64", target_arch = "sparc64"))
        )
    ))]
    SIGSTKFLT 16, Request;
    SIGXCPU 24, Request;
    SIGXFSZ 25, FailedWrite;
    SIGVTALRM 26, Uncaught;
    SIGPROF 27, Uncaught;
    // The other Unix systems ignore this one by default, and lack the next.
    #[cfg(any(not(unix), target_os = "linux"))]
    SIGIO 29, Request;
    #[cfg(any(not(unix), target_os = "linux"))]
    SIGPWR 30, Request;
    SIGSYS 31, Trap;
    #[cfg(any(target_os = "macos", target_os = "freebsd"))]
    SIGEMT NOT_PORTABLE + 7, Trap;
};

/// The numbers of the signals of these kinds.
pub(crate) fn of_kind(kinds: &[Kind]) -> impl Iterator<Item = i32> {
    ALL.iter().filter(|signal| kinds.contains(&signal.kind)).map(|signal| signal.number)
}
