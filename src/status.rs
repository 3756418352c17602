use fabdoctor_rules::{Finding, Severity};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Answered = 0,
    /// A finding at or above `--fail-on`, or a failed gate.
    Failed = 1,
    /// Bad usage, unreadable input, or too little to judge by.
    NoVerdict = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum FailOn {
    Error,
    Warning,
    Never,
}

impl FailOn {
    pub fn status(self, findings: &[Finding]) -> Status {
        let fails = |finding: &Finding| match self {
            Self::Error => finding.severity == Severity::Error,
            Self::Warning => finding.severity <= Severity::Warning,
            Self::Never => false,
        };
        if findings.iter().any(fails) { Status::Failed } else { Status::Answered }
    }
}
