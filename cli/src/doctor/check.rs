//! What a check is, and what it can find.

use anstyle::Style;

use crate::terminal::{BAD, DIM, GOOD, WARNING};
use crate::tool::Tool;

pub struct Check {
    pub name: &'static str,
    /// The tools to which it matters.
    pub tools: &'static [Tool],
    pub run: fn() -> Diagnosis,
}

#[derive(Debug)]
pub struct Diagnosis {
    /// What was found, and what follows from it.
    pub detail: String,
    kind: Kind,
}

#[derive(Debug)]
enum Kind {
    Ok,
    Unknown,
    Problem { blocks: Vec<Tool>, fix: String },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Ok,
    Warning,
    Failure,
    Unknown,
}

impl Diagnosis {
    pub fn ok(detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), kind: Kind::Ok }
    }

    pub fn unknown(detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), kind: Kind::Unknown }
    }

    /// A problem that limits a profile, or may.
    pub fn warning(detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::blocks(&[], detail, fix)
    }

    /// A problem that these tools cannot work with.
    pub fn blocks(tools: &[Tool], detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            detail: detail.into(),
            kind: Kind::Problem { blocks: tools.into(), fix: fix.into() },
        }
    }

    /// A problem is a failure only for someone who wants a tool that it blocks.
    pub fn status(&self, in_question: &[Tool]) -> Status {
        match &self.kind {
            Kind::Ok => Status::Ok,
            Kind::Unknown => Status::Unknown,
            Kind::Problem { blocks, .. } if blocks.iter().any(|it| in_question.contains(it)) => {
                Status::Failure
            }
            Kind::Problem { .. } => Status::Warning,
        }
    }

    pub fn fix(&self) -> Option<&str> {
        match &self.kind {
            Kind::Problem { fix, .. } => Some(fix),
            Kind::Ok | Kind::Unknown => None,
        }
    }

    /// Asserts the status for someone who wants every tool, and words of the detail or the fix.
    #[cfg(test)]
    #[track_caller]
    pub fn is(&self, status: Status, words: &str) {
        assert_eq!(self.status(Tool::ALL), status, "{self:?}");
        assert!(
            self.detail.contains(words) || self.fix().unwrap_or("").contains(words),
            "{self:?}"
        );
    }
}

impl Status {
    pub fn label(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Warning => "warning",
            Self::Failure => "failure",
            Self::Unknown => "could not check",
        }
    }

    pub fn style(self) -> Style {
        match self {
            Self::Ok => GOOD,
            Self::Warning => WARNING,
            Self::Failure => BAD,
            Self::Unknown => DIM,
        }
    }
}
