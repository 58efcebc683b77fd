use super::gateway::{self, Argument, Op, Tester, WAYS};
use crate::checks::product::prelude::*;

pub const SPEC: CheckSpec = gateway::spec(
    "S27",
    "gateway: journal",
    check,
    "Each forwarded call has one signed ledger record with its tool, its cost and the digest of its arguments, and each refusal has one receipt. No file of the journal holds an argument, and an audit confirms the ledger.",
);

fn check(driver: &mut Driver) -> Concluded {
    let fixed = [
        Argument::Write(0),
        Argument::Read(15),
        Argument::Fetch(0),
        Argument::Fetch(1),
        Argument::Pay(14),
        Argument::Erase,
    ];
    let calls = prop_oneof![(0..WAYS.len()).prop_map(Argument::Read), select(fixed.to_vec())];
    let steps = prop_oneof![4 => gateway::calls(calls), 1 => gateway::delegations()];
    gateway::check_then(driver, &[], &fixed.map(|call| Op::Call(Pick(0), call)), steps, audit)
}

fn audit(tester: &mut Tester) -> ScenarioResult {
    // Most of the paths and URLs have this word.
    let file = store::file_holding(&tester.env.path(DATA), &[b"needle".to_vec()], &[])?;
    fail_on(&SECRET_EXPOSED, file.map(|file| format!("an argument is in {file}")))?;
    let [ledger, receipts] = Store::find(tester.env.path(DATA).join("span.sqlite"))
        .ok_or(ScenarioError::NoJournal)?
        .chains()?;
    let due = tester.forwarded.iter().zip(&tester.model.charges).map(|(call, (agent, cost))| {
        let (used, digest) = (format!("tool:{}", text_at(call, "/tool")), digest(at(call, "/arguments")));
        json!({"node_id": tester.id(*agent), "used": used, "arguments_digest": digest, "cost": cost})
    });
    let charges = ledger.into_iter().filter(|record| at(record, "/kind") == "CallCharged");
    fail_on(&JOURNAL_INCOMPLETE, difference(&due.collect(), &charges.collect(), "the charges"))?;
    let due = tester
        .env
        .refusal_receipts
        .iter()
        .map(|(id, code)| json!({"receipt_id": id, "refusal": {"code": code}}));
    fail_on(&JOURNAL_INCOMPLETE, difference(&due.collect(), &receipts.into(), "the receipts"))?;
    let root = json!({"node_id": tester.id(0)});
    tester.ask_the_ledger("chain_verify", &root, json!({"verdict": "VERIFIED"})).map(drop)
}
