//! Holds a refusal to leaving one receipt and changing nothing else.

use rusqlite::types::Value as Cell;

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

/// The `path` of `refusal` must name the member at `pointer`.
pub fn require_path(tool: &str, refusal: &Value, pointer: &str) -> ScenarioResult {
    let member =
        pointer.rsplit('/').find(|step| step.parse::<usize>().is_err()).unwrap_or_default();
    let is_named = at(refusal, "/path").as_str().is_some_and(|path| path.contains(member));
    let problem = format!("{tool}: the refusal's path does not name `{member}`");
    require(is_named, &WRONG_REFUSAL, &problem)
}

impl Tester<'_> {
    pub fn snapshot(&mut self) -> ScenarioResult<Snapshot> {
        match self.store() {
            Ok(store) => Ok(Snapshot {
                state: State::Tables(store.state()?),
                receipts: store.receipt_count()?,
            }),
            Err(ScenarioError::NoJournal) => {
                let view = self.unrecorded_view()?;
                let end = json!([at(&view, "/checkpoint/seq"), at(&view, "/checkpoint/head_hash")]);
                let receipts = at(&view, "/checkpoint/receipts_seq").as_u64().unwrap_or(0) as usize;
                Ok(Snapshot { state: State::LedgerEnd(end), receipts })
            }
            Err(other) => Err(other),
        }
    }

    pub fn require_unchanged(&mut self, tool: &str, before: &Snapshot) -> ScenarioResult {
        if self.snapshot()?.state == before.state {
            return Ok(());
        }
        let problem = format!("{tool} grants nothing, and yet changes the server's state");
        fail_about(tool, &REFUSAL_CHANGED_STATE, problem)
    }

    /// For the latest refusal, which is one of `alternatives`.
    pub fn check_refusal(
        &mut self,
        tool: &str,
        before: &Snapshot,
        alternatives: &[Value],
    ) -> ScenarioResult {
        let (receipt_id, code) = self.env.refusal_receipts.last().cloned().unwrap_or_default();
        self.require_unchanged(tool, before)?;
        let flaw = match before.state {
            _ if !receipt_id.is_string() => Some("has no receipt_id".to_owned()),
            _ if self.env.refusal_receipts.iter().filter(|(id, _)| *id == receipt_id).count()
                > 1 =>
            {
                Some("has the receipt_id of an earlier one".to_owned())
            }
            // A confined connection has no view, and the attempt leaves a receipt of its own.
            State::LedgerEnd(_) if self.model.scope.is_some() => None,
            State::LedgerEnd(_) => (self.snapshot()?.receipts != before.receipts + 1)
                .then(|| "does not add one to the checkpoint's receipts_seq".to_owned()),
            State::Tables(_) => match &self.store()?.records("receipts", before.receipts)?[..] {
                [receipt] => {
                    let receipt = self.named(receipt, "");
                    let compare = |refusal: &Value| {
                        let due =
                            json!({"receipt_id": receipt_id, "tool": tool, "refusal": refusal});
                        difference(&due, &receipt, "receipt")
                    };
                    let of_its_code = alternatives.iter().filter(|due| *at(due, "/code") == code);
                    let closest = of_its_code.map(compare).min().flatten();
                    closest.map(|difference| format!("has a receipt, but {difference}"))
                }
                receipts => Some(format!("leaves {} receipts", receipts.len())),
            },
        };
        let Some(flaw) = flaw else { return Ok(()) };
        fail_about(tool, &JOURNAL_INCOMPLETE, format!("{tool}: its refusal {flaw}"))
    }
}
