use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "S9",
    "path minimum",
    check,
    "A node's effective mandate and budgets are the narrowest on its path from the root, also after an ancestor's budgets are narrowed, and a child is judged against them. Its path and ancestry come root first.",
);

fn check(driver: &mut Driver) -> Concluded {
    let cases = (Chain::any(1..=6), Pick::any(), [1..30_u64, 8..30, 1..30]);
    Scenarios::new(driver)
        .generated(cases, |tester, (chain, narrowed, [children, subtree, rate])| {
            let (nodes, last) = chain.grow(tester)?;
            tester.step(Op::Effective(last))?;
            let narrower = budgets(*children, *subtree, *rate);
            tester.set_budgets(narrowed.node(&nodes), narrower)?.made()?;
            tester.step(Op::Effective(last))?;
            tester.step(Op::Ancestry(last))?;
            let held = tester.terms(last);
            for row in [Row::Children, Row::Subtree, Row::Rate] {
                tester.check(last, &held.child().raised(row, &held, 1))?.is(row.code())?;
            }
            tester.spawn_widest(last).map(drop)
        })?
        .fixed(six_links)?
        .conclude()
}

fn six_links(tester: &mut Tester) -> ScenarioResult {
    let narrowings: [fn(&mut Terms); 6] = [
        |terms| (terms.cap, terms.allow) = (4_000, ["bench-a", "bench-b"].into()),
        |terms| (terms.tier, terms.budgets) = (2, budgets(6, 33, 50)),
        |terms| (terms.caps, terms.exp) = (["audit", "read", "spawn", "write"].into(), 401 * DAY),
        |terms| (terms.cap, terms.budgets) = (3_000, budgets(3, 33, 45)),
        |terms| (terms.allow, terms.budgets) = (["bench-a"].into(), budgets(3, 33, 42)),
        |terms| {
            (terms.caps, terms.cap, terms.exp) =
                (["audit", "read", "spawn"].into(), 1_250, 232 * DAY)
        },
    ];
    let mut terms = Terms {
        caps: ["audit", "deploy", "read", "spawn", "write"].into(),
        allow: ["bench-a", "bench-b", "bench-c"].into(),
        cap: 5_000,
        depth: 8,
        tier: 4,
        ..Terms::usual()
    };
    let mut last = tester.root(&terms)?;
    for narrow in narrowings {
        terms = terms.child();
        narrow(&mut terms);
        last = tester.spawn(last, &terms)?;
    }
    let path = ["@1", "@3", "@5", "@7", "@9", "@11", "@13"];
    tester.step(Op::Effective(last))?.has(json!({
        "mandate": {"caps": ["audit", "read", "spawn"], "cap": 1_250, "allow": ["bench-a"], "exp": "2027-06-15T00:00:00Z", "depth": 2, "tier": 2},
        "budgets_path_minimum": {"max_children": 3, "max_subtree": 33, "spawn_rate": 42},
        "path": path,
    }))?;
    tester.step(Op::Ancestry(last))?.has(json!({"path": path})).map(drop)
}
