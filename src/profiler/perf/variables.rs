//! The channel that `perf --control` listens on, and the events that it switches.

use std::ffi::OsStr;
use std::path::PathBuf;

use crate::base::error::Error;
use crate::base::settings::Settings;

const VARIABLE: &str = "PROFGUARD_PERF";
const EVENTS: &str = "PROFGUARD_PERF_EVENTS";

pub(super) struct Variables {
    pub(super) channel: Option<Channel>,
    pub(super) events: Vec<String>,
}

impl Variables {
    pub(super) fn read(settings: &Settings) -> Result<Self, Error> {
        Ok(Self {
            channel: settings.variable(VARIABLE).as_deref().map(Channel::parse).transpose()?,
            events: settings.variable(EVENTS).map_or(Ok(Vec::new()), |value| events(&value))?,
        })
    }
}

/// Where commands go, and where perf acknowledges them if it does.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Channel {
    Fifos(PathBuf, Option<PathBuf>),
    Descriptors(u32, Option<u32>),
}

impl Channel {
    fn parse(value: &OsStr) -> Result<Self, Error> {
        value.to_str().and_then(Self::from_text).ok_or_else(|| Error::Setting {
            variable: VARIABLE,
            value: value.to_string_lossy().into_owned(),
            expected: "the two FIFOs or descriptors given to perf's --control, such as ctl,ack or \
                       fifo:ctl,ack or fd:10,11",
        })
    }

    fn from_text(text: &str) -> Option<Self> {
        let after = |prefix: &str| {
            let (head, rest) = text.split_once(':')?;
            head.trim().eq_ignore_ascii_case(prefix).then_some(rest)
        };
        if let Some(list) = after("fd") {
            let (control, ack) = pair(list, |number| number.parse().ok())?;
            return Some(Self::Descriptors(control, ack));
        }
        // Only perf's own spelling may leave the acks out: one bare word is more likely `1` or `on`.
        let list = after("fifo").or(text.contains(',').then_some(text))?;
        let (control, ack) = pair(list, |path| (!path.is_empty()).then(|| path.into()))?;
        Some(Self::Fifos(control, ack))
    }
}

/// The names of perf's events, in which letter case matters.
fn events(value: &OsStr) -> Result<Vec<String>, Error> {
    // perf reads 63 bytes as one command, and would take the rest for another.
    let fits = |name: &String| (1..=55).contains(&name.len()) && !name.contains(char::is_control);
    let names = value.to_str().map(|list| list.split(',').map(|name| name.trim().to_owned()));
    let names = names.map(Vec::from_iter).filter(|names| names.len() <= 32);
    names.filter(|names| names.iter().all(fits)).ok_or_else(|| Error::Setting {
        variable: EVENTS,
        value: value.to_string_lossy().into_owned(),
        expected: "up to 32 names of up to 55 bytes, as `perf evlist` prints them, such as \
                   cpu-clock or cycles:u,cache-misses:u",
    })
}

/// One item, or two that differ.
fn pair<T: PartialEq>(list: &str, item: fn(&str) -> Option<T>) -> Option<(T, Option<T>)> {
    let mut items = list.split(',').map(str::trim).map(item);
    match (items.next()??, items.next(), items.next()) {
        (first, None, _) => Some((first, None)),
        (first, Some(Some(second)), None) if first != second => Some((first, Some(second))),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_name_cannot_spill_into_another_command() {
        assert_eq!(events("cycles:P , faults".as_ref()).unwrap(), ["cycles:P", "faults"]);
        for text in ["a\nstop", "a,,b", &"x".repeat(56), &["x"; 33].join(",")] {
            assert!(events(text.as_ref()).is_err(), "{text}");
        }
    }

    #[test]
    fn a_channel_is_spelled_our_way_or_perfs() {
        let fifos = Some(Channel::Fifos("My Ctl".into(), Some("/a:ck".into())));
        for text in ["My Ctl,/a:ck", " My Ctl , /a:ck\r", "FIFO:My Ctl,/a:ck"] {
            assert_eq!(Channel::from_text(text), fifos, "{text}");
        }
        assert_eq!(Channel::from_text("fifo:c"), Some(Channel::Fifos("c".into(), None)));
        assert_eq!(Channel::from_text(" fd: 10, 11"), Some(Channel::Descriptors(10, Some(11))));
        for text in ["1", "ctl", "a,", ",b", "a,a", "a,b,c", "fifo:", "fd:a,b", "fd:-1,4", "fd:3,3"]
        {
            assert_eq!(Channel::from_text(text), None, "{text}");
        }
    }
}
