//! What an owner signs: roots and approvals.

use hallmark_detect::{Hit, find_secrets, unescape};
use hallmark_evidence::{
    Digest, Error, PrivateKey, PublicKey, Record, Time, Verified, fault, json_length, random_id,
    sign, verify_signature,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::grant::{is_spelt_as_objects, validate_integer, validate_name};
use crate::limits::{ARTIFACT_BYTES, DEPTH};
use crate::matching::Matching;
use crate::{Budgets, Code, Grant, Id, Mandate, Refusal};

const DEFAULT_RATE_WINDOW_S: u64 = 3_600;

/// The authority at the top of a tree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Root {
    /// A ledger registers each one once.
    pub mandate_id: String,
    /// The top agent's name.
    pub agent: String,
    /// What it may do.
    pub mandate: Mandate,
    /// How much it may spawn.
    pub budgets: Budgets,
    /// The owner's reference for the decision, which registering must repeat.
    pub approval_ref: String,
    /// The only ledger that may register it. Without one, each ledger gives it fresh budgets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ledger: Option<PublicKey>,
    /// The rate window of the whole tree, in place of 3600 seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate_window_s: Option<u64>,
    /// Spawns anywhere in the tree in one window, since the rates of parents multiply with depth.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_subtree_rate: Option<u64>,
    /// Whether its tree follows [a gateway's rules](crate::gateway).
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub gateway: bool,
}

impl Record for Root {
    const KIND: &'static str = "span.root/1";
}

impl Root {
    /// A root for `ledger` alone, with a random `mandate_id`.
    pub fn new(grant: Grant, approval_ref: &str, ledger: PublicKey) -> Result<Self, Error> {
        Ok(Self {
            mandate_id: random_id("mandate")?,
            agent: grant.agent,
            mandate: grant.mandate,
            budgets: grant.budgets,
            approval_ref: approval_ref.to_owned(),
            ledger: Some(ledger),
            rate_window_s: None,
            max_subtree_rate: None,
            gateway: false,
        })
    }

    /// The artifact to register. It is refused now if its values would be refused then.
    pub fn sign(&self, owner: &PrivateKey) -> Result<Value, Refusal> {
        self.validate("$.artifact")?;
        // Only here: a later detector must not turn against a root that is registered.
        if let Some(Hit { kind, .. }) = find_secrets(&unescape(&json!(self).to_string())).first() {
            let problem = format!(
                "holds a secret of the kind {kind}, which every agent beneath it could read"
            );
            return Err(Refusal::at(Code::KeyMaterialRefused, "$.artifact", &problem));
        }
        Ok(sign(self, owner)?)
    }

    pub(crate) fn grant(&self) -> Grant {
        Grant { agent: self.agent.clone(), mandate: self.mandate.clone(), budgets: self.budgets }
    }

    pub(crate) fn matching(&self) -> Matching {
        if self.gateway { Matching::ByKind } else { Matching::Exact }
    }

    pub(crate) fn window(&self) -> u64 {
        self.rate_window_s.unwrap_or(DEFAULT_RATE_WINDOW_S)
    }

    fn validate(&self, path: &str) -> Result<(), Refusal> {
        self.grant().validate(path)?;
        validate_name(&self.mandate_id, path, "mandate_id")?;
        validate_name(&self.approval_ref, path, "approval_ref")?;
        validate_integer(self.window(), path, "rate_window_s")?;
        validate_integer(self.max_subtree_rate.unwrap_or(0), path, "max_subtree_rate")?;
        let (depth, window) = (format!("{path}.mandate.depth"), format!("{path}.rate_window_s"));
        Code::LimitExceeded
            .unless_at(self.mandate.depth <= DEPTH, depth, || format!("must be at most {DEPTH}"))?;
        Code::InputInvalid.unless_at(self.window() > 0, window, || "must be at least 1".into())
    }
}

/// An owner's leave for one action on one node. It can be used once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    action: String,
    target: Id,
    params_hash: Digest,
    expires_at: Time,
    nonce: String,
}

impl Record for Approval {
    const KIND: &'static str = "span.approval/1";
}

/// What an approval is for.
#[derive(Clone, Copy)]
pub(crate) enum Action {
    Revoke,
    SetBudgets(Budgets),
}

impl Action {
    fn terms(self) -> Result<(&'static str, Digest), Error> {
        Ok(match self {
            Self::Revoke => ("root_revoke", Digest::of(&json!({}))?),
            Self::SetBudgets(budgets) => ("budget_set", Digest::of(&json!({"budgets": budgets}))?),
        })
    }
}

impl Approval {
    /// A signed approval to revoke `node` and all beneath it.
    pub fn revoke(node: &Id, expires_at: Time, owner: &PrivateKey) -> Result<Value, Error> {
        Self::sign(Action::Revoke, node, expires_at, owner)
    }

    /// A signed approval to give `node` these budgets.
    pub fn set_budgets(
        node: &Id,
        budgets: Budgets,
        expires_at: Time,
        owner: &PrivateKey,
    ) -> Result<Value, Error> {
        Self::sign(Action::SetBudgets(budgets), node, expires_at, owner)
    }

    fn sign(
        action: Action,
        node: &Id,
        expires_at: Time,
        owner: &PrivateKey,
    ) -> Result<Value, Error> {
        let (action, params_hash) = action.terms()?;
        let (action, target, nonce) = (action.to_owned(), node.clone(), random_id("nonce")?);
        sign(&Self { action, target, params_hash, expires_at, nonce }, owner)
    }

    /// Checks all but whether it was used before, and returns its `record_hash`.
    pub(crate) fn verify(
        record: &Value,
        action: Action,
        node: &Id,
        owner: PublicKey,
        now: Time,
    ) -> Result<Digest, Refusal> {
        fault!(AcceptsAnyApproval => return Ok(Digest::of(record)?));
        let invalid = |why: &str| {
            let advice = "the owner signs one with `hallmark span approve`";
            Refusal::new(Code::OwnerApprovalInvalid, format!("the approval {why}; {advice}"))
        };
        let approval: Verified<Self> = verify_signature(Self::KIND, record)
            .map_err(|cause| invalid(&format!("is not a signed {}: {cause}", Self::KIND)))?
            .try_map(|record| read(record, "$.owner_approval"))
            .map_err(|refusal| invalid(&format!("is malformed: {}", refusal.detail)))?;
        let (action, params_hash) = action.terms()?;
        fault!(IgnoresTheApprovedBudgets => let params_hash = approval.params_hash);
        let flaws = [
            (approval.signer() != owner, "is not signed by the owner of this node's root"),
            (approval.action != action, "is for another action"),
            (approval.target != *node, "is for another node"),
            (approval.params_hash != params_hash, "is for other parameters"),
            (now >= approval.expires_at, "has expired"),
            (validate_name(&approval.nonce, "", "").is_err(), "has an empty or overlong nonce"),
        ];
        let flaw = flaws.into_iter().find(|(holds, _)| *holds);
        flaw.map_or(Ok(approval.record_hash()), |(_, why)| Err(invalid(why)))
    }
}

/// A signed record's content. An unknown member is refused: it may be a limit that the owner counts on.
fn read<T: Record>(record: &Value, path: &str) -> Result<T, Refusal> {
    let mut members = record.as_object().cloned().unwrap_or_default();
    members.retain(|name, _| !["type", "signer", "record_hash", "signature"].contains(&&**name));
    serde_path_to_error::deserialize(Value::Object(members)).map_err(|cause| {
        let place = format!("{path}.{}", cause.path());
        let problem = format!("is not valid: {}", cause.inner());
        Refusal::at(Code::InputInvalid, place.trim_end_matches('.'), &problem)
    })
}

/// Checks an artifact's signature, that `trusts` its signer, and then its content.
pub(crate) fn verify_root(
    artifact: &Value,
    path: &str,
    trusts: impl Fn(PublicKey) -> bool,
) -> Result<Verified<Root>, Refusal> {
    Code::LimitExceeded.unless_at(json_length(artifact) <= ARTIFACT_BYTES, path, || {
        format!("may be {ARTIFACT_BYTES} bytes of JSON at most")
    })?;
    let unsigned = |why: String| {
        let advice = "an owner signs a root with `hallmark span root`";
        Refusal::new(Code::RootNotOwnerSigned, format!("{why}; {advice}"))
    };
    let signed = verify_signature(Root::KIND, artifact)
        .map_err(|cause| unsigned(format!("the root is not a signed {}: {cause}", Root::KIND)))?;
    let signer = signed.signer();
    if !trusts(signer) && !fault!(TrustsWhoeverSignedARoot) {
        let why = format!(
            "the root is signed by {signer}, which is not among this server's --owner keys"
        );
        return Err(unsigned(why));
    }
    let root: Verified<Root> = signed.try_map(|artifact| read(artifact, path))?;
    let problem = || "must have objects as its mandate and budgets".into();
    Code::InputInvalid.unless_at(is_spelt_as_objects(artifact), path, problem)?;
    root.validate(path).map(|()| root)
}
