//! Seals, draws, odds and receipts, recomputed from the published formats alone.

use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use sha2::{Digest, Sha256};

use super::prelude::*;

/// The checks that a sample is drawn from.
pub fn population(card: &Value) -> Vec<&Value> {
    items(card, "/checks").iter().filter(|check| !at(check, "/hook").is_null()).collect()
}

/// All that the seal of `card` must hold.
pub fn seal_of(card: &Value) -> Value {
    let (checks, hooked) = (items(card, "/checks"), population(card).len());
    json!({
        "type": "benchkit.seal/1",
        "head_hash": checks.last().map(|last| at(last, "/record_hash")),
        "check_count": checks.len(),
        "hook_bearing_count": hooked,
        "hookless_count": checks.len() - hooked,
        "format_version": "assay-scorecard/1.0",
        "face_hash": digest(&without(&without(card, "/checks"), "/seal")),
    })
}

pub fn flaw_in_card(card: &Value) -> Option<String> {
    let chain = [std::slice::from_ref(at(card, "/open")), items(card, "/checks")].concat();
    let seal_flaw = signing::flaw(at(card, "/seal"), &Key::Owner.public());
    let expected = json!({"seal": seal_of(card), "label": "vendor-run / self-bench"});
    signing::break_in(&chain, None)
        .or(seal_flaw.map(|flaw| format!("its seal {flaw}")))
        .or_else(|| difference(&expected, card, "card"))
}

/// `k` of the numbers below `n`. Both keys are in hex.
pub fn draw(scorecard_hash: &str, nonce: &str, n: usize, k: usize) -> Vec<usize> {
    let keys = hex::decode(format!("{scorecard_hash}{nonce}")).unwrap_or_default();
    let mut stream = ChaCha20Rng::from_seed(Sha256::digest(keys).into());
    let (mut left, mut drawn): (Vec<usize>, Vec<usize>) = ((0..n).collect(), Vec::new());
    while drawn.len() < k && !left.is_empty() {
        let mut word = [0; 4];
        stream.fill_bytes(&mut word);
        let (word, size) = (u64::from(u32::from_le_bytes(word)), left.len() as u64);
        if word / size < (1 << 32) / size {
            left.swap(0, (word % size) as usize);
            drawn.push(left.remove(0));
        }
    }
    drawn
}

/// The ids that a card and a nonce draw.
pub fn sample(card: &Value, nonce: &str, k: usize) -> Vec<String> {
    let population = population(card);
    let drawn = draw(text_at(card, "/seal/record_hash"), nonce, population.len(), k);
    let checks = drawn.into_iter().filter_map(|index| population.get(index));
    checks.map(|check| text_at(check, "/id").to_owned()).collect()
}

/// The probability that `k` of `n` hold at least one of `false_ones`.
pub fn chance(n: usize, k: usize, false_ones: usize) -> f64 {
    1.0 - (0..false_ones)
        .map(|seen| (n - k).saturating_sub(seen) as f64 / (n - seen) as f64)
        .product::<f64>()
}

/// All but its results, which the caller knows better.
pub fn flaw_in_receipt(receipt: &Value, card: &Value, k: usize) -> Option<String> {
    let (manifest, outcomes, signer) =
        (at(receipt, "/manifest"), items(receipt, "/outcomes"), text_at(receipt, "/signer"));
    let (n, sample) =
        (population(card).len(), sample(card, text_at(manifest, "/verifier_nonce"), k));
    let expected = json!({
        "scorecard_hash": at(card, "/seal/record_hash"),
        "sample_size_k": k,
        "population_n": n,
        "hookless_count": at(card, "/seal/hookless_count"),
        "powered_fraction_f": "0.10",
        "rerun_head_hash": outcomes.last().map_or(json!("0".repeat(64)), |last| at(last, "/record_hash").clone()),
        "manifest": {"scorecard_hash": at(card, "/seal/record_hash"), "vendor_key": at(card, "/seal/signer"), "sampled_check_ids": sample},
        "outcomes": sample.iter().map(|id| json!({"check_id": id})).collect::<Value>(),
    });
    let odds = [
        ("detection_probability", 1.0 - 0.9_f64.powi(k as i32)),
        ("exact_detection_probability", chance(n, k, n.div_ceil(10))),
        ("single_check_detection_probability", chance(n, k, n.min(1))),
    ];
    let misstated = odds.into_iter().find_map(|(member, exact)| {
        let stated = text_at(receipt, &format!("/{member}"));
        let is_close = |stated: f64| (-1e-12..1e-6 + 1e-12).contains(&(exact - stated));
        let is_rounded_down = stated.len() == 8 && stated.parse().is_ok_and(is_close);
        (!is_rounded_down)
            .then(|| format!("{member} is {stated:?}, but should be {exact:.8} rounded down"))
    });
    let as_signed = without(receipt, "/countersignature");
    difference(&expected, receipt, "receipt")
        .or(misstated)
        .or(signing::break_in(outcomes, None).map(|how| format!("among its outcomes, {how}")))
        .or_else(|| signing::flaw(manifest, signer).map(|flaw| format!("its manifest {flaw}")))
        .or_else(|| signing::flaw(&as_signed, signer).map(|flaw| format!("it {flaw}")))
}
