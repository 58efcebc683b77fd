use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "S7",
    "check ids",
    check,
    "A spawn that was not checked first is flagged, gets a warning, and is reported by `chain_verify`. The server refuses a check id that is unknown, or is for another parent or child, and that does not use the id up. It refuses a used id, and names the node that the id made.",
);

const UNVERIFIED: &str = "CHAIN_UNVERIFIED";

fn check(driver: &mut Driver) -> Concluded {
    Scenarios::new(driver)
        .generated((Chain::any(0..=2), Narrowing::any()), |tester, (chain, narrowing)| {
            misuse_check_ids(tester, chain, narrowing)
        })?
        .fixed(|tester| misuse_check_ids(tester, &Chain::usual(0), &Narrowing::default()))?
        .conclude()
}

fn misuse_check_ids(tester: &mut Tester, chain: &Chain, narrowing: &Narrowing) -> ScenarioResult {
    let (nodes, top) = chain.grow(tester)?;
    let terms = tester.terms(top).child().with(budgets(1, 5, 5));
    let unchecked = tester.fresh();
    let has_warning = at(&tester.record(top, &terms, None)?.data()?, "/warning").is_string();
    require(has_warning, &WRONG_ANSWER, "spawn_record: a spawn without a check gets no warning")?;
    let parent = tester.spawn(top, &terms)?;
    for (node, expected) in [
        (unchecked, vec![name(unchecked)]),
        (Pick(0).node(&nodes), vec![name(unchecked)]),
        (parent, Vec::new()),
    ] {
        let verified = tester.step(Op::Verify(node))?;
        verified.has(json!({"verdict": "VERIFIED", "unchecked_spawns": expected}))?;
    }

    let child = terms.narrowed(narrowing).with(budgets(0, 4, 4));
    let child = Terms { caps: [].into(), allow: [].into(), cap: 0, tier: 0, ..child };
    let check = Some(tester.check(parent, &child)?.made()?);
    // Neither is a node's id a check's.
    for bogus in [UNKNOWN, parent] {
        tester.record(parent, &child, Some(bogus))?.is(UNVERIFIED)?;
    }
    tester.record(unchecked, &child, check)?.is(UNVERIFIED)?;
    // Each is a child that the parent could have had.
    let others = [
        Terms { agent: "another", ..child.clone() },
        Terms { caps: terms.caps.clone(), ..child.clone() },
        Terms { cap: terms.cap, ..child.clone() },
        Terms { allow: terms.allow.clone(), ..child.clone() },
        Terms { exp: child.exp - 1, ..child.clone() },
        Terms { tier: terms.tier, ..child.clone() },
        child.with(budgets(1, 4, 4)),
        child.with(budgets(0, 5, 4)),
        child.with(budgets(0, 4, 5)),
    ];
    for other in others.iter().filter(|other| **other != child) {
        tester.record(parent, other, check)?.is(UNVERIFIED)?;
    }
    // It fills the parent's one slot, which must not hide the node from a caller that tries again.
    let made = tester.record(parent, &child, check)?.made()?;
    let again = tester.record(parent, &child, check)?;
    again.is("CHECK_ALREADY_CONSUMED")?.has(json!({"node_id": name(made)})).map(drop)
}
