//! Span's parts of U7 and U4.

use super::prelude::*;

pub fn completeness(driver: &mut Driver) -> Concluded {
    Scenarios::new(driver)
        .fixed(|tester| only(&JOURNAL_RULES, every_kind(tester).and_then(|()| recompute(tester))))?
        .generated(walks::any(), |tester, walk| {
            only(&JOURNAL_RULES, walks::take(tester, walk).and_then(|()| recompute(tester)))
        })?
        .conclude()
}

/// Leaves a record of each kind, and refusals by the engine and by the guard.
fn every_kind(tester: &mut Tester) -> ScenarioResult {
    tester.store()?;
    let root = tester.root(&Terms::usual())?;
    let child = tester.spawn_widest(root)?;
    tester.is_refused(root, &Terms::usual(), "MANDATE_AMPLIFICATION_DEPTH")?;
    tester.step(Op::Ancestry(UNKNOWN))?.is("NODE_NOT_FOUND")?;
    tester.env.call("subtree", &json!({"node_id": 7}))?.ok();
    tester.set_budgets(child, Terms::usual().budgets)?.made()?;
    tester.step(Op::Close(child))?.made()?;
    tester.revoke(root)?.made().map(drop)
}

fn recompute(tester: &mut Tester) -> ScenarioResult {
    tester.step(Op::Confine(None))?;
    let view = tester.env.data("chain_view", &json!({}))?;
    let [ledger, receipts] = tester.store()?.verified(at(&view, "/checkpoint"))?;
    let typed = |entry| set_at(entry, "/type", "span.ledger/1");
    let kinds: Value = tester.model.ledger.iter().map(typed).collect();
    let refusals = tester.env.refusal_receipts.iter().map(
        |(id, code)| json!({"type": "span.receipt/1", "receipt_id": id, "refusal": {"code": code}}),
    );
    let flaw = (!ledger.starts_with(items(&view, "/records")))
        .then(|| "chain_view shows other records than are stored".to_owned())
        .or_else(|| difference(&kinds, &tester.named(&ledger.into(), ""), "the ledger"))
        .or_else(|| difference(&refusals.collect(), &receipts.into(), "the chain of receipts"));
    fail_on(&JOURNAL_INCOMPLETE, flaw)
}

pub fn keys_stay_private(driver: &mut Driver) -> Concluded {
    Scenarios::new(driver).search_for_keys(search, "the ledger's and the owner's private keys searched for in the journal's files and in an answer of each tool")
}

fn search(tester: &mut Tester) -> ScenarioResult {
    tester.store()?;
    for (tool, arguments) in calls::working(tester)? {
        tester.env.call(tool, &arguments)?.ok();
        tester.env.call(tool, &json!({"unknown": true}))?.ok();
    }
    tester.env.call("chain_view", &json!({}))?.ok();
    store::keys_are_private(&mut tester.env, &[""], Vec::new())
}
