use hallmark_benchkit::fence;
use hallmark_evidence::Digest;
use serde_json::{Value, json};

use super::padded;
use crate::bench::{Bench, words};
use crate::client::Client;
use crate::stored::sample::{STORES, Sample};

struct Card(Client, Value);

impl Card {
    fn begin(bench: &Bench) -> Self {
        let mut client = Client::start(bench.command(&words("serve benchkit")));
        let id =
            client.data("benchkit_run_begin", json!({"server": {"name": "s"}}))["scorecard_id"]
                .take();
        Self(client, id)
    }

    /// The code of its refusal, or null. The hook's arguments are `bytes` long.
    fn record(&mut self, id: &str, bytes: usize) -> Value {
        self.record_edited(id, bytes, |_| {})
    }

    fn record_edited(&mut self, id: &str, bytes: usize, edit: impl Fn(&mut Value)) -> Value {
        let hook = json!({"tool": "t", "arguments": {"a": "a".repeat(bytes - 8)}});
        let [whole, input] = [&hook, &hook["arguments"]].map(|value| Digest::of(value).unwrap());
        let mut recording = json!({
            "scorecard_id": self.1, "check_id": id, "invocation_hash": whole, "input_hash": input, "hook": hook,
            "expected_output_hash": whole, "observed_output_hash": whole, "verdict_as_run": "pass",
        });
        edit(&mut recording);
        self.0.refusal("benchkit_check_record", recording)["code"].take()
    }

    /// How many checks it takes.
    fn fill(mut self, bytes: usize) -> usize {
        let mut answers = (0..).map(|number| (number, self.record(&format!("c{number}"), bytes)));
        let (count, code) = answers.find(|(_, code)| !code.is_null()).unwrap();
        assert_eq!(code, "LIMIT_EXCEEDED");
        count
    }
}

#[test]
fn a_vendors_card() {
    let bench = Bench::new();
    assert_eq!(Card::begin(&bench).fill(8), 1_000);
    // Each has some hundred bytes beside its arguments.
    assert_eq!(Card::begin(&bench).fill(16 << 10), 61);
    let mut card = Card::begin(&bench);
    assert_eq!(card.record("c", (16 << 10) + 1), "LIMIT_EXCEEDED");
    let server = json!({"name": "s", "version": "1", "note": "a".repeat(16 << 10)});
    assert_eq!(
        card.0.refusal("benchkit_run_begin", json!({"server": server}))["code"],
        "LIMIT_EXCEEDED"
    );
}

#[test]
fn a_verifiers_configuration() {
    let bench = Bench::new();
    for (length, code) in [(1 << 20, 0), ((1 << 20) + 1, 2)] {
        bench.write("servers.json", padded(r#"{"servers": {"s": {"command": "true"}}}"#, length));
        bench.line("serve benchkit --surface verifier --config servers.json").exits(code);
    }
}

#[test]
fn a_vendors_calls() {
    let bench = Bench::new();
    let mut card = Card::begin(&bench);
    type Edit = fn(&mut Value, usize);
    let edits: [(Edit, &str); 4] = [
        (|call, more| call["name"] = json!("é".repeat(256 + more)), "LIMIT_EXCEEDED"),
        (|call, more| call["evidence"] = json!("é".repeat(2_000 + more)), "LIMIT_EXCEEDED"),
        (|call, more| call["hook"]["secrets"] = json!(vec!["A"; 16 + more]), "LIMIT_EXCEEDED"),
        (
            |call, more| call["check_id"] = json!("é".repeat(160) + &"a".repeat(more)),
            "INPUT_INVALID",
        ),
    ];
    for (number, (edit, code)) in edits.into_iter().enumerate() {
        let codes = [1, 0]
            .map(|more| card.record_edited(&format!("c{number}"), 8, |call| edit(call, more)));
        assert_eq!(codes, [json!(code), json!(null)]);
    }
    let sample = Sample::new();
    let mut vendor = sample.connect(&STORES[1]);
    let export = |count| json!({"scorecard_id": sample.ids["scorecard_id"], "receipts": vec![sample.json("declared-receipt.json"); count]});
    vendor.data("benchkit_export_get", export(16));
    assert_eq!(vendor.refusal("benchkit_export_get", export(17))["code"], "LIMIT_EXCEEDED");
}

#[test]
fn a_verifiers_token_and_seed() {
    let sample = Sample::new();
    let mut verifier = sample.connect(&STORES[2]);
    let codes = [4_096, 4_097].map(|length| {
        verifier.refusal("anomaly_queue_read", json!({"verifier_token": padded("sample", length)}))
            ["code"]
            .take()
    });
    assert_eq!(codes, [json!(null), json!("LIMIT_EXCEEDED")]);
    for file in ["benchkit/verifier/token", "benchkit/verifier/seed"] {
        let text = sample.text(file);
        for (length, code) in [(4_097, 2), (4_096, 0)] {
            sample.write(file, padded(&text, length));
            sample.does(STORES[2].serve).exits(code);
        }
    }
}

#[test]
fn earlier_verdicts_and_anomalies() {
    let (sample, store) = (Sample::new(), &STORES[2]);
    let mut verifier = sample.connect(store);
    // The sample has one receipt already.
    let last = (0..51).map(|_| (store.write)(&sample, &mut verifier)).last().unwrap();
    let receipt = &last[1]["data"]["receipt"];
    assert_eq!(
        (receipt["earlier_verdicts"].as_array().unwrap().len(), &receipt["earlier_count"]),
        (50, &json!(51))
    );

    let mut card = sample.json("declared-card.json");
    card["version"] = json!("edited");
    let forged = json!({"scorecard_hash": card["seal"]["record_hash"], "scorecard": card, "server_name": "fixture"});
    let mut page = verifier.data("anomaly_queue_read", json!({}));
    for _ in page["anomalies"].as_array().unwrap().len()..201 {
        assert!(page.get("next_cursor").is_none());
        assert_eq!(verifier.refusal("spotcheck_request", forged.clone())["code"], "SEAL_INVALID");
        page = verifier.data("anomaly_queue_read", json!({}));
    }
    let rest = verifier.data("anomaly_queue_read", json!({"cursor": page["next_cursor"]}));
    assert_eq!([page, rest].map(|page| page["anomalies"].as_array().unwrap().len()), [200, 1]);
}

#[test]
fn what_the_fence_reads() {
    let code = |text: String| {
        fence::judge(&json!({"note": text})).err().map(|refusal| refusal.code.to_string())
    };
    let encoded = |rounds: usize| format!("%{}41", "25".repeat(rounds - 1));
    assert_eq!([code("a".repeat(16 << 10)), code(encoded(7))], [None, None]);
    assert_eq!(
        [code("a".repeat((16 << 10) + 1)), code(encoded(8))].map(Option::unwrap),
        ["LIMIT_EXCEEDED", "CONFIG_FENCE_REFUSED:non-local-endpoint"]
    );
}
