use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "S3",
    "budget boundaries",
    check,
    "Under a budget of N children, descendants or spawns an hour, the Nth passes and the next is refused. Closing frees exactly one slot, once, and refunds no rate. A root cannot be closed.",
);

const FULL: &str = "SPAWN_BUDGET_EXHAUSTED";
const TOO_FAST: &str = "SPAWN_RATE_EXCEEDED";

fn check(driver: &mut Driver) -> Concluded {
    let cases = (0..5_u64, 0..5_u64, 0..5_u64, 0..500_i64);
    Scenarios::new(driver)
        .generated(cases, each_budget)?
        .fixed(|tester| each_budget(tester, &(2, 3, 2, 30)))?
        .conclude()
}

fn each_budget(tester: &mut Tester, case: &(u64, u64, u64, Moment)) -> ScenarioResult {
    let &(children, descendants, rate, gap) = case;
    direct(tester, children)?;
    subtree(tester, descendants)?;
    hourly(tester, rate, gap)
}

fn direct(tester: &mut Tester, limit: u64) -> ScenarioResult {
    let root = tester.root(&Terms::usual().with(budgets(limit, 40, 50)))?;
    let children =
        (0..limit).map(|_| tester.spawn_widest(root)).collect::<ScenarioResult<Vec<Label>>>()?;
    is_full_until_closed(tester, root, children.first(), "direct")
}

/// Two children, and the rest beneath the first.
fn subtree(tester: &mut Tester, limit: u64) -> ScenarioResult {
    let root = tester.root(&Terms::usual().with(budgets(10, limit, 50)))?;
    let mut nodes: Vec<Label> = Vec::new();
    for _ in 0..limit {
        let parent = if let [first, _, ..] = nodes[..] { first } else { root };
        nodes.push(tester.spawn_widest(parent)?);
    }
    is_full_until_closed(tester, root, nodes.last(), "subtree")
}

fn is_full_until_closed(
    tester: &mut Tester,
    root: Label,
    spare: Option<&Label>,
    budget: &str,
) -> ScenarioResult {
    tester.cannot_spawn(root, FULL)?.has(json!({"budget": budget, "node_id": name(root)}))?;
    tester.step(Op::Close(root))?.is("ROOT_CLOSE_INVALID")?;
    let Some(&spare) = spare else { return Ok(()) };
    tester.step(Op::Close(spare))?.has(json!({"freed_subtree_slots": 1}))?;
    tester.step(Op::Close(spare))?.is("NODE_ALREADY_CLOSED")?;
    tester.cannot_spawn(spare, "PARENT_CLOSED")?;
    tester.step(Op::Subtree(root))?;
    tester.spawn_widest(root)?;
    tester.cannot_spawn(root, FULL).map(drop)
}

fn hourly(tester: &mut Tester, limit: u64, gap: Moment) -> ScenarioResult {
    let root = tester.root(&Terms::usual().with(budgets(10, 40, limit)))?;
    for _ in 0..limit {
        let child = tester.spawn_widest(root)?;
        tester.step(Op::Close(child))?;
        tester.clock(tester.model.now + gap)?;
    }
    tester.cannot_spawn(root, TOO_FAST)?;
    tester.clock(3_601)?;
    tester.check_widest(root)?.is(if limit == 0 { TOO_FAST } else { OK }).map(drop)
}
