use super::gateway::{self, Argument, Ask, Op};
use crate::checks::product::prelude::*;

pub const SPEC: CheckSpec = gateway::spec(
    "S25",
    "gateway: endings",
    check,
    "Closing, revoking or expiry ends a whole subtree's access from its next call, in gateways that are running too, and frees its slots. An agent can close only those beneath it.",
);

fn check(driver: &mut Driver) -> Concluded {
    let (root, worker, helper, other) = (Pick(0), Pick(1), Pick(2), Pick(3));
    let (spawn, read) =
        (|parent| Op::Delegate(parent, Ask::default()), |agent| Op::Call(agent, Argument::Read(0)));
    let brief = |parent| Op::Delegate(parent, Ask { ttl: Some(60), ..Ask::default() });
    let opening = [spawn(root), spawn(worker), read(helper)];
    let closing = [
        brief(root),
        Op::Close(other, worker),
        Op::Close(helper, worker),
        Op::Close(root, worker),
        read(helper),
        spawn(helper),
        Op::ListTools(helper),
    ];
    // Four slots are held, until a minute has passed.
    let expiring = [
        spawn(other),
        spawn(root),
        spawn(root),
        spawn(root),
        Op::Wait(59),
        read(other),
        Op::Wait(1),
        read(other),
        spawn(root),
        spawn(root),
        spawn(root),
    ];
    let revoking = [Op::Revoke(root), read(root), read(helper)];
    let steps = prop_oneof![
        4 => Pick::any().prop_map(read),
        2 => Pick::any().prop_map(spawn),
        2 => Pick::any().prop_map(brief),
        2 => (Pick::any(), Pick::any()).prop_map(|(caller, target)| Op::Close(caller, target)),
        1 => Pick::any().prop_map(Op::Revoke),
        1 => select(vec![1, 59, 60, 3_600]).prop_map(Op::Wait),
    ];
    gateway::check(driver, &opening, &[&closing[..], &expiring, &revoking].concat(), steps)
}
