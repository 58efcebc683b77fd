//! The journal of a vendor or of a verifier: its records, their index, and receipts for refusals.

use std::path::Path;

use hallmark_evidence::journal::{Book, Journal, Product, Transaction, clipped, random_id};
use hallmark_evidence::{Clock, Digest, Error, PublicKey, Record, Time};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::vendor::Downgrade;
use crate::{Check, Claim, Code, Earlier, Open, Refusal, ServerInfo};

/// Each record is filed under the keys that [`Event::keys`] gives it.
const INDEX: &str = "CREATE TABLE refs (key TEXT NOT NULL, seq INTEGER NOT NULL, PRIMARY KEY (key, seq)) STRICT, WITHOUT ROWID;";

/// A vendor's kind of journal, for [`hallmark_evidence::journal::Export::verify`].
pub enum VendorLedger {}

/// A verifier's kind of journal.
pub enum VerifierLedger {}

impl Product for VendorLedger {
    const NAME: &'static str = "benchkit-vendor";
    const INDEX: &'static str = INDEX;
    type Entry = Entry;
    type Receipt = RefusalReceipt;
}

impl Product for VerifierLedger {
    const NAME: &'static str = "benchkit-verifier";
    const INDEX: &'static str = INDEX;
    type Entry = Entry;
    type Receipt = RefusalReceipt;
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub(crate) at: Time,
    #[serde(flatten)]
    pub(crate) event: Event,
}

impl Record for Entry {
    const KIND: &'static str = "benchkit.ledger/1";
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Event {
    RunBegun {
        scorecard_id: String,
        server: ServerInfo,
        tools_hash: Option<Digest>,
        supersedes: Option<Digest>,
    },
    /// With the number and the bytes of the run's checks, this one included.
    CheckRecorded {
        scorecard_id: String,
        check: Box<Check>,
        count: usize,
        bytes: usize,
    },
    /// The card is held as text, which keeps the order of its members.
    ScorecardSealed {
        scorecard_id: String,
        scorecard_hash: Digest,
        scorecard: String,
    },
    ExportDowngraded {
        scorecard_hash: Digest,
        reason: Downgrade,
    },
    SeedCommitted {
        seed_commitment: Digest,
    },
    SampleDrawn(Box<Sample>),
    ReceiptIssued {
        sample_manifest_id: String,
        receipt: Value,
    },
    /// The metering record. Nothing charges for it.
    SpotcheckVerificationCompleted {
        verifier_nonce: Digest,
        vendor_key: PublicKey,
        server: String,
        #[serde(flatten)]
        verdict: Verdict,
    },
}

/// [`Earlier`], whose time is the record's own.
#[derive(Serialize, Deserialize)]
pub struct Verdict {
    pub scorecard_hash: Digest,
    pub receipt_hash: Digest,
    pub verdict: crate::SampleVerdict,
}

/// All that it takes to run a sample, in this process or after a crash.
#[derive(Serialize, Deserialize)]
pub struct Sample {
    pub sample_manifest_id: String,
    pub scorecard_hash: Digest,
    pub verifier_nonce: Digest,
    pub server_name: String,
    pub manifest: Value,
    pub open: Open,
    pub claims: Vec<Claim>,
    pub hookless_count: usize,
}

/// What a record can be looked up by.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Key<'a> {
    Run(&'a str),
    Checks(&'a str),
    Check(&'a str, &'a str),
    Seal(&'a str),
    Downgrades(Digest),
    Seed(Digest),
    Sample(&'a str),
    Samples(Digest),
    Pair(Digest, Digest),
    Receipt(&'a str),
    Verdicts(PublicKey, &'a str),
    CardVerdicts(Digest),
}

impl Event {
    fn keys(&self) -> Vec<Key<'_>> {
        match self {
            Self::RunBegun { scorecard_id, .. } => vec![Key::Run(scorecard_id)],
            Self::CheckRecorded { scorecard_id, check, .. } => {
                vec![Key::Checks(scorecard_id), Key::Check(scorecard_id, &check.id)]
            }
            Self::ScorecardSealed { scorecard_id, .. } => vec![Key::Seal(scorecard_id)],
            Self::ExportDowngraded { scorecard_hash, .. } => vec![Key::Downgrades(*scorecard_hash)],
            Self::SeedCommitted { seed_commitment } => vec![Key::Seed(*seed_commitment)],
            Self::SampleDrawn(sample) => vec![
                Key::Sample(&sample.sample_manifest_id),
                Key::Samples(sample.scorecard_hash),
                Key::Pair(sample.scorecard_hash, sample.verifier_nonce),
            ],
            Self::ReceiptIssued { sample_manifest_id, .. } => {
                vec![Key::Receipt(sample_manifest_id)]
            }
            Self::SpotcheckVerificationCompleted { vendor_key, server, verdict, .. } => {
                vec![Key::Verdicts(*vendor_key, server), Key::CardVerdicts(verdict.scorecard_hash)]
            }
        }
    }
}

impl Entry {
    pub(crate) fn verdict(self) -> Option<Earlier> {
        let Event::SpotcheckVerificationCompleted {
            verdict: Verdict { scorecard_hash, receipt_hash, verdict },
            ..
        } = self.event
        else {
            return None;
        };
        Some(Earlier { receipt_hash, scorecard_hash, verdict, issued_at: self.at })
    }
}

#[derive(Serialize, Deserialize)]
pub struct RefusalReceipt {
    pub(crate) receipt_id: String,
    pub(crate) at: Time,
    pub(crate) tool: String,
    pub(crate) refusal: Refusal,
}

impl Record for RefusalReceipt {
    const KIND: &'static str = "benchkit.refusal/1";
}

pub trait Ledger: Product<Entry = Entry, Receipt = RefusalReceipt> {}

impl<P: Product<Entry = Entry, Receipt = RefusalReceipt>> Ledger for P {}

pub struct Desk<P>(Journal<P>);

/// One transaction on it.
pub struct Books<'a, P>(pub Transaction<'a, P>);

impl<P: Ledger> Desk<P> {
    pub fn open(directory: &Path, clock: Clock) -> Result<Self, Error> {
        Journal::open(directory, clock).map(Self)
    }

    /// A refusal undoes all of `work`, and has no receipt yet.
    pub fn transact<T>(
        &mut self,
        work: impl FnOnce(&Books<P>) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let books = Books(self.0.write()?);
        let value = work(&books)?;
        books.0.commit()?;
        Ok(value)
    }

    pub fn call<T>(
        &mut self,
        tool: &str,
        work: impl FnOnce(&Books<P>) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        self.transact(work).map_err(|refusal| self.receipted(tool, refusal))
    }

    pub fn receipted(&mut self, tool: &str, refusal: Refusal) -> Refusal {
        if refusal.code == Code::StoreUnavailable {
            return refusal;
        }
        let written = self.transact(|Books(journal)| {
            let receipt_id =
                random_id(&format!("receipt-{}", journal.length(Book::Receipts)? + 1))?;
            journal.append_receipt(RefusalReceipt {
                receipt_id: receipt_id.clone(),
                at: journal.now(),
                tool: clipped(tool),
                refusal: refusal.clone(),
            })?;
            Ok(receipt_id)
        });
        written.map_or_else(
            |failure| failure,
            |receipt_id| Refusal { receipt_id: Some(receipt_id), ..refusal },
        )
    }
}

fn text(key: &Key) -> String {
    serde_json::json!(key).to_string()
}

impl<P: Ledger> Books<'_, P> {
    pub fn enter(&self, event: Event) -> Result<(), Error> {
        let seq = self.0.length(Book::Ledger)? + 1;
        for key in event.keys() {
            self.0
                .sql()
                .prepare_cached("INSERT INTO refs VALUES (?, ?)")?
                .execute((text(&key), seq))?;
        }
        self.0.append(Entry { at: self.0.now(), event })
    }

    /// The records under `key`, the latest first. Each is verified, and must have that key.
    pub fn find(&self, key: &Key) -> Result<impl Iterator<Item = Result<Entry, Error>>, Error> {
        let (key, mut query) = (
            text(key),
            self.0.sql().prepare_cached("SELECT seq FROM refs WHERE key = ? ORDER BY seq DESC")?,
        );
        let seqs: Vec<u64> =
            query.query_map([&key], |row| row.get(0))?.collect::<Result<_, _>>()?;
        Ok(seqs.into_iter().map(move |seq| {
            let entry =
                self.0.verify_entry(seq, &self.0.text(Book::Ledger, seq)?.unwrap_or_default())?;
            let is_filed_there = entry.event.keys().iter().any(|own| text(own) == key);
            is_filed_there
                .then_some(entry)
                .ok_or_else(|| Error::Store(format!("the index misfiles ledger record {seq}")))
        }))
    }

    pub fn latest(&self, key: &Key) -> Result<Option<Event>, Error> {
        Ok(self.find(key)?.next().transpose()?.map(|entry| entry.event))
    }
}
