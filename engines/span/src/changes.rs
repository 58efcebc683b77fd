//! The verbs that add to the ledger. An audit replays each record through the same code.

use hallmark_evidence::journal::ChainKind;
use hallmark_evidence::{Digest, PublicKey, clipped, fault};
use serde_json::Value;

use crate::entry::{Entry, Event, Receipt, UNCHECKED, flags};
use crate::index::{NewNode, Node};
use crate::owner::{Action, verify_root};
use crate::rules::{self, Oldest};
use crate::walk::{Path, Step, View};
use crate::{
    Approval, Budgets, Checked, Code, Comparison, Grant, Id, Refusal, Revoked, Spawned, Status,
};

/// On whose word a change is made.
pub struct Authority {
    pub owner: Option<PublicKey>,
    pub record_hash: Digest,
}

impl Authority {
    fn of_root(path: &Path) -> Self {
        Self { owner: None, record_hash: path.root.record_hash() }
    }
}

impl View<'_> {
    pub fn register(&self, artifact: &Value, approval_ref: &str) -> Result<Id, Refusal> {
        let unapproved = || "owner_approval_ref must be the approval_ref in the signed artifact";
        self.require_unconfined()?;
        Code::OwnerApprovalRequired.unless(!approval_ref.is_empty(), unapproved)?;
        let root = verify_root(artifact, "$.artifact", |key| self.trusts(key))?;
        Code::OwnerApprovalRequired.unless(root.approval_ref == approval_ref, unapproved)?;
        let own = self.journal.signer();
        let ledger = root.ledger.unwrap_or(own);
        fault!(RegistersRootsOfOtherLedgers => let ledger = own);
        Code::RootLedgerMismatch.unless(ledger == own, || {
            format!("the root was signed for the ledger {ledger}, and this one is {own}")
        })?;
        if let Some(node) = self.index.root_with(&root.mandate_id)? {
            let detail = format!("its mandate_id is registered already, as {node}");
            return Err(Refusal::new(Code::RootAlreadyRegistered, detail).naming(&node));
        }
        let authority = Authority { owner: Some(root.signer()), record_hash: root.record_hash() };
        let (seq, id) =
            self.append(Event::RootMandateRef { artifact: artifact.clone() }, &authority, &[])?;
        let node = NewNode { seq, id: &id, at: self.now, grant: &root.grant(), check_seq: None };
        self.index.add_root(&node, &root.mandate_id)?;
        if root.gateway {
            self.index.open_account(seq, self.now)?;
        }
        Ok(id)
    }

    pub fn check(&self, parent_id: &Id, child: &Grant) -> Result<Checked, Refusal> {
        let parent = self.walk(parent_id, Code::ChainUnverified)?;
        let comparison = self.judge(&parent, child)?;
        let recorded = comparison.clone();
        fault!(RecordsAnotherComparison => let recorded = crate::compare(child, child));
        let event = Event::ChainLink {
            parent_id: parent_id.clone(),
            child: child.clone(),
            comparison: recorded,
        };
        let (_, check_id) = self.append(event, &Authority::of_root(&parent), &[parent_id])?;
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
        let judged = self.judge(&parent, child);
        fault!(TreatsACheckAsAReservation if check_id.is_some() =>
            let judged = Ok(crate::compare(&parent.effective, child)));
        let comparison = judged?;
        let chain_link_ref = check_id.cloned().unwrap_or_else(|| UNCHECKED.into());
        let flags = flags(check_id.is_none());
        let event = Event::SpawnRecord {
            parent_id: parent_id.clone(),
            child: child.clone(),
            comparison,
            chain_link_ref: chain_link_ref.clone(),
            flags: flags.clone(),
        };
        let sources: Vec<&Id> = [parent_id].into_iter().chain(check_id).collect();
        let (seq, node_id) = self.append(event, &Authority::of_root(&parent), &sources)?;
        let ancestors: Vec<&Node> = parent.upwards().map(|step| &step.node).collect();
        let node = NewNode { seq, id: &node_id, at: self.now, grant: child, check_seq };
        self.index.add_child(&node, &parent.last.node, &ancestors)?;
        if parent.root.gateway {
            self.index.open_account(seq, self.now)?;
            let window = parent.root.window();
            ancestors
                .iter()
                .try_for_each(|node| self.index.count_spawn(node.seq, window, self.now))?;
        }
        let expired = "the child's exp has come already: it holds a slot until it is closed, and no authority";
        let unchecked = "this spawn obeys every rule, and is flagged in audits for having no check_id from spawn_check";
        let warning = (self.now >= child.mandate.exp).then_some(expired);
        let warning = warning.or(check_id.is_none().then_some(unchecked));
        Ok(Spawned { node_id, flags, chain_link_ref, lineage_substrate: "span-ledger", warning })
    }

    fn judge(&self, parent: &Path, child: &Grant) -> Result<Comparison, Refusal> {
        // Its descendants may go on, on connections of their own.
        let is_closed_scope =
            |step: &Step| Some(&step.node.id) == self.scope && step.node.status == Status::Closed;
        if parent.above.iter().any(is_closed_scope) && !fault!(LetsAClosedNodeActAsItsChild) {
            return Err(self.out_of_scope("would spawn in their name, though that node is closed"));
        }
        let (node, tree_rate) = (&parent.last.node, parent.root.max_subtree_rate);
        let of_parent = self.index.nth_latest_child(node, parent.effective.budgets.spawn_rate)?;
        let of_tree =
            tree_rate.map_or(Ok(None), |rate| self.index.nth_latest_in_tree(node, rate))?;
        let oldest = Oldest { of_parent, of_tree };
        let comparison = rules::spawn(parent, child, &oldest, self.now)?;
        if parent.root.gateway {
            self.judge_shared_rate(parent)?;
        }
        Ok(comparison)
    }

    fn usable_check(&self, check_id: &Id, parent: &Id, asked: &Grant) -> Result<u64, Refusal> {
        let advice = "give the check_id that spawn_check returned for this parent_id and child";
        let unverified = |why| Refusal::new(Code::ChainUnverified, format!("{why}; {advice}"));
        let known = self.record(check_id)?;
        let (Some(Event::ChainLink { parent_id, child, .. }), Some(seq)) =
            (known.as_ref().map(|known| &known.entry.event), check_id.seq())
        else {
            return Err(unverified("this ledger has no such check"));
        };
        fault!(TakesAnyChildForACheck => let asked = child);
        fault!(BindsACheckToNoCapabilities =>
            let asked = &crate::faults::with_caps_of(child, asked));
        if parent_id != parent || child != asked {
            return Err(unverified("the check was for another parent or child"));
        }
        let Some(node) = self.index.made_by_check(seq)? else { return Ok(seq) };
        let detail = format!("the check was used already, and made {node}");
        Err(Refusal::new(Code::CheckAlreadyConsumed, detail).naming(&node))
    }

    /// Returns the number of slots that it frees.
    pub fn close(&self, node_id: &Id) -> Result<u64, Refusal> {
        let path = self.walk(node_id, Code::NodeNotFound)?;
        if self.scope == Some(node_id) && !fault!(LetsAConfinedNodeCloseItself) {
            let what = "would close that node itself, which is for its parent to do";
            return Err(self.out_of_scope(what));
        }
        let of_root = || "a root cannot be closed; its owner ends it with root_revoke";
        Code::RootCloseInvalid.unless(!path.above.is_empty(), of_root)?;
        let status = path.last.node.status;
        Code::NodeAlreadyClosed.unless(status == Status::Open, || {
            format!("the node is {status}, and holds no slot")
        })?;
        let event = Event::SpawnClose { node_id: node_id.clone() };
        self.append(event, &Authority::of_root(&path), &[node_id])?;
        let (node, ancestors) = (&path.last.node, path.ancestors());
        if path.root.gateway && !fault!(ClosesWithoutDescendants) {
            return Ok(self.index.close_subtree(node, &ancestors)?);
        }
        Ok(self.index.close(node, &ancestors).map(|()| 1)?)
    }

    pub fn revoke(&self, node_id: &Id, approval: &Value) -> Result<Revoked, Refusal> {
        let path = self.walk(node_id, Code::NodeNotFound)?;
        let authority = self.approved(approval, Action::Revoke, &path)?;
        let event =
            Event::RootRevoke { node_id: node_id.clone(), owner_approval: approval.clone() };
        let (seq, _) = self.append(event, &authority, &[node_id])?;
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
        let (seq, _) = self.append(event, &authority, &[node_id])?;
        self.index.spend(authority.record_hash, seq)?;
        Ok(self.index.set_budgets(&path.last.node, seq, budgets)?)
    }

    fn approved(
        &self,
        approval: &Value,
        action: Action,
        path: &Path,
    ) -> Result<Authority, Refusal> {
        Code::OwnerApprovalRequired.unless(
            !approval.is_null(),
            || "this needs an owner_approval, which the owner signs with `hallmark span approve`",
        )?;
        let owner = path.root.signer();
        let record_hash = Approval::verify(approval, action, &path.last.node.id, owner, self.now)?;
        let used = || "the approval was used before; the owner must sign another";
        Code::OwnerApprovalInvalid.unless(!self.index.is_spent(record_hash)?, used)?;
        Ok(Authority { owner: Some(owner), record_hash })
    }

    fn actor(&self) -> String {
        self.scope.map_or("unconfined", Id::as_str).to_owned()
    }

    /// Writes the record of `event`, and returns its `seq` and id.
    pub fn append(
        &self,
        event: Event,
        authority: &Authority,
        sources: &[&Id],
    ) -> Result<(u64, Id), Refusal> {
        if let Some((seq, stored)) = self.replayed {
            let agrees = stored.event == event
                && stored.authority_ref == authority.record_hash
                && stored.record_id.seq() == Some(seq);
            Code::ChainUnverified.unless(agrees, || "it is not the record that its call makes")?;
            return Ok((seq, stored.record_id.clone()));
        }
        let seq = self.journal.length(ChainKind::Ledger)? + 1;
        let record_id = Id::new(event.id_kind(), seq)?;
        let entry = Entry {
            record_id: record_id.clone(),
            at: self.now,
            actor: authority.owner.map_or_else(|| self.actor(), |owner| owner.to_string()),
            authority_ref: authority.record_hash,
            source_refs: sources.iter().copied().cloned().collect(),
            event,
        };
        if matches!(entry.event, Event::CallCharged { .. }) {
            self.journal.append(entry)?;
        } else {
            // The next call mostly rests on it, and a signature of our own needs no checking.
            self.cache.keep(seq, self.journal.append(entry.clone())?.into(), entry).ok();
        }
        Ok((seq, record_id))
    }

    /// Writes the receipt of `refusal`, and returns that with the receipt's id.
    pub fn receipt(
        &self,
        tool: &str,
        arguments_digest: Option<Digest>,
        refusal: Refusal,
    ) -> Result<Refusal, Refusal> {
        let receipt_id = Id::new("receipt", self.journal.length(ChainKind::Receipts)? + 1)?;
        let kept = refusal.clone();
        fault!(KeepsNoComparisonInReceipts => let kept = kept.with(|it| it.comparison = None));
        self.journal.append_receipt(Receipt {
            receipt_id: receipt_id.clone(),
            at: self.now,
            actor: self.actor(),
            tool: clipped(tool),
            arguments_digest,
            refusal: kept,
        })?;
        Ok(Refusal { receipt_id: Some(receipt_id), ..refusal })
    }

    /// Judges a stored record again as of its own time, and enters it in this view's index.
    pub fn replay(&self, seq: u64, entry: &Entry) -> Result<(), Refusal> {
        let replayed = Some((seq, entry));
        let then = View { now: entry.at, owners: None, scope: None, replayed, ..*self };
        match &entry.event {
            Event::RootMandateRef { artifact } => {
                let approval_ref = artifact.get("approval_ref").and_then(Value::as_str);
                then.register(artifact, approval_ref.unwrap_or_default()).map(drop)
            }
            Event::ChainLink { parent_id, child, .. } => then.check(parent_id, child).map(drop),
            Event::SpawnRecord { parent_id, child, chain_link_ref, .. } => then
                .spawn(parent_id, child, Some(chain_link_ref).filter(|id| id.as_str() != UNCHECKED))
                .map(drop),
            Event::SpawnClose { node_id } => then.close(node_id).map(drop),
            Event::CallCharged { node_id, used, arguments_digest, cost } => {
                then.replay_charge(node_id, used, *arguments_digest, *cost)
            }
            Event::RootRevoke { node_id, owner_approval } => {
                then.revoke(node_id, owner_approval).map(drop)
            }
            Event::BudgetSet { node_id, budgets, owner_approval } => {
                then.set_budgets(node_id, *budgets, owner_approval)
            }
        }
    }
}
