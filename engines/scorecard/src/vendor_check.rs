//! A V check: calls that a server's author has written, with what each must answer.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// It stands on the card in full, so that a verifier can run it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VendorCheck {
    /// Its id is `V:` and this.
    pub name: String,
    /// They are made in order, in one session.
    pub calls: Vec<VendorCall>,
}

/// One call. In its strings, `{NAME}` stands for a value that an earlier call saved.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct VendorCall {
    /// The tool's name.
    pub tool: String,
    /// The text of a JSON object.
    pub arguments: String,
    /// Whether the call must be refused, and not succeed.
    pub fails: bool,
    /// Texts that the answer must hold.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub contains: Vec<String>,
    /// A regular expression that the answer's text must match somewhere.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matches: Option<String>,
    /// JSON text that the answer's data must equal, but that its objects may have more members.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<String>,
    /// The most bytes that the answer's text, or its data as JSON, may have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_bytes: Option<u32>,
    /// For each name, a JSON pointer into the answer's data.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub save: BTreeMap<String, String>,
}
