//! Checks a receipt against its card, offline, and adds a vendor's signature to one.

use hallmark_evidence::{
    Chain, Digest, Error, PrivateKey, PublicKey, Record, Signed, Verified, verify_signed,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::bench::claims;
use crate::draw::SAMPLE;
use crate::receipt::add_up;
use crate::verifier::within_limits;
use crate::{Claim, Code, Judgement, Manifest, Odds, Outcome, Receipt, Refusal, Scorecard, draw};

/// The one member of a receipt's file that its hash does not cover.
const COUNTERSIGNATURE: &str = "countersignature";

/// A vendor's word that it has seen a receipt.
#[derive(Serialize, Deserialize)]
struct Countersign {
    receipt_hash: Digest,
}

impl Record for Countersign {
    const KIND: &'static str = "benchkit.countersign/1";
}

/// Who has signed a receipt. It is derived each time, and never read from a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Signatures {
    /// The verifier.
    Partial,
    /// The verifier and the vendor.
    Complete,
}

fn require(holds: bool, step: Code, or_else: &str) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(Refusal::new(step, or_else)) }
}

fn at<E: std::fmt::Display>(step: Code, what: &str) -> impl Fn(E) -> Refusal {
    move |cause| Refusal::new(step, format!("{what}: {cause}"))
}

fn alone(file: &Value) -> Value {
    let mut receipt = file.clone();
    receipt.as_object_mut().map(|members| members.remove(COUNTERSIGNATURE));
    receipt
}

fn parts(file: &Value) -> Result<(Receipt, Manifest), Refusal> {
    if let Err(newer @ Error::NewerVersion { .. }) = verify_signed::<Receipt>(file) {
        return Err(Refusal::new(Code::FormatUnknown, newer.to_string()));
    }
    let receipt = Receipt::deserialize(file).map_err(at(Code::FailFormat, "it is no receipt"))?;
    let manifest = Manifest::deserialize(&receipt.manifest)
        .map_err(at(Code::FailFormat, "its manifest is malformed"))?;
    Ok((receipt, manifest))
}

/// Checks only the signatures. Without the card, nothing shows that the sample was fairly drawn.
pub fn read_receipt(file: &Value) -> Result<(Verified<Receipt>, Signatures), Refusal> {
    let (step, (unsigned, manifest)) = (Code::FailSignatures, parts(file)?);
    let receipt = verify_signed::<Receipt>(&alone(file)).map_err(at(step, "the receipt"))?;
    let drawn_by =
        verify_signed::<Manifest>(&unsigned.manifest).map_err(at(step, "the manifest"))?.signer();
    require(
        drawn_by == receipt.signer(),
        step,
        "the manifest and the receipt have different signers",
    )?;
    let Some(record) = file.get(COUNTERSIGNATURE) else {
        return Ok((receipt, Signatures::Partial));
    };
    let countersign =
        verify_signed::<Countersign>(record).map_err(at(step, "the countersignature"))?;
    require(
        countersign.receipt_hash == receipt.record_hash(),
        step,
        "the countersignature is for another receipt",
    )?;
    require(
        countersign.signer() == manifest.vendor_key,
        step,
        "the countersignature is not by the key that sealed the card",
    )?;
    Ok((receipt, Signatures::Complete))
}

/// Derives again all that a receipt states but its observations, which are its signer's word.
pub fn recompute(
    file: &Value,
    card: &Scorecard,
) -> Result<(Verified<Receipt>, Signatures), Refusal> {
    let (receipt, manifest) = parts(file)?;

    let seal = card.verify().map_err(at(Code::FailSeal, "the card"))?;
    let is_its_card = [receipt.scorecard_hash, manifest.scorecard_hash] == [seal.record_hash(); 2]
        && manifest.vendor_key == seal.signer();
    require(is_its_card, Code::FailSeal, "the receipt is of another card")?;
    let (face, open) = (card.face(), within_limits(card)?);

    let population = claims(&face.checks).map_err(at(Code::FailSeal, "the card"))?;
    let (n, k) = (population.len(), manifest.sampled_check_ids.len());
    require(
        manifest.population_n == n && (SAMPLE.min(n)..=n).contains(&k),
        Code::FailDraw,
        "the sample is too small, or from another population",
    )?;
    let sample: Vec<&Claim> = draw(seal.record_hash(), manifest.verifier_nonce, n, k)
        .into_iter()
        .filter_map(|index| population.get(index))
        .collect();
    require(
        sample.iter().map(|claim| &claim.check_id).eq(&manifest.sampled_check_ids),
        Code::FailDraw,
        "the card and the nonce draw another sample",
    )?;

    let mut chain = Chain::default();
    let outcomes = receipt
        .outcomes
        .iter()
        .map(|record| chain.verify_next(record))
        .collect::<Result<Vec<Outcome>, Error>>()
        .map_err(at(Code::FailOutcomeChain, "an outcome"))?;
    require(
        chain.head() == receipt.rerun_head_hash,
        Code::FailOutcomeChain,
        "the outcomes do not end at rerun_head_hash",
    )?;
    require(
        outcomes.iter().map(|outcome| &outcome.check_id).eq(&manifest.sampled_check_ids),
        Code::FailOutcomes,
        "there is not exactly one outcome for each sampled check, in order",
    )?;

    for (claim, outcome) in sample.iter().zip(&outcomes) {
        let due = judge(claim, outcome.observed_output_hash);
        require(
            outcome.result == due,
            Code::FailVerdict,
            &format!("the result of {} does not follow from what was observed", claim.check_id),
        )?;
    }
    let gist = |objections: &[Outcome]| {
        objections
            .iter()
            .map(|objection| (objection.check_id.clone(), objection.result))
            .collect::<Vec<_>>()
    };
    require(
        gist(&manifest.objections) == gist(&manifest.plan.objections(face, open)),
        Code::FailVerdict,
        "the objections do not follow from the plan and the card",
    )?;
    let stated = (
        receipt.verdict,
        receipt.mismatched_check_ids.clone(),
        receipt.unverifiable_check_ids.clone(),
    );
    require(
        stated == add_up(&manifest.objections, &outcomes),
        Code::FailVerdict,
        "the verdict and its ids do not follow from the outcomes",
    )?;

    let counts =
        (receipt.sample_size_k, receipt.population_n, receipt.hookless_count, receipt.cases);
    require(
        counts == (k, n, seal.hookless_count, open.options.cases),
        Code::FailArithmetic,
        "its counts are not those of the card and the sample",
    )?;
    require(
        receipt.odds == Odds::of(n, k),
        Code::FailArithmetic,
        "its probabilities are not those of its counts",
    )?;
    read_receipt(file)
}

/// A check that need not repeat shows nothing, even if it does.
pub(crate) fn judge(claim: &Claim, observed: Option<Digest>) -> Judgement {
    match observed.filter(|_| claim.hook.repeats()) {
        Some(observed) if observed == claim.observed_output_hash => Judgement::Match,
        Some(_) => Judgement::Mismatch,
        None => Judgement::Unverifiable,
    }
}

/// The receipt's file with the vendor's signature added. That says "seen", and not "agreed".
pub fn countersign(file: &Value, vendor: &PrivateKey) -> Result<Value, Refusal> {
    let (receipt, _) = read_receipt(file)?;
    let due: Option<PublicKey> = receipt.manifest().map(|manifest| manifest.vendor_key);
    if let Some(due) = due.filter(|due| *due != vendor.public()) {
        return Err(Refusal::new(
            Code::InputInvalid,
            format!(
                "only the key that sealed the card can countersign: {due}, and this is {}",
                vendor.public()
            ),
        ));
    }
    let (mut file, signed) = (
        alone(file),
        Signed::new(Countersign { receipt_hash: receipt.record_hash() }, vendor)?.to_json()?,
    );
    file.as_object_mut().map(|members| members.insert(COUNTERSIGNATURE.to_owned(), signed));
    Ok(file)
}
