//! Sealed scorecards in the Assay scorecard format.
//!
//! [`Draft::seal`] writes a card, [`Scorecard::parse`] reads one, sealed or not, and
//! [`Scorecard::verify`] checks its seal and that it agrees with itself.

mod check;
mod error;
mod open;
mod scorecard;
mod seal;
mod verify;

pub use check::{
    Check, CheckVerdict, Determinism, Finding, Hook, Reproduction, Severity, TimeoutClass,
};
pub use error::CardError;
pub use open::{Open, PlanOptions, Platform, ServerInfo};
pub use scorecard::{CARD_SIZE_LIMIT, Coverage, Face, Qualifier, Scorecard, Verdict};
pub use seal::{Draft, LABEL, Seal};
