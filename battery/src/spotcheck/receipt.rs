//! A spot-check's receipt in a few lines.

use hallmark_benchkit::{Commitment, Judgement, Plan, Receipt, SampleVerdict, Signatures};
use hallmark_core::text::count;
use hallmark_evidence::Verified;
use hallmark_report::page::{Page, Tone};
use hallmark_scorecard::Face;

/// What must follow a receipt's verdict: what its card says. Without the `card`, that is the word of
/// the receipt's signer.
pub fn of_which_card(receipt: &Receipt, card: Option<&Face>) -> String {
    let plan = receipt.manifest().map(|manifest| manifest.plan);
    match (card.map(hallmark_report::claim), plan) {
        (Some(claim), _) | (_, Some(Plan { card_says: Some(claim), .. })) => {
            format!("of a card that says {claim}")
        }
        (_, Some(Plan { server, .. })) => {
            format!("of a card for {} {}", server.name, server.version)
        }
        _ => "of a card".into(),
    }
}

/// Its verdict, what did not match and why, the odds, and who has signed it.
pub fn receipt(
    receipt: &Verified<Receipt>,
    card: Option<&Face>,
    signatures: Signatures,
    colour: bool,
) -> String {
    let (mut page, manifest, odds) = (Page::new(colour), receipt.manifest(), &receipt.odds);
    let tone = match receipt.verdict {
        SampleVerdict::VerifiedSample => Tone::Good,
        SampleVerdict::Unverifiable => Tone::Doubtful,
        SampleVerdict::Divergent => Tone::Bad,
    };
    let sample = format!("{} of {}", receipt.sample_size_k, count(receipt.population_n, "check"));
    page.line(tone, &receipt.verdict.to_string(), &format!(" {}", of_which_card(receipt, card)));
    page.line(
        Tone::Quiet,
        &format!("{sample} sampled, of the card {}", receipt.scorecard_hash),
        "",
    );
    page.gap();

    let mut reasons: Vec<(Judgement, String, Vec<String>)> = Vec::new();
    for outcome in receipt.findings().into_iter().filter(|one| one.result != Judgement::Match) {
        let reason = outcome.reason.unwrap_or_default();
        let mut known = reasons.iter_mut();
        match known.find(|(result, why, _)| *result == outcome.result && *why == reason) {
            Some((.., ids)) => ids.push(outcome.check_id),
            None => reasons.push((outcome.result, reason, vec![outcome.check_id])),
        }
    }
    reasons.sort_by_key(|(result, ..)| *result != Judgement::Mismatch);
    for (result, reason, ids) in reasons {
        let (tone, word) = match result {
            Judgement::Mismatch => (Tone::Bad, "mismatch"),
            _ => (Tone::Doubtful, "unverifiable"),
        };
        page.line(tone, word, &format!(" {}: {reason}", ids.join(", ")));
    }
    for difference in manifest.iter().flat_map(|manifest| &manifest.plan.differences) {
        page.line(Tone::Doubtful, "differs", &format!(" {difference}"));
    }
    page.gap();

    let chances = format!(
        "if a tenth of the card's checks were false, this sample would catch that with probability {} (at least {}); one false check, with {}",
        odds.exact_detection_probability,
        odds.detection_probability,
        odds.single_check_detection_probability
    );
    let earlier = |verdict| {
        receipt.earlier_verdicts.iter().filter(|earlier| earlier.verdict == verdict).count()
    };
    let nonce = match manifest.as_ref().and_then(|manifest| manifest.nonce_commitment) {
        Some(Commitment { nonce_hash, committed_at }) => format!(
            "the sample was fixed by the commitment {nonce_hash}, which its signer dates {committed_at}"
        ),
        None => {
            "its nonce is tied to no commitment, so its signer could have picked the sample".into()
        }
    };
    let notes = [
        (receipt.population_n > 0, chances),
        (true, nonce),
        (receipt.verdict == SampleVerdict::Divergent, "a card holds neither the server's arguments nor its variables' values, so make sure that it was started as the vendor's was".into()),
        (receipt.hookless_count > 0, format!("it says nothing of {} without a hook, which is what lets a check be run again", count(receipt.hookless_count, "check"))),
        (manifest.as_ref().is_some_and(|manifest| manifest.plan.checks.is_empty() && manifest.plan.obstacle.is_none()), "the vendor chose these checks, so one that it left out goes unnoticed".into()),
        (manifest.as_ref().is_some_and(|manifest| manifest.vendor_key == receipt.signer()), "the key that sealed the card signed this too, so it is no second opinion".into()),
        (
            receipt.earlier_count > 0,
            format!("{} on this card or vendor, of which {} DIVERGENT and {} UNVERIFIABLE", count(receipt.earlier_count, "earlier verdict"), earlier(SampleVerdict::Divergent), earlier(SampleVerdict::Unverifiable)),
        ),
        (signatures == Signatures::Partial, "counter_signatures partial: the verifier has signed it, and the vendor has not".into()),
        (signatures == Signatures::Complete, "counter_signatures complete: the vendor has seen and signed it".into()),
        (true, "it shows whether a sample of the card is honest, not whether the server passed; it certifies nothing".into()),
    ];
    for (_, note) in notes.iter().filter(|(holds, _)| *holds) {
        page.line(Tone::Quiet, "note ", note);
    }
    page.text
}
