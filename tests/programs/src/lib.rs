//! What the test programs share.

#[path = "../../../examples/common/endings.rs"]
pub mod endings;
pub mod steps;

/// The command-line argument at this position, from 1.
pub fn argument(position: usize) -> String {
    std::env::args().nth(position).unwrap_or_default()
}

/// Whether the command line has this word.
pub fn flag(word: &str) -> bool {
    std::env::args().any(|argument| argument == word)
}

/// The number after this word on the command line.
pub fn number(word: &str, default: usize) -> usize {
    let mut rest = std::env::args().skip_while(|argument| argument != word);
    rest.nth(1).map_or(default, |number| number.parse().unwrap())
}

/// Does what the endings on the command line need before a session starts.
pub fn prepare_endings() {
    let endings =
        std::env::args().filter_map(|word| endings::find(word.trim_start_matches("end:")));
    endings.for_each(|ending| (ending.prepare)());
}

/// Ends the process in the way of that name.
pub fn end(name: &str) {
    (endings::find(name).unwrap().happen)();
}

/// Records this many scopes called `work`.
pub fn work(scopes: usize) {
    for _ in 0..scopes {
        profguard::scope!("work");
    }
}

/// Prints `ready`, and waits for a line on standard input.
pub fn ready() {
    println!("ready");
    std::io::stdin().read_line(&mut String::new()).unwrap();
}
