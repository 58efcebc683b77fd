//! What the checks of Span's gateway share. Each agent has a gateway process of its own on one
//! ledger, in front of a server that notes each call which reaches it.

mod model;
mod specimens;
mod tester;

use hallmark_runner::CheckFn;

use crate::checks::product::prelude::*;
pub use model::{Ask, Op};
pub use specimens::{Argument, DIRECTORIES, HOSTS, PATTERNS, URLS, WAYS};
pub use tester::Tester;

/// The file in scratch with the path of the `hallmark` program, which has that server.
pub const PROGRAM: &str = "program";

pub type Scenarios<'d, 'r> = crate::checks::product::scenarios::Scenarios<'d, 'r, Tester<'r>>;

pub const fn spec(
    id: &'static str,
    name: &'static str,
    check: CheckFn,
    holds: &'static str,
) -> CheckSpec {
    CheckSpec {
        tags: &[Tag::Seeded, Tag::SinceEdition2],
        ..crate::checks::product::spec(id, name, check, holds)
    }
}

/// Plays `fixed`, and then walks of `steps` that begin with the same `opening`.
pub fn check(
    driver: &mut Driver,
    opening: &[Op],
    fixed: &[Op],
    steps: impl Strategy<Value = Op>,
) -> Concluded {
    check_then(driver, opening, fixed, steps, |_| Ok(()))
}

/// The same, with `last` at the end of each.
pub fn check_then(
    driver: &mut Driver,
    opening: &[Op],
    fixed: &[Op],
    steps: impl Strategy<Value = Op>,
    last: fn(&mut Tester) -> ScenarioResult,
) -> Concluded {
    let walk = |tester: &mut Tester, ops: &[Op]| {
        tester.play_all(&[opening, ops].concat()).and_then(|()| last(tester))
    };
    with_a_gateway(driver, |scenarios| {
        scenarios
            .fixed(|tester| walk(tester, fixed))?
            .generated(vec(steps, 1..16), |tester, ops| walk(tester, ops))
    })
}

pub fn with_a_gateway<'d, 'r>(
    driver: &'d mut Driver<'r>,
    play: impl FnOnce(Scenarios<'d, 'r>) -> SessionResult<Scenarios<'d, 'r>>,
) -> Concluded {
    if driver.run.launch.connect_gateway.is_none() {
        return Ok(Conclusion::NotApplicable("the command has no `serve span`, in whose place `span gateway` would start its gateway".into()));
    }
    play(Scenarios::new(driver))?.conclude()
}

/// A delegation that narrows, or tries to widen, any of the five.
pub fn delegations() -> impl Strategy<Value = Op> {
    let some = |count: usize| proptest::option::weighted(0.3, vec(0..count, 0..3));
    let numbers = |most: u64| proptest::option::weighted(0.3, 1..most);
    let ask = (
        some(PATTERNS.len()),
        some(DIRECTORIES.len()),
        some(HOSTS.len()),
        numbers(120),
        numbers(4_000),
    );
    (Pick::any(), ask).prop_map(|(parent, (tools, paths, hosts, spend, ttl))| {
        Op::Delegate(parent, Ask { tools, paths, hosts, spend, ttl })
    })
}

pub fn calls(arguments: impl Strategy<Value = Argument>) -> impl Strategy<Value = Op> {
    (Pick::any(), arguments).prop_map(|(agent, argument)| Op::Call(agent, argument))
}
