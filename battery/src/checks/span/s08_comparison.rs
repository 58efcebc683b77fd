use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "S8",
    "complete comparison",
    check,
    "A passing check cites all nine rows in order, each with both values and a verdict. The ledger's `ChainLink` holds the identical comparison, and says who acted on what authority.",
);

const PROVENANCE: [&str; 7] =
    ["record_id", "seq", "prev_hash", "record_hash", "actor", "authority_ref", "source_refs"];

fn check(driver: &mut Driver) -> Concluded {
    let narrower = Terms { cap: 777, tier: 1, ..Terms::usual().child() }.with(budgets(10, 40, 7));
    Scenarios::new(driver)
        .generated((Chain::any(0..=3), Narrowing::any()), |tester, (chain, narrowing)| {
            cited(tester, chain, |held| held.narrowed(narrowing))
        })?
        .fixed(|tester| cited(tester, &Chain::usual(0), |_| narrower.clone()))?
        .conclude()
}

fn cited(tester: &mut Tester, chain: &Chain, child: impl Fn(Terms) -> Terms) -> ScenarioResult {
    let (_, parent) = chain.grow(tester)?;
    let answer = tester.check(parent, &child(tester.terms(parent)))?.data()?;
    let view = tester.step(Op::View)?.data()?;
    let record = items(&view, "/records").last().cloned().unwrap_or_default();
    let missing = PROVENANCE.iter().find(|member| record.get(member).is_none_or(Value::is_null));
    let flaw = match missing {
        Some(member) => format!("has no {member}"),
        None if at(&record, "/kind") != "ChainLink" => "is no ChainLink".to_owned(),
        None if at(&record, "/comparison") != at(&answer, "/comparison") => {
            "holds another comparison than the answer".to_owned()
        }
        None if at(&record, "/authority_ref") != at(&view, "/records/0/artifact/record_hash") => {
            "does not name its root's artifact as its authority".to_owned()
        }
        None => return Ok(()),
    };
    fail(&JOURNAL_INCOMPLETE, format!("the ledger's record of a check {flaw}"))
}
