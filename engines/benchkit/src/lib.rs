//! Sealed scorecards in the Assay scorecard format, and spot-checks of them.
//!
//! [`Draft::seal`] writes a card, [`Scorecard::parse`] reads one, sealed or not, and
//! [`Scorecard::verify`] checks its seal and that it agrees with itself. A [`Vendor`] builds a card
//! of its own checks. A [`Verifier`] runs a random sample of any card's checks again through a
//! [`Bench`], and signs a [`Receipt`], which anyone can [`recompute`].

mod bench;
mod check;
mod declared;
mod desk;
mod draw;
mod error;
pub mod fence;
mod odds;
mod open;
mod plan;
mod receipt;
mod recompute;
mod refusal;
mod scorecard;
mod seal;
mod secret;
mod vendor;
mod vendor_check;
mod verifier;
mod verify;

pub use bench::{Bench, Claim, Rerun};
pub use check::{
    Calls, Check, CheckVerdict, Determinism, Finding, Hook, Reproduction, Severity, TimeoutClass,
};
pub use declared::{Declared, result_hash};
pub use desk::{VendorLedger, VerifierLedger};
pub use draw::draw;
pub use error::CardError;
pub use odds::Odds;
pub use open::{Open, Override, Package, PastFailure, PlanOptions, Platform, ServerInfo};
pub use plan::{Plan, Planned};
pub use receipt::{Earlier, Judgement, Manifest, Outcome, Receipt, SampleVerdict};
pub use recompute::{Signatures, countersign, read_receipt, recompute};
pub use refusal::{Code, Refusal};
pub use scorecard::{CARD_SIZE_LIMIT, Coverage, Face, Qualifier, REDACTED, Scorecard, Verdict};
pub use seal::{Draft, LABEL, Seal};
pub use secret::Token;
pub use vendor::{Call, Exported, Recording, Vendor};
pub use vendor_check::{VendorCall, VendorCheck};
pub use verifier::{Anomalies, Drawn, Request, Verifier};
