use std::collections::BTreeSet;
use std::fs;

use hallmark_host::scratch::Template;
use hallmark_runner::{Concluded, Driver, Spec};
use serde_json::json;

use super::forging::resigned;
use super::lab::wrong;
use super::oracle::{self, text};
use super::sheet::Sheet;
use super::{Lab, Trials, spec};
use crate::checks::product::due::refusal;
use crate::checks::product::rig::DATA;
use crate::checks::product::signing::digest;
use crate::checks::product::{Flow, edited};

pub const SPEC: Spec = spec(
    "B7",
    "nonces",
    check,
    "A nonce that the vendor supplies is refused and queued. Fresh nonces differ, even from one state of the verifier, and a receipt with another nonce fails at the draw.",
);

const REFUSED: &str = "VENDOR_NONCE_REFUSED";

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .generated((3..6_usize, 0..1_000_000_u32), |lab, (size, salt)| holds(lab, *size, *salt))?
        .fixed(|lab| holds(lab, 8, 0))?
        .conclude()
}

fn holds(lab: &mut Lab, size: usize, salt: u32) -> Flow {
    let (sheet, chosen) = (Sheet::passing(size), digest(&json!(salt)));
    let (card, other) = (lab.seal(&sheet)?, lab.seal(&Sheet::passing(1))?);
    lab.refuses(
        "spotcheck_request",
        &card.request_with("/verifier_nonce", chosen.as_str()),
        REFUSED,
    )?;

    // Whoever had a copy of the verifier's whole state still could not tell its next nonce.
    lab.rig.stop()?;
    let (data, mut nonces) = (lab.rig.path(DATA), BTreeSet::new());
    let copy = Template::of_fixture(&data)?.create()?;
    nonces.insert(
        text(&lab.succeeds("spotcheck_request", &card.request())?, "/verifier_nonce").to_owned(),
    );
    lab.rig.remark("the data directory is put back to how it was before that");
    lab.rig.restart(&[])?;
    fs::remove_dir_all(&data).and_then(|()| fs::rename(&copy.path, &data))?;
    let receipt = lab.spotcheck(&card, &sheet)?;
    let issued = text(&receipt, "/manifest/verifier_nonce");
    nonces.extend([
        issued.to_owned(),
        text(&lab.succeeds("spotcheck_request", &card.request())?, "/verifier_nonce").to_owned(),
    ]);
    wrong((nonces.len() < 3).then(|| "a nonce is issued twice".into()))?;

    lab.refuses("spotcheck_request", &other.request_with("/verifier_nonce", issued), REFUSED)?;
    lab.has_queued(&[REFUSED; 2])?;
    // Two nonces may draw a few checks in the same order.
    let mut others = std::iter::successors(Some(chosen), |nonce| Some(digest(&json!(nonce))));
    let substitute = others.find(|nonce| {
        oracle::sample(&card.json, nonce, size) != oracle::sample(&card.json, issued, size)
    });
    let substituted =
        resigned(&edited(&receipt, "/manifest/verifier_nonce", substitute.map(Into::into)));
    lab.recompute(&card, &substituted, &Err(refusal("BENCHKIT_VERIFY_FAIL:draw")))
}
