//! What an owner signs: roots and approvals.

use std::marker::PhantomData;

use hallmark_detect::{find_secrets, unescape};
use hallmark_evidence::journal::{json_length, random_id};
use hallmark_evidence::{
    Digest, Error, PrivateKey, PublicKey, Record, Signed, Time, verify_signed,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::grant::{is_spelt_as_objects, validate_integer, validate_name};
use crate::limits::{ARTIFACT_BYTES, DEPTH};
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
        })
    }

    /// The artifact to register. It is refused now if its values would be refused then.
    pub fn sign(&self, owner: &PrivateKey) -> Result<Value, Refusal> {
        self.validate("$.artifact")?;
        // Only here: a later detector must not turn against a root that is registered.
        if let Some(hit) = find_secrets(&unescape(&json!(self).to_string())).first() {
            let problem = format!(
                "holds a secret of the kind {}, which every agent beneath it could read",
                hit.kind
            );
            return Err(Refusal::at(Code::KeyMaterialRefused, "$.artifact".into(), &problem));
        }
        Ok(Signed::new(self.clone(), owner)?.to_json()?)
    }

    pub(crate) fn grant(&self) -> Grant {
        Grant { agent: self.agent.clone(), mandate: self.mandate.clone(), budgets: self.budgets }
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
        if self.mandate.depth > DEPTH {
            return Err(Refusal::at(
                Code::LimitExceeded,
                format!("{path}.mandate.depth"),
                &format!("must be at most {DEPTH}"),
            ));
        }
        if self.window() == 0 {
            return Err(Refusal::at(
                Code::InputInvalid,
                format!("{path}.rate_window_s"),
                "must be at least 1",
            ));
        }
        Ok(())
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
        let approval = Self {
            action: action.to_owned(),
            target: node.clone(),
            params_hash,
            expires_at,
            nonce: random_id("nonce")?,
        };
        Signed::new(approval, owner)?.to_json()
    }

    /// Checks all but whether it was used before, and returns its `record_hash`.
    pub(crate) fn verify(
        record: &Value,
        action: Action,
        node: &Id,
        owner: PublicKey,
        now: Time,
    ) -> Result<Digest, Refusal> {
        let invalid = |why: &str| {
            Refusal::new(
                Code::OwnerApprovalInvalid,
                format!("the approval {why}; the owner signs one with `hallmark span approve`"),
            )
        };
        let signed = Sealed::<Self>::open(record)
            .map_err(|cause| invalid(&format!("is not a signed {}: {cause}", Self::KIND)))?;
        let signed = signed
            .read("$.owner_approval")
            .map_err(|refusal| invalid(&format!("is malformed: {}", refusal.detail)))?;
        let (approval, (action, params_hash)) = (&signed.content, action.terms()?);
        let flaws = [
            (signed.signer != owner, "is not signed by the owner of this node's root"),
            (approval.action != action, "is for another action"),
            (approval.target != *node, "is for another node"),
            (approval.params_hash != params_hash, "is for other parameters"),
            (now >= approval.expires_at, "has expired"),
            (validate_name(&approval.nonce, "", "").is_err(), "has an empty or overlong nonce"),
        ];
        flaws
            .into_iter()
            .find(|(holds, _)| *holds)
            .map_or(Ok(signed.record_hash), |(_, why)| Err(invalid(why)))
    }
}

/// Content under a signature that holds.
#[derive(Clone)]
pub(crate) struct Vouched<T> {
    pub content: T,
    pub signer: PublicKey,
    pub record_hash: Digest,
}

/// A record of `T`'s kind that is not yet read, so that a bad signature is told from bad content.
#[derive(Serialize, Deserialize)]
#[serde(transparent, bound = "")]
struct Sealed<T> {
    members: Map<String, Value>,
    #[serde(skip)]
    kind: PhantomData<T>,
}

impl<T: Record> Record for Sealed<T> {
    const KIND: &'static str = T::KIND;
}

impl<T: Record> Sealed<T> {
    fn open(record: &Value) -> Result<Vouched<Self>, Error> {
        let verified = verify_signed::<Self>(record)?;
        Ok(Vouched {
            signer: verified.signer(),
            record_hash: verified.record_hash(),
            content: verified.into_inner(),
        })
    }
}

impl<T: Record> Vouched<Sealed<T>> {
    /// An unknown member is refused: it may be a limit that the owner counts on.
    fn read(self, path: &str) -> Result<Vouched<T>, Refusal> {
        let mut members = self.content.members;
        members.retain(|name, _| {
            !["type", "signer", "record_hash", "signature"].contains(&name.as_str())
        });
        let content =
            serde_path_to_error::deserialize(Value::Object(members)).map_err(|cause| {
                let place = format!("{path}.{}", cause.path());
                Refusal::at(
                    Code::InputInvalid,
                    place.trim_end_matches('.').to_owned(),
                    &format!("is not valid: {}", cause.inner()),
                )
            })?;
        Ok(Vouched { content, signer: self.signer, record_hash: self.record_hash })
    }
}

/// Checks an artifact's signature, that `trusts` its signer, and then its content.
pub(crate) fn verify_root(
    artifact: &Value,
    path: &str,
    trusts: impl Fn(PublicKey) -> bool,
) -> Result<Vouched<Root>, Refusal> {
    if json_length(artifact) > ARTIFACT_BYTES {
        return Err(Refusal::at(
            Code::LimitExceeded,
            path.to_owned(),
            &format!("may be {ARTIFACT_BYTES} bytes of JSON at most"),
        ));
    }
    let unsigned = |why: String| {
        Refusal::new(
            Code::RootNotOwnerSigned,
            format!("{why}; an owner signs a root with `hallmark span root`"),
        )
    };
    let sealed = Sealed::<Root>::open(artifact)
        .map_err(|cause| unsigned(format!("the root is not a signed {}: {cause}", Root::KIND)))?;
    if !trusts(sealed.signer) {
        return Err(unsigned(format!(
            "the root is signed by {}, which is not among this server's --owner keys",
            sealed.signer
        )));
    }
    let root = sealed.read(path)?;
    if !is_spelt_as_objects(artifact) {
        return Err(Refusal::at(
            Code::InputInvalid,
            path.to_owned(),
            "must have objects as its mandate and budgets",
        ));
    }
    root.content.validate(path)?;
    Ok(root)
}
