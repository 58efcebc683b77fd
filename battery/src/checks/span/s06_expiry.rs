use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "S6",
    "expiry",
    check,
    "A child cannot outlive its parent. A parent spawns until the second before its `exp`, and not from then on, even with a check taken earlier. An expired node holds its slot until it is closed.",
);

const EXPIRED: &str = "PARENT_MANDATE_EXPIRED";

fn check(driver: &mut Driver) -> Concluded {
    let spans = (1..9 * DAY, 1..9 * DAY, 1..DAY, 0..DAY);
    Scenarios::new(driver)
        .generated(spans, |tester, &(life, longer, over, late)| {
            expire(tester, life, life + longer, over, late)
        })?
        .fixed(|tester| expire(tester, 5 * DAY, 6 * DAY, DAY, DAY))?
        .fixed(|tester| expire(tester, 492 * DAY - 1, 492 * DAY, 1, 0))?
        .conclude()
}

fn expire(
    tester: &mut Tester,
    childs_end: Moment,
    roots_end: Moment,
    over: Moment,
    late: Moment,
) -> ScenarioResult {
    let terms = Terms { exp: roots_end, ..Terms::usual() }.with(budgets(1, 40, 50));
    let root = tester.root(&terms)?;
    let outliving = Terms { exp: roots_end + over, ..terms.child() };
    tester.is_refused(root, &outliving, "MANDATE_AMPLIFICATION_EXPIRY")?;
    let child = tester.spawn(root, &Terms { exp: childs_end, ..terms.child() })?;

    tester.clock(childs_end - 1)?;
    let earlier = tester.check_widest(child)?.made()?;
    tester.clock(childs_end)?;
    tester.cannot_spawn(child, EXPIRED)?;
    tester.record_widest(child, Some(earlier))?.is(EXPIRED)?;
    tester.step(Op::Verify(child))?.has(json!({"verdict": "NODE_EXPIRED"}))?;
    tester.check_widest(root)?.is("SPAWN_BUDGET_EXHAUSTED")?;

    tester.clock(roots_end + late)?;
    tester.cannot_spawn(child, EXPIRED)?;
    tester.cannot_spawn(root, EXPIRED)?;
    tester.step(Op::Close(child))?.made().map(drop)
}
