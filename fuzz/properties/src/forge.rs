//! A signer who lies. Without one, no edit would get past the first hash.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use ed25519_dalek::{Signer, SigningKey};
use hallmark_evidence::Digest;
use serde_json::{Value, json};

use crate::{json, samples};

/// Hashes refer forwards too, as a checkpoint's do.
const PASSES: usize = 4;

static KEYS: LazyLock<BTreeMap<String, SigningKey>> = LazyLock::new(|| {
    samples::KEYS.map(samples::key).map(|key| (hex::encode(key.verifying_key()), key)).into()
});

fn digest(value: &Value, without: &[&str]) -> Value {
    let mut value = value.clone();
    without.iter().for_each(|name| json::remove(&mut value, &format!("/{name}")));
    json!(Digest::of(&value).ok())
}

/// Gives a record the hash of what it now holds, and its signer's signature if that is a sample key.
pub fn sign(record: &mut Value) {
    let hash = digest(record, &["record_hash", "signature", "countersignature"]);
    if let Some((key, hash)) =
        record["signer"].as_str().and_then(|signer| KEYS.get(signer)).zip(hash.as_str())
    {
        record["signature"] =
            hex::encode(key.sign(format!("hallmark/1:{hash}").as_bytes()).to_bytes()).into();
    }
    record["record_hash"] = hash;
}

/// Signs every record in `whole` anew, and mends all that refers to one by its hash. The owner takes
/// the place of Herald, whose key was not kept.
pub fn reseal(whole: &mut Value) {
    static HERALD: LazyLock<(String, Value)> = LazyLock::new(|| {
        let herald = samples::json("proving/bench.json")["herald"].as_str().unwrap().to_owned();
        (herald, hex::encode(samples::key("owner").verifying_key()).into())
    });
    let mut renamed = BTreeMap::from([HERALD.clone()]);
    for _ in 0..PASSES {
        let face_hash =
            whole.pointer("/seal/face_hash").map(|_| digest(whole, &["checks", "seal"]));
        if let Some(face_hash) = face_hash {
            whole["seal"]["face_hash"] = face_hash;
        }
        let before = whole.clone();
        json::each(whole, &mut |value| {
            if let Some(new) = value.as_str().and_then(|old| renamed.get(old)) {
                *value = new.clone();
            }
            let Some(old) = value["record_hash"].as_str().map(str::to_owned) else { return };
            if value.get("evidence_hash").is_some() {
                let evidence =
                    json!({"evidence": value["evidence"], "findings": value["findings"]});
                value["evidence_hash"] = digest(&evidence, &[]);
            }
            sign(value);
            if value["record_hash"] != old {
                renamed.insert(old, value["record_hash"].clone());
            }
        });
        if *whole == before {
            return;
        }
    }
}
