//! The `PROFGUARD_*` variables.

use std::ffi::OsString;

use super::{Detach, Settings, launcher, perf, values};
use crate::Error;
use crate::journal::writer::{MAX_SIZE, MIN_SIZE};

/// Reads a variable. A blank one counts as unset.
pub(crate) type Lookup<'a> = &'a dyn Fn(&str) -> Option<OsString>;

/// Stores a variable's value, which is trimmed and in lower case; `None` if it is not valid.
type Apply = fn(&mut Settings, &str) -> Option<()>;

const TIME: &str = "a time, such as 500ms, 30s, 5m or 1h30m";

/// Each variable, what it takes, and where it goes.
const VARIABLES: &[(&str, &str, Apply)] = &[
    ("PROFGUARD", "on or off, as in PROFGUARD=off", |s, v| values::flag(v).map(|v| s.enabled = v)),
    ("PROFGUARD_LOG", "1 or 0, as in PROFGUARD_LOG=1", |s, v| values::flag(v).map(|v| s.log = v)),
    ("PROFGUARD_DELAY", TIME, |s, v| values::time(v).map(|v| s.delay = v)),
    ("PROFGUARD_BUDGET", TIME, |s, v| values::time(v).map(|v| s.budget = Some(v))),
    ("PROFGUARD_FLUSH_TIMEOUT", TIME, |s, v| values::time(v).map(|v| s.flush_timeout = v)),
    ("PROFGUARD_STEPS", "steps counted from 0, such as 100-110, 5,50-59 or 0-9/1000", |s, v| {
        values::selection(v).map(|v| s.steps = Some(v))
    }),
    ("PROFGUARD_RANKS", "ranks counted from 0, such as 0,4-7", |s, v| {
        values::selection(v).map(|v| s.ranks = Some(v))
    }),
    ("PROFGUARD_JOURNAL_SIZE", "a size from 256KiB to 16GiB, such as 64MiB", |s, v| {
        let size = values::size(v).filter(|size| (MIN_SIZE..=MAX_SIZE).contains(size));
        size.map(|size| s.journal_size = Some(size))
    }),
    (
        "PROFGUARD_BACKENDS",
        "none, or some of itt, cuda, nvtx, perf and uprof, such as itt,cuda",
        |s, v| values::backends(v).map(|v| s.backends = Some(v)),
    ),
    ("PROFGUARD_DETACH", "auto, always or never", |s, v| {
        s.detach = match v {
            "auto" => Detach::Auto,
            "always" => Detach::Always,
            "never" => Detach::Never,
            _ => return None,
        };
        Some(())
    }),
];

impl Settings {
    /// These settings, overridden by the environment.
    pub(crate) fn with_environment(mut self, lookup: Lookup<'_>) -> Result<Self, Error> {
        for &(variable, expected, apply) in VARIABLES {
            let Some(value) = lookup(variable) else { continue };
            let value = value.to_string_lossy();
            if apply(&mut self, &value.trim().to_lowercase()).is_none() {
                return Err(Error::Setting { variable, value: value.into_owned(), expected });
            }
            // The off switch must work whatever else is wrong.
            if !self.enabled {
                return Ok(self);
            }
        }
        if let Some(folder) = lookup("PROFGUARD_JOURNAL") {
            let trimmed = folder.to_str().map(str::trim);
            let wanted = !trimmed.is_some_and(|text| values::means_none(&text.to_lowercase()));
            self.journal = wanted.then(|| trimmed.map_or_else(|| (&folder).into(), Into::into));
        }
        self.perf = lookup(perf::VARIABLE).as_deref().map(perf::Channel::parse).transpose()?;
        self.perf_events = lookup(perf::EVENTS).map_or(Ok(Vec::new()), |v| perf::events(&v))?;
        if let Some(ranks) = &self.ranks {
            self.enabled =
                ranks.contains(launcher::rank(lookup).map_or(0, |(rank, _)| rank.into()));
        }
        Ok(self)
    }

    /// Whether `PROFGUARD_BACKENDS` names this backend.
    pub(crate) fn names(&self, backend: &str) -> bool {
        self.backends.as_ref().is_some_and(|backends| backends.contains(&backend))
    }

    /// Whether this backend may be used, if its profiler is there.
    pub(crate) fn allows(&self, backend: &str) -> bool {
        self.enabled && (self.backends.is_none() || self.names(backend))
    }
}

#[cfg(test)]
pub(super) mod tests {
    use std::time::Duration;

    use super::*;

    pub(crate) fn lookup(pairs: &[(&str, &str)]) -> impl Fn(&str) -> Option<OsString> {
        |name| pairs.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into())
    }

    fn read(pairs: &[(&str, &str)]) -> Result<Settings, Error> {
        let builder = Settings { budget: Some(Duration::from_secs(1)), ..Settings::default() };
        builder.with_environment(&lookup(pairs))
    }

    #[test]
    fn the_environment_overrides_the_builder_in_any_case_and_spacing() {
        let settings = read(&[
            ("PROFGUARD_BUDGET", " 5 M\r"),
            ("PROFGUARD_DETACH", "Never "),
            ("PROFGUARD_BACKENDS", "ITT , cuda,"),
            ("PROFGUARD_JOURNAL", " Some Folder "),
            ("PROFGUARD_JOURNAL_SIZE", "8 mib"),
        ]);
        let expected = Settings {
            budget: Some(Duration::from_secs(300)),
            detach: Detach::Never,
            backends: Some(vec!["itt", "cuda"]),
            journal: Some("Some Folder".into()),
            journal_size: Some(8 << 20),
            ..Settings::default()
        };
        assert_eq!(settings.unwrap(), expected);
    }

    #[test]
    fn a_bad_value_names_the_variable_the_value_and_what_is_valid() {
        for (variable, expected, _) in VARIABLES {
            let message = read(&[(variable, "Bogus")]).unwrap_err().to_string();
            assert_eq!(message, format!("{variable}=\"Bogus\" is not valid: it takes {expected}"));
        }
    }

    #[test]
    fn the_journal_sizes_that_the_message_states_are_the_limits() {
        for (size, valid) in
            [("256KiB", true), ("255KiB", false), ("16GiB", true), ("17GiB", false)]
        {
            assert_eq!(read(&[("PROFGUARD_JOURNAL_SIZE", size)]).is_ok(), valid, "{size}");
        }
    }

    #[test]
    fn a_word_for_no_is_no_folder_and_overrides_the_builder() {
        let journal = |value| {
            let builder = Settings { journal: Some("built in".into()), ..Settings::default() };
            builder.with_environment(&lookup(&[("PROFGUARD_JOURNAL", value)])).unwrap().journal
        };
        for word in ["off", "0", "false", "no", "none", " OFF\r", "None"] {
            assert_eq!(journal(word), None, "{word}");
        }
        for folder in ["./off", "off/", "offline", "1"] {
            assert_eq!(journal(folder), Some(folder.into()));
        }
    }

    #[test]
    fn off_wins_over_a_bad_setting() {
        assert!(!read(&[("PROFGUARD", "OFF"), ("PROFGUARD_DELAY", "soon")]).unwrap().enabled);
    }

    #[test]
    fn only_the_chosen_ranks_are_enabled() {
        let enabled = |rank| {
            let pairs = [("PROFGUARD_RANKS", "0,4-7"), ("PMI_RANK", rank), ("PMI_SIZE", "9")];
            read(&pairs).unwrap().enabled
        };
        assert_eq!(["0", "1", "4", "7", "8"].map(enabled), [true, false, true, true, false]);
    }
}
