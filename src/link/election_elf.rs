//! Finds the engine among the ELF objects of the process.
//!
//! Each copy has a note that leads to its table. `dlsym` would miss the executable and libraries
//! loaded with `RTLD_LOCAL`, but the loader shows the notes of all. It lists objects in the order in
//! which they were loaded, so every copy finds the same one first, as long as that stays loaded.

use std::ffi::{CStr, c_int, c_void};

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

/// The first copy's table. Unless that is this copy, it is then never unloaded. Does not allocate.
pub(super) fn elect() -> &'static Table {
    publish_table();
    // Another thread may unload the first copy before we hold it. The next one is then the first.
    for _ in 0..100 {
        let mut path = [0_u8; libc::PATH_MAX as usize];
        let Some((table, in_executable)) = first_table(&mut path) else { break };
        let path = CStr::from_bytes_until_nul(&path).unwrap_or_default();
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
        // SAFETY: the path ends in NUL, and nothing new is loaded. The handle is never closed.
        let hold = || !unsafe { libc::dlopen(path.as_ptr(), flags) }.is_null();
        if std::ptr::eq(table, &TABLE) {
            break;
        } else if in_executable || hold() && first_table(&mut []).is_some_and(|it| it.0 == table) {
            // SAFETY: it is a table of our version, in an object that now stays loaded.
            return unsafe { &*table };
        }
    }
    &TABLE
}

/// The first copy's table, and whether it is in the executable. Its object's path is put in `path`.
fn first_table(path: &mut [u8]) -> Option<(*const Table, bool)> {
    let (mut found, mut is_first) = (None, true);
    each_object(&mut |object| {
        found = table_in(object).map(|table| (table, is_first));
        is_first = false;
        if found.is_some() && !object.dlpi_name.is_null() {
            // SAFETY: the loader's name ends in NUL, and lives during this call.
            let name = unsafe { CStr::from_ptr(object.dlpi_name) }.to_bytes_with_nul();
            path.iter_mut().zip(name).for_each(|(place, byte)| *place = *byte);
        }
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
