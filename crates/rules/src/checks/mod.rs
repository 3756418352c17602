//! The rules, one file each. To add one, write its file and list it here.

mod case;
mod examination;
mod rails;
mod rule;

use case::{Case, Lane};
pub use examination::{Examination, Outcome, Report, Thresholds, Unchecked, judge_plan};
use rule::{Judged, Unjudged, applies, unchecked};
pub use rule::{Manual, Rule, Scope};

/// What nearly every rule needs.
mod prelude {
    pub(super) use itertools::Itertools;

    pub(super) use super::{Case, Judged, Lane, Rule, Scope, Unjudged, applies, rails, unchecked};
    pub(super) use crate::Basis::{Assumed, Observed, Predicted};
    pub(super) use crate::Owner::{Admin, User, Vendor};
    pub(super) use crate::Severity::{Error, Info, Warning};
    pub(super) use crate::{Finding, count, list};
}

macro_rules! registry {
    ($($group:ident: $($rule:ident),+;)+) => {
        $(mod $group { $(pub mod $rule;)+ })+
        const RULES: &[Rule] = &[$($($group::$rule::RULE),+),+];
    };
}

registry! {
    gdr: init_fails, socket_fallback, gdr_off, topology_file_missing;
    settings: setting_ignored;
}
