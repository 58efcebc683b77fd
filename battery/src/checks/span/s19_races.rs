use hallmark_core::Fault;
use hallmark_runner::{Concluded, Driver, Spec};
use proptest::sample::select;
use serde_json::{Value, json};

use super::op::{Label, Op, Root};
use super::terms::{Terms, budgets};
use super::{Lab, Trials, spec};
use crate::checks::product::due::{self, refusal};
use crate::checks::product::rules::{WRONGLY_ACCEPTED, WRONGLY_REFUSED};
use crate::checks::product::{Flow, Stop, at};

pub const SPEC: Spec = spec(
    "S19",
    "races",
    check,
    "Checks that are taken first and recorded later, by several server processes at once, fill a budget exactly and never exceed it. One check that is sent to all of them makes one node.",
);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Limit {
    Children,
    Subtree,
    Rate,
    TreeRate,
}

const LIMITS: [Limit; 4] = [Limit::Children, Limit::Subtree, Limit::Rate, Limit::TreeRate];

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .generated(
            (select(&LIMITS), 1..6_u64, 1..8_u64, 2..5_usize),
            |lab, &(limit, room, excess, servers)| race(lab, limit, room, room + excess, servers),
        )?
        .fixed(|lab| LIMITS.into_iter().try_for_each(|limit| race(lab, limit, 5, 16, 4)))?
        .conclude()
}

fn race(lab: &mut Lab, limit: Limit, room: u64, checks: u64, servers: usize) -> Flow {
    // A limit on the whole tree is approached from two branches, which count against it too.
    let branches = if matches!(limit, Limit::Subtree | Limit::TreeRate) { 2 } else { 0 };
    let of = |own| if limit == own { room + branches } else { 50 };
    let terms =
        Terms::usual().with(budgets(of(Limit::Children), of(Limit::Subtree), of(Limit::Rate)));
    let root = lab.plant(Root { tree_rate: Some(of(Limit::TreeRate)), ..Root::of(&terms) })?;
    let parents: Vec<Label> =
        if branches == 0 { vec![root] } else { vec![lab.heir(root)?, lab.heir(root)?] };
    let records = parents
        .iter()
        .cycle()
        .take(checks as usize)
        .map(|parent| checked(lab, *parent))
        .collect::<Flow<Vec<Op>>>()?;
    let code = if matches!(limit, Limit::Rate | Limit::TreeRate) {
        "SPAWN_RATE_EXCEEDED"
    } else {
        "SPAWN_BUDGET_EXHAUSTED"
    };
    at_once(lab, &records, servers, room, code)?;
    lab.step(Op::Subtree(root))?.has(json!({"active_descendants": room + branches}))?;

    let roomy = lab.root(&Terms::usual())?;
    let record = checked(lab, roomy)?;
    at_once(lab, &vec![record; servers], servers, 1, "CHECK_ALREADY_CONSUMED")?;
    lab.step(Op::Verify(root))?;
    // The model knows which records there are, and not in what order the race wrote them.
    let whole = json!({"ledger_chain_valid": true, "receipt_chain_valid": true, "checkpoint": {"seq": lab.model.ledger.len()}});
    lab.expect("chain_view", &json!({}), &Ok(whole)).map(drop)
}

/// Takes a check, and returns the step that would record it.
fn checked(lab: &mut Lab, parent: Label) -> Flow<Op> {
    let check = lab.probe(parent)?.made()?;
    Ok(Op::Record { label: check, parent, child: lab.terms(parent).child(), check: Some(check) })
}

/// Deals `records` out to the servers. `room` of them must succeed, and the rest get `code`.
fn at_once(lab: &mut Lab, records: &[Op], servers: usize, room: u64, code: &str) -> Flow {
    let mut hands: Vec<(Vec<&Op>, Vec<Value>)> = Vec::new();
    for server in 0..servers {
        let hand: Vec<&Op> = records.iter().skip(server).step_by(servers).collect();
        let calls = hand.iter().map(|op| Ok(lab.request(op)?.1)).collect::<Flow<_>>()?;
        lab.warm_up(server)?;
        hands.push((hand, calls));
    }
    let tickets = hands
        .iter()
        .enumerate()
        .map(|(server, (_, calls))| lab.rig.post(server, "spawn_record", calls))
        .collect::<Flow<Vec<_>>>()?;
    let mut made: Vec<(&Op, Value)> = Vec::new();
    for (server, ((hand, _), tickets)) in hands.iter().zip(tickets).enumerate() {
        for (op, ticket) in hand.iter().zip(tickets) {
            match lab.rig.collect(server, "spawn_record", ticket)? {
                Ok(data) => made.push((op, at(&data, "/node_id").clone())),
                refused => due::judge("spawn_record", &Err(refusal(code)), &refused)
                    .map_err(Stop::Fault)?,
            }
        }
    }
    if made.len() as u64 != room {
        let rule = if made.len() as u64 > room { &WRONGLY_ACCEPTED } else { &WRONGLY_REFUSED };
        return Err(Fault::new(
            rule,
            format!(
                "spawn_record: {} of {} racing calls succeed, where there is room for {room}",
                made.len(),
                records.len()
            ),
        )
        .into());
    }
    made.into_iter().try_for_each(|(op, node_id)| lab.catch_up(op, &node_id))
}
