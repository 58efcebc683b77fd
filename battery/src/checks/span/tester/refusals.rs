//! Holds a refusal to leaving one receipt and changing nothing else.

use rusqlite::types::Value as Cell;

use super::Tester;
use crate::checks::span::prelude::*;

#[derive(PartialEq)]
enum State {
    Tables(Vec<Vec<Cell>>),
    /// Of a server without our journal, the end of its ledger is all that can be seen.
    LedgerEnd(Value),
}

pub struct Snapshot {
    state: State,
    receipts: usize,
}

impl Tester<'_> {
    pub fn snapshot(&mut self) -> ScenarioResult<Snapshot> {
        match self.store() {
            Ok(store) => Ok(Snapshot {
                state: State::Tables(store.state()?),
                receipts: store.receipt_count()?,
            }),
            Err(ScenarioError::NoJournal) => {
                let view = self
                    .env
                    .unrecorded(|env| env.call("chain_view", &json!({})))?
                    .unwrap_or_default();
                Ok(Snapshot {
                    state: State::LedgerEnd(json!([
                        at(&view, "/checkpoint/seq"),
                        at(&view, "/checkpoint/head_hash")
                    ])),
                    receipts: at(&view, "/checkpoint/receipts_seq").as_u64().unwrap_or(0) as usize,
                })
            }
            Err(other) => Err(other),
        }
    }

    pub fn require_unchanged(&mut self, tool: &str, before: &Snapshot) -> ScenarioResult {
        if self.snapshot()?.state == before.state {
            return Ok(());
        }
        Err(Fault::new(
            &REFUSAL_CHANGED_STATE,
            format!("{tool} grants nothing, and yet changes the server's state"),
        )
        .about(tool)
        .into())
    }

    /// For the refusal that was heard last, which is one of `alternatives`.
    pub fn check_refusal(
        &mut self,
        tool: &str,
        before: &Snapshot,
        alternatives: &[Value],
    ) -> ScenarioResult {
        let (receipt_id, code) = self.env.refusals.last().cloned().unwrap_or_default();
        self.require_unchanged(tool, before)?;
        let flaw = match before.state {
            _ if !receipt_id.is_string() => Some("has no receipt_id".to_owned()),
            _ if self.env.refusals.iter().filter(|(id, _)| *id == receipt_id).count() > 1 => {
                Some("has the receipt_id of an earlier one".to_owned())
            }
            // A confined connection has no view, and the attempt leaves a receipt of its own.
            State::LedgerEnd(_) if self.model.scope.is_some() => None,
            State::LedgerEnd(_) => (self.snapshot()?.receipts != before.receipts + 1)
                .then(|| "does not add one to the checkpoint's receipts_seq".to_owned()),
            State::Tables(_) => {
                match self.store()?.records("receipts", before.receipts)?.as_slice() {
                    [receipt] => {
                        let expected = |refusal: &Value| json!({"receipt_id": receipt_id, "tool": tool, "refusal": refusal});
                        let alternatives =
                            alternatives.iter().filter(|expected| *at(expected, "/code") == code);
                        let differences = alternatives.map(|refusal| {
                            difference(&expected(refusal), &self.named(receipt, ""), "receipt")
                        });
                        differences
                            .min()
                            .flatten()
                            .map(|difference| format!("has a receipt, but {difference}"))
                    }
                    receipts => Some(format!("leaves {} receipts", receipts.len())),
                }
            }
        };
        flaw.map_or(Ok(()), |flaw| {
            Err(Fault::new(&JOURNAL_INCOMPLETE, format!("{tool}: its refusal {flaw}"))
                .about(tool)
                .into())
        })
    }
}
