use super::gateway::{self, Argument, Ask, Op, URLS, WAYS};
use crate::checks::product::prelude::*;

pub const SPEC: CheckSpec = gateway::spec(
    "S23",
    "gateway: paths and hosts",
    check,
    "An agent that is confined to a directory or a host cannot get outside it: not by `..`, a symbolic link, a relative path, a longer name, a user name in a URL, or an argument that is missing, mistyped or spelt twice. Every way that stays within is forwarded unchanged.",
);

fn check(driver: &mut Driver) -> Concluded {
    let held = Ask { paths: Some(vec![1]), hosts: Some(vec![1]), ..Ask::default() };
    let flawed = [Argument::Missing, Argument::Relative, Argument::Mistyped];
    let paired = [
        Argument::ReadBoth(0, 1),
        Argument::Move(0, 3),
        Argument::Move(0, 4),
        Argument::ReadTwice(1),
    ];
    let each = (0..WAYS.len()).map(Argument::Read).chain((0..URLS.len()).map(Argument::Fetch));
    let fixed =
        Vec::from_iter(each.chain(flawed).chain(paired).map(|call| Op::Call(Pick(1), call)));
    let way = || 0..WAYS.len();
    let calls = prop_oneof![
        way().prop_map(Argument::Write),
        way().prop_map(Argument::ReadTwice),
        (way(), way()).prop_map(|(one, other)| Argument::ReadBoth(one, other)),
        (way(), way()).prop_map(|(from, to)| Argument::Move(from, to)),
        (0..URLS.len()).prop_map(Argument::Fetch),
        select(flawed.to_vec()),
    ];
    let steps = prop_oneof![6 => gateway::calls(calls), 1 => gateway::delegations()];
    gateway::check(driver, &[Op::Delegate(Pick(0), held)], &fixed, steps)
}
