//! The hosts that a card's server has asked, and who asked each.

use std::collections::{BTreeMap, BTreeSet};

use hallmark_core::text::{count, list};
use hallmark_scorecard::{Check, Contact, Face};

const START_UP: &str = "start-up or between calls";

/// Each with who has asked them: a tool, or the start-up.
pub fn by_caller(face: &Face) -> impl Iterator<Item = (&str, &[Contact])> {
    let checks = face.checks.iter().filter(|check| !check.contacts.is_empty());
    checks.map(|check| {
        (check.id.split_once(':').map_or(START_UP, |(_, tool)| tool), &*check.contacts)
    })
}

/// How many of the tools that succeeded have had made-up answers.
pub fn tools_with_a_stand_in(face: &Face) -> usize {
    let has_succeeded = |check: &&Check| check.calls.is_some_and(|calls| calls.succeeded > 0);
    let has_had_one = |check: &&Check| check.contacts.iter().any(|contact| contact.stand_in);
    face.checks.iter().filter(has_succeeded).filter(has_had_one).count()
}

/// For each host, the end of a line about it.
pub fn by_host(face: &Face) -> BTreeMap<&str, String> {
    let mut hosts: BTreeMap<&str, (BTreeSet<&String>, Vec<&str>, bool)> = BTreeMap::new();
    for (caller, contacts) in by_caller(face) {
        for contact in contacts {
            let (methods, callers, is_real) = hosts.entry(&contact.host).or_default();
            methods.extend(&contact.methods);
            callers.push(caller);
            *is_real |= !contact.stand_in;
        }
    }
    let told =
        |(host, (methods, mut callers, is_real)): (_, (BTreeSet<&String>, Vec<&str>, bool))| {
            let at_start = callers.pop_if(|last| *last == START_UP).map(|own| format!("at {own}"));
            let tools = match callers.len() {
                0 => None,
                1..=3 => Some(format!("from {}", list(&callers, 3))),
                number => Some(format!("from {}", count(number, "tool"))),
            };
            let who = Vec::from_iter(tools.into_iter().chain(at_start)).join(", and ");
            let answered = if is_real { "passed on" } else { "answered by the stand-in" };
            (host, format!("{} {who}; {answered}", list(&Vec::from_iter(methods), 8)))
        };
    hosts.into_iter().map(told).collect()
}
