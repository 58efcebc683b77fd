use super::gateway::{self, Argument, Ask, Op};
use crate::checks::product::prelude::*;

pub const SPEC: CheckSpec = gateway::spec(
    "S22",
    "gateway: delegation",
    check,
    "`delegate` gives a child what it names and lets it inherit the rest. It refuses any tool, path, host, spend or time that the caller lacks, though an ancestor has it. Each agent's `tools/list` has just what it may call, and no other call reaches the server.",
);

fn check(driver: &mut Driver) -> Concluded {
    let (root, child, grandchild) = (Pick(0), Pick(1), Pick(2));
    let narrow = Ask {
        tools: Some(vec![0]),
        paths: Some(vec![1]),
        hosts: Some(vec![1]),
        spend: Some(10),
        ttl: Some(600),
    };
    let wider = [
        Ask { tools: Some(vec![1]), ..Ask::default() },
        Ask { tools: Some(vec![6]), ..Ask::default() },
        Ask { paths: Some(vec![0]), ..Ask::default() },
        Ask { hosts: Some(vec![0]), ..Ask::default() },
        Ask { spend: Some(11), ..Ask::default() },
        Ask { ttl: Some(601), ..Ask::default() },
    ];
    let mut fixed = vec![Op::Delegate(root, narrow)];
    fixed.extend(wider.map(|ask| Op::Delegate(child, ask)));
    fixed.extend([Op::Delegate(child, Ask::default()), Op::ListTools(grandchild)]);
    fixed.extend(
        [Argument::Read(0), Argument::Write(0), Argument::Read(3), Argument::Erase]
            .map(|call| Op::Call(grandchild, call)),
    );
    fixed.extend([
        Op::Delegate(root, Ask { tools: Some(vec![6]), ..Ask::default() }),
        Op::ListTools(Pick(3)),
    ]);
    let tools = select(vec![
        Argument::Read(4),
        Argument::Write(4),
        Argument::ReadBoth(0, 1),
        Argument::Fetch(2),
        Argument::Pay(2),
        Argument::Erase,
    ]);
    let steps = prop_oneof![
        gateway::delegations(),
        gateway::calls(tools),
        Pick::any().prop_map(Op::ListTools)
    ];
    gateway::check(driver, &[], &fixed, steps)
}
