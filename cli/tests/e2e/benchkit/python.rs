//! A verifier in another language.

use std::fs;

use serde_json::json;

use super::parties::{FIXTURE, Spotcheck, Vendor};
use super::servers::declared_card;
use crate::bench::{repository, words};

#[test]
#[ignore = "needs uv and PyPI"]
fn a_verifier_in_python_accepts_our_receipts_and_refuses_edited_ones() {
    let vendor = Vendor::certifies("--cases 0", &FIXTURE);
    let long = declared_card(&[[3; 39].as_slice(), &[4]].concat());
    for card in [vendor.card.clone(), vendor.without("U9"), long] {
        let spot = Spotcheck::of(&card, "", &FIXTURE);
        fs::copy(repository("cli/tests/clients/verify.py"), spot.bench.path("verify.py")).unwrap();
        let python = || {
            spot.bench.outside_program(&words("uv run --script verify.py card.json receipt.json"))
        };
        if card == vendor.card {
            let key = vendor.bench.outside("home/key.pem");
            spot.bench
                .run(&["countersign", "receipt.json", "--key", key.to_str().unwrap()])
                .exits(0);
        }
        let receipt = spot.receipt();
        python().exits(0).says(receipt["verdict"].as_str().unwrap());
        for pointer in ["/verdict", "/manifest/verifier_nonce", "/outcomes/0/result", "/signature"]
        {
            let mut edited = receipt.clone();
            *edited.pointer_mut(pointer).unwrap() = json!("0".repeat(64));
            spot.bench.write("receipt.json", edited);
            python().exits(1);
        }
        spot.bench.write("receipt.json", receipt);
        spot.bench.write("card.json", card.replacen("self-bench", "certified", 1));
        python().exits(1);
    }
}
