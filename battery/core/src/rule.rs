//! Something that a server must or should do. Each finding is under one rule.

use hallmark_scorecard::Severity;

#[derive(Debug, PartialEq, Eq)]
pub struct Rule {
    /// Stable: cards and scripts refer to it.
    pub name: &'static str,
    pub severity: Severity,
    /// The page and section of the MCP specification that it rests on, or another ground.
    pub clause: &'static str,
    pub what: &'static str,
    pub fix: &'static str,
    pub recurrence: Recurrence,
}

/// Whether two honest runs of one server must agree on a rule. A spot-check goes by this.
#[derive(Debug, PartialEq, Eq)]
pub enum Recurrence {
    Always,
    /// It rests on a race, a sample, a `.gitignore`, or the address at which the server is reached.
    ByChance,
    /// It may rest on a timeout, which a faster machine does not meet.
    WhenSlow,
}

impl Rule {
    /// The defaults of a rule, which ends in `..Rule::ERROR` or `..Rule::WARNING`.
    pub const ERROR: Self = Self {
        name: "",
        severity: Severity::Error,
        clause: "",
        what: "",
        fix: "",
        recurrence: Recurrence::Always,
    };
    pub const WARNING: Self = Self { severity: Severity::Warning, ..Self::ERROR };
}
