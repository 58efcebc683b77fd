//! Recomputes everything from the stored records, and compares the index with the result.

use std::cell::Cell;

use hallmark_evidence::journal::{Audited, ChainKind, Checkpoint, Confirmed, keep_statements};
use hallmark_evidence::{Error, clipped, fault};
use rusqlite::{Connection, Row};
use serde::Serialize;

use crate::gateway::accounts;
use crate::index::{self, Index};
use crate::limits::LISTED_IDS;
use crate::matching::Matching;
use crate::walk::View;
use crate::{Code, Id, Provenance, Refusal, Status, order};

/// What an audit says of a node or of a presented chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum Verdict {
    /// The node is open, and all that it rests on holds.
    Verified,
    /// A presented chain holds together. See its [`Provenance`] for whose word it is.
    VerifiedAsEvidence,
    /// The node was sound, and is closed.
    NodeClosed,
    /// The node was sound, and is revoked.
    RootRevoked,
    /// The node was sound, and has expired.
    NodeExpired,
    /// `CHAIN_UNVERIFIED`, or for a presented chain `ROOT_NOT_OWNER_SIGNED` or a row's code.
    #[serde(untagged)]
    Failed(Code),
}

/// The result of an audit.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// Only `Verified` says that the node holds authority here and now.
    pub verdict: Verdict,
    /// Where the node stands, if that is known.
    #[serde(serialize_with = "or_unknown")]
    pub status: Option<Status>,
    /// The first 1,000 spawns without a check, on the node's path and beneath it.
    pub unchecked_spawns: Vec<Id>,
    /// How many there are.
    pub unchecked_count: u64,
    /// Whether each record of this ledger is intact and in its place.
    pub ledger_chain_valid: bool,
    /// The first fault, if it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// For a presented chain that holds together.
    #[serde(flatten)]
    pub provenance: Option<Provenance>,
}

fn or_unknown<S: serde::Serializer>(status: &Option<Status>, out: S) -> Result<S::Ok, S::Error> {
    match status {
        Some(status) => status.serialize(out),
        None => out.serialize_str("unknown"),
    }
}

impl Verification {
    pub(crate) fn new(verdict: Verdict, status: Option<Status>) -> Self {
        Self {
            verdict,
            status,
            unchecked_spawns: Vec::new(),
            unchecked_count: 0,
            ledger_chain_valid: true,
            reason: None,
            provenance: None,
        }
    }

    pub(crate) fn failed(code: Code, reason: &str) -> Self {
        Self { reason: Some(clipped(reason)), ..Self::new(Verdict::Failed(code), None) }
    }
}

/// What a connection's earlier audits have established, which makes the next twenty times as quick.
/// An audit takes it, and puts it back only if it passes.
#[derive(Default)]
pub struct EarlierAudits {
    /// With the index that those records come to.
    replayed: Cell<Option<(Audited, Connection)>>,
    ledger: Cell<Audited>,
    receipts: Cell<Audited>,
}

/// Tells a chain that is broken, and why, from one that could not be read.
fn breach_of(verified: Result<Audited, Error>) -> Result<Result<Audited, String>, Error> {
    match verified {
        Err(breach @ (Error::BadRecord { .. } | Error::CutBack { .. })) => {
            Ok(Err(clipped(&breach.to_string())))
        }
        other => other.map(Ok),
    }
}

impl View<'_> {
    pub fn verify(&self, node_id: &Id) -> Result<Verification, Refusal> {
        let walked = match self.walk(node_id, Code::NodeNotFound) {
            Err(refusal) if refusal.code == Code::NodeOutOfScope => return Err(refusal),
            walked => walked,
        };
        if let Some(failed) = self.audit()? {
            return Ok(failed);
        }
        let path = match walked {
            Ok(path) => path,
            Err(Refusal { code: Code::ChainUnverified, detail, .. }) => {
                return Ok(Verification::failed(Code::ChainUnverified, &detail));
            }
            Err(unknown @ Refusal { code: Code::NodeNotFound, .. }) => {
                return Err(Refusal { code: Code::ChainUnverified, ..unknown });
            }
            Err(other) => return Err(other),
        };
        let status = path.status(self.now);
        let verdict = match status {
            Status::Open => Verdict::Verified,
            Status::Expired => Verdict::NodeExpired,
            Status::Closed => Verdict::NodeClosed,
            Status::Revoked => Verdict::RootRevoked,
        };
        let unchecked = path.above.iter().rev().filter(|step| step.node.is_unchecked);
        let above: Vec<Id> = unchecked.map(|step| step.node.id.clone()).collect();
        let (beneath, count) = self.index.unchecked_beneath(&path.last.node)?;
        Ok(Verification {
            unchecked_count: count + above.len() as u64,
            unchecked_spawns: above.into_iter().chain(beneath).take(LISTED_IDS).collect(),
            ..Verification::new(verdict, Some(status))
        })
    }

    /// The failure that every verdict must be, if the store is not sound.
    pub fn audit(&self) -> Result<Option<Verification>, Refusal> {
        let (known, rebuilt) =
            self.earlier.replayed.take().map_or_else(blank_index, Ok).map_err(Error::from)?;
        let known = self.journal.confirm(ChainKind::Ledger, known)?;
        let audited = match (View { index: Index(&rebuilt), ..*self }).rebuild(known)? {
            Ok(audited) => audited,
            Err(failed) => return Ok(Some(*failed)),
        };
        fault!(TrustsItsIndex => return Ok(None));
        let differs = |table| first_difference(self.index.0, &rebuilt, table).transpose();
        let accounts = Index(&rebuilt).has_accounts()?.then_some(accounts::TABLE);
        let reason = index::TABLES
            .into_iter()
            .chain(accounts)
            .find_map(differs)
            .transpose()
            .map_err(Error::from)?;
        self.earlier.replayed.set(reason.is_none().then_some((audited, rebuilt)));
        Ok(reason.map(|reason| Verification::failed(Code::ChainUnverified, &reason)))
    }

    /// Why the ledger, and why the receipts, are broken or do not extend `earlier`.
    pub fn breaches(&self, earlier: Option<&Checkpoint>) -> Result<[Option<String>; 2], Error> {
        let (journal, EarlierAudits { ledger, receipts, .. }) = (self.journal, self.earlier);
        let known = journal.confirm(ChainKind::Ledger, ledger.take())?;
        let of_ledger = breach_of(journal.verify_ledger(known, earlier, |_, _, _| Ok(())))?;
        let known = journal.confirm(ChainKind::Receipts, receipts.take())?;
        let of_receipts = breach_of(journal.verify_receipts(known, earlier, |_, _, _| Ok(())))?;
        Ok([
            of_ledger.map(|good| ledger.set(good)).err(),
            of_receipts.map(|good| receipts.set(good)).err(),
        ])
    }

    /// Replays the ledger into this view's index, which holds just what the `known` records come to,
    /// or else is emptied.
    pub fn rebuild(&self, known: Confirmed) -> Result<Result<Audited, Box<Verification>>, Refusal> {
        if known.is_empty() {
            self.index.clear()?;
        }
        let mut unlawful: Option<(u64, Refusal)> = None;
        let verified = self.journal.verify_ledger(known, None, |seq, text, entry| {
            if unlawful.is_none() {
                unlawful = self.replay(seq, &entry).err().map(|refusal| (seq, refusal));
                // The next record often rests on it. If it cannot be kept, it is read again then.
                self.cache.keep(seq, text, entry).ok();
            }
            Ok(())
        });
        let failed = |reason: &str| Box::new(Verification::failed(Code::ChainUnverified, reason));
        match (breach_of(verified)?, unlawful) {
            (Err(reason), _) => {
                Ok(Err(Box::new(Verification { ledger_chain_valid: false, ..*failed(&reason) })))
            }
            (_, Some((_, refusal))) if refusal.code == Code::StoreUnavailable => Err(refusal),
            (_, Some((seq, why))) => {
                Ok(Err(failed(&format!("ledger record {seq} should have been refused: {why}"))))
            }
            (Ok(audited), None) => Ok(Ok(audited)),
        }
    }
}

/// A nameless database spills to a temporary file, so memory stays bounded.
fn blank_index() -> rusqlite::Result<(Audited, Connection)> {
    let index = Connection::open("")?;
    keep_statements(&index)?;
    index.execute_batch("PRAGMA journal_mode = OFF; BEGIN;").map(|()| (Audited::default(), index))
}

fn first_difference(
    stored: &Connection,
    rebuilt: &Connection,
    table: &str,
) -> rusqlite::Result<Option<String>> {
    let is_same = |(found, due): (&Row, &Row)| {
        let columns = due.as_ref().column_count();
        found.as_ref().column_count() == columns
            && (0..columns).all(|column| {
                found.get_ref(column).is_ok_and(|cell| Ok(cell) == due.get_ref(column))
            })
    };
    let all = format!("SELECT * FROM {table} ORDER BY seq");
    let Ok(mut stored) = stored.prepare(&all) else {
        return Ok(Some(format!("the index table {table} cannot be read")));
    };
    let mut rebuilt = rebuilt.prepare(&all)?;
    let (mut stored, mut rebuilt) = (stored.query([])?, rebuilt.query([])?);
    loop {
        let (found, due) = (stored.next()?, rebuilt.next()?);
        let Some(either) = due.or(found) else { return Ok(None) };
        if !found.zip(due).is_some_and(is_same) {
            let seq: i64 = either.get("seq")?;
            let code = found.zip(due).and_then(amplification);
            let excess = code.map(|code| format!(", and holds more than was granted: {code}"));
            let reason =
                format!("the index table {table} differs from the signed records at record {seq}");
            return Ok(Some(reason + &excess.unwrap_or_default()));
        }
    }
}

/// How the index's copy of a node exceeds the signed one.
fn amplification((found, due): (&Row, &Row)) -> Option<Code> {
    let (copy, mut signed) = (index::grant(found).ok()?, index::grant(due).ok()?);
    signed.mandate.depth += 1;
    let is_same_node = found.get::<_, i64>("seq").ok()? == due.get::<_, i64>("seq").ok()?;
    let mut codes = order::breaches(&signed, &copy, Matching::Exact).into_iter().flatten();
    codes.find(|code| is_same_node && *code != Code::DepthStepInvalid)
}
