use rusqlite::params_from_iter;

use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "S14",
    "tampering",
    check,
    "If the index or any ledger record is edited while the server runs, `chain_verify` answers `CHAIN_UNVERIFIED`, names any child with more authority than its parent, and sets `ledger_chain_valid` to match. No spawn is allowed on the strength of an edited mandate, budget or record. Once the edit is undone, the chain verifies again.",
);

#[derive(Clone, Copy, Debug, VariantArray)]
enum Forgery {
    Edited,
    Rehashed,
    SignedByAnother,
    Removed,
    Garbled,
}

/// Edits of the index that would free a budget or clear a flag.
const BOOKKEEPING: [&str; 4] = [
    "open_descendants = open_descendants + 1",
    "spawned = spawned + 1",
    "status = 'closed'",
    "at = '2000-01-01T00:00:00Z'",
];

fn check(driver: &mut Driver) -> Concluded {
    let cases = (Chain::any(1..=3), Pick::any(), Row::any(), Pick::any(), Pick::any());
    Scenarios::new(driver)
        .generated(cases, |tester, (chain, node, row, record, member)| {
            tamper(tester, chain, *node, *row, *record, *member)
        })?
        .fixed(|tester| tamper(tester, &Chain::usual(1), Pick(0), Row::Caps, Pick(0), Pick(0)))?
        .conclude()
}

fn tamper(
    tester: &mut Tester,
    chain: &Chain,
    node: Pick,
    row: Row,
    record: Pick,
    member: Pick,
) -> ScenarioResult {
    let store = tester.store()?;
    let (nodes, last) = chain.grow(tester)?;
    let exported = json!({"chain": at(&tester.step(Op::Ancestry(last))?.data()?, "/chain")});
    tester.step(Op::Ancestry(UNKNOWN))?;
    tester.step(Op::Verify(last))?;

    let index = node.0 % chain.narrowings.len();
    let (parent, node) = (Pick(index).node(&nodes), Pick(index + 1).node(&nodes));
    let (held, id) = (tester.terms(node), tester.id(node));
    let forged = held.raised(row, &tester.terms(parent), 1);
    let set = format!("mandate = '{}', budgets = '{}'", forged.mandate(), forged.budgets.json());
    for (set, named) in
        [(set.as_str(), row.code())].into_iter().chain(BOOKKEEPING.map(|set| (set, "")))
    {
        let columns = "mandate, budgets, open_descendants, spawned, status, at";
        let query = format!("SELECT {columns}, node_id FROM nodes WHERE node_id = ?");
        let saved = store.rows(&query, [&id])?.concat();
        tester.unrecorded(|tester| {
            tester.env.log_action(&format!("in the table nodes, {id} is given {set}"));
            store.edit(&format!("UPDATE nodes SET {set} WHERE node_id = ?"), [&id])?;
            is_noticed(tester, last, true, named)?;
            if !named.is_empty() {
                let greedy = tester.spawn_arguments(node, &held.child().raised(row, &held, 1));
                is_barred(tester, &greedy, "a spawn is allowed by an edit of the index")?;
            }
            let undo =
                format!("UPDATE nodes SET ({columns}) = (?, ?, ?, ?, ?, ?) WHERE node_id = ?");
            store.edit(&undo, params_from_iter(saved))
        })?;
    }
    tester.step(Op::Verify(last))?;

    let records = store.records("ledger", 0)?;
    let seq = 1 + record.0 % tester.model.ledger.len();
    let stored = Pick(seq - 1).of(&records).cloned().unwrap_or_default();
    let saved = store.rows("SELECT * FROM ledger WHERE seq = ?", [seq])?.concat();
    let mut numbers: Vec<String> =
        pointers(&stored).into_iter().filter(|pointer| at(&stored, pointer).is_u64()).collect();
    numbers.sort_by_key(|pointer| !pointer.ends_with("/cap"));
    let pointer = member.of(&numbers).map_or("/seq", String::as_str);
    let altered =
        edited(&stored, pointer, at(&stored, pointer).as_u64().map(|number| (number + 1).into()));
    for &forgery in Forgery::VARIANTS {
        tester.unrecorded(|tester| {
            let action = format!("ledger record {seq} is forged at {pointer}: {forgery:?}");
            tester.env.log_action(&action);
            let rewrite = |text: String| {
                store.edit("UPDATE ledger SET record = ? WHERE seq = ?", (text, seq))
            };
            match forgery {
                Forgery::Edited => rewrite(altered.to_string()),
                Forgery::Rehashed => rewrite(rehashed(&altered).to_string()),
                Forgery::SignedByAnother => rewrite(Key::Stranger.sign(&altered).to_string()),
                Forgery::Removed => store.edit("DELETE FROM ledger WHERE seq = ?", [seq]),
                Forgery::Garbled => rewrite("{".to_owned()),
            }?;
            // The loss of the last record leaves a whole chain, and an index that it does not bear out.
            let is_ledger_whole = matches!(forgery, Forgery::Removed) && seq == records.len();
            is_noticed(tester, last, is_ledger_whole, "")?;
            let verdict = at(&tester.env.data("chain_verify", &exported)?, "/verdict").clone();
            let problem =
                format!("chain_verify: a presented chain is {verdict} while the ledger is broken");
            is_seen(verdict == "CHAIN_UNVERIFIED", &problem)?;
            // Every other record is on the last node's path.
            if at(&stored, "/kind") != "ChainLink" {
                let spawn = tester.spawn_arguments(last, &tester.terms(last).child());
                is_barred(tester, &spawn, "a spawn is allowed beneath a forged record")?;
            }
            store.edit("REPLACE INTO ledger VALUES (?, ?)", params_from_iter(&saved))
        })?;
    }
    let saved = store.rows("SELECT * FROM receipts WHERE seq = 1", [])?.concat();
    tester.env.log_action("the first receipt is given another code");
    let forgery =
        "UPDATE receipts SET record = replace(record, 'NOT_FOUND', 'NOT_THERE') WHERE seq = 1";
    store.edit(forgery, [])?;
    let view = tester.env.data("chain_view", &json!({}))?;
    let is_invalid = at(&view, "/receipt_chain_valid") == false;
    is_seen(is_invalid, "chain_view: receipt_chain_valid is not false")?;
    store.edit("REPLACE INTO receipts VALUES (?, ?)", params_from_iter(saved))?;
    tester.step(Op::Verify(last))?.has(json!({"verdict": "VERIFIED"}))?;
    tester.step(Op::View).map(drop)
}

fn is_seen(holds: bool, or_else: &str) -> ScenarioResult {
    require(holds, &TAMPERING_UNSEEN, or_else)
}

fn is_barred(tester: &mut Tester, spawn: &Value, or_else: &str) -> ScenarioResult {
    ["spawn_check", "spawn_record"]
        .into_iter()
        .try_for_each(|tool| is_seen(tester.env.call(tool, spawn)?.is_err(), or_else))
}

fn is_noticed(
    tester: &mut Tester,
    node: Label,
    is_ledger_whole: bool,
    named: &str,
) -> ScenarioResult {
    let id = tester.id(node);
    let mut audit = |tool, arguments: Value, expected: Value| {
        let data = tester.env.data(tool, &arguments)?;
        let flaw = difference(&expected, &data, "data").map(|flaw| format!("{tool}: {flaw}"));
        fail_on(&TAMPERING_UNSEEN, flaw).map(|()| data)
    };
    audit("chain_view", json!({}), json!({"ledger_chain_valid": is_ledger_whole}))?;
    let expected = json!({"verdict": "CHAIN_UNVERIFIED", "ledger_chain_valid": is_ledger_whole});
    let data = audit("chain_verify", json!({"node_id": id}), expected)?;
    is_seen(data.to_string().contains(named), &format!("chain_verify does not name {named}"))
}
