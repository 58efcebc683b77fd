use super::gateway::{self, Argument, Ask, Op};
use crate::checks::product::prelude::*;

pub const SPEC: CheckSpec = gateway::spec(
    "S24",
    "gateway: shared budget",
    check,
    "A call's cost is charged to its agent and to every ancestor, so siblings share what their parent has. A call is forwarded while that is enough, to the last unit. Refusals and the gateway's own tools cost nothing.",
);

fn check(driver: &mut Driver) -> Concluded {
    let (root, frugal, sibling, grandchild) = (Pick(0), Pick(1), Pick(2), Pick(3));
    let opening = [
        Op::Delegate(root, Ask { spend: Some(60), ..Ask::default() }),
        Op::Delegate(root, Ask::default()),
    ];
    let pay = |agent, amount: i64| Op::Call(agent, Argument::Pay(2 * amount));
    let fixed = [
        Op::Delegate(frugal, Ask::default()),
        pay(grandchild, 40),
        pay(frugal, 21),
        Op::Call(frugal, Argument::Read(15)),
        pay(frugal, -1),
        Op::Limits(frugal),
        pay(sibling, 50),
        pay(grandchild, 11),
        Op::Call(grandchild, Argument::Pay(19)),
        Op::Call(root, Argument::Read(0)),
        Op::Limits(root),
    ];
    let calls = prop_oneof![
        (-2..130_i64).prop_map(Argument::Pay),
        select(vec![Argument::Read(0), Argument::Read(15)])
    ];
    let steps = prop_oneof![5 => gateway::calls(calls), 2 => Pick::any().prop_map(Op::Limits), 1 => gateway::delegations()];
    gateway::check(driver, &opening, &fixed, steps)
}
