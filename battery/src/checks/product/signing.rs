//! Signs and verifies records without the engines' code, so that a mistake there cannot pass itself.

use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use ed25519_dalek::pkcs8::{EncodePrivateKey, KeypairBytes};
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use sha2::{Digest, Sha256};

use super::{at, set_at, text_at, without};
use crate::checks::prelude::*;

/// The fixture keys. A server is told to trust the first two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Owner,
    Peer,
    Stranger,
}

impl Key {
    pub fn secret(self) -> [u8; 32] {
        let label = format!("hallmark fixture key: {self:?}").to_lowercase();
        let mut secret = [0; 32];
        ChaCha20Rng::from_seed(Sha256::digest(label).into()).fill_bytes(&mut secret);
        secret
    }

    pub fn public(self) -> String {
        hex::encode(SigningKey::from_bytes(&self.secret()).verifying_key().as_bytes())
    }

    /// As the text of a key file.
    pub fn pem(self) -> String {
        let key = KeypairBytes { secret_key: self.secret(), public_key: None };
        key.to_pkcs8_pem(LineEnding::LF).map(|pem| pem.to_string()).unwrap_or_default()
    }

    /// `content`, which has its `type`, as a signed record.
    pub fn sign(self, content: &Value) -> Value {
        sign(&SigningKey::from_bytes(&self.secret()), content)
    }
}

pub fn sign(key: &SigningKey, content: &Value) -> Value {
    let signer = hex::encode(key.verifying_key().as_bytes());
    let record = rehashed(&set_at(content, "/signer", signer));
    let signature = key.sign(message(&record).as_bytes());
    set_at(&record, "/signature", hex::encode(signature.to_bytes()))
}

/// Compact JSON with sorted keys is RFC 8785's form, for integers and ASCII member names.
pub fn digest(value: &Value) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    hex::encode(Sha256::digest(value.to_string()))
}

fn record_hash(record: &Value) -> String {
    digest(&without(&without(record, "/record_hash"), "/signature"))
}

/// With the `record_hash` of what it holds now, and whatever signature it had.
pub fn rehashed(record: &Value) -> Value {
    set_at(record, "/record_hash", record_hash(record))
}

fn message(record: &Value) -> String {
    format!("hallmark/1:{}", text_at(record, "/record_hash"))
}

/// What is wrong with a record that `signer` should have signed.
pub fn flaw(record: &Value, signer: &str) -> Option<&'static str> {
    let is_signed = || {
        let key = VerifyingKey::try_from(hex::decode(signer).ok()?.as_slice()).ok()?;
        let signature =
            Signature::from_slice(&hex::decode(at(record, "/signature").as_str()?).ok()?).ok()?;
        key.verify_strict(message(record).as_bytes(), &signature).ok()
    };
    if *at(record, "/record_hash") != record_hash(record) {
        Some("does not hash to its record_hash")
    } else if at(record, "/signer") != signer || is_signed().is_none() {
        Some("is not signed by the key that it should be")
    } else {
        None
    }
}

/// The first record that is not intact, in its place and, if there is a `signer`, signed; and how.
pub fn break_in(chain: &[Value], signer: Option<&str>) -> Option<String> {
    let mut previous = json!("0".repeat(64));
    chain.iter().zip(1_u64..).find_map(|(record, seq)| {
        let is_linked = *at(record, "/seq") == seq && *at(record, "/prev_hash") == previous;
        previous = at(record, "/record_hash").clone();
        let unsigned =
            || (rehashed(record) != *record).then_some("does not hash to its record_hash");
        let flaw = signer
            .map_or_else(unsigned, |signer| flaw(record, signer))
            .or((!is_linked).then_some("does not follow the one before it"))?;
        Some(format!("record {seq} {flaw}"))
    })
}

/// The same for a chain that must end where `checkpoint` says, in its members that start with `prefix`.
pub fn break_before(checkpoint: &Value, prefix: &str, chain: &[Value]) -> Option<String> {
    let signer = text_at(checkpoint, "/signer");
    let stated = |member| at(checkpoint, &format!("/{prefix}{member}"));
    let ends_there = *stated("seq") == chain.len()
        && chain.last().is_none_or(|last| at(last, "/record_hash") == stated("head_hash"));
    flaw(checkpoint, signer)
        .map(|flaw| format!("the checkpoint {flaw}"))
        .or_else(|| break_in(chain, Some(signer)))
        .or((!ends_there).then(|| "the records do not end where the checkpoint says".to_owned()))
}

#[cfg(test)]
mod tests {
    use hallmark_evidence::{Digest, Fixture};

    use super::*;

    #[test]
    fn the_keys_and_the_digest_are_the_engines() {
        for (ours, theirs) in [
            (Key::Owner, Fixture::Owner),
            (Key::Peer, Fixture::Peer),
            (Key::Stranger, Fixture::Stranger),
        ] {
            assert_eq!(ours.public(), theirs.key().public().to_string());
        }
        let value = json!({"b": ["é\u{7f}\u{1f}\n\"😀", null], "a": {"z": -1, "Z": 9_007_199_254_740_991_u64}});
        assert_eq!(digest(&value), Digest::of(&value).unwrap().to_string());
    }

    #[test]
    fn a_forgery_of_any_kind_breaks_a_chain() {
        let first = Key::Owner.sign(&json!({"seq": 1, "prev_hash": "0".repeat(64), "cap": 1}));
        let second = Key::Owner.sign(&json!({"seq": 2, "prev_hash": first["record_hash"]}));
        let broken = |chain: &[Value]| break_in(chain, Some(&Key::Owner.public()));
        assert_eq!(broken(&[first.clone(), second.clone()]), None);
        let forged = set_at(&first, "/cap", 2);
        for (first, expected) in [
            (forged.clone(), "record 1 does not hash"),
            (rehashed(&forged), "record 1 is not signed"),
            (Key::Peer.sign(&forged), "record 1 is not signed"),
            (Key::Owner.sign(&forged), "record 2 does not follow"),
            (second.clone(), "record 1 does not follow"),
        ] {
            assert!(broken(&[first, second.clone()]).unwrap().starts_with(expected), "{expected}");
        }
    }
}
