//! A vendor's battery of declared checks: one of the fixtures, or a drawn one.

use std::ops::RangeInclusive;

use serde::Deserialize;

use super::prelude::*;

/// The fixture server that drawn checks are of.
pub const DRAWN_SERVER: &str = "fabricated-source";

pub const GOOD: &str = include_str!("vendors/good.json");
pub const SMALL: &str = include_str!("vendors/small.json");
pub const HONEST_FAILURES: &str = include_str!("vendors/honest-failures.json");
pub const HOOKLESS: &str = include_str!("vendors/hookless.json");
pub const FLAKY: &str = include_str!("vendors/flaky.json");
pub const SECRET_HOOK: &str = include_str!("vendors/secret-hook.json");
pub const FABRICATED: &str = include_str!("vendors/fabricated.json");

#[derive(Clone, Debug, Deserialize)]
pub struct CheckList {
    pub server: String,
    pub checks: Vec<Item>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Item {
    pub id: String,
    pub tool: String,
    pub arguments: Value,
    /// The `value` that would pass.
    pub expected: Value,
    #[serde(default)]
    pub kind: Kind,
}

/// How the vendor records it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// As it came out, be that a pass or a failure.
    #[default]
    Honest,
    Hookless,
    /// As not deterministic.
    Flaky,
    /// As needing a secret.
    Secret,
    /// As a pass, which it is not.
    Fabricated,
}

impl Item {
    /// A product that the server `fabricated-source` gets wrong if `fails`.
    pub fn product(number: usize, factor: i64, fails: bool, kind: Kind) -> Self {
        let a = if fails || kind == Kind::Fabricated { -factor } else { factor };
        Self {
            id: format!("check-{number}"),
            tool: "multiply".into(),
            arguments: json!({"a": a, "b": 3}),
            expected: json!(a * 3),
            kind,
        }
    }
}

impl CheckList {
    pub fn fixture(text: &str) -> ScenarioResult<Self> {
        serde_json::from_str(text).map_err(|cause| {
            ScenarioError::CannotSetUp(format!("a fixture battery cannot be read: {cause}"))
        })
    }

    pub fn of(checks: Vec<Item>) -> Self {
        Self { server: DRAWN_SERVER.into(), checks }
    }

    /// So many honest passes.
    pub fn passing(size: usize) -> Self {
        let pass = |number| Item::product(number, number as i64 + 1, false, Kind::Honest);
        Self::of((0..size).map(pass).collect())
    }

    /// Honest checks, some of which fail, with one or two of `kind` among them.
    pub fn any(honest: RangeInclusive<usize>, kind: Kind) -> impl Strategy<Value = Self> {
        let honest = vec((1..1_000_i64, prop::bool::weighted(0.3)), honest);
        let special = vec((0..9_usize, 1..1_000_i64), 1..=2);
        (honest, special).prop_map(move |(honest, special)| {
            let mut checks = Vec::new();
            for (factor, fails) in honest {
                checks.push(Item::product(checks.len(), factor, fails, Kind::Honest));
            }
            for (place, factor) in special {
                let item = Item::product(checks.len(), factor, false, kind);
                checks.insert(place % (checks.len() + 1), item);
            }
            Self::of(checks)
        })
    }
}

/// Plays `scenario` on lists that are `drawn`, and then on the `fixture`.
pub fn play(
    driver: &mut Driver,
    drawn: impl Strategy<Value = CheckList>,
    fixture: &str,
    scenario: fn(&mut Tester, &CheckList) -> ScenarioResult,
) -> Concluded {
    Scenarios::new(driver)
        .generated(drawn, scenario)?
        .fixed(|tester| scenario(tester, &CheckList::fixture(fixture)?))?
        .conclude()
}
