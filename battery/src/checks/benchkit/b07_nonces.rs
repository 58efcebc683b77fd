use std::collections::BTreeSet;
use std::fs;

use hallmark_host::scratch::Template;

use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "B7",
    "nonces",
    check,
    "A nonce that the vendor supplies is refused and queued. Fresh nonces differ, even from one state of the verifier, and a receipt with another nonce fails at the draw.",
);

const REFUSED: &str = "VENDOR_NONCE_REFUSED";

fn check(driver: &mut Driver) -> Concluded {
    Scenarios::new(driver)
        .generated((3..6_usize, 0..1_000_000_u32), |tester, (size, salt)| {
            holds(tester, *size, *salt)
        })?
        .fixed(|tester| holds(tester, 8, 0))?
        .conclude()
}

fn holds(tester: &mut Tester, size: usize, salt: u32) -> ScenarioResult {
    let (check_list, chosen) = (CheckList::passing(size), digest(&json!(salt)));
    let (card, other) = (tester.seal(&check_list)?, tester.seal(&CheckList::passing(1))?);
    tester.refuses_draw(&card.request_with("/verifier_nonce", chosen.as_str()), REFUSED)?;

    // Whoever had a copy of the verifier's whole state still could not tell its next nonce.
    tester.env.stop()?;
    let (data, mut nonces) = (tester.env.path(DATA), BTreeSet::new());
    let copy = Template::of_fixture(&data)?.create()?;
    let new_nonce = |tester: &mut Tester| {
        tester.draw(&card.request()).map(|drawn| text_at(&drawn, "/verifier_nonce").to_owned())
    };
    nonces.insert(new_nonce(tester)?);
    tester.env.log_action("the data directory is put back to how it was before that");
    tester.env.restart(&[])?;
    fs::remove_dir_all(&data).and_then(|()| fs::rename(&copy.path, &data))?;
    let receipt = tester.spotcheck(&card, &check_list)?;
    let issued = text_at(&receipt, "/manifest/verifier_nonce");
    nonces.extend([issued.to_owned(), new_nonce(tester)?]);
    require(nonces.len() == 3, &WRONG_ANSWER, "a nonce is issued twice")?;

    tester.refuses_draw(&other.request_with("/verifier_nonce", issued), REFUSED)?;
    tester.has_queued(&[REFUSED; 2])?;
    // Two nonces may draw a few checks in the same order.
    let mut others = std::iter::successors(Some(chosen), |nonce| Some(digest(&json!(nonce))));
    let substitute = others.find(|nonce| {
        oracle::sample(&card.json, nonce, size) != oracle::sample(&card.json, issued, size)
    });
    let substituted =
        resigned(&edited(&receipt, "/manifest/verifier_nonce", substitute.map(Into::into)));
    tester.recompute(&card, &substituted, &Err(refusal("BENCHKIT_VERIFY_FAIL:draw")))
}
