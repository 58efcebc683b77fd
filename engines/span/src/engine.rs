//! The engine's edge: one transaction for each call, and one receipt for each refusal.

use std::io::Write;
use std::path::Path;

use hallmark_evidence::journal::{ChainKind, Journal};
use hallmark_evidence::{Clock, Error, PublicKey, clipped, fault};
use serde_json::Value;

use crate::audit::EarlierAudits;
use crate::cache::Cache;
use crate::holdings::Holdings;
use crate::index::Index;
use crate::limits::EXPIRED_IDS;
use crate::walk::View;
use crate::{
    Ancestry, Budgets, Checked, Code, Effective, Grant, Id, Ledger, LedgerPage, Refusal, Revoked,
    Spawned, Subtree, Verification, presented, rules,
};

/// One connection to a ledger. Any number of threads and processes may each have their own.
///
/// A call that succeeds is on disk when it returns. One that is refused leaves a receipt and
/// changes nothing else.
pub struct Span {
    journal: Journal<Ledger>,
    owners: Vec<PublicKey>,
    scope: Option<Id>,
    cache: Cache,
    holdings: Holdings,
    earlier: EarlierAudits,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Read,
    Write,
    /// A write that takes authority away, and so must succeed on a full disk.
    End,
    EndInTheReserve,
}

impl Span {
    /// Opens the ledger in `directory`, or makes one. Only roots signed by `owners` confer anything.
    pub fn open(
        directory: impl AsRef<Path>,
        owners: &[PublicKey],
        clock: Clock,
    ) -> Result<Self, Error> {
        owners.iter().try_for_each(|owner| clock.admit(*owner))?;
        let journal = Journal::open(directory.as_ref(), clock)?;
        Ok(Self {
            journal,
            owners: owners.to_vec(),
            scope: None,
            cache: Cache::default(),
            holdings: Holdings::default(),
            earlier: EarlierAudits::default(),
        })
    }

    /// Whether `directory` holds a ledger, or the key of one that was lost.
    pub fn exists(directory: impl AsRef<Path>) -> bool {
        Journal::<Ledger>::exists(directory.as_ref())
    }

    /// Confines it to `node`'s subtree, to be handed to that node's agent. It cannot be widened again.
    pub fn confined_to(mut self, node: Id) -> Result<Self, Refusal> {
        self.transact(Access::Read, |view| view.walk(&node, Code::NodeNotFound))?;
        Ok(Self { scope: Some(node), ..self })
    }

    /// The key that signs the ledger, which a [`crate::Root`] names.
    pub fn ledger_key(&self) -> PublicKey {
        self.journal.signer()
    }

    /// Makes a signed [`crate::Root`] the top of a new tree, and returns its node.
    pub fn register(&mut self, artifact: &Value, approval_ref: &str) -> Result<Id, Refusal> {
        self.call("root_register", Access::Write, |view| view.register(artifact, approval_ref))
    }

    /// Judges a spawn and records the comparison. It reserves nothing.
    pub fn check(&mut self, parent: &Id, child: &Grant) -> Result<Checked, Refusal> {
        self.call("spawn_check", Access::Write, |view| view.check(parent, child))
    }

    /// Judges a spawn again and records it, in one step. Start the agent only after this.
    pub fn record(
        &mut self,
        parent: &Id,
        child: &Grant,
        check: Option<&Id>,
    ) -> Result<Spawned, Refusal> {
        fault!(JudgesBeforeItLocks => crate::faults::prejudge(self, parent, child, check)?);
        self.call("spawn_record", Access::Write, |view| view.spawn(parent, child, check))
    }

    /// Frees a node's one slot. Its open descendants stay open and counted, except in a gateway's
    /// tree, where they are closed too. Returns the number of slots that are freed.
    pub fn close(&mut self, node: &Id) -> Result<u64, Refusal> {
        self.call("spawn_close", Access::End, |view| view.close(node))
    }

    /// Revokes a node and all beneath it, under a signed [`crate::Approval`].
    pub fn revoke(&mut self, node: &Id, approval: &Value) -> Result<Revoked, Refusal> {
        self.call("root_revoke", Access::End, |view| view.revoke(node, approval))
    }

    /// Changes a node's budgets for future spawns, under a signed [`crate::Approval`].
    pub fn set_budgets(
        &mut self,
        node: &Id,
        budgets: Budgets,
        approval: &Value,
    ) -> Result<(), Refusal> {
        self.call("budget_set", Access::Write, |view| view.set_budgets(node, budgets, approval))
    }

    /// A node's path, and its chain to present elsewhere.
    pub fn ancestry(&mut self, node: &Id) -> Result<Ancestry, Refusal> {
        self.call("ancestry", Access::Read, |view| view.ancestry(node))
    }

    /// What a node holds now. Ask this before honouring what an agent does.
    ///
    /// The answer is kept until any process commits, or this connection makes another kind of call.
    /// Expiry is judged each time.
    pub fn effective(&mut self, node: &Id) -> Result<Effective, Refusal> {
        // Before the path is read, so that a commit between the two outdates what is kept. If it
        // fails, the call below says why.
        let revision = self.journal.revision().ok();
        if let Some((revision, now)) = revision
            && let Some(holding) = self.holdings.get(revision, node)
        {
            return Ok(holding.at(now));
        }
        let mut kept = std::mem::take(&mut self.holdings);
        let (holding, now) = self.call("node_effective_mandate", Access::Read, |view| {
            Ok((view.holding(node)?, view.now))
        })?;
        let effective = holding.at(now);
        if let Some((revision, _)) = revision {
            kept.keep(revision, node, holding);
            self.holdings = kept;
        }
        Ok(effective)
    }

    /// One page of a node and its descendants.
    pub fn subtree(&mut self, node: &Id, cursor: Option<&str>) -> Result<Subtree, Refusal> {
        self.call("subtree", Access::Read, |view| view.subtree(node, cursor))
    }

    /// Audits the whole store, in time linear in the ledger, and then says where `node` stands.
    /// Records that this connection has audited before are only hashed, unless a byte has changed.
    pub fn verify(&mut self, node: &Id) -> Result<Verification, Refusal> {
        self.call("chain_verify", Access::Read, |view| view.verify(node))
    }

    /// Audits the store, and then judges a chain from [`Self::ancestry`] on this ledger or another.
    pub fn verify_presented(&mut self, chain: &Value) -> Result<Verification, Refusal> {
        self.call("chain_verify", Access::Read, |view| {
            let judged = presented::verify_chain(chain, view.owners.unwrap_or_default(), view.now)?;
            Ok(view.audit()?.unwrap_or(judged))
        })
    }

    /// One page of records. It verifies both chains whole, and against `checkpoint` if given.
    pub fn view(
        &mut self,
        cursor: Option<&str>,
        checkpoint: Option<&Value>,
    ) -> Result<LedgerPage, Refusal> {
        self.call("chain_view", Access::Read, |view| view.ledger_page(cursor, checkpoint))
    }

    /// The top of each tree, the oldest first.
    pub fn roots(&mut self) -> Result<Vec<Id>, Refusal> {
        self.transact(Access::Read, |view| {
            view.require_unconfined().and_then(|()| Ok(view.index.roots()?))
        })
    }

    /// Streams a checkpoint and both chains as JSON Lines, from one snapshot.
    pub fn export(&mut self, out: impl Write) -> Result<(), Refusal> {
        self.transact(Access::Read, |view| {
            view.require_unconfined().and_then(|()| Ok(view.journal.export(out)?))
        })
    }

    /// Rebuilds the index from the ledger, if that verifies, and returns the number of records.
    pub fn reindex(&mut self) -> Result<u64, Refusal> {
        self.transact(Access::Write, |view| {
            view.require_unconfined()?;
            let reason = view.rebuild(Default::default())?.err().and_then(|failed| failed.reason);
            Code::ChainUnverified.unless(reason.is_none(), || reason.unwrap_or_default())?;
            Ok(view.journal.length(ChainKind::Ledger)?)
        })
    }

    /// For a front end: gives a receipt to a call whose arguments it could not read. If the call
    /// was to spawn under `parent`, what is wrong with the parent comes first.
    #[doc(hidden)]
    pub fn refuse(&mut self, tool: &str, refusal: Refusal, parent: Option<&Id>) -> Refusal {
        let standing = parent.map(|parent| {
            self.transact(Access::Read, |view| {
                rules::standing(&view.walk(parent, Code::ChainUnverified)?, view.now)
            })
        });
        self.receipted(None, tool, standing.and_then(Result::err).unwrap_or(refusal))
    }

    pub(crate) fn call<T>(
        &mut self,
        tool: &str,
        access: Access,
        work: impl Fn(&View) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        self.call_as(None, tool, access, work)
    }

    /// With an `agent`, this one call is confined to it.
    pub(crate) fn call_as<T>(
        &mut self,
        agent: Option<&Id>,
        tool: &str,
        access: Access,
        work: impl Fn(&View) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let work = |view: &View| work(&agent.map_or(Ok(*view), |agent| view.acting_as(agent))?);
        fault!(ReceiptsOnlyChangingCalls if access == Access::Read =>
            return self.transact(access, work));
        let outcome = match self.transact(access, work) {
            Err(Refusal { code: Code::StoreUnavailable, .. }) if access == Access::End => {
                self.transact(Access::EndInTheReserve, work)
            }
            outcome => outcome,
        };
        outcome.map_err(|refusal| {
            let refusal = self.naming_the_expired(refusal);
            self.receipted(agent, tool, refusal)
        })
    }

    pub(crate) fn transact<T>(
        &mut self,
        access: Access,
        work: impl FnOnce(&View) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        // The revision shows neither our own commits, nor damage to the file that this call may find.
        self.holdings = Holdings::default();
        let journal = match access {
            Access::Read => self.journal.read(),
            Access::Write | Access::End => self.journal.write(),
            Access::EndInTheReserve => self.journal.write_in_the_reserve(),
        }?;
        let value = work(&View {
            journal: &journal,
            index: Index(journal.sql()),
            cache: &self.cache,
            earlier: &self.earlier,
            now: journal.now(),
            owners: Some(&self.owners),
            scope: self.scope.as_ref(),
            replayed: None,
        })?;
        journal.commit()?;
        Ok(value)
    }

    /// The search goes through a whole subtree, so it is made without the write lock.
    fn naming_the_expired(&mut self, refusal: Refusal) -> Refusal {
        if refusal.code != Code::SpawnBudgetExhausted {
            return refusal;
        }
        let expired = self.transact(Access::Read, |view| {
            let mut expired = view.expired_slot_holders(&refusal, EXPIRED_IDS)?;
            // An id is all that it takes to act as a node, so those outside a confinement stay unknown.
            expired.retain(|node| view.walk(node, Code::NodeNotFound).is_ok());
            Ok(expired)
        });
        let Some(expired) = expired.ok().filter(|expired| !expired.is_empty()) else {
            return refusal;
        };
        let ids: Vec<&str> = expired.iter().map(Id::as_str).collect();
        let detail = clipped(&format!(
            "{}; these have expired, and hold theirs until then: {}",
            refusal.detail,
            ids.join(", ")
        ));
        Refusal { detail, ..refusal }.with(|evidence| evidence.expired = expired)
    }

    pub(crate) fn receipted(
        &mut self,
        agent: Option<&Id>,
        tool: &str,
        refusal: Refusal,
    ) -> Refusal {
        if refusal.code == Code::StoreUnavailable {
            return refusal;
        }
        let written = self.transact(Access::Write, |view| {
            View { scope: view.scope.or(agent), ..*view }.receipt(tool, None, refusal.clone())
        });
        written.unwrap_or_else(|Refusal { code, detail, .. }| {
            let refused = format!("the call is refused with {}", refusal.code);
            Refusal::new(code, format!("{refused}, which could not be recorded: {detail}"))
        })
    }
}
