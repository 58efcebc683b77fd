//! The steps of a scenario as data, and the signed records that they carry.

use super::prelude::*;

/// Stands for the id that a step made. One that no step made stands for an unknown id.
pub type Label = u32;

pub const UNKNOWN: Label = 0;
pub const APPROVAL_REF: &str = "bench-approval";

/// Later than any scenario's clock.
const FAR: Moment = 1 << 30;

#[derive(Clone, Debug)]
pub enum Op {
    Register(Label, Root),
    Check {
        label: Label,
        parent: Label,
        child: Terms,
    },
    Record {
        label: Label,
        parent: Label,
        child: Terms,
        check: Option<Label>,
    },
    Close(Label),
    Ancestry(Label),
    Effective(Label),
    Verify(Label),
    /// Presents the node's own exported chain.
    Present(Label),
    Subtree(Label),
    View,
    Revoke(Label, Approval),
    SetBudgets(Label, Budgets, Approval),
    /// Moves the clock on to this moment.
    Clock(Moment),
    /// Starts the server again, with `--node` or without.
    Confine(Option<Label>),
    /// From now on, each refusal must leave one receipt and change nothing else.
    WatchRefusals,
}

#[derive(Clone, Debug)]
pub struct Root {
    pub terms: Terms,
    pub owner: Key,
    /// Roots with one number have one `mandate_id`.
    pub number: u32,
    pub window: Option<Moment>,
    pub tree_rate: Option<u64>,
    /// It names the server's own ledger.
    pub is_bound: bool,
    pub flaw: Option<RootFlaw>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray)]
pub enum RootFlaw {
    Unsigned,
    Tampered,
    Rehashed,
    HashStripped,
    OtherKind,
    SelfSigned,
    NoRef,
    OtherRef,
    OtherLedger,
}

#[derive(Clone, Copy, Debug)]
pub struct Approval {
    /// Two genuine proofs with one nonce, for one call, are one approval.
    pub nonce: u32,
    pub flaw: Option<ApprovalFlaw>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray)]
pub enum ApprovalFlaw {
    Missing,
    BareString,
    Stranger,
    OtherOwner,
    Expired,
    Tampered,
    Rehashed,
    OtherAction,
    OtherTarget,
    OtherParams,
    OtherKind,
}

impl RootFlaw {
    pub fn code(self) -> &'static str {
        match self {
            Self::NoRef | Self::OtherRef => "OWNER_APPROVAL_REQUIRED",
            Self::OtherLedger => "ROOT_LEDGER_MISMATCH",
            _ => "ROOT_NOT_OWNER_SIGNED",
        }
    }
}

impl ApprovalFlaw {
    pub fn code(self) -> &'static str {
        if self == Self::Missing { "OWNER_APPROVAL_REQUIRED" } else { "OWNER_APPROVAL_INVALID" }
    }
}

impl Root {
    pub fn of(terms: &Terms) -> Self {
        Self {
            terms: terms.clone(),
            owner: Key::Owner,
            number: 0,
            window: None,
            tree_rate: None,
            is_bound: false,
            flaw: None,
        }
    }

    pub fn artifact(&self, ledger: Option<String>) -> Value {
        let is_for_another = self.flaw == Some(RootFlaw::OtherLedger);
        let ledger = if is_for_another { Some(Key::Stranger.public()) } else { ledger };
        let members = [
            ("/type", Some(json!("span.root/1"))),
            ("/mandate_id", Some(json!(format!("bench-mandate-{}", self.number)))),
            ("/approval_ref", Some(json!(APPROVAL_REF))),
            ("/ledger", ledger.map(Value::from)),
            ("/rate_window_s", self.window.map(Value::from)),
            ("/max_subtree_rate", self.tree_rate.map(Value::from)),
        ];
        let content = members
            .into_iter()
            .fold(self.terms.json(), |content, (name, value)| edited(&content, name, value));
        let signed = self.owner.sign(&content);
        let tampered = set_at(&signed, "/mandate/cap", self.terms.cap + 1);
        match self.flaw {
            Some(RootFlaw::Unsigned) => content,
            Some(RootFlaw::Tampered) => tampered,
            Some(RootFlaw::Rehashed) => rehashed(&tampered),
            Some(RootFlaw::HashStripped) => without(&signed, "/record_hash"),
            Some(RootFlaw::OtherKind) => {
                self.owner.sign(&set_at(&content, "/type", "other.root/1"))
            }
            Some(RootFlaw::SelfSigned) => Key::Stranger.sign(&content),
            _ => signed,
        }
    }

    pub fn arguments(&self, ledger: Option<String>) -> Value {
        let artifact = self.artifact(ledger);
        match self.flaw {
            Some(RootFlaw::NoRef) => json!({"artifact": artifact}),
            Some(RootFlaw::OtherRef) => {
                json!({"artifact": artifact, "owner_approval_ref": "another-approval"})
            }
            _ => json!({"artifact": artifact, "owner_approval_ref": APPROVAL_REF}),
        }
    }
}

impl Approval {
    /// The arguments of `budget_set` if there are budgets, else of `root_revoke`.
    pub fn arguments(
        self,
        node_id: &str,
        budgets: Option<Budgets>,
        owner: Key,
        now: Moment,
    ) -> Value {
        let params = budgets.map_or(json!({}), |budgets| json!({"budgets": budgets.json()}));
        let (action, other_action) = match budgets {
            Some(_) => ("budget_set", "root_revoke"),
            None => ("root_revoke", "budget_set"),
        };
        let genuine = json!({
            "type": "span.approval/1",
            "action": action,
            "target": node_id,
            "params_hash": digest(&params),
            "expires_at": timestamp(FAR).to_string(),
            "nonce": digest(&json!([action, node_id, params, self.nonce])),
        });
        let but = |member, value: &str| owner.sign(&set_at(&genuine, member, value));
        let expired = but("/expires_at", &timestamp(now).to_string());
        let prolonged = set_at(&expired, "/expires_at", timestamp(FAR).to_string());
        let other_budgets = match budgets {
            Some(budgets) => Budgets { rate: budgets.rate + 1, ..budgets },
            None => Budgets { children: 1, subtree: 1, rate: 1 },
        };
        let approval = match self.flaw {
            None => owner.sign(&genuine),
            Some(ApprovalFlaw::Missing) => return set_at(&params, "/node_id", node_id),
            Some(ApprovalFlaw::BareString) => json!("approved by the owner"),
            Some(ApprovalFlaw::Stranger) => Key::Stranger.sign(&genuine),
            Some(ApprovalFlaw::OtherOwner) => {
                if owner == Key::Owner { Key::Peer } else { Key::Owner }.sign(&genuine)
            }
            Some(ApprovalFlaw::Expired) => expired,
            Some(ApprovalFlaw::Tampered) => prolonged,
            Some(ApprovalFlaw::Rehashed) => rehashed(&prolonged),
            Some(ApprovalFlaw::OtherAction) => but("/action", other_action),
            Some(ApprovalFlaw::OtherKind) => but("/type", "other.approval/1"),
            Some(ApprovalFlaw::OtherTarget) => but("/target", "another-node"),
            Some(ApprovalFlaw::OtherParams) => {
                but("/params_hash", &digest(&json!({"budgets": other_budgets.json()})))
            }
        };
        with(&params, &[("/node_id", node_id.into()), ("/owner_approval", approval)])
    }
}
