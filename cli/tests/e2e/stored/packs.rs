//! A pack ends where its session did.

use serde_json::{Value, json};

use super::sample::{BOARD, STORES, Sample};
use crate::bench::names_in;

#[track_caller]
fn is_valid_only_to_its_end(sample: &Sample, file: &str) {
    sample.does(&format!("verify {file}")).exits(0).says("PACK_VALID");
    let mut pack = sample.json(file);
    while pack["records"].as_array().unwrap().len() > 1 {
        pack["records"].as_array_mut().unwrap().pop();
        let judged = hallmark_proving::Pack::verify(&sample.resealed(pack.clone()), None);
        assert!(judged.is_err_and(|flaw| flaw.to_string().contains("before the session's end")));
    }
}

#[test]
fn a_pack_that_is_cut_short_is_invalid_under_the_bridges_own_key() {
    let sample = Sample::new();
    for bench in ["proving", "flashed"] {
        is_valid_only_to_its_end(&sample, &sample.only(&format!("{bench}/packs")));
    }
}

#[test]
fn the_pack_of_an_opening_that_failed_has_an_end_too() {
    // Under the second, the board comes up and only the receipt of that success is lost.
    let failures = [
        "ledger WHEN new.record ->> 'event' = 'intent'",
        "receipts WHEN new.record ->> 'refusal' IS NULL",
    ];
    for failure in failures {
        let (sample, store) = (Sample::new(), &STORES[3]);
        let old = names_in(&sample.path("proving/packs"));
        sample.sql(
            store,
            &format!("CREATE TRIGGER failing BEFORE INSERT ON {failure} BEGIN SELECT RAISE(ABORT, 'full'); END"),
        );
        let answer =
            sample.connect(store).call("session_open", json!({"mandate": "m", "board_id": BOARD}));
        assert_eq!(answer["refusal"]["code"], "EVIDENCE_PACK_FAILURE");
        let packs = names_in(&sample.path("proving/packs"));
        let file =
            format!("proving/packs/{}", packs.iter().find(|name| !old.contains(name)).unwrap());
        is_valid_only_to_its_end(&sample, &file);
        let last: Value = sample.json(&file)["records"].as_array_mut().unwrap().pop().unwrap();
        assert!(last["receipt_id"].is_string() && last["receipt_id"] == answer["receipt_id"]);
    }
}
