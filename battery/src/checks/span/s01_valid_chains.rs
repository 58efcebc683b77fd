use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "S1",
    "valid chains",
    check,
    "The server checks and records delegation chains of 1 to 8 links, in which no child has more authority than its parent. The last node of each verifies with no flag, and so does the ledger.",
);

fn check(driver: &mut Driver) -> Concluded {
    let of_depth =
        |links| Chain { root: Terms { depth: 8, ..Terms::usual() }, ..Chain::usual(links) };
    Scenarios::new(driver)
        .generated(Chain::any(1..=8), accepted)?
        .fixed(|tester| (1..=8).try_for_each(|links| accepted(tester, &of_depth(links))))?
        .conclude()
}

fn accepted(tester: &mut Tester, chain: &Chain) -> ScenarioResult {
    let (_, last) = chain.grow(tester)?;
    tester.step(Op::Verify(last))?.has(json!({"verdict": "VERIFIED", "unchecked_spawns": []}))?;
    tester.step(Op::View)?.made().map(drop)
}
