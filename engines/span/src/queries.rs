//! The verbs that read a path, a subtree or the ledger.

use std::ops::ControlFlow;

use hallmark_evidence::journal::{ChainKind, Checkpoint};
use hallmark_evidence::{Error, json_length, parse_document};
use serde_json::{Value, json};

use crate::entry::{Event, flags};
use crate::holdings::Holding;
use crate::index::Node;
use crate::limits::{PAGE_BYTES, PAGE_ITEMS};
use crate::walk::View;
use crate::{
    Ancestry, Budget, Code, Effective, Id, LedgerPage, Listed, Refusal, Subtree, presented, rules,
};

/// Collects items until it is full, and then the cursor of the first that is left out.
struct Page<T> {
    items: Vec<T>,
    bytes: usize,
    next_cursor: Option<String>,
}

impl<T: serde::Serialize> Page<T> {
    fn new() -> Self {
        Self { items: Vec::new(), bytes: 0, next_cursor: None }
    }

    fn add(&mut self, cursor: String, item: T) -> ControlFlow<()> {
        if self.items.len() >= PAGE_ITEMS || self.bytes >= PAGE_BYTES {
            self.next_cursor = Some(cursor);
            return ControlFlow::Break(());
        }
        self.bytes += json_length(&item);
        self.items.push(item);
        ControlFlow::Continue(())
    }
}

fn bad_cursor() -> Refusal {
    let problem = "must be the next_cursor of an earlier page; leave it out for the first";
    Refusal::at(Code::InputInvalid, "$.cursor", problem)
}

impl View<'_> {
    pub fn ancestry(&self, node_id: &Id) -> Result<Ancestry, Refusal> {
        let path = self.walk(node_id, Code::NodeNotFound)?;
        let Event::RootMandateRef { artifact } = &path.top().record.entry.event else {
            return Err(Refusal::new(Code::ChainUnverified, "its root's record is missing"));
        };
        Ok(Ancestry { chain: presented::chain(self, &path, artifact)?, path: path.ids() })
    }

    pub fn holding(&self, node_id: &Id) -> Result<Holding, Refusal> {
        let path = self.walk(node_id, Code::ChainUnverified)?;
        Ok(Holding(Effective {
            status: path.last.node.status,
            path: path.ids(),
            budgets_path_minimum: path.effective.budgets,
            mandate: path.effective.mandate,
        }))
    }

    pub fn subtree(&self, node_id: &Id, cursor: Option<&str>) -> Result<Subtree, Refusal> {
        // A listing confers nothing, so it also shows the trees of owners who are no longer trusted.
        let path = View { owners: None, ..*self }.walk(node_id, Code::NodeNotFound)?;
        let (top, window) = (&path.last.node, path.root.window());
        let from =
            cursor.map_or(Ok(Some(top.clone())), |cursor| self.index.node(&cursor.into()))?;
        let from = from.filter(|from| top.place.holds(&from.place)).ok_or_else(bad_cursor)?;
        let mut page = Page::new();
        self.index.each_beneath(top, &from, |node, grant| {
            let listed = Listed {
                spawns_in_window: self.spawns_in_window(&node, window)?,
                spent: path.root.gateway.then(|| self.index.spent(node.seq)).transpose()?,
                node_id: node.id,
                parent_id: node.parent_id,
                agent: grant.agent,
                status: node.status.at(self.now, grant.mandate.exp),
                mandate: grant.mandate,
                budgets: grant.budgets,
                open_children: node.open_children,
                open_descendants: node.open_descendants,
                flags: flags(node.is_unchecked),
            };
            Ok(page.add(listed.node_id.to_string(), listed))
        })?;
        Ok(Subtree {
            nodes: page.items,
            active_descendants: top.open_descendants,
            budgets_path_minimum: path.effective.budgets,
            next_cursor: page.next_cursor,
        })
    }

    /// Up to `limit` expired nodes whose slots stand in the way, if `refusal` is for want of one.
    pub fn expired_slot_holders(&self, refusal: &Refusal, limit: usize) -> Result<Vec<Id>, Error> {
        let full = refusal
            .evidence
            .node_id
            .as_ref()
            .filter(|_| refusal.code == Code::SpawnBudgetExhausted);
        let Some(full) = full.map(|id| self.index.node(id)).transpose()?.flatten() else {
            return Ok(Vec::new());
        };
        let only_children = refusal.evidence.budget == Some(Budget::Direct);
        self.index.expired_beneath(&full, only_children, self.now, limit)
    }

    /// By bisection, as a node may have spawned very often.
    fn spawns_in_window(&self, node: &Node, window: u64) -> Result<u64, Error> {
        let (mut at_least, mut at_most) = (0, node.spawned);
        while at_least < at_most {
            let nth = at_least + (at_most - at_least).div_ceil(2);
            match self.index.nth_latest_child(node, nth)? {
                Some(at) if rules::is_in_window(at, window, self.now) => at_least = nth,
                _ => at_most = nth - 1,
            }
        }
        Ok(at_least)
    }

    pub fn ledger_page(
        &self,
        cursor: Option<&str>,
        earlier: Option<&Value>,
    ) -> Result<LedgerPage, Refusal> {
        self.require_unconfined()?;
        let first: Option<u64> = cursor.map(str::parse).transpose().map_err(|_| bad_cursor())?;
        let earlier = earlier.map(|record| Checkpoint::verify(record, Some(self.journal.signer())));
        let earlier = earlier.transpose().map_err(|cause| {
            let problem = format!("must be one that this ledger gave; {cause}");
            Refusal::at(Code::InputInvalid, "$.checkpoint", &problem)
        })?;
        let mut page = Page::new();
        self.journal.each(
            ChainKind::Ledger,
            first.map(|first| first.saturating_sub(1)),
            |seq, text| {
                let record = parse_document(text).ok().filter(Value::is_object);
                let unreadable = || json!({"seq": seq, "text": String::from_utf8_lossy(text)});
                Ok(page.add(seq.to_string(), record.unwrap_or_else(unreadable)))
            },
        )?;
        let [ledger, receipts] = self.breaches(earlier.as_deref())?;
        Ok(LedgerPage {
            records: page.items,
            ledger_chain_valid: ledger.is_none(),
            receipt_chain_valid: receipts.is_none(),
            reason: ledger.or(receipts),
            checkpoint: self.journal.checkpoint()?,
            next_cursor: page.next_cursor,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_takes_no_item_once_it_has_512_kib() {
        let after = |bytes: usize| {
            let mut page = Page::new();
            // As JSON, a string has two quotes.
            let items =
                [("first", "a".repeat(bytes - 2)), ("second", "b".into()), ("third", "c".into())];
            let filled =
                items.into_iter().try_for_each(|(cursor, item)| page.add(cursor.into(), item));
            assert!(filled.is_break());
            (page.items.len(), page.next_cursor.unwrap())
        };
        assert_eq!(after((512 << 10) - 1), (2, "third".into()));
        assert_eq!(after(512 << 10), (1, "second".into()));
    }
}
