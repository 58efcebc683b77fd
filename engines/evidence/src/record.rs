//! Chained and signed records.
//!
//! Records are verified as the JSON that was read, not as the struct it parses into, so a member
//! that this version does not know is still covered by the hash.

use std::ops::Deref;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::keys::Signature;
use crate::{Digest, Error, PrivateKey, PublicKey, canonical};

/// The content of a record.
pub trait Record: Serialize + DeserializeOwned {
    /// Its `type` member: kind and format version, as in `benchkit.seal/1`.
    const KIND: &'static str;
}

/// A record with its place in a chain, ready to be serialized.
#[derive(Clone, Debug, Serialize)]
pub struct Chained<T> {
    #[serde(flatten)]
    content: T,
    #[serde(rename = "type")]
    kind: &'static str,
    seq: u64,
    prev_hash: Digest,
    record_hash: Digest,
}

/// The end of a hash chain, which is extended by writing records or by checking them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chain {
    length: u64,
    head: Digest,
}

impl Default for Chain {
    fn default() -> Self {
        Self { length: 0, head: Digest::ZERO }
    }
}

impl Chain {
    /// The last record's `record_hash`.
    pub fn head(&self) -> Digest {
        self.head
    }

    /// Makes `content` the next record.
    pub fn append<T: Record>(&mut self, content: T) -> Result<Chained<T>, Error> {
        let seq = self.length + 1;
        let mut record = Chained {
            content,
            kind: T::KIND,
            seq,
            prev_hash: self.head,
            record_hash: Digest::ZERO,
        };
        record.record_hash = record_hash(&to_json(&record)?)?;
        *self = Self { length: seq, head: record.record_hash };
        Ok(record)
    }

    /// Checks that `record` is intact and comes next, and returns its content.
    pub fn verify_next<T: Record>(&mut self, record: &Value) -> Result<T, Error> {
        #[derive(Deserialize)]
        struct Link {
            seq: u64,
            prev_hash: Digest,
        }
        let head = verify_hash::<T>(record)?;
        let link: Link = read::<T, _>(record)?;
        if link.seq != self.length + 1 {
            return Err(Error::OutOfSequence { expected: self.length + 1, found: link.seq });
        }
        if link.prev_hash != self.head {
            return Err(Error::BrokenLink { expected: self.head, found: link.prev_hash });
        }
        let content = read::<T, T>(record)?;
        *self = Self { length: link.seq, head };
        Ok(content)
    }
}

/// A signed record, ready to be serialized.
#[derive(Clone, Debug, Serialize)]
pub struct Signed<T> {
    #[serde(rename = "type")]
    kind: &'static str,
    #[serde(flatten)]
    content: T,
    signer: PublicKey,
    record_hash: Digest,
    signature: Option<Signature>,
}

impl<T: Record> Signed<T> {
    /// Signs `content` with `key`.
    pub fn new(content: T, key: &PrivateKey) -> Result<Self, Error> {
        let mut record = Self {
            kind: T::KIND,
            content,
            signer: key.public(),
            record_hash: Digest::ZERO,
            signature: None,
        };
        record.record_hash = record_hash(&to_json(&record)?)?;
        record.signature = Some(key.sign(signed_message(record.record_hash).as_bytes()));
        Ok(record)
    }

    /// [`Self::new`] and then [`Self::to_json`], with the content serialized once.
    pub(crate) fn json(content: T, key: &PrivateKey) -> Result<Value, Error> {
        let mut json = to_json(&Self {
            kind: T::KIND,
            content,
            signer: key.public(),
            record_hash: Digest::ZERO,
            signature: None,
        })?;
        let hash = record_hash(&json)?;
        let proof = [
            ("record_hash", to_json(&hash)?),
            ("signature", to_json(&key.sign(signed_message(hash).as_bytes()))?),
        ];
        json.as_object_mut().into_iter().for_each(|members| {
            members.extend(proof.clone().map(|(name, value)| (name.into(), value)))
        });
        Ok(json)
    }

    /// The record as JSON, as it is sent and verified.
    pub fn to_json(&self) -> Result<Value, Error> {
        to_json(self)
    }
}

/// Content whose signature holds. That proves nothing until the reader trusts [`Self::signer`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verified<T> {
    content: T,
    signer: PublicKey,
    record_hash: Digest,
}

impl<T> Verified<T> {
    /// Who signed it.
    pub fn signer(&self) -> PublicKey {
        self.signer
    }

    /// The hash that was signed.
    pub fn record_hash(&self) -> Digest {
        self.record_hash
    }

    /// The content alone.
    pub fn into_inner(self) -> T {
        self.content
    }
}

impl<T> Deref for Verified<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.content
    }
}

/// Checks a signed record's kind, hash and signature.
pub fn verify_signed<T: Record>(record: &Value) -> Result<Verified<T>, Error> {
    #[derive(Deserialize)]
    struct Proof {
        signer: PublicKey,
        signature: Signature,
    }
    let record_hash = verify_hash::<T>(record)?;
    let Proof { signer, signature } = read::<T, _>(record)?;
    signer.verify(signed_message(record_hash).as_bytes(), &signature)?;
    Ok(Verified { content: read::<T, T>(record)?, signer, record_hash })
}

/// The prefix keeps a signature from meaning anything in another protocol.
fn signed_message(record_hash: Digest) -> String {
    format!("hallmark/1:{record_hash}")
}

fn record_hash(record: &Value) -> Result<Digest, Error> {
    Ok(Digest::of_bytes(&canonical::of_record(record, &["record_hash", "signature"])?))
}

fn verify_hash<T: Record>(record: &Value) -> Result<Digest, Error> {
    #[derive(Deserialize)]
    struct Stated {
        record_hash: Digest,
    }
    verify_kind(T::KIND, record)?;
    let Stated { record_hash: stated } = read::<T, _>(record)?;
    let computed = record_hash(record)?;
    if stated != computed {
        return Err(Error::HashMismatch { stated, computed });
    }
    Ok(computed)
}

/// Whether `document` has this `type`. A later version of it is told from another kind.
pub fn verify_kind(expected: &'static str, document: &Value) -> Result<(), Error> {
    let found = document.get("type").and_then(Value::as_str).unwrap_or_default();
    fn split(kind: &str) -> Option<(&str, u32)> {
        let (name, version) = kind.rsplit_once('/')?;
        Some((name, version.parse().ok()?))
    }
    match (split(expected), split(found)) {
        _ if expected == found => Ok(()),
        (Some((name, known)), Some((same, version))) if name == same && version > known => {
            Err(Error::NewerVersion { known: expected, found: found.to_owned() })
        }
        _ => Err(Error::WrongKind { expected, found: found.to_owned() }),
    }
}

fn read<T: Record, Part: DeserializeOwned>(record: &Value) -> Result<Part, Error> {
    Part::deserialize(record)
        .map_err(|cause| Error::Malformed { kind: T::KIND, cause: cause.to_string() })
}

fn to_json(record: &impl Serialize) -> Result<Value, Error> {
    serde_json::to_value(record).map_err(|cause| Error::Json(cause.to_string()))
}
