//! Checks that a vendor declares and runs: one tool call each, held to a digest of its result.

use hallmark_evidence::{Digest, Error, parse_document};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::CheckVerdict;

/// The `options.battery` of a card that holds only such checks.
pub const DECLARED: &str = "declared";

/// What a vendor says of one call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Declared {
    /// The digest of `{tool, arguments}`.
    pub invocation_hash: Digest,
    /// The digest of the arguments.
    pub input_hash: Digest,
    /// The [`result_hash`] that would pass.
    pub expected_output_hash: Digest,
    /// The [`result_hash`] that the vendor saw.
    pub observed_output_hash: Digest,
    /// The vendor's own words on where it ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub env_fingerprint: Option<String>,
}

impl Declared {
    /// The verdict that its two hashes imply.
    pub fn verdict(&self) -> CheckVerdict {
        let is_as_expected = self.expected_output_hash == self.observed_output_hash;
        if is_as_expected { CheckVerdict::Pass } else { CheckVerdict::Fail }
    }

    /// Whether its hashes are of this call. `arguments` is JSON text.
    pub fn is_of(&self, tool: &str, arguments: &str) -> bool {
        parse_document(arguments.as_bytes()).is_ok_and(|arguments| {
            arguments.is_object()
                && Digest::of(&arguments) == Ok(self.input_hash)
                && Digest::of(&json!({"tool": tool, "arguments": arguments}))
                    == Ok(self.invocation_hash)
        })
    }
}

/// The digest of a tool call's result, or of its JSON-RPC error, without what varies by revision.
pub fn result_hash(answer: Result<&Value, &Value>) -> Result<Digest, Error> {
    Digest::of(&match answer {
        Err(error) => json!({"error": error.get("code")}),
        Ok(result) => {
            let is_structured = result.get("structuredContent").is_some_and(|data| !data.is_null());
            let member = if is_structured { "structuredContent" } else { "content" };
            json!({member: result.get(member), "isError": result.get("isError") == Some(&Value::Bool(true))})
        }
    })
}

/// The ids of Hallmark's batteries, as in `U9` and `U13:search`.
pub fn is_reserved(id: &str) -> bool {
    let number = id.split(':').next().and_then(|family| family.strip_prefix(['U', 'S', 'B', 'T']));
    number.is_some_and(|number| number.parse::<u32>().is_ok())
}
