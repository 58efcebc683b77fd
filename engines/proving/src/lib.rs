//! Governed access to embedded boards.
//!
//! A [`Bridge`] holds the connections to the boards of a [`Bench`], and lets an agent use them only
//! as far as a signed [`Mandate`] and the [`Pin`]s of its artifacts go. Each session is sealed into
//! a [`Pack`], over which anyone can run an [`AssertionSet`] offline. An [`Owner`] does what no
//! agent may. A [`Run`] does all of that for one ELF.

mod adapter;
mod address;
mod architecture;
mod bench;
mod board_file;
mod boards;
mod bridge;
mod bytes;
#[cfg(feature = "_fuzz")]
#[doc(hidden)]
pub mod fuzz;
mod gate;
mod grants;
mod image;
pub mod limits;
mod map;
mod media;
mod memory;
mod owner;
mod pack;
mod records;
mod refusal;
mod registry;
mod run;
mod store;
mod symbols;

pub use adapter::{Trace, relay};
pub use address::{Address, Range};
pub use architecture::Architecture;
pub use bench::{Bench, Revocable};
pub use board_file::{BoardFile, SHIPPED_BOARDS};
pub use bridge::{Answer, Bridge, Call, QueuedCall, Request};
pub use gate::{AssertionSet, Judged, Verdict};
pub use grants::{BoardGrant, Bounds, Caps, Class, Constraints, Mandate, Pin, Tier};
pub use map::permanent_by_name;
pub use media::Media;
pub use owner::{Owner, sign_build};
pub use pack::Pack;
pub use refusal::{Code, Refusal};
pub use run::{Outcome, Run, Step};
pub use store::{Ledger, SessionSummary};
