//! Delegation: a spawn whose child inherits all that the caller leaves out.

use hallmark_evidence::fault;
use serde_json::json;

use super::{Delegation, Limits};
use crate::walk::{Path, View};
use crate::{Budget, Budgets, Code, Component, Grant, Id, Kind, Mandate, Refusal};

/// A child gets half of the slots and of the rate, so that it cannot use up those of its siblings.
fn half(Budgets { max_children, max_subtree, spawn_rate }: Budgets) -> Budgets {
    let [max_children, max_subtree, spawn_rate] =
        [max_children, max_subtree, spawn_rate].map(|budget| budget.div_ceil(2));
    Budgets { max_children, max_subtree, spawn_rate }
}

/// The order's refusal, in the words of the `delegate` tool.
fn reworded(refusal: Refusal, asked: &Delegation, held: &Mandate) -> Refusal {
    let excess = asked.names.iter().find_map(|(kind, names)| {
        let is_its_row = matches!(kind, Kind::Path | Kind::Host)
            == (refusal.evidence.component == Some(Component::Allowlist));
        let place = names.iter().position(|name| is_its_row && !kind.is_allowed(held, name))?;
        let held: Vec<&str> = kind.names(held).collect();
        Some(format!(
            "{kind}s[{place}] is more than you have. Choose within {}, or leave {kind}s out",
            json!(held)
        ))
    });
    let detail = match refusal.code {
        Code::MandateAmplificationCaps | Code::MandateAmplificationAllowlist => excess,
        Code::MandateAmplificationCap => {
            Some(format!("spend may be {} at most. Leave it out to share your budget", held.cap))
        }
        Code::MandateAmplificationExpiry => Some(format!(
            "Your own access ends at {}. Give a shorter ttl, or leave it out",
            held.exp
        )),
        Code::DepthExhausted => Some("You may have no sub-agents. Do the work yourself".into()),
        Code::SpawnBudgetExhausted => Some(
            "There is no room for another agent. Use close_agent on one that has finished".into(),
        ),
        _ => None,
    };
    let detail = detail.map_or(refusal.detail, |detail| hallmark_evidence::clipped(&detail));
    Refusal { detail, ..refusal }.with(|evidence| evidence.comparison = None)
}

impl View<'_> {
    pub fn delegate(&self, parent: &Id, asked: &Delegation) -> Result<Limits, Refusal> {
        let held = self.limits(parent)?.mandate;
        let path = self.walk(parent, Code::ChainUnverified)?;
        let mut mandate = Mandate {
            cap: asked.spend.unwrap_or(held.cap),
            exp: asked.ttl.map_or(held.exp, |ttl| self.now.plus_seconds(ttl)),
            depth: held.depth.saturating_sub(1),
            ..held.clone()
        };
        asked.names.iter().for_each(|(kind, names)| kind.replace(&mut mandate, names));
        fault!(TrimsADelegationInSilence => mandate.narrow_to(&held, path.root.matching()));
        let agent = asked.agent.clone().unwrap_or_else(|| "agent".into());
        let child = Grant { agent, mandate, budgets: half(path.effective.budgets) };
        let check_id = loop {
            match self.check(parent, &child) {
                Ok(checked) => break checked.check_id,
                Err(refusal) => match self.expired_slot_holders(&refusal, 1)?.pop() {
                    // It may be in another branch, where the caller itself could close nothing.
                    Some(expired) if !fault!(KeepsTheSlotsOfTheExpired) => {
                        View { scope: None, ..*self }.close(&expired)?
                    }
                    _ => return Err(reworded(refusal, asked, &held)),
                },
            };
        };
        self.limits(&self.spawn(parent, &child, Some(&check_id))?.node_id)
    }

    /// In a gateway's tree, a node's `spawn_rate` counts the spawns of its descendants too.
    pub fn judge_shared_rate(&self, parent: &Path) -> Result<(), Refusal> {
        let length = parent.root.window();
        for step in parent.upwards() {
            let (window, rate) =
                (self.index.window(step.node.seq, length, self.now)?, step.budgets.spawn_rate);
            if window.spawned >= rate {
                let (node, retry_at) = (&step.node.id, window.start.plus_seconds(length));
                let detail = format!(
                    "{node} and its descendants have made their {rate} agents in {length} s; there is room again at {retry_at}"
                );
                return Err(Refusal::new(Code::SpawnRateExceeded, detail).naming(node).with(
                    |evidence| {
                        (evidence.budget, evidence.retry_at) =
                            (Some(Budget::Subtree), Some(retry_at));
                    },
                ));
            }
        }
        Ok(())
    }
}
