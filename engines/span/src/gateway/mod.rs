//! What a gateway asks of the engine: to charge calls, and to delegate and close in an agent's name.
//!
//! It works on a tree whose [`crate::Root`] has `gateway` set. There, entries are compared
//! [by their kind](crate::Kind), `cap` is a budget that a node shares with all beneath it, so is
//! `spawn_rate`, and closing a node closes its subtree.

pub(crate) mod accounts;
mod agents;
pub(crate) mod calls;

use hallmark_evidence::{Digest, Time};

use crate::engine::Access;
use crate::walk::View;
use crate::{Code, Id, Kind, Mandate, Refusal, Span, Status};

/// A request that an agent wants forwarded.
#[derive(Clone, Debug)]
pub struct Call {
    /// The agent.
    pub node: Id,
    /// A tool, a prompt or a resource.
    pub kind: Kind,
    /// Its name or URI.
    pub name: String,
    /// All that the journal keeps of its arguments.
    pub arguments_digest: Digest,
    /// What its arguments ask for, or why they cannot be judged.
    pub needs: Result<Needs, Refusal>,
}

/// What a call needs beyond its tool.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// Each must be allowed.
    pub places: Vec<Place>,
    /// It is charged to the agent and to each of its ancestors.
    pub cost: u64,
}

/// A path or a host that an argument may lead to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The argument, as the policy names it.
    pub pointer: String,
    /// Which of the two it is.
    pub kind: Kind,
    /// In its normal form.
    pub name: String,
}

/// What a sub-agent is to get. It inherits whatever is left out.
#[derive(Clone, Debug, Default)]
pub struct Delegation {
    /// Its name, for people.
    pub agent: Option<String>,
    /// For each kind that is narrowed, the names that it keeps.
    pub names: Vec<(Kind, Vec<String>)>,
    /// The most that it and its descendants may spend.
    pub spend: Option<u64>,
    /// Seconds until it expires.
    pub ttl: Option<u64>,
}

/// What an agent may still do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// The agent.
    pub node_id: Id,
    /// The least of each component on its path.
    pub mandate: Mandate,
    /// By itself and its descendants.
    pub spent: u64,
    /// The least that it or any ancestor has left.
    pub spend_left: u64,
}

impl Span {
    /// Judges `calls` in order, and charges those that are allowed, all in one commit. Forward a call
    /// only once this has returned `Ok` for it.
    pub fn charge(&mut self, calls: &[Call]) -> Vec<Result<(), Refusal>> {
        let decide = |view: &View, call: &Call| {
            let view = view.acting_as(&call.node)?;
            match view.charge(call) {
                Err(refusal) if refusal.code == Code::StoreUnavailable => Err(refusal),
                Err(refusal) => {
                    // A resource's URI is an argument.
                    let tool =
                        if call.kind == Kind::Resource { "resources/read" } else { &call.name };
                    view.receipt(tool, Some(call.arguments_digest), refusal).map(Err)
                }
                Ok(()) => Ok(Ok(())),
            }
        };
        self.transact(Access::Write, |view| calls.iter().map(|call| decide(view, call)).collect())
            .unwrap_or_else(|failure| vec![Err(failure); calls.len()])
    }

    /// Makes a child of `parent`. An expired node that holds the slot it needs is closed.
    pub fn delegate(&mut self, parent: &Id, asked: &Delegation) -> Result<Limits, Refusal> {
        self.call_as(Some(parent), "delegate", Access::Write, |view| view.delegate(parent, asked))
    }

    /// Closes `node`, which is beneath `caller`, with its subtree. Returns how many were open.
    pub fn close_agent(&mut self, caller: &Id, node: &Id) -> Result<u64, Refusal> {
        self.call_as(Some(caller), "close_agent", Access::End, |view| {
            view.limits(caller).and_then(|_| view.close(node))
        })
    }

    /// What `node` may still do. It is refused if the node has ended.
    pub fn limits(&mut self, node: &Id) -> Result<Limits, Refusal> {
        self.call_as(Some(node), "my_limits", Access::Read, |view| view.limits(node))
    }

    /// Gives a receipt to a call of `caller`'s whose arguments the gateway could not read.
    pub fn refuse_agent(&mut self, caller: &Id, tool: &str, refusal: Refusal) -> Refusal {
        self.receipted(Some(caller), tool, refusal)
    }

    /// The newest root that was signed for a gateway, with its `approval_ref` and its owner.
    pub fn gateway_root(&mut self) -> Result<Option<(Id, String, crate::PublicKey)>, Refusal> {
        self.transact(Access::Read, |view| {
            view.require_unconfined()?;
            for id in view.index.roots()?.into_iter().rev() {
                let root = View { owners: None, ..*view }.walk(&id, Code::NodeNotFound)?.root;
                if root.gateway {
                    return Ok(Some((id, root.approval_ref.clone(), root.signer())));
                }
            }
            Ok(None)
        })
    }
}

/// Refuses an agent that has ended. Whatever ends an ancestor ends it too.
fn standing(status: Status, exp: Time, now: Time) -> Result<(), Refusal> {
    let (code, why) = match status {
        Status::Revoked => (Code::AgentRevoked, "was revoked by the owner".to_owned()),
        _ if Status::Open.at(now, exp) == Status::Expired => {
            (Code::AgentExpired, format!("expired at {exp}"))
        }
        Status::Open => return Ok(()),
        _ => (Code::AgentClosed, "was closed".to_owned()),
    };
    let advice = "No further call will succeed: stop, and report what you have done so far";
    Err(Refusal::new(code, format!("Your access {why}. {advice}")))
}
