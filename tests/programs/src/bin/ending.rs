//! `ending ENDING [--unguarded] [--threads N] [--scopes N] [--busy N] [--capture]`: records scopes
//! called `work`, then ends inside one called `outer`. Busy threads record until the very end.

use std::sync::{Arc, Barrier};

use test_programs::{argument, end, flag, number, work};

fn main() -> Result<(), profguard::Error> {
    test_programs::prepare_endings();
    let builder = profguard::Session::builder();
    let builder = if flag("--capture") { builder.paused() } else { builder };
    let _session = if flag("--unguarded") { None } else { Some(builder.start()?) };
    let _capture = flag("--capture").then(profguard::capture);
    profguard::scope!("outer");

    let (threads, scopes, busy) =
        (number("--threads", 0), number("--scopes", 1000), number("--busy", 0));
    // The workers stay alive, since a thread's end could be what saves its events.
    let done = Arc::new(Barrier::new(threads + busy + 1));
    for index in 0..threads + busy {
        let done = done.clone();
        std::thread::spawn(move || {
            work(if index < threads { scopes / threads } else { 0 });
            done.wait();
            loop {
                if index < threads {
                    std::thread::park();
                }
                profguard::scope!("busy");
            }
        });
    }
    work(if threads == 0 { scopes } else { 0 });
    done.wait();
    end(&argument(1));
    Ok(())
}
