use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "S19",
    "races",
    check,
    "Checks that are taken first and recorded later, by several server processes at once, fill a budget exactly and never exceed it. One check that is sent to all of them makes one node.",
);

#[derive(Clone, Copy, Debug, PartialEq, VariantArray)]
enum Limit {
    Children,
    Subtree,
    Rate,
    TreeRate,
}

fn check(driver: &mut Driver) -> Concluded {
    let cases = (select(Limit::VARIANTS), 1..6_u64, 1..8_u64, 2..5_usize);
    Scenarios::new(driver)
        .generated(cases, |tester, &(limit, room, excess, servers)| {
            race(tester, limit, room, room + excess, servers)
        })?
        .fixed(|tester| {
            Limit::VARIANTS.iter().copied().try_for_each(|limit| race(tester, limit, 5, 16, 4))
        })?
        .conclude()
}

fn race(
    tester: &mut Tester,
    limit: Limit,
    room: u64,
    checks: u64,
    servers: usize,
) -> ScenarioResult {
    // A limit on the whole tree is approached from two branches, which count against it too.
    let branches = if matches!(limit, Limit::Subtree | Limit::TreeRate) { 2 } else { 0 };
    let of = |own| if limit == own { room + branches } else { 50 };
    let terms =
        Terms::usual().with(budgets(of(Limit::Children), of(Limit::Subtree), of(Limit::Rate)));
    let root =
        tester.register_new(Root { tree_rate: Some(of(Limit::TreeRate)), ..Root::of(&terms) })?;
    let parents: Vec<Label> = if branches == 0 {
        vec![root]
    } else {
        vec![tester.spawn_widest(root)?, tester.spawn_widest(root)?]
    };
    let mut records = Vec::new();
    for parent in parents.iter().cycle().take(checks as usize) {
        records.push(checked(tester, *parent)?);
    }
    let code = match limit {
        Limit::Rate | Limit::TreeRate => "SPAWN_RATE_EXCEEDED",
        Limit::Children | Limit::Subtree => "SPAWN_BUDGET_EXHAUSTED",
    };
    at_once(tester, &records, servers, room, code)?;
    tester.step(Op::Subtree(root))?.has(json!({"active_descendants": room + branches}))?;

    let roomy = tester.root(&Terms::usual())?;
    let record = checked(tester, roomy)?;
    at_once(tester, &vec![record; servers], servers, 1, "CHECK_ALREADY_CONSUMED")?;
    tester.step(Op::Verify(root))?;
    // The model knows which records there are, and not in what order the race wrote them.
    let whole = json!({"ledger_chain_valid": true, "receipt_chain_valid": true, "checkpoint": {"seq": tester.model.ledger.len()}});
    tester.gives("chain_view", &json!({}), whole).map(drop)
}

/// Takes a check, and returns the step that would record it.
fn checked(tester: &mut Tester, parent: Label) -> ScenarioResult<Op> {
    let check = tester.check_widest(parent)?.made()?;
    Ok(Op::Record { label: check, parent, child: tester.terms(parent).child(), check: Some(check) })
}

/// Shares `records` among the servers. `room` of them must succeed, and the rest get `code`.
fn at_once(
    tester: &mut Tester,
    records: &[Op],
    servers: usize,
    room: u64,
    code: &str,
) -> ScenarioResult {
    let mut shares: Vec<(Vec<&Op>, Vec<Value>)> = Vec::new();
    for server in 0..servers {
        let ops: Vec<&Op> = records.iter().skip(server).step_by(servers).collect();
        let calls =
            ops.iter().map(|op| Ok(tester.request(op)?.1)).collect::<ScenarioResult<_>>()?;
        tester.warm_up(server)?;
        shares.push((ops, calls));
    }
    let mut pending = Vec::new();
    for (server, (ops, calls)) in shares.into_iter().enumerate() {
        let tickets = tester.env.post(server, "spawn_record", &calls)?;
        pending.extend(ops.into_iter().zip(tickets).map(|(op, ticket)| (server, op, ticket)));
    }
    let mut made: Vec<(&Op, Value)> = Vec::new();
    for (server, op, ticket) in pending {
        match tester.env.collect(server, "spawn_record", ticket)? {
            Ok(data) => made.push((op, at(&data, "/node_id").clone())),
            refused => judge("spawn_record", &Err(refusal(code)), &refused)?,
        }
    }
    let (won, sent) = (made.len() as u64, records.len());
    let rule = if won > room { &WRONGLY_ACCEPTED } else { &WRONGLY_REFUSED };
    let problem = format!(
        "spawn_record: {won} of {sent} racing calls succeed, where there is room for {room}"
    );
    require(won == room, rule, &problem)?;
    made.into_iter().try_for_each(|(op, node_id)| tester.catch_up(op, &node_id))
}
