//! What the model says to the verbs that only read, and what the ledger must hold.

use super::{names, sorted_names};
use crate::checks::span::prelude::*;

/// As an answer has it.
fn grant(terms: &Terms) -> Value {
    json!({"agent": terms.agent, "mandate": terms.mandate(), "budgets": terms.budgets.json()})
}

impl Model {
    pub(super) fn answer(&self, question: &Op) -> Expected {
        Ok(match *question {
            Op::Ancestry(label) => {
                let root = json!({"mandate_id": format!("bench-mandate-{}", self.in_scope(label, "NODE_NOT_FOUND")?.root.number)});
                json!({"path": names(self.path(label)), "chain": {"root": root, "links": self.links(label)}})
            }
            Op::Effective(label) => {
                let (status, ..) = self.status_of(self.in_scope(label, "CHAIN_UNVERIFIED")?);
                let terms = self.effective(label);
                json!({"status": status, "mandate": terms.mandate(), "budgets_path_minimum": terms.budgets.json(), "path": names(self.path(label))})
            }
            Op::Verify(label) => {
                let (status, verdict, _) =
                    self.status_of(self.in_scope(label, "CHAIN_UNVERIFIED")?);
                let related = self.path(label).into_iter().chain(self.descendants(label));
                let unchecked = sorted_names(related.filter(|node| node.is_unchecked));
                json!({"verdict": verdict, "status": status, "unchecked_count": unchecked.len(), "unchecked_spawns": unchecked, "ledger_chain_valid": true})
            }
            Op::Present(label) => {
                let node = self.in_scope(label, "NODE_NOT_FOUND")?;
                json!({"verdict": "VERIFIED_AS_EVIDENCE", "status": self.status_of(node).0, "root_signer": node.root.owner.public(), "root_signer_trusted": true})
            }
            Op::Subtree(label) => {
                let mut nodes: Vec<&Node> = self
                    .descendants(label)
                    .chain([self.in_scope(label, "NODE_NOT_FOUND")?])
                    .collect();
                nodes.sort_by_key(|node| name(node.label));
                json!({"nodes": nodes.into_iter().map(|node| self.listed(node)).collect::<Value>(), "active_descendants": self.open_descendants(label)})
            }
            Op::View => {
                self.unconfined()?;
                json!({"ledger_chain_valid": true, "receipt_chain_valid": true, "records": self.ledger, "checkpoint": {"seq": self.ledger.len()}})
            }
            _ => json!({}),
        })
    }

    fn listed(&self, node: &Node) -> Value {
        let members = [
            ("/node_id", json!(name(node.label))),
            ("/parent_id", json!(node.parent.map(name))),
            ("/status", json!(self.status_of(node).0)),
            ("/open_descendants", json!(self.open_descendants(node.label))),
        ];
        with(&grant(&node.terms), &members)
    }

    /// Each with the budgets that it was made with, or those of a later link where they are more.
    fn links(&self, label: Label) -> Vec<Value> {
        let path = self.path(label);
        let link = |(index, node): (usize, &&Node)| {
            let later = path.iter().skip(index).map(|later| later.first_budgets);
            grant(&node.terms.with(later.fold(node.first_budgets, Budgets::most)))
        };
        path.iter().enumerate().skip(1).map(link).collect()
    }

    /// The record of a step that has succeeded.
    pub(super) fn entry(&self, op: &Op) -> Value {
        let agent = self.scope.map_or("unconfined".to_owned(), name);
        let spawn = |kind, label: &Label, parent: &Label, child, check: Option<Label>| {
            let mut sources: Vec<String> = [*parent].into_iter().chain(check).map(name).collect();
            sources.sort();
            json!({"kind": kind, "record_id": name(*label), "parent_id": name(*parent), "child": grant(child), "actor": agent, "source_refs": sources})
        };
        let on = |kind, label: &Label, actor: String| json!({"kind": kind, "node_id": name(*label), "actor": actor, "source_refs": [name(*label)]});
        let entry = match op {
            Op::Register(label, root) => {
                json!({"kind": "RootMandateRef", "record_id": name(*label), "actor": root.owner.public()})
            }
            Op::Check { label, parent, child } => spawn("ChainLink", label, parent, child, None),
            Op::Record { label, parent, child, check } => {
                spawn("SpawnRecord", label, parent, child, *check)
            }
            Op::Close(label) => on("SpawnClose", label, agent.clone()),
            Op::Revoke(label, _) => on("RootRevoke", label, self.owner(*label).public()),
            Op::SetBudgets(label, budgets, _) => {
                let entry = on("BudgetSet", label, self.owner(*label).public());
                set_at(&entry, "/budgets", budgets.json())
            }
            _ => json!({}),
        };
        set_at(&entry, "/at", timestamp(self.now).to_string())
    }
}
