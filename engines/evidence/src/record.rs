//! Chained and signed records.
//!
//! Records are verified as the JSON that was read, not as the struct it parses into, so a member
//! that this version does not know is still covered by the hash.

use std::ops::Deref;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::keys::Signature;
use crate::{Digest, Error, PrivateKey, PublicKey, canonical, fault};

/// The content of a record.
pub trait Record: Serialize + DeserializeOwned {
    /// Its `type` member: kind and format version, as in `benchkit.seal/1`.
    const KIND: &'static str;
}

/// One of a journal's two chains. It is displayed as its table's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum ChainKind {
    /// What was changed.
    Ledger,
    /// What was refused.
    Receipts,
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
        let (kind, seq, prev_hash) = (T::KIND, self.length + 1, self.head);
        let mut record = Chained { content, kind, seq, prev_hash, record_hash: Digest::ZERO };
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
        let head = verify_hash(T::KIND, record)?;
        let link: Link = read(T::KIND, record)?;
        if link.seq != self.length + 1 {
            return Err(Error::OutOfSequence { expected: self.length + 1, found: link.seq });
        }
        if link.prev_hash != self.head {
            return Err(Error::BrokenLink { expected: self.head, found: link.prev_hash });
        }
        let content = read(T::KIND, record)?;
        *self = Self { length: link.seq, head };
        Ok(content)
    }
}

/// `content` as a signed record.
pub fn sign<T: Record>(content: &T, key: &PrivateKey) -> Result<Value, Error> {
    sign_as(T::KIND, to_json(content)?, key)
}

/// Signs a JSON object as a record of this `kind`, in place of any signature that it has.
pub fn sign_as(kind: &str, mut record: Value, key: &PrivateKey) -> Result<Value, Error> {
    let set = |record: &mut Value, name: &str, text: String| {
        record.as_object_mut().map(|members| members.insert(name.into(), text.into()));
    };
    set(&mut record, "type", kind.into());
    set(&mut record, "signer", key.public().to_string());
    let hash = record_hash(&record)?;
    set(&mut record, "record_hash", hash.to_string());
    set(&mut record, "signature", key.sign(signed_message(hash).as_bytes()).to_string());
    Ok(record)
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

    /// The same signature, over what `read` makes of the content.
    pub fn try_map<U, E>(self, read: impl FnOnce(T) -> Result<U, E>) -> Result<Verified<U>, E> {
        let Self { content, signer, record_hash } = self;
        Ok(Verified { content: read(content)?, signer, record_hash })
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

/// Checks a signed record's kind, hash and signature, and reads its content.
pub fn verify_signed<T: Record>(record: &Value) -> Result<Verified<T>, Error> {
    verify_signature(T::KIND, record)?.try_map(|record| read(T::KIND, record))
}

/// The same without reading it, so that a bad signature can be told from bad content.
pub fn verify_signature<'a>(
    kind: &'static str,
    record: &'a Value,
) -> Result<Verified<&'a Value>, Error> {
    #[derive(Deserialize)]
    struct Proof {
        signer: PublicKey,
        signature: Signature,
    }
    let record_hash = verify_hash(kind, record)?;
    let Proof { signer, signature } = read(kind, record)?;
    let verified = Verified { content: record, signer, record_hash };
    fault!(ChecksHashesAndNoSignatures => return Ok(verified));
    signer.verify(signed_message(record_hash).as_bytes(), &signature).map(|()| verified)
}

/// The prefix keeps a signature from meaning anything in another protocol.
fn signed_message(record_hash: Digest) -> String {
    format!("hallmark/1:{record_hash}")
}

fn record_hash(record: &Value) -> Result<Digest, Error> {
    Ok(Digest::of_bytes(&canonical::of_record(record, &["record_hash", "signature"])?))
}

fn verify_hash(kind: &'static str, record: &Value) -> Result<Digest, Error> {
    #[derive(Deserialize)]
    struct Stated {
        record_hash: Digest,
    }
    verify_kind(kind, record)?;
    let Stated { record_hash: stated } = read(kind, record)?;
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

fn read<T: DeserializeOwned>(kind: &'static str, record: &Value) -> Result<T, Error> {
    T::deserialize(record).map_err(|cause| Error::Malformed { kind, cause: cause.to_string() })
}

fn to_json(record: &impl Serialize) -> Result<Value, Error> {
    serde_json::to_value(record).map_err(Error::json)
}
