//! One input for a tool, valid or not.

use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    pub arguments: Value,
    /// `None` for a valid case.
    pub flaw: Option<Flaw>,
}

/// The one way in which a case is invalid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flaw {
    /// Such as "`/count` is out of range".
    pub description: String,
    /// A server that accepts it has lost nothing: it read `"5"` as 5, or used a stated default.
    pub forgivable: bool,
}

impl Case {
    pub fn valid(arguments: Value) -> Self {
        Self { arguments, flaw: None }
    }
}
