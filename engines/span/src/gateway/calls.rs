//! Judges a call, and charges it to the agent and each of its ancestors.

use std::sync::Arc;

use hallmark_evidence::{Digest, MAX_SAFE_INTEGER, fault};
use serde_json::json;

use super::{Call, Limits, Needs, Place, standing};
use crate::changes::Authority;
use crate::entry::Event;
use crate::walk::{View, unverified};
use crate::{Code, Id, Kind, Mandate, Refusal};

/// What the signed records say of a node's path. It never changes, so a connection keeps it.
pub struct Lineage {
    mandate: Mandate,
    /// The `seq` and the `cap` of the node, and then of each ancestor.
    caps: Vec<(u64, u64)>,
    root_hash: Digest,
}

fn not_allowed(code: Code, problem: &str, kind: Kind, mandate: &Mandate) -> Refusal {
    let held: Vec<&str> = kind.names(mandate).collect();
    let instead = match kind {
        _ if held.is_empty() => format!("You were given no {kind}s"),
        Kind::Path => format!("Use a path in {}", json!(held)),
        _ => format!("The {kind}s that you may use are {}", json!(held)),
    };
    Refusal::new(code, format!("{problem}. {instead}"))
}

impl View<'_> {
    /// Refuses a node that has ended.
    fn open_lineage(&self, node: &Id) -> Result<Arc<Lineage>, Refusal> {
        let read = || {
            let path = self.walk(node, Code::ChainUnverified)?;
            Code::ChainUnverified
                .unless(path.root.gateway, || "its root was not signed for a gateway")?;
            let caps = path.upwards().map(|step| {
                let given = step.record.child().map_or(&path.root.mandate, |child| &child.mandate);
                (step.node.seq, given.cap)
            });
            let (caps, root_hash) = (caps.collect(), path.root.record_hash());
            Ok(Lineage { mandate: path.effective.mandate, caps, root_hash })
        };
        // An audit goes by the stored records alone.
        let lineage = match self.replayed {
            Some(_) => read().map(Arc::new),
            None => self.cache.lineage(node, read),
        }?;
        let status =
            self.index.status(node)?.ok_or_else(|| unverified("this ledger has no such node"))?;
        standing(status, lineage.mandate.exp, self.now).map(|()| lineage)
    }

    fn spend_left(&self, lineage: &Lineage) -> Result<u64, Refusal> {
        // Of several with the same cap, the highest has spent the most.
        let mut binding =
            lineage.caps.chunk_by(|one, other| one.1 == other.1).filter_map(<[_]>::last);
        binding.try_fold(MAX_SAFE_INTEGER, |least, (seq, cap)| {
            Ok(least.min(cap.saturating_sub(self.index.spent(*seq)?)))
        })
    }

    pub fn limits(&self, node: &Id) -> Result<Limits, Refusal> {
        let lineage = self.open_lineage(node)?;
        Ok(Limits {
            node_id: node.clone(),
            mandate: lineage.mandate.clone(),
            spent: self.index.spent(node.seq().unwrap_or_default())?,
            spend_left: self.spend_left(&lineage)?,
        })
    }

    pub fn charge(&self, call: &Call) -> Result<(), Refusal> {
        let Call { node, kind, name, arguments_digest, needs } = call;
        let lineage = self.open_lineage(node)?;
        let mandate = &lineage.mandate;
        let Some(held) = kind.names(mandate).find(|held| kind.covers(held, name)) else {
            let problem = format!("You may not use this {kind}");
            return Err(not_allowed(Code::ToolNotAllowed, &problem, *kind, mandate));
        };
        let Needs { places, cost } = needs.as_ref().map_err(Refusal::clone)?;
        let outside = places.iter().find(|place| !place.kind.is_allowed(mandate, &place.name));
        if let Some(Place { pointer, kind, .. }) = outside {
            fault!(ChargesForRefusals => self.debit(&lineage, *cost)?);
            let code =
                if *kind == Kind::Host { Code::HostNotAllowed } else { Code::PathNotAllowed };
            let problem = format!("The argument {pointer} leads to a {kind} that you may not use");
            return Err(not_allowed(code, &problem, *kind, mandate)
                .with(|it| it.path = Some(pointer.clone())));
        }
        let left = self.spend_left(&lineage)?;
        Code::SpendExhausted.unless(*cost <= left, || {
            let advice = "Make a cheaper call, or stop and report what you have done so far";
            format!("This call costs {cost}, and {left} is left of the budget that you share with other agents. {advice}")
        })?;
        // A resource's URI is an argument, so the record has the entry that allows it.
        let name = if *kind == Kind::Resource { held } else { name };
        fault!(JournalsArguments => let name = &format!("{name} {places:?}"));
        let event = Event::CallCharged {
            node_id: node.clone(),
            used: format!("{kind}:{name}"),
            arguments_digest: *arguments_digest,
            cost: *cost,
        };
        self.append(event, &Authority { owner: None, record_hash: lineage.root_hash }, &[node])?;
        self.debit(&lineage, *cost)
    }

    fn debit(&self, lineage: &Lineage, cost: u64) -> Result<(), Refusal> {
        let charged =
            lineage.caps.iter().take(if fault!(ChargesOnlyTheCaller) { 1 } else { usize::MAX });
        Ok(self.index.add_spent(charged.map(|(seq, _)| *seq), cost)?)
    }

    /// A record has only the digest of the arguments, so their places cannot be judged again.
    pub fn replay_charge(
        &self,
        node: &Id,
        used: &str,
        arguments_digest: Digest,
        cost: u64,
    ) -> Result<(), Refusal> {
        let (kind, name) =
            crate::matching::split(used).ok_or_else(|| unverified("it names no tool"))?;
        let needs = Ok(Needs { places: Vec::new(), cost });
        self.charge(&Call { node: node.clone(), kind, name: name.into(), arguments_digest, needs })
    }
}
