//! A verifier's side: see the seal, then draw, then run the sample again and sign what it showed.

mod drawing;
mod running;

use std::ops::ControlFlow;
use std::path::Path;

use hallmark_evidence::journal::{Book, json_length};
use hallmark_evidence::{Clock, Digest, Error, PrivateKey, Time, parse_document};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use zeroize::Zeroizing;

use crate::bench::claims;
use crate::desk::{Books, Desk, Event, Key, RefusalReceipt, Sample};
use crate::{CardError, Code, Open, Refusal, Scorecard, VerifierLedger, secret};
pub use drawing::{Drawn, Request};

/// What a card may make a verifier journal and run.
const MAX_CHECKS: usize = 4_096;
pub(crate) const MAX_ID: usize = 320;
const MAX_CLAIMS_BYTES: usize = 3 << 19;

/// Anomalies on a page.
const PAGE: usize = 200;

/// One connection to a verifier's journal.
pub struct Verifier {
    desk: Desk<VerifierLedger>,
    key: PrivateKey,
    seed: Seed,
}

struct Seed {
    secret: Zeroizing<String>,
    commitment: Digest,
    committed_at: Time,
}

/// One page of the refusals that may be attempts on the protocol.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Anomalies {
    /// Their signed receipts, the oldest first.
    pub(crate) anomalies: Vec<Value>,
    /// The cursor of the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) next_cursor: Option<String>,
}

pub(crate) fn within_limits(card: &Scorecard) -> Result<&Open, Refusal> {
    let (checks, open) =
        (&card.face().checks, card.face().open.as_ref().ok_or(CardError::Unsealed)?);
    let bytes = || claims(checks).map(|claims| json_length(&claims) + json_length(open));
    if checks.len() > MAX_CHECKS
        || checks.iter().any(|check| check.id.len() > MAX_ID)
        || bytes()? > MAX_CLAIMS_BYTES
    {
        let limits = format!(
            "a card to be spot-checked may have {MAX_CHECKS} checks, ids of {MAX_ID} bytes, and {MAX_CLAIMS_BYTES} bytes of hooks and options"
        );
        return Err(Refusal::new(Code::LimitExceeded, limits));
    }
    Ok(open)
}

impl Verifier {
    /// Opens the journal in `directory`, or makes one. A new seed is committed to here, before any
    /// card can arrive. Receipts are signed with `key`, or else with the journal's own.
    pub fn open(directory: &Path, key: Option<PrivateKey>, clock: Clock) -> Result<Self, Refusal> {
        key.iter().try_for_each(|key| clock.admit(key.public()))?;
        let mut desk = Desk::open(directory, clock)?;
        let key = key.map_or_else(|| PrivateKey::load(&directory.join("ledger.pem")), Ok)?;
        let secret = secret::load_or_create(&directory.join("seed"), None)?;
        let commitment = Digest::of_bytes(secret.as_bytes());
        let committed_at =
            desk.transact(|books| match books.find(&Key::Seed(commitment))?.next() {
                Some(entry) => Ok(entry?.at),
                None => Ok(books
                    .enter(Event::SeedCommitted { seed_commitment: commitment })
                    .map(|()| books.0.now())?),
            })?;
        Ok(Self { desk, key, seed: Seed { secret, commitment, committed_at } })
    }

    /// The receipt of a sample that has been run.
    pub fn receipt(&mut self, sample_manifest_id: &str) -> Result<Value, Refusal> {
        self.desk.call("spotcheck_receipt_get", |books| {
            books.sample(sample_manifest_id)?;
            books.receipt(sample_manifest_id)?.ok_or_else(|| {
                Refusal::new(
                    Code::ReceiptNotReady,
                    "the sample has not been run; spotcheck_run runs it",
                )
            })
        })
    }

    /// Seal defects, samples before a seal, supplied nonces and re-draws.
    pub fn anomalies(&mut self, cursor: Option<&str>) -> Result<Anomalies, Refusal> {
        self.desk.call("anomaly_queue_read", |Books(journal)| {
            let bad_cursor = |_| {
                Refusal::at(
                    Code::InputInvalid,
                    "$.cursor",
                    "must be the next_cursor of an earlier page",
                )
            };
            let after: Option<u64> = cursor.map(str::parse).transpose().map_err(bad_cursor)?;
            let mut page = Anomalies { anomalies: Vec::new(), next_cursor: None };
            journal.each(Book::Receipts, after, |seq, text| {
                let record = parse_document(text)?;
                if RefusalReceipt::deserialize(&record)
                    .map_err(|cause| Error::Json(cause.to_string()))?
                    .refusal
                    .code
                    .is_anomaly()
                {
                    if page.anomalies.len() == PAGE {
                        page.next_cursor = Some(seq.saturating_sub(1).to_string());
                        return Ok(ControlFlow::Break(()));
                    }
                    page.anomalies.push(record);
                }
                Ok(ControlFlow::Continue(()))
            })?;
            Ok(page)
        })
    }

    /// For a front end: gives a receipt to a call that it refused itself.
    #[doc(hidden)]
    pub fn refuse(&mut self, tool: &str, refusal: Refusal) -> Refusal {
        self.desk.receipted(tool, refusal)
    }
}

impl Books<'_, VerifierLedger> {
    fn latest_sample(&self, key: &Key) -> Result<Option<Sample>, Error> {
        Ok(match self.latest(key)? {
            Some(Event::SampleDrawn(sample)) => Some(*sample),
            _ => None,
        })
    }

    fn sample(&self, id: &str) -> Result<Sample, Refusal> {
        self.latest_sample(&Key::Sample(id))?.ok_or_else(|| {
            Refusal::new(
                Code::ManifestNotFound,
                "there is no such sample_manifest_id; spotcheck_request gives one",
            )
        })
    }

    fn receipt(&self, id: &str) -> Result<Option<Value>, Error> {
        Ok(match self.latest(&Key::Receipt(id))? {
            Some(Event::ReceiptIssued { receipt, .. }) => Some(receipt),
            _ => None,
        })
    }
}
