//! Holds a refusal to leaving one receipt and changing nothing else.

use hallmark_core::Fault;
use rusqlite::types::Value as Cell;
use serde_json::{Value, json};

use super::Lab;
use crate::checks::product::due::difference;
use crate::checks::product::rules::{JOURNAL_INCOMPLETE, REFUSAL_CHANGED_STATE};
use crate::checks::product::{Flow, Stop, at};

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

impl Lab<'_> {
    pub fn snapshot(&mut self) -> Flow<Snapshot> {
        match self.store() {
            Ok(store) => Ok(Snapshot {
                state: State::Tables(store.state()?),
                receipts: store.receipt_count()?,
            }),
            Err(Stop::NoJournal) => {
                let view =
                    self.rig.aside(|rig| rig.call("chain_view", &json!({})))?.unwrap_or_default();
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

    pub fn require_unchanged(&mut self, tool: &str, before: &Snapshot) -> Flow {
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

    /// For the refusal that was heard last, which is one of `dues`.
    pub fn scrutinise_refusal(&mut self, tool: &str, before: &Snapshot, dues: &[Value]) -> Flow {
        let (receipt_id, code) = self.rig.refusals.last().cloned().unwrap_or_default();
        self.require_unchanged(tool, before)?;
        let flaw = match before.state {
            _ if !receipt_id.is_string() => Some("has no receipt_id".to_owned()),
            _ if self.rig.refusals.iter().filter(|(id, _)| *id == receipt_id).count() > 1 => {
                Some("has the receipt_id of an earlier one".to_owned())
            }
            // A confined connection has no view, and the attempt leaves a receipt of its own.
            State::LedgerEnd(_) if self.model.scope.is_some() => None,
            State::LedgerEnd(_) => (self.snapshot()?.receipts != before.receipts + 1)
                .then(|| "does not add one to the checkpoint's receipts_seq".to_owned()),
            State::Tables(_) => {
                match self.store()?.records("receipts", before.receipts)?.as_slice() {
                    [receipt] => {
                        let due = |refusal: &Value| json!({"receipt_id": receipt_id, "tool": tool, "refusal": refusal});
                        let dues = dues.iter().filter(|due| *at(due, "/code") == code);
                        let differences = dues.map(|refusal| {
                            difference(&due(refusal), &self.named(receipt, ""), "receipt")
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
