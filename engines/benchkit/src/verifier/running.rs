//! From a journalled sample to its receipt.

use std::collections::BTreeMap;

use hallmark_evidence::{Chain, Error, PrivateKey, clipped, fault, sign, verify_signed};
use serde_json::{Value, json};

use super::Verifier;
use crate::receipt::{STATEMENT, add_up};
use crate::recompute::judge;
use crate::store::{Event, Key, Sample, StoreTransaction};
use crate::{
    Bench, Claim, Code, Earlier, Judgement, Manifest, Odds, Outcome, Receipt, Refusal, Rerun,
    VerifierLedger,
};

const EARLIER_LISTED: usize = 50;

impl Verifier {
    /// Runs a sample once, on the bench that `bench_for` gives its server's name, and returns the
    /// signed receipt. If the server cannot be reached, the sample stays to be run later.
    pub fn run<'b>(
        &mut self,
        sample_manifest_id: &str,
        bench_for: impl FnOnce(&str) -> Option<&'b dyn Bench>,
    ) -> Result<Value, Refusal> {
        self.rerun(sample_manifest_id, bench_for)
            .map_err(|refusal| self.refuse("spotcheck_run", refusal))
    }

    fn rerun<'b>(
        &mut self,
        id: &str,
        bench_for: impl FnOnce(&str) -> Option<&'b dyn Bench>,
    ) -> Result<Value, Refusal> {
        let sample = self.store.transact(|tx| tx.unrun_sample(id))?;
        let is_ours = verify_signed::<Manifest>(&sample.manifest)?.signer() == self.key.public();
        let of_another =
            || "the sample was drawn under another key, which must sign its receipt too";
        Code::InputInvalid.unless(is_ours, of_another)?;
        let gone = "the sample's server is no longer in the verifier's --config";
        let bench =
            bench_for(&sample.server_name).ok_or(Refusal::new(Code::ServerNotConfigured, gone))?;
        let repeating: Vec<Claim> =
            sample.claims.iter().filter(|claim| claim.hook.repeats()).cloned().collect();
        // No lock is held meanwhile: this may take minutes.
        let reruns = bench
            .rerun(&sample.open, &repeating)
            .map_err(|cause| Refusal::new(Code::ServerUnavailable, cause))?;
        let reruns: BTreeMap<&str, Rerun> =
            repeating.iter().map(|claim| claim.check_id.as_str()).zip(reruns).collect();
        self.store.transact(|tx| {
            conclude(tx, &self.key, &tx.unrun_sample(id)?, |claim| {
                reruns.get(claim.check_id.as_str()).cloned()
            })
        })
    }
}

fn outcome(claim: &Claim, rerun: Option<Rerun>) -> Outcome {
    let unverifiable =
        |reason: &str| Outcome::unobserved(&claim.check_id, Judgement::Unverifiable, reason);
    match rerun {
        None => unverifiable("the card says that it is not deterministic, so it was not run"),
        Some(Rerun::Unverifiable(reason)) => unverifiable(&reason),
        Some(Rerun::Observed(observed, seen)) => {
            let result = judge(claim, Some(observed));
            Outcome {
                check_id: claim.check_id.clone(),
                result,
                observed_output_hash: Some(observed),
                reason: (result != Judgement::Match).then(|| clipped(&seen)),
            }
        }
    }
}

/// Signs the receipt, and journals it with its one metering record.
pub(super) fn conclude(
    tx: &StoreTransaction<VerifierLedger>,
    key: &PrivateKey,
    sample: &Sample,
    rerun_of: impl Fn(&Claim) -> Option<Rerun>,
) -> Result<Value, Refusal> {
    let (manifest, mut chain) = (verify_signed::<Manifest>(&sample.manifest)?, Chain::default());
    let outcomes: Vec<Outcome> =
        sample.claims.iter().map(|claim| outcome(claim, rerun_of(claim))).collect();
    let (verdict, mismatched_check_ids, unverifiable_check_ids) =
        add_up(&manifest.objections, &outcomes);
    let outcomes = outcomes.into_iter().map(|outcome| Ok(json!(chain.append(outcome)?)));
    let outcomes = outcomes.collect::<Result<Vec<Value>, Error>>()?;

    // The name that the server gives itself, which a vendor cannot change on the card alone.
    let (vendor_key, server) = (manifest.vendor_key, &manifest.plan.server.name);
    let mut earlier: Vec<Earlier> = Vec::new();
    for key in [Key::Verdicts(vendor_key, server), Key::CardVerdicts(sample.scorecard_hash)] {
        for entry in tx.find(&key)? {
            earlier.extend(entry?.verdict().filter(|verdict| !earlier.contains(verdict)));
        }
    }
    earlier.sort_by_key(|earlier| (earlier.verdict as u8, std::cmp::Reverse(earlier.issued_at)));
    let (n, k, scorecard_hash) = (manifest.population_n, outcomes.len(), sample.scorecard_hash);
    let receipt = Receipt {
        scorecard_hash,
        verdict,
        mismatched_check_ids,
        unverifiable_check_ids,
        sample_size_k: k,
        population_n: n,
        hookless_count: sample.hookless_count,
        cases: sample.open.options.cases,
        odds: Odds::of(n, k),
        earlier_count: earlier.len(),
        earlier_verdicts: earlier.into_iter().take(EARLIER_LISTED).collect(),
        issued_at: tx.0.now(),
        statement: STATEMENT.to_owned(),
        rerun_head_hash: chain.head(),
        manifest: sample.manifest.clone(),
        outcomes,
    };
    let receipt = sign(&receipt, key)?;
    let sample_manifest_id = sample.sample_manifest_id.clone();
    tx.append(Event::ReceiptIssued { sample_manifest_id, receipt: receipt.clone() })?;
    let metering = Event::SpotcheckVerificationCompleted {
        verifier_nonce: sample.verifier_nonce,
        vendor_key,
        server: server.clone(),
        scorecard_hash,
        receipt_hash: verify_signed::<Receipt>(&receipt)?.record_hash(),
        verdict,
    };
    fault!(MetersTwice => tx.append(metering.clone())?);
    tx.append(metering)?;
    Ok(receipt)
}
