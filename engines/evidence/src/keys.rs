//! Ed25519 keys and their PEM files.

use std::io::ErrorKind;
use std::path::Path;

use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use ed25519_dalek::pkcs8::{DecodePrivateKey, DecodePublicKey, EncodePrivateKey, KeypairBytes};
use ed25519_dalek::{Signer, SigningKey, VerifyingKey};
use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use zeroize::Zeroizing;

use crate::hex_text::hex_newtype;
use crate::{Digest, Error, decode_text, read_file, stage};

/// An Ed25519 PEM file is about 120 bytes; this leaves room for comments around it.
const KEY_FILE_LIMIT: u64 = 16 * 1024;

/// A signing key. It is zeroized when dropped, and has no `Debug` or serde form to leak through.
pub struct PrivateKey(SigningKey);

/// A public key, written as 64 hex digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PublicKey([u8; 32]);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Signature([u8; 64]);

/// Keys for tests, which anyone can derive. A server refuses them unless it is on a test clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fixture {
    /// An owner whom the server trusts.
    Owner,
    /// Another such owner.
    Peer,
    /// Someone whom it does not trust.
    Stranger,
}

impl Fixture {
    const ALL: [Self; 3] = [Self::Owner, Self::Peer, Self::Stranger];

    /// The first 32 bytes of ChaCha20, keyed with the SHA-256 of `hallmark fixture key: LABEL`.
    pub fn key(self) -> PrivateKey {
        let label = match self {
            Self::Owner => "owner",
            Self::Peer => "peer",
            Self::Stranger => "stranger",
        };
        let seed = Digest::of_bytes(format!("hallmark fixture key: {label}").as_bytes());
        let mut secret = [0; 32];
        ChaCha20Rng::from_seed(*seed.as_bytes()).fill_bytes(&mut secret);
        PrivateKey(SigningKey::from_bytes(&secret))
    }
}

hex_newtype!(PublicKey);
hex_newtype!(Signature);

impl PrivateKey {
    /// A new key from the operating system's randomness.
    pub fn generate() -> Result<Self, Error> {
        let mut secret = Zeroizing::new([0; 32]);
        getrandom::fill(secret.as_mut()).map_err(|cause| Error::NoRandomness(cause.to_string()))?;
        Ok(Self(SigningKey::from_bytes(&secret)))
    }

    /// Generates a key and saves it as PKCS#8 PEM, readable by its owner only. Never overwrites.
    pub fn create(path: &Path) -> Result<Self, Error> {
        let key = Self::generate()?;
        // Without the public half this is PKCS#8 version 1, the only one that OpenSSL reads.
        let pem = KeypairBytes { secret_key: key.0.to_bytes(), public_key: None }
            .to_pkcs8_pem(LineEnding::LF)
            .map_err(|cause| Error::io(path, &cause))?;
        match stage(path, pem.as_bytes()).and_then(|file| Ok(file.persist_noclobber(path)?)) {
            Ok(_) => Ok(key),
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
                Err(Error::KeyExists { path: path.to_owned() })
            }
            Err(cause) => Err(Error::io(path, &cause)),
        }
    }

    /// Reads a PKCS#8 PEM file.
    pub fn load(path: &Path) -> Result<Self, Error> {
        SigningKey::from_pkcs8_pem(&read_pem(path)?).map(Self).map_err(|_| Error::NotAKey {
            path: path.to_owned(),
            expected: "an unencrypted Ed25519 private key in PKCS#8 PEM form",
        })
    }

    /// The public half.
    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key().to_bytes())
    }

    /// The signature of a DSSE envelope. What it signs cannot be taken for a record's hash.
    pub fn sign_envelope(&self, payload_type: &str, payload: &str) -> [u8; 64] {
        let (kind, length) = (payload_type.len(), payload.len());
        self.sign(format!("DSSEv1 {kind} {payload_type} {length} {payload}").as_bytes()).0
    }

    pub(crate) fn sign(&self, message: &[u8]) -> Signature {
        Signature(self.0.sign(message).to_bytes())
    }
}

impl PublicKey {
    /// Reads the public key in a PEM file, or the public half of a private one.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let pem = read_pem(path)?;
        VerifyingKey::from_public_key_pem(&pem)
            .or_else(|_| SigningKey::from_pkcs8_pem(&pem).map(|key| key.verifying_key()))
            .map(|key| Self(key.to_bytes()))
            .map_err(|_| Error::NotAKey {
                path: path.to_owned(),
                expected: "an Ed25519 key in PEM form",
            })
    }

    pub(crate) fn is_fixture(&self) -> bool {
        Fixture::ALL.iter().any(|fixture| fixture.key().public() == *self)
    }

    pub(crate) fn usable(&self) -> Result<VerifyingKey, Error> {
        VerifyingKey::from_bytes(&self.0).ok().filter(|key| !key.is_weak()).ok_or(Error::WeakKey)
    }

    /// Strict verification: small-order keys and non-canonical signatures are refused.
    pub(crate) fn verify(&self, message: &[u8], signature: &Signature) -> Result<(), Error> {
        self.usable()?
            .verify_strict(message, &ed25519_dalek::Signature::from_bytes(&signature.0))
            .map_err(|_| Error::BadSignature { signer: *self })
    }
}

/// The file without the indentation, blank lines and line ends that editors and CI secrets add.
fn read_pem(path: &Path) -> Result<Zeroizing<String>, Error> {
    let bytes = Zeroizing::new(read_file(path, KEY_FILE_LIMIT)?);
    let text = Zeroizing::new(decode_text(&bytes).unwrap_or_default().into_owned());
    let mut pem = Zeroizing::new(String::with_capacity(text.len() + 1));
    for line in text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty()) {
        pem.push_str(line);
        pem.push('\n');
        if line.starts_with("-----END") {
            break;
        }
    }
    Ok(pem)
}
