//! The primitives under everything Hallmark signs: canonical JSON, digests, keys, records and
//! journals.
//!
//! All of it can be checked with a JSON library, SHA-256 and Ed25519 alone.

mod canonical;
mod clock;
mod digest;
mod document;
mod error;
mod hex_text;
pub mod journal;
mod keys;
mod record;
mod text;
mod thread;
mod time;

pub use canonical::{MAX_SAFE_INTEGER, canonical};
pub use clock::Clock;
pub use digest::Digest;
pub use document::{decode_text, member_names, parse_document, read_file};
pub use error::Error;
pub use keys::{Fixture, PrivateKey, PublicKey};
pub use record::{Chain, Chained, Record, Signed, Verified, verify_signed};
#[doc(hidden)]
pub use thread::detach;
pub use time::Time;
