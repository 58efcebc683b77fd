//! The samples of the stored formats. No private key is among them: each follows from its name.

use std::fs;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ed25519_dalek::SigningKey;
use hallmark_evidence::Digest;
use serde_json::Value;

pub(crate) const KEYS: [&str; 7] = [
    "owner",
    "vendor",
    "span/ledger",
    "benchkit/vendor/ledger",
    "benchkit/verifier/ledger",
    "proving/ledger",
    "proving/agent",
];

pub(crate) fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/stored/1").join(name)
}

pub(crate) fn bytes(name: &str) -> Vec<u8> {
    fs::read(path(name)).unwrap()
}

pub(crate) fn json(name: &str) -> Value {
    serde_json::from_slice(&bytes(name)).unwrap()
}

pub(crate) fn key(name: &str) -> SigningKey {
    SigningKey::from_bytes(
        Digest::of_bytes(format!("hallmark sample key: {name}").as_bytes()).as_bytes(),
    )
}

fn copy(from: &Path, to: &Path) {
    if from.is_file() {
        return fs::write(to, fs::read(from).unwrap()).unwrap();
    }
    fs::create_dir_all(to).unwrap();
    fs::read_dir(from)
        .unwrap()
        .flatten()
        .for_each(|entry| copy(&entry.path(), &to.join(entry.file_name())));
}

/// Copies them to `directory`, and adds their keys.
pub fn lay_out(directory: &Path) {
    copy(&path(""), directory);
    for name in KEYS {
        // PKCS#8 for Ed25519, up to the seed.
        let start = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
        let (label, body) =
            ("PRIVATE KEY-----", STANDARD.encode([&start[..], key(name).as_bytes()].concat()));
        let pem = format!("-----BEGIN {label}\n{body}\n-----END {label}\n");
        fs::write(directory.join(format!("{name}.pem")), pem).unwrap();
    }
}
