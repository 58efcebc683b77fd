//! Keeps sub-agents within their parent's authority and budgets.
//!
//! [`compare`] is the order itself, a pure function. [`Span`] applies it to a tree of agents, from
//! signed records that lead to a [`Root`] which an owner signed. It decides and records; it starts
//! no agent. [`gateway`] has what it takes to enforce that on each call. `examples/delegate.rs` goes from a new key to a refused spawn.

mod answers;
mod audit;
mod cache;
mod changes;
mod engine;
mod entry;
#[cfg(feature = "_faults")]
mod faults;
pub mod gateway;
mod grant;
mod holdings;
mod id;
mod index;
pub mod limits;
mod matching;
mod order;
mod owner;
mod presented;
mod queries;
mod refusal;
mod rules;
mod walk;

pub use answers::{
    Ancestry, Checked, Effective, LedgerPage, Listed, Revoked, Spawned, Status, Subtree,
};
pub use audit::{Verdict, Verification};
pub use engine::Span;
pub use entry::Ledger;
pub use grant::{Budgets, Grant, Mandate};
pub use hallmark_evidence::{Clock, Error, PrivateKey, PublicKey, Time};
pub use id::Id;
pub use matching::Kind;
pub use order::{Comparison, Component, Row, attenuates, compare};
pub use owner::{Approval, Root};
pub use presented::{Provenance, verify_chain};
pub use refusal::{Budget, Code, Evidence, Refusal};
