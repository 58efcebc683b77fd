//! Governed access to embedded boards.
//!
//! A [`Bridge`] holds the connections to the boards of a [`Bench`], and lets an agent use them only
//! as far as a signed [`Mandate`] and the [`Pin`]s of its artifacts go. Each session is sealed into
//! a [`Pack`], over which anyone can run an [`AssertionSet`] offline. An [`Owner`] does what no
//! agent may.

mod adapter;
mod address;
mod bench;
mod bridge;
mod bytes;
#[cfg(feature = "_fuzz")]
#[doc(hidden)]
pub mod fuzz;
mod gate;
mod grants;
mod image;
pub mod limits;
mod machine;
mod media;
mod memory;
mod owner;
mod pack;
mod records;
mod refusal;
mod registry;
mod store;

pub use adapter::{Trace, relay};
pub use address::{Address, Range};
pub use bench::{Bench, Revocable};
pub use bridge::{Answer, Bridge, Call, QueuedCall, Request};
pub use gate::{AssertionSet, Judged, Verdict};
pub use grants::{BoardGrant, Bounds, Caps, Class, Constraints, Mandate, Pin, Tier};
pub use machine::permanent_by_name;
pub use media::Media;
pub use owner::Owner;
pub use pack::Pack;
pub use refusal::{Code, Refusal};
pub use store::{Ledger, SessionSummary};
