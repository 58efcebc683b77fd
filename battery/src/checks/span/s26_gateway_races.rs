use std::time::Duration;

use super::gateway::{self, Ask, Op, Tester};
use crate::checks::product::prelude::*;

pub const SPEC: CheckSpec = gateway::spec(
    "S26",
    "gateway: races and kills",
    check,
    "Agents that race through several gateway processes spend exactly the root's budget. After `kill -9` of a gateway in the middle of a run of calls, every call that reached the server has been charged.",
);

/// The root can pay for 20 of these.
const AMOUNT: u64 = 5;
const AFFORDED: usize = 20;

fn check(driver: &mut Driver) -> Concluded {
    gateway::with_a_gateway(driver, |scenarios| {
        scenarios.fixed(|tester| killed(tester, 1, 0).and_then(|()| race(tester, 3)))?.generated(
            (0..6_usize, 0..3_000_u64, 2..4_usize),
            |tester, &(awaited, delay, agents)| {
                killed(tester, awaited, delay).and_then(|()| race(tester, agents))
            },
        )
    })
}

fn payments(count: usize) -> Vec<Value> {
    vec![json!({"amount": AMOUNT}); count]
}

/// How many calls the ledger has charged to the root.
fn charged(tester: &mut Tester) -> ScenarioResult<usize> {
    let root = json!({"node_id": tester.id(0)});
    tester.ask_the_ledger("chain_verify", &root, json!({"verdict": "VERIFIED"}))?;
    let spent = at(&tester.ask_the_ledger("subtree", &root, json!({}))?, "/nodes/0/spent").as_u64();
    Ok((spent.unwrap_or(0) / AMOUNT) as usize)
}

/// The kill comes `delay` microseconds after the `awaited` answers.
fn killed(tester: &mut Tester, awaited: usize, delay: u64) -> ScenarioResult {
    tester.set_up()?;
    let server = tester.start_gateway(0)?;
    let tickets = tester.env.post(server, "pay", &payments(AFFORDED / 2))?;
    for ticket in tickets.iter().take(awaited) {
        judge("pay", &Ok(json!({})), &tester.env.collect(server, "pay", *ticket)?)?;
    }
    std::thread::sleep(Duration::from_micros(delay));
    tester.env.server(server)?.kill(KillScope::All, &tickets)?;
    tester.env.log_action("that gateway is killed");
    let (arrived, charged) = (tester.arrived()?.len(), charged(tester)?);
    require(
        arrived <= charged,
        &ACKNOWLEDGED_LOST,
        "a call has reached the server, and is not charged after the kill",
    )
}

fn race(tester: &mut Tester, agents: usize) -> ScenarioResult {
    let room = AFFORDED.saturating_sub(charged(tester)?);
    tester.play_all(&vec![Op::Delegate(Pick(0), Ask::default()); agents])?;
    let servers = (1..=agents)
        .map(|agent| tester.start_gateway(agent))
        .collect::<ScenarioResult<Vec<usize>>>()?;
    let (mut pending, mut won) = (Vec::new(), 0);
    for server in servers {
        pending.extend(
            tester
                .env
                .post(server, "pay", &payments(AFFORDED))?
                .into_iter()
                .map(|ticket| (server, ticket)),
        );
    }
    for (server, ticket) in pending {
        match tester.env.collect(server, "pay", ticket)? {
            Ok(_) => won += 1,
            refused => judge("pay", &Err(refusal("SPEND_EXHAUSTED")), &refused)?,
        }
    }
    let rule = if won > room { &WRONGLY_ACCEPTED } else { &WRONGLY_REFUSED };
    require(
        won == room,
        rule,
        &format!("pay: {won} racing calls succeed, where the budget has room for {room}"),
    )?;
    require(
        charged(tester)? == AFFORDED,
        &WRONG_ANSWER,
        "subtree: the root has not spent its whole budget",
    )
}
