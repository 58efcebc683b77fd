use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "S2",
    "amplification",
    check,
    "The server compares a child's authority with its parent's in nine rows. It refuses a child that has more in any row, whether or not the spawn was checked first, and names the first such row. The refusal leaves one receipt, with the comparison, and changes nothing else.",
);

fn check(driver: &mut Driver) -> Concluded {
    let by = prop_oneof![Just(1), 1..900_u64];
    Scenarios::new(driver)
        .generated((Chain::any(0..=3), Narrowing::any(), by), |tester, (chain, narrowing, by)| {
            let (_, parent) = chain.grow(tester)?;
            each_row(tester, parent, &tester.terms(parent).narrowed(narrowing), |_| *by)
        })?
        .fixed(|tester| {
            let root = tester.root(&Terms::usual())?;
            let by = |row| if row == Row::Exp { DAY.unsigned_abs() } else { 1 };
            each_row(tester, root, &Terms::usual().child(), by)
        })?
        .conclude()
}

fn each_row(
    tester: &mut Tester,
    parent: Label,
    child: &Terms,
    by: impl Fn(Row) -> u64,
) -> ScenarioResult {
    let held = tester.terms(parent);
    tester.watch_refusals()?;
    // Raised in this row and all later ones, a child must be refused for this one.
    let mut in_all_later = child.clone();
    for row in Row::VARIANTS.iter().copied().rev() {
        tester.is_refused(parent, &child.raised(row, &held, by(row)), row.code())?;
        in_all_later = in_all_later.raised(row, &held, by(row));
        tester.check(parent, &in_all_later)?.is(row.code())?;
    }
    tester.spawn(parent, child).map(drop)
}
