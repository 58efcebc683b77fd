//! The six verbs that add to the ledger. An audit replays each record through the same code.

use hallmark_evidence::journal::Book;
use hallmark_evidence::{Digest, PublicKey};
use serde_json::Value;

use crate::entry::{Entry, Event, UNCHECKED, UNCHECKED_SPAWN};
use crate::index::{Birth, Node};
use crate::owner::{Action, verify_root};
use crate::rules::{self, Oldest};
use crate::walk::{Path, View};
use crate::{
    Approval, Budgets, Checked, Code, Comparison, Grant, Id, Refusal, Revoked, Spawned, Status,
};

/// On whose word a change is made.
struct Authority {
    owner: Option<PublicKey>,
    record_hash: Digest,
}

impl Authority {
    fn of_root(path: &Path) -> Self {
        Self { owner: None, record_hash: path.root.record_hash }
    }
}

impl View<'_> {
    pub fn register(&self, artifact: &Value, approval_ref: &str) -> Result<Id, Refusal> {
        let unapproved = || {
            Refusal::new(
                Code::OwnerApprovalRequired,
                "owner_approval_ref must be the approval_ref in the signed artifact",
            )
        };
        self.require_unconfined()?;
        if approval_ref.is_empty() {
            return Err(unapproved());
        }
        let signed = verify_root(artifact, "$.artifact", |key| self.trusts(key))?;
        let root = &signed.content;
        if root.approval_ref != approval_ref {
            return Err(unapproved());
        }
        if let Some(ledger) = root.ledger.filter(|ledger| *ledger != self.journal.signer()) {
            let detail = format!(
                "the root was signed for the ledger {ledger}, and this one is {}",
                self.journal.signer()
            );
            return Err(Refusal::new(Code::RootLedgerMismatch, detail));
        }
        if let Some(node) = self.index.root_with(&root.mandate_id)? {
            return Err(Refusal::new(
                Code::RootAlreadyRegistered,
                format!("its mandate_id is registered already, as {node}"),
            )
            .naming(&node));
        }
        let authority = Authority { owner: Some(signed.signer), record_hash: signed.record_hash };
        let (seq, id) =
            self.enter(Event::RootMandateRef { artifact: artifact.clone() }, &authority, &[])?;
        let birth = Birth { seq, id: &id, at: self.now, grant: &root.grant(), check_seq: None };
        self.index.add_root(&birth, &root.mandate_id)?;
        Ok(id)
    }

    pub fn check(&self, parent_id: &Id, child: &Grant) -> Result<Checked, Refusal> {
        let parent = self.walk(parent_id, Code::ChainUnverified)?;
        let comparison = self.judge(&parent, child)?;
        let event = Event::ChainLink {
            parent_id: parent_id.clone(),
            child: child.clone(),
            comparison: comparison.clone(),
        };
        let (_, check_id) = self.enter(event, &Authority::of_root(&parent), &[parent_id])?;
        Ok(Checked { verdict: "PASS", check_id, comparison })
    }

    pub fn spawn(
        &self,
        parent_id: &Id,
        child: &Grant,
        check_id: Option<&Id>,
    ) -> Result<Spawned, Refusal> {
        let parent = self.walk(parent_id, Code::ChainUnverified)?;
        // Before the budgets, which the very spawn that a caller lost sight of may have filled.
        let check_seq =
            check_id.map(|check_id| self.usable_check(check_id, parent_id, child)).transpose()?;
        let comparison = self.judge(&parent, child)?;
        let chain_link_ref = check_id.cloned().unwrap_or_else(|| UNCHECKED.into());
        let flags: Vec<String> =
            check_id.is_none().then(|| UNCHECKED_SPAWN.to_owned()).into_iter().collect();
        let event = Event::SpawnRecord {
            parent_id: parent_id.clone(),
            child: child.clone(),
            comparison,
            chain_link_ref: chain_link_ref.clone(),
            flags: flags.clone(),
        };
        let sources: Vec<&Id> = [parent_id].into_iter().chain(check_id).collect();
        let (seq, node_id) = self.enter(event, &Authority::of_root(&parent), &sources)?;
        let ancestors: Vec<&Node> = parent.upwards().map(|step| &step.node).collect();
        let birth = Birth { seq, id: &node_id, at: self.now, grant: child, check_seq };
        self.index.add_child(&birth, &parent.last.node, &ancestors)?;
        let warning = if self.now >= child.mandate.exp {
            Some(
                "the child's exp has come already: it holds a slot until it is closed, and no authority",
            )
        } else {
            check_id.is_none().then_some("this spawn obeys every rule, and is flagged in audits for having no check_id from spawn_check")
        };
        Ok(Spawned { node_id, flags, chain_link_ref, lineage_substrate: "span-ledger", warning })
    }

    fn judge(&self, parent: &Path, child: &Grant) -> Result<Comparison, Refusal> {
        // Its descendants may go on, on connections of their own.
        if parent
            .above
            .iter()
            .any(|step| Some(&step.node.id) == self.scope && step.node.status == Status::Closed)
        {
            return Err(self.out_of_scope("would spawn in their name, though that node is closed"));
        }
        let (node, tree_rate) = (&parent.last.node, parent.root.content.max_subtree_rate);
        let oldest = Oldest {
            of_parent: self.index.nth_latest_child(node, parent.effective.budgets.spawn_rate)?,
            of_tree: tree_rate
                .map(|rate| self.index.nth_latest_in_tree(node, rate))
                .transpose()?
                .flatten(),
        };
        rules::spawn(parent, child, &oldest, self.now)
    }

    fn usable_check(&self, check_id: &Id, parent: &Id, asked: &Grant) -> Result<u64, Refusal> {
        let unverified = |why: &str| {
            Refusal::new(
                Code::ChainUnverified,
                format!(
                    "{why}; give the check_id that spawn_check returned for this parent_id and child"
                ),
            )
        };
        let known = self.record(check_id)?;
        let (Some(Event::ChainLink { parent_id, child, .. }), Some(seq)) =
            (known.as_ref().map(|known| &known.entry.event), check_id.seq())
        else {
            return Err(unverified("this ledger has no such check"));
        };
        if parent_id != parent || child != asked {
            return Err(unverified("the check was for another parent or child"));
        }
        match self.index.made_by_check(seq)? {
            Some(node) => Err(Refusal::new(
                Code::CheckAlreadyConsumed,
                format!("the check was used already, and made {node}"),
            )
            .naming(&node)),
            None => Ok(seq),
        }
    }

    pub fn close(&self, node_id: &Id) -> Result<(), Refusal> {
        let path = self.walk(node_id, Code::NodeNotFound)?;
        if self.scope == Some(node_id) {
            return Err(
                self.out_of_scope("would close that node itself, which is for its parent to do")
            );
        }
        if path.above.is_empty() {
            return Err(Refusal::new(
                Code::RootCloseInvalid,
                "a root cannot be closed; its owner ends it with root_revoke",
            ));
        }
        if path.last.node.status != Status::Open {
            return Err(Refusal::new(
                Code::NodeAlreadyClosed,
                format!("the node is {}, and holds no slot", path.last.node.status),
            ));
        }
        self.enter(
            Event::SpawnClose { node_id: node_id.clone() },
            &Authority::of_root(&path),
            &[node_id],
        )?;
        Ok(self.index.close(&path.last.node, &path.ancestors())?)
    }

    pub fn revoke(&self, node_id: &Id, approval: &Value) -> Result<Revoked, Refusal> {
        let path = self.walk(node_id, Code::NodeNotFound)?;
        let authority = self.approved(approval, Action::Revoke, &path)?;
        let event =
            Event::RootRevoke { node_id: node_id.clone(), owner_approval: approval.clone() };
        let (seq, _) = self.enter(event, &authority, &[node_id])?;
        self.index.spend(authority.record_hash, seq)?;
        let (revoked, revoked_count) = self.index.revoke(&path.last.node, &path.ancestors())?;
        Ok(Revoked { revoked, revoked_count })
    }

    pub fn set_budgets(
        &self,
        node_id: &Id,
        budgets: Budgets,
        approval: &Value,
    ) -> Result<(), Refusal> {
        let path = self.walk(node_id, Code::NodeNotFound)?;
        budgets.validate("$.budgets")?;
        let authority = self.approved(approval, Action::SetBudgets(budgets), &path)?;
        rules::new_budgets(&path, budgets)?;
        let event = Event::BudgetSet {
            node_id: node_id.clone(),
            budgets,
            owner_approval: approval.clone(),
        };
        let (seq, _) = self.enter(event, &authority, &[node_id])?;
        self.index.spend(authority.record_hash, seq)?;
        Ok(self.index.set_budgets(&path.last.node, seq, budgets)?)
    }

    fn approved(
        &self,
        approval: &Value,
        action: Action,
        path: &Path,
    ) -> Result<Authority, Refusal> {
        if approval.is_null() {
            return Err(Refusal::new(
                Code::OwnerApprovalRequired,
                "this needs an owner_approval, which the owner signs with `hallmark span approve`",
            ));
        }
        let record_hash =
            Approval::verify(approval, action, &path.last.node.id, path.root.signer, self.now)?;
        if self.index.is_spent(record_hash)? {
            return Err(Refusal::new(
                Code::OwnerApprovalInvalid,
                "the approval was used before; the owner must sign another",
            ));
        }
        Ok(Authority { owner: Some(path.root.signer), record_hash })
    }

    pub fn actor(&self) -> String {
        self.scope.map_or("unconfined", Id::as_str).to_owned()
    }

    /// Writes the record of `event`, and returns its `seq` and id.
    fn enter(
        &self,
        event: Event,
        authority: &Authority,
        sources: &[&Id],
    ) -> Result<(u64, Id), Refusal> {
        if let Some((seq, stored)) = self.replayed {
            let agrees = stored.event == event
                && stored.authority_ref == authority.record_hash
                && stored.record_id.seq() == Some(seq);
            let wrong =
                || Refusal::new(Code::ChainUnverified, "it is not the record that its call makes");
            return agrees.then(|| (seq, stored.record_id.clone())).ok_or_else(wrong);
        }
        let seq = self.journal.length(Book::Ledger)? + 1;
        let record_id = Id::new(event.id_kind(), seq)?;
        let entry = Entry {
            record_id: record_id.clone(),
            at: self.now,
            actor: authority.owner.map_or_else(|| self.actor(), |owner| owner.to_string()),
            authority_ref: authority.record_hash,
            source_refs: sources.iter().copied().cloned().collect(),
            event,
        };
        // The next call mostly rests on it, and a signature of our own needs no checking.
        self.cache.keep(seq, self.journal.append_as_text(entry.clone())?.into(), entry).ok();
        Ok((seq, record_id))
    }

    /// Judges a stored record again as of its own time, and enters it in this view's index.
    pub fn replay(&self, seq: u64, entry: &Entry) -> Result<(), Refusal> {
        let then = View {
            now: entry.at,
            owners: None,
            scope: None,
            replayed: Some((seq, entry)),
            ..*self
        };
        match &entry.event {
            Event::RootMandateRef { artifact } => then
                .register(
                    artifact,
                    artifact.get("approval_ref").and_then(Value::as_str).unwrap_or_default(),
                )
                .map(drop),
            Event::ChainLink { parent_id, child, .. } => then.check(parent_id, child).map(drop),
            Event::SpawnRecord { parent_id, child, chain_link_ref, .. } => then
                .spawn(parent_id, child, Some(chain_link_ref).filter(|id| id.as_str() != UNCHECKED))
                .map(drop),
            Event::SpawnClose { node_id } => then.close(node_id),
            Event::RootRevoke { node_id, owner_approval } => {
                then.revoke(node_id, owner_approval).map(drop)
            }
            Event::BudgetSet { node_id, budgets, owner_approval } => {
                then.set_budgets(node_id, *budgets, owner_approval)
            }
        }
    }
}
