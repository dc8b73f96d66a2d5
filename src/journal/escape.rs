//! Makes untrusted text harmless on a terminal.
//!
//! This is public for the `profguard` command only, and may change in any release.

#![forbid(unsafe_code)]

use std::fmt::{self, Display, Formatter};

/// Shows text from a file or another program on one line, with everything that could steer a
/// terminal spelt out (`\n`, `\u{1b}`). Honours width and precision, as in `{:<20}`.
pub fn escape(text: impl Display) -> impl Display {
    Escaped(text)
}

struct Escaped<T>(T);

impl<T: Display> Display for Escaped<T> {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let mut shown = String::new();
        for character in self.0.to_string().chars() {
            if character.is_control() || breaks_or_reorders_line(character) {
                shown.extend(character.escape_default());
            } else {
                shown.push(character);
            }
        }
        formatter.pad(&shown)
    }
}

/// Unicode's line and paragraph separators, and its controls for the direction of text.
fn breaks_or_reorders_line(character: char) -> bool {
    matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}')
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_could_steer_a_terminal_is_spelt_out() {
        let shown = escape("a\x1b[2J\r\n\u{9b}\u{200f}\u{202e}é\\").to_string();
        assert_eq!(shown, r"a\u{1b}[2J\r\n\u{9b}\u{200f}\u{202e}é\");
        assert_eq!(format!("{:<4}|", escape("\t")), r"\t  |");
    }
}
