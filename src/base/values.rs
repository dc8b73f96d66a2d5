//! The kinds of value that variables hold. The input is trimmed and in lower case.

use std::time::Duration;

use super::selection::Selection;
use super::settings::FOREVER;

pub(super) fn flag(text: &str) -> Option<bool> {
    match text {
        "1" | "on" | "true" | "yes" => Some(true),
        "0" | "off" | "false" | "no" => Some(false),
        _ => None,
    }
}

/// Whether a value that is usually a name turns its setting off instead.
pub(super) fn means_none(text: &str) -> bool {
    text == "none" || flag(text) == Some(false)
}

/// Splits `1.5h30m` into 1.5, `h` and `30m`.
fn quantity(text: &str) -> Option<(f64, &str, &str)> {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = text[..text.len() - unit.len()].parse().ok()?;
    let unit = unit.trim_start();
    let rest = unit.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    Some((number, &unit[..unit.len() - rest.len()], rest.trim_start()))
}

/// A number alone is in seconds.
pub(super) fn time(text: &str) -> Option<Duration> {
    let (mut rest, mut seconds) = (text, 0.0);
    while !rest.is_empty() {
        let (number, unit, after) = quantity(rest)?;
        seconds += match unit {
            "" if rest == text && after.is_empty() => number,
            "ms" => number / 1000.0,
            "s" | "sec" | "secs" | "second" | "seconds" => number,
            "m" | "min" | "mins" | "minute" | "minutes" => number * 60.0,
            "h" | "hour" | "hours" => number * 3600.0,
            "d" | "day" | "days" => number * 86_400.0,
            _ => return None,
        };
        rest = after;
    }
    Some(Duration::try_from_secs_f64(seconds).map_or(FOREVER, |time| time.min(FOREVER)))
}

/// A number alone is in bytes. `M` is `MiB`, and `MB` is a million.
pub(super) fn size(text: &str) -> Option<u64> {
    let (number, unit, "") = quantity(text)? else { return None };
    let unit: u32 = match unit {
        "" | "b" => 1,
        "k" | "kib" => 1 << 10,
        "m" | "mib" => 1 << 20,
        "g" | "gib" => 1 << 30,
        "kb" => 1_000,
        "mb" => 1_000_000,
        "gb" => 1_000_000_000,
        _ => return None,
    };
    Some((number * f64::from(unit)) as u64)
}

fn list<T>(text: &str, item: impl Fn(&str) -> Option<T>) -> Option<Vec<T>> {
    let items = text.split(',').map(str::trim).filter(|part| !part.is_empty()).map(item);
    items.collect::<Option<Vec<T>>>().filter(|items| !items.is_empty())
}

/// A list of `N`, `FIRST-LAST` or `FIRST-`, each with an optional `/PERIOD`.
pub(super) fn selection(text: &str) -> Option<Selection> {
    let number = |text: &str| text.trim().parse::<u64>().ok();
    let window = |text: &str| {
        let (range, period) = match text.split_once('/') {
            Some((range, period)) => (range, number(period).filter(|period| *period > 0)?),
            None => (text, 0),
        };
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let last = if last.is_empty() { u64::MAX } else { number(last)? };
        let first = number(first).filter(|first| *first <= last)?;
        // A window longer than its period is more likely meant as a stride, which this is not.
        (period == 0 || last - first < period).then(|| Selection::from(first..=last).every(period))
    };
    list(text, window).map(Selection::from)
}

pub(super) fn names(text: &str, known: &[&'static str]) -> Option<Vec<&'static str>> {
    if means_none(text) {
        return Some(Vec::new());
    }
    list(text, |name| known.iter().copied().find(|known| *known == name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_people_write_them() {
        let cases = [("30", 30_000), ("250ms", 250), ("1.5 min", 90_000), ("1h 30m", 5_400_000)];
        for (text, milliseconds) in cases {
            assert_eq!(time(text), Some(Duration::from_millis(milliseconds)), "{text}");
        }
        assert_eq!(time(&format!("{}d", "9".repeat(400))), Some(FOREVER));
        for text in ["-1s", "s", "1h30", "1 2", "1,5s", "1:30", "5 parsecs", "1e3", "nan", "5é"] {
            assert_eq!(time(text), None, "{text}");
        }
    }

    #[test]
    fn sizes_tell_binary_from_decimal_units() {
        assert_eq!(["64mib", "64m", "0.0625 gib", "67108864"].map(size), [Some(64 << 20); 4]);
        assert_eq!(size("64mb"), Some(64_000_000));
        assert_eq!(["-1", "mib", "1mib2", "1,024"].map(size), [None; 4]);
    }

    #[test]
    fn selections_are_inclusive_and_may_be_open_or_repeat() {
        let chosen = selection("1, 3 - 4,10-11/5,30-").unwrap();
        let members: Vec<u64> = (0..32).filter(|number| chosen.contains(*number)).collect();
        assert_eq!(members, [1, 3, 4, 10, 11, 15, 16, 20, 21, 25, 26, 30, 31]);
        for text in ["5-1", "-3", ",", "1-2-3", "1/0", "0-100/10", "1..3"] {
            assert_eq!(selection(text), None, "{text}");
        }
    }
}
