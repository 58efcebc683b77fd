//! Sealed scorecards in the Assay scorecard format.
//!
//! [`Draft::seal`] writes a card, [`Scorecard::parse`] reads one, sealed or not, and
//! [`Scorecard::verify`] checks its seal and that it agrees with itself.

mod check;
mod declared;
mod error;
mod open;
mod scorecard;
mod seal;
mod vendor_check;
mod verify;

pub use check::{
    Calls, Check, CheckVerdict, Contact, Determinism, Finding, Hook, Reproduction, Severity,
    TimeoutClass, UpstreamExchange,
};
pub use declared::{DECLARED, Declared, is_reserved, result_hash};
pub use error::CardError;
pub use open::{
    DEFAULT_CASES, Open, Override, Package, PastFailure, PlanOptions, Platform, Portion, ServerInfo,
};
pub use scorecard::{
    CARD_SIZE_LIMIT, Coverage, Face, Offers, Qualifier, REDACTED, Scorecard, Verdict,
};
pub use seal::{Draft, FORMAT_NOTE, HISTORY, LABEL, Seal};
pub use vendor_check::{VendorCall, VendorCheck};
