//! Scopes for callers that have no call site of ours: futures, and the spans of `tracing`.
#![forbid(unsafe_code)]

use once_cell::race::OnceBox;

use super::{Entered, Site, admit, sinks};

/// The call site that stands for one `&'static str`.
struct Entry {
    text: &'static str,
    site: Site,
    next: OnceBox<Entry>,
}

/// Found by the text's address, so the text itself is read only once. Lock-free, and never freed.
static SITES: [OnceBox<Entry>; 1024] = [const { OnceBox::new() }; 1024];

/// False if nothing records. One load.
#[inline(always)]
pub(crate) fn may_record() -> bool {
    sinks::enter().is_some()
}

/// The site for this text, or the end of the chain where it belongs.
#[inline]
fn find(text: &'static str) -> Result<&'static Site, &'static OnceBox<Entry>> {
    let hash = (text.as_ptr().addr() as u32).wrapping_mul(0x9e37_79b9);
    let mut link = &SITES[(hash >> 22) as usize];
    loop {
        match link.get() {
            Some(entry) if std::ptr::eq(entry.text, text) => return Ok(&entry.site),
            Some(entry) => link = &entry.next,
            None => return Err(link),
        }
    }
}

#[cold]
fn add(text: &'static str) -> Option<&'static Site> {
    // Nothing is allocated unless something records, and the allocator cannot come back here.
    let _inside = admit()?;
    loop {
        let entry = || Entry { text, site: Site::new(text), next: OnceBox::new() };
        match find(text) {
            Ok(site) => return Some(site),
            Err(link) => _ = link.set(Box::new(entry())),
        }
    }
}

fn site(text: &'static str) -> Option<&'static Site> {
    find(text).ok().or_else(|| add(text))
}

/// What `scope!` does, for a name that is not a constant expression.
#[inline(always)]
pub(crate) fn scope(text: &'static str) -> Option<Entered> {
    if may_record() { site(text).map(Site::enter) } else { None }
}

#[cfg(feature = "tracing")]
pub(crate) use unguarded::*;

/// A span has no guard that we could bind to a thread: it may be left in any order, on any thread,
/// or never. So each thread lists the scopes that it began, and ends only those.
#[cfg(feature = "tracing")]
mod unguarded {
    use std::cell::{Cell, RefCell};
    use std::mem::ManuallyDrop;

    use super::super::process::Process;
    use super::super::threads::GATE;
    use super::{Entered, Site, may_record, site};

    /// Spans inside this many others on one thread are not recorded.
    const MAX_DEPTH: usize = 64;

    struct Open {
        span: u64,
        site: &'static Site,
        /// After a finish or a fork, the scope has already ended.
        era: Option<u32>,
        scope: Option<Entered>,
    }

    // Neither has a destructor, so both work in those of others. The engine ends the scopes that a
    // thread leaves open.
    thread_local! {
        static DEPTH: Cell<usize> = const { Cell::new(0) };
        static OPEN: ManuallyDrop<RefCell<[Option<Open>; MAX_DEPTH]>> =
            const { ManuallyDrop::new(RefCell::new([const { None }; MAX_DEPTH])) };
    }

    /// Whether spans have anywhere to go, now or when collection comes on.
    pub(crate) fn have_listener() -> bool {
        Process::get().is_some_and(|process| {
            let journal = process.run().is_some_and(|run| run.journal().is_some());
            GATE.era().is_some() && (process.tools.sinks() != 0 || journal)
        })
    }

    #[inline]
    pub(crate) fn mark(text: &'static str) {
        if may_record() {
            site(text).inspect(|site| site.mark());
        }
    }

    /// The span that this thread entered last, of those that are being recorded.
    #[inline]
    pub(crate) fn innermost() -> Option<u64> {
        let index = DEPTH.get().checked_sub(1)?;
        OPEN.with(|list| Some(list.try_borrow().ok()?.get(index)?.as_ref()?.span))
    }

    pub(crate) fn enter(span: u64, text: &'static str) {
        OPEN.with(|list| {
            let (site, mut list) = (site(text)?, list.try_borrow_mut().ok()?);
            let place = list.get_mut(DEPTH.get())?;
            *place = Some(Open { span, site, era: GATE.era(), scope: Some(site.enter()) });
            DEPTH.set(DEPTH.get() + 1);
            Some(())
        });
    }

    /// Ends the span's scope, if this thread began one. True if it had.
    #[inline]
    pub(crate) fn exit(span: u64) -> bool {
        DEPTH.get() > 0 && end(span).is_some()
    }

    fn end(span: u64) -> Option<()> {
        OPEN.with(|list| {
            let mut list = list.try_borrow_mut().ok()?;
            let list = list.get_mut(..DEPTH.get())?;
            let wanted = |open: &Option<Open>| open.as_ref().is_some_and(|open| open.span == span);
            let index = list.iter().rposition(wanted)?;
            DEPTH.set(list.len() - 1);
            match list.get_mut(index..)? {
                [innermost] => *innermost = None,
                list => end_first(list),
            }
            Some(())
        })
    }

    /// Scopes must nest, so those inside the first end with it and begin again.
    #[cold]
    fn end_first(list: &mut [Option<Open>]) {
        let [first, inside @ ..] = list else { return };
        let restart = first.as_ref().is_some_and(|open| open.era == GATE.era());
        if restart {
            inside.iter_mut().rev().flatten().for_each(|open| open.scope = None);
        }
        *first = None;
        if restart {
            inside.iter_mut().flatten().for_each(|open| open.scope = Some(open.site.enter()));
        }
        list.rotate_left(1);
    }
}
