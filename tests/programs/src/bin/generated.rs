//! `generated ENDING [--unnamed]`: writes a loop into anonymous memory, as a JIT compiler does, and
//! runs it for a while.

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
fn main() {}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn main() -> Result<(), profguard::Error> {
    use test_programs::{argument, end, flag};

    /// `dec rdi; jnz` back to the start; `ret`.
    const COUNT_DOWN: [u8; 6] = [0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3];
    let _session = profguard::Session::start()?;
    // SAFETY: the page is new and ours, and then holds a function of that type.
    let (start, count_down) = unsafe {
        let access = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        let page = libc::mmap(std::ptr::null_mut(), 4096, access, flags, -1, 0);
        page.cast::<[u8; 6]>().write(COUNT_DOWN);
        (page.addr(), std::mem::transmute::<*mut libc::c_void, extern "C" fn(u64)>(page))
    };
    println!("pid {}", std::process::id());
    let name = || profguard::Function::register("count down", start..start + COUNT_DOWN.len());
    let _function = (!flag("--unnamed")).then(name).transpose()?;
    count_down(1_000_000_000);
    end(&argument(1));
    Ok(())
}
