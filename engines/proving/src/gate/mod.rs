//! The gate: an assertion set, run over a pack and never over a board.

mod assertion;
mod evidence;

use hallmark_evidence::journal::verify_kind;
use hallmark_evidence::{Digest, Error, clipped};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::VariantNames;

use crate::{Code, Pack, Refusal};
use assertion::Assertion;
use evidence::Evidence;

/// Each is a search of the console.
const ASSERTIONS: usize = 256;

const KIND: &str = "proving.assertions/1";

/// What a boot must show.
pub struct AssertionSet {
    /// With `receipt_chain_valid`, whether or not the file has it.
    assertions: Vec<Assertion>,
    allows_agent_writes: bool,
    digest: Digest,
}

/// What the gate made of a pack.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Verdict {
    /// `BOOT_VERIFIED` or `BOOT_UNVERIFIED`.
    pub verdict: &'static str,
    /// The digest of the set's canonical form.
    pub assertion_set_sha256: Digest,
    /// The assertions that hold.
    pub passed: Vec<Judged>,
    /// Those that do not, or lack their evidence.
    pub failures: Vec<Judged>,
    /// The [facts](Pack::facts) of the pack, if it is valid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) pack: Option<Value>,
}

/// One assertion's result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Judged {
    /// Its place in the set, from 0.
    pub(crate) index: usize,
    /// Its type.
    #[serde(rename = "type")]
    pub kind: &'static str,
    /// What was seen.
    pub detail: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "type")]
    _kind: Option<String>,
    #[serde(rename = "name")]
    _name: Option<String>,
    #[serde(default)]
    allow_agent_writes: bool,
    assertions: Vec<Value>,
}

fn invalid(why: impl std::fmt::Display) -> Refusal {
    Refusal::new(Code::InputInvalid, format!("the assertion set cannot be used: {why}"))
}

impl AssertionSet {
    /// Reads `{"assertions": […]}`.
    pub fn parse(document: &Value) -> Result<Self, Refusal> {
        if !document.is_object() {
            return Err(invalid(r#"it must be an object, as in {"assertions": […]}"#));
        }
        if document.get("type").is_some_and(|kind| !kind.is_null()) {
            verify_kind(KIND, document).map_err(invalid)?;
        }
        let file = File::deserialize(document).map_err(invalid)?;
        Code::LimitExceeded.unless(file.assertions.len() <= ASSERTIONS, || {
            format!("a set may have {ASSERTIONS} assertions at most")
        })?;
        let read = |(index, given): (usize, &Value)| {
            let kind = given.get("type").and_then(Value::as_str).unwrap_or_default();
            Code::AssertionTypeUnknown.unless(Assertion::VARIANTS.contains(&kind), || {
                let known = Assertion::VARIANTS.join(", ");
                format!("the types are {known}; assertion {index} has {kind:?}")
            })?;
            Assertion::deserialize(given)
                .map_err(|cause| cause.to_string())
                .and_then(Assertion::checked)
                .map_err(|why| invalid(format!("assertion {index}, {kind}: {why}")))
        };
        let mut assertions: Vec<Assertion> =
            file.assertions.iter().enumerate().map(read).collect::<Result<_, _>>()?;
        if !assertions.iter().any(|one| matches!(one, Assertion::LoadedHashEq { .. }))
            || !assertions.iter().any(Assertion::shows_a_boot)
        {
            return Err(invalid(
                "it needs loaded_hash_eq, and one of boot_banner, console_contains, register_eq and memory_eq",
            ));
        }
        if !assertions.iter().any(|one| matches!(one, Assertion::ReceiptChainValid {})) {
            assertions.push(Assertion::ReceiptChainValid {});
        }
        let digest = Digest::of(document).map_err(invalid)?;
        Ok(Self { assertions, allows_agent_writes: file.allow_agent_writes, digest })
    }

    /// The digest of its canonical form.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    pub(crate) fn types(&self) -> Vec<&'static str> {
        self.assertions.iter().map(Into::into).collect()
    }

    /// A pack that does not verify is evidence of nothing.
    pub fn judge(&self, pack: &Result<Pack, Error>) -> Verdict {
        let evidence =
            pack.as_ref().map(|pack| Evidence::of(pack.history(), self.allows_agent_writes));
        let (mut passed, mut failures) = (Vec::new(), Vec::new());
        for (index, assertion) in self.assertions.iter().enumerate() {
            let seen = match (&evidence, assertion) {
                (Ok(evidence), _) => assertion.judge(evidence),
                (Err(cause), Assertion::ReceiptChainValid {}) => {
                    Err(format!("PACK_INVALID: {cause}"))
                }
                (Err(_), _) => Err("an invalid pack is no evidence".into()),
            };
            let list = if seen.is_ok() { &mut passed } else { &mut failures };
            let (Ok(detail) | Err(detail)) = seen;
            list.push(Judged { index, kind: assertion.into(), detail: clipped(&detail) });
        }
        let verdict = if failures.is_empty() { "BOOT_VERIFIED" } else { "BOOT_UNVERIFIED" };
        let pack = pack.as_ref().ok().map(Pack::facts);
        Verdict { verdict, assertion_set_sha256: self.digest, passed, failures, pack }
    }
}
