//! Finds the engine among the ELF objects of the process.
//!
//! Each copy has a note that leads to its table. `dlsym` would miss the executable and libraries
//! loaded with `RTLD_LOCAL`, but the loader shows the notes of all.

use std::ffi::{c_int, c_void};

use libc::dl_phdr_info;

use super::engine::TABLE;
use super::table::{Table, VERSION};

const OWNER: &[u8] = b"profguard\0";

/// The note holds the distance to the table, which needs no relocation. It is made inside a function
/// so that the linker takes it along exactly when the program uses the crate.
#[inline(never)]
fn publish_table() {
    // SAFETY: this runs no instruction; it only adds data to another section.
    unsafe {
        std::arch::asm!(
            ".pushsection .note.profguard, \"a\", %note",
            ".balign 4",
            ".4byte {owner}, {size}, {version}",
            ".asciz \"profguard\"",
            ".balign 4",
            ".hidden {table}",
            ".dc.a {table} - .",
            ".popsection",
            owner = const OWNER.len(),
            size = const size_of::<usize>(),
            version = const VERSION,
            table = sym TABLE,
            options(nomem, nostack, preserves_flags),
        );
    }
}

/// The table of the executable's copy, or else of the one that has been elected. Does not allocate.
pub(super) fn find_engine() -> Option<&'static Table> {
    publish_table();
    let (mut found, mut in_executable) = (None, true);
    each_object(&mut |object| {
        // SAFETY: it is a table of our version. Nothing is unloaded while this copy is being loaded,
        // and the engine's object stays for good once we have joined it.
        let table = table_in(object).map(|table| unsafe { &*table });
        found = table.filter(|table| in_executable || table.is_elected());
        in_executable = false;
        found.is_some()
    });
    found
}

pub(super) fn is_in_executable() -> bool {
    let mut inside = false;
    each_object(&mut |executable| {
        let ours = (&raw const TABLE).cast();
        inside = segments(executable, libc::PT_LOAD).any(|it| (it.start..it.end()).contains(&ours));
        true
    });
    inside
}

/// Visits the loaded objects, the executable first, until `visit` returns true. None is unloaded
/// during its visit.
fn each_object(mut visit: &mut dyn FnMut(&dl_phdr_info) -> bool) {
    unsafe extern "C" fn call(object: *mut dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader passes one object, and the closure from below.
        unsafe { (*visit.cast::<&mut dyn FnMut(&dl_phdr_info) -> bool>())(&*object).into() }
    }
    // SAFETY: the closure outlives the calls.
    unsafe { libc::dl_iterate_phdr(Some(call), (&raw mut visit).cast()) };
}

struct Segment {
    start: *const u8,
    size: usize,
    alignment: usize,
}

impl Segment {
    fn end(&self) -> *const u8 {
        self.start.wrapping_add(self.size)
    }
}

fn segments(object: &dl_phdr_info, kind: u32) -> impl Iterator<Item = Segment> {
    // SAFETY: the loader passes this many headers with the object.
    let headers = unsafe { std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()) };
    headers.iter().filter(move |header| header.p_type == kind).map(|header| Segment {
        start: std::ptr::with_exposed_provenance(object.dlpi_addr.wrapping_add(header.p_vaddr) as _),
        size: header.p_memsz as usize,
        alignment: header.p_align as usize,
    })
}

fn table_in(object: &dl_phdr_info) -> Option<*const Table> {
    // A tool that edits objects may leave a note where nothing is loaded.
    let is_loaded = |notes: &Segment| {
        segments(object, libc::PT_LOAD).any(|it| it.start <= notes.start && notes.end() <= it.end())
    };
    segments(object, libc::PT_NOTE).filter(is_loaded).find_map(|notes| {
        // SAFETY: the segment is mapped, and nothing writes to it.
        let mut rest = unsafe { std::slice::from_raw_parts(notes.start, notes.size) };
        let aligned = |offset: usize| offset.checked_next_multiple_of(notes.alignment.clamp(4, 8));
        // A note has the sizes of its owner and of its contents, its type, and then those two.
        while let Some(([owner, size, version], _)) = rest.as_chunks().0.split_first_chunk() {
            let [owner, size, version] = [owner, size, version].map(|it| u32::from_ne_bytes(*it));
            let owner_end = (owner as usize).checked_add(12)?;
            let contents = rest.get(aligned(owner_end)?..)?;
            if rest[12..owner_end] == *OWNER && version == VERSION {
                let distance = isize::from_ne_bytes(*contents.first_chunk()?);
                let address = contents.as_ptr().addr().wrapping_add_signed(distance);
                return Some(std::ptr::with_exposed_provenance(address));
            }
            rest = contents.get(aligned(size as usize)?..)?;
        }
        None
    })
}
