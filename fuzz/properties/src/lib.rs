//! What each fuzz target holds to be true of any input.
//!
//! A property panics where it is broken. Otherwise it says whether the input got past the first
//! line of defence, so that a corpus which tests nothing else is noticed.

#![expect(
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "all of it is test code"
)]

mod configuration;
mod dispatch;
mod documents;
#[expect(dead_code, reason = "only the settings' errors are needed")]
#[path = "../../../cli/src/exit.rs"]
mod exit;
mod forge;
mod journal;
pub mod json;
mod planted;
mod policy;
mod program;
pub mod samples;
#[path = "../../../cli/src/settings/mod.rs"]
#[expect(dead_code, reason = "they are read here, and never used")]
mod settings;
mod tampering;
mod upstream;

use hallmark_battery::Battery;

pub use configuration::configuration;
pub use dispatch::{intake, proving_server, span_server, vendor_server, verifier_server};
pub use documents::{canonical, card, export, pack, receipt};
pub use hallmark_battery::fuzz::frame as framing;
pub use hallmark_detect::fuzz::detect as detector;
pub use hallmark_proving::fuzz::load as elf;
pub use journal::journal;
pub use planted::u_defects;
pub use policy::policy;
pub use tampering::u_battery;
pub use upstream::{api_document, stand_in};

/// A target's name, and its property.
pub type Target = (&'static str, fn(&[u8]) -> bool);

macro_rules! named {
    ($($property:ident)*) => { &[$((stringify!($property), $property)),*] };
}

/// Every target.
pub const TARGETS: &[Target] = named! {
    framing intake span_server vendor_server verifier_server proving_server
    canonical card receipt pack export journal generator detector gdb elf configuration
    policy    stand_in api_document s_battery b_battery t_battery u_battery u_defects
};

/// A JSON Schema, and the inputs that are drawn from it.
pub fn generator(input: &[u8]) -> bool {
    serde_json::from_slice(input).is_ok_and(|schema| hallmark_battery::fuzz::generate(&schema))
}

/// What an emulator's debug stub or monitor says.
pub fn gdb(input: &[u8]) -> bool {
    hallmark_proving::fuzz::debug(input).unwrap()
}

/// Span beside its model.
pub fn s_battery(input: &[u8]) -> bool {
    walk(Battery::Span, input)
}

/// Benchkit beside its model.
pub fn b_battery(input: &[u8]) -> bool {
    walk(Battery::Benchkit, input)
}

/// Proving beside its model.
pub fn t_battery(input: &[u8]) -> bool {
    walk(Battery::Proving, input)
}

fn walk(battery: Battery, input: &[u8]) -> bool {
    program::install();
    hallmark_battery::fuzz::walk(battery, input).unwrap_or_else(|fault| panic!("{fault}")) > 3
}
