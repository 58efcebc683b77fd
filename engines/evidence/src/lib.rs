//! The primitives under everything Hallmark signs: canonical JSON, digests, keys and records.
//!
//! All of it can be checked with a JSON library, SHA-256 and Ed25519 alone.

mod canonical;
mod digest;
mod document;
mod error;
mod hex_text;
mod keys;
mod record;
mod time;

pub use canonical::{MAX_SAFE_INTEGER, canonical};
pub use digest::Digest;
pub use document::{parse_document, read_file};
pub use error::Error;
pub use keys::{PrivateKey, PublicKey};
pub use record::{Chain, Chained, Record, Signed, Verified, verify_signed};
pub use time::Time;
