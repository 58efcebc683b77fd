//! The primitives under everything Hallmark signs: canonical JSON, digests, keys, records and
//! journals.
//!
//! All of it can be checked with a JSON library, SHA-256 and Ed25519 alone.

mod canonical;
mod clock;
mod digest;
mod document;
mod error;
#[cfg(feature = "_faults")]
#[doc(hidden)]
pub mod faults;
mod file;
mod hex_text;
pub mod journal;
mod keys;
mod record;
mod seam;
mod text;
mod thread;
mod time;

pub use canonical::{MAX_SAFE_INTEGER, canonical};
pub use clock::Clock;
pub use digest::Digest;
pub use document::{leading_members, parse_document};
pub use error::Error;
pub use file::{decode_text, read_file, stage};
pub use keys::{Fixture, PrivateKey, PublicKey};
pub use record::{
    Chain, Chained, Record, Verified, sign, sign_as, verify_signature, verify_signed,
};
pub use text::{clipped, json_length, random, random_id};
pub use thread::{detach, locked};
pub use time::{Time, seconds_in};
