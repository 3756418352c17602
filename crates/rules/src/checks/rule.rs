//! What a rule is made of.

use serde::Serialize;

use super::Case;
use crate::Finding;

/// Where a rule can be judged: in a root prolog, inside the job, or in either.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Node,
    Job,
    Both,
}

/// A rule's page, as plain paragraphs with `code` spans.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Manual {
    pub summary: &'static str,
    pub why: &'static str,
    pub fix: &'static str,
}

/// Why a rule gives neither a pass nor a finding.
pub(crate) enum Unjudged {
    NotApplicable,
    Unchecked(String),
}

pub(crate) type Judged = Result<Vec<Finding>, Unjudged>;

pub struct Rule {
    pub id: &'static str,
    pub scope: Scope,
    pub(crate) summary: &'static str,
    pub(crate) why: &'static str,
    pub(crate) fix: &'static str,
    /// Rules whose findings would be the cause of this one's, which is then left unsaid.
    pub(crate) echoes: &'static [&'static str],
    pub(crate) judge: fn(&Case) -> Judged,
}

impl Rule {
    pub fn all() -> &'static [Self] {
        super::RULES
    }

    pub fn find(id: &str) -> Option<&'static Self> {
        Self::all().iter().find(|rule| rule.id == id)
    }

    pub fn manual(&self) -> Manual {
        Manual { summary: self.summary, why: self.why, fix: self.fix }
    }
}

/// Goes on only where a rule has something to look at.
pub(crate) fn applies(condition: bool) -> Result<(), Unjudged> {
    condition.then_some(()).ok_or(Unjudged::NotApplicable)
}

pub(crate) fn unchecked<T>(reason: impl Into<String>) -> Result<T, Unjudged> {
    Err(Unjudged::Unchecked(reason.into()))
}
