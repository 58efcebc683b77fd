//! The registry of checks. The plan, `hallmark explain` and the reference page all come from it.

mod answers;
mod benchkit;
pub mod calling;
mod exceptions;
#[cfg(feature = "_fuzz")]
pub mod fuzz;
mod product;
mod proving;
pub mod rules;
pub mod sdk_notes;
mod span;
pub mod state;
mod universal;
pub mod vendor;

use hallmark_benchkit::VendorCheck;

use crate::Battery;
use crate::fault::{Fault, Rule};
use crate::host::secrets::Secrets;
use crate::runner::{Driver, Tool, Traffic};
use crate::wire::Halt;
use crate::wire::watch::Sight;
pub use product::rules::CLAUSE as CONTRACT_CLAUSE;
pub use product::{Bed, Contract};
pub use universal::ALL as UNIVERSAL;

/// Every product that has a battery.
pub const BATTERIES: [Battery; 3] = [Battery::Span, Battery::Benchkit, Battery::Proving];

/// The check that says whether the run was whole. It is on every card.
pub const COVERAGE: &str = "U19";

/// The check that reports an exit which no other has.
pub const HEALTH: &str = "U6";

/// The check whose calls decide whether a tool was exercised.
pub const VALID_INPUT: &str = "U13";
pub const INVALID_INPUT: &str = "U14";
pub const SEQUENCES: &str = "U17";

/// They are `na` where a platform cannot observe what they look at.
pub const BY_PLATFORM: [&str; 2] = ["U3", "U8"];

pub struct Spec {
    pub id: &'static str,
    pub name: &'static str,
    /// Raise it whenever a change makes the check observe something else of the same server.
    pub revision: u32,
    pub holds: &'static str,
    /// All that it can report. A fault under another rule is another check's.
    pub rules: &'static [&'static Rule],
    /// Whether the seed bears on what it sees.
    pub seeded: bool,
    pub method: Method,
}

pub type Concluded = Result<Conclusion, Halt>;

pub enum Method {
    Server(fn(&mut Driver) -> Concluded),
    /// It calls tools as the run's [`state::Atlas`] shows how to, and so do the checks of one tool.
    Stateful(fn(&mut Driver) -> Concluded),
    /// It plays generated scenarios, each on a server of its own.
    Scenarios(fn(&mut Driver) -> Concluded),
    PerTool(fn(&mut Driver, &Tool) -> Concluded),
    Vendor(fn(&mut Driver, &VendorCheck) -> Concluded),
    /// `observe` sees all traffic as it happens; `conclude` runs when the other checks have ended.
    Watch {
        observe: fn(&Sight, &Secrets) -> Option<Fault>,
        conclude: fn(&mut Driver, &Traffic) -> Concluded,
    },
}

/// How a check ended, with its evidence. An error finding makes any of them a failure.
pub enum Conclusion {
    Ran(String),
    NotApplicable(String),
    Untestable(String),
}

impl Spec {
    pub fn watches(&self) -> bool {
        matches!(self.method, Method::Watch { .. })
    }

    pub fn needs_the_atlas(&self) -> bool {
        matches!(self.method, Method::Stateful(_) | Method::PerTool(_))
    }
}

impl Contract {
    pub fn of(battery: Battery) -> &'static Self {
        match battery {
            Battery::Span => &span::CONTRACT,
            Battery::Benchkit => &benchkit::CONTRACT,
            Battery::Proving => &proving::CONTRACT,
        }
    }
}

/// The checks of a run, in the order of its card.
pub fn of(battery: Option<Battery>) -> impl Iterator<Item = &'static Spec> {
    battery.into_iter().flat_map(|battery| Contract::of(battery).checks).chain(UNIVERSAL).copied()
}

/// Every check there is, the U checks first.
pub fn all() -> impl Iterator<Item = &'static Spec> {
    UNIVERSAL
        .iter()
        .chain(BATTERIES.into_iter().flat_map(|battery| Contract::of(battery).checks))
        .copied()
}

pub fn observe(sight: &Sight, secrets: &Secrets) -> Vec<Fault> {
    let seen = |spec: &&Spec| match spec.method {
        Method::Watch { observe, .. } => observe(sight, secrets),
        _ => None,
    };
    UNIVERSAL.iter().filter_map(seen).collect()
}

/// Every rule once, in the order of the checks.
pub fn all_rules() -> Vec<&'static Rule> {
    let mut rules = Vec::new();
    for rule in all().flat_map(|spec| spec.rules) {
        if !rules.contains(rule) {
            rules.push(*rule);
        }
    }
    rules
}
