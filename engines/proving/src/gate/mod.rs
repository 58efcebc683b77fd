//! The gate: an assertion set, run over a pack and never over a board.

mod assertion;
mod echo;
mod evidence;

use std::mem::discriminant;

use hallmark_evidence::journal::verify_kind;
use hallmark_evidence::{Digest, Error, clipped, fault};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::VariantNames;

use crate::records::CoreFault;
use crate::{Code, Pack, Refusal};
use assertion::{AllowedFault, Assertion};
use evidence::Evidence;

/// Each is a search of the console.
const ASSERTIONS: usize = 256;

const KIND: &str = "proving.assertions/1";

/// What a boot must show.
pub struct AssertionSet {
    /// With `receipt_chain_valid`, whether or not the file has it.
    assertions: Vec<Assertion>,
    allows_agent_writes: bool,
    allowed_faults: Vec<AllowedFault>,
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
    pub index: usize,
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
    #[serde(default)]
    allow_faults: Vec<AllowedFault>,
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
                "it needs loaded_hash_eq, and one of boot_banner, console_contains, register_eq, memory_eq and exit_status_eq",
            ));
        }
        if !assertions.iter().any(|one| matches!(one, Assertion::ReceiptChainValid {})) {
            assertions.push(Assertion::ReceiptChainValid {});
        }
        if file.allow_faults.iter().any(AllowedFault::matches_all) {
            return Err(invalid("each of allow_faults needs a kind, a symbol, a pc or a cause"));
        }
        let digest = Digest::of(document).map_err(invalid)?;
        let (allows_agent_writes, allowed_faults) = (file.allow_agent_writes, file.allow_faults);
        Ok(Self { assertions, allows_agent_writes, allowed_faults, digest })
    }

    /// The digest of its canonical form.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    pub(crate) fn allows(&self, fault: &CoreFault) -> bool {
        self.allowed_faults.iter().any(|allowed| allowed.matches(fault))
    }

    pub(crate) fn types(&self) -> Vec<&'static str> {
        self.assertions.iter().map(Into::into).collect()
    }

    /// What holds of any boot unless the set says otherwise, as far as the pack can show it.
    fn implied(&self, evidence: &Evidence) -> Vec<Assertion> {
        let implied = [
            evidence.watches_faults.then_some(Assertion::NoFault {}),
            evidence.has_exited().then_some(Assertion::ExitStatusEq { status: 0 }),
        ];
        fault!(IgnoresAnExitStatus if evidence.has_exited() => return vec![Assertion::NoFault {}]);
        let is_left_out = |one: &Assertion| {
            !self.assertions.iter().any(|own| discriminant(own) == discriminant(one))
        };
        implied.into_iter().flatten().filter(is_left_out).collect()
    }

    /// A pack that does not verify is evidence of nothing.
    pub fn judge(&self, pack: &Result<Pack, Error>) -> Verdict {
        let evidence =
            pack.as_ref().map(|pack| Evidence::of(pack.history(), self.allows_agent_writes));
        let (mut passed, mut failures) = (Vec::new(), Vec::new());
        let implied = evidence.as_ref().map(|evidence| self.implied(evidence)).unwrap_or_default();
        for (index, assertion) in self.assertions.iter().chain(&implied).enumerate() {
            let seen = match (&evidence, assertion) {
                (Ok(evidence), _) => assertion.judge(evidence, &self.allowed_faults),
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
