//! Ledger records whose signatures have been checked. Every call walks the same few ancestors.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use hallmark_evidence::Verified;
use hallmark_evidence::journal::{ChainKind, Transaction};

use crate::entry::{Entry, Event};
use crate::gateway::calls::Lineage;
use crate::owner::verify_root;
use crate::{Code, Grant, Id, Ledger, Refusal, Root};

/// Room for the longest path of the largest records. It is emptied when full, so memory does not
/// grow with the ledger.
const MAX_BYTES: usize = 10 << 20;
const MAX_RECORDS: usize = 512;

pub struct VerifiedRecord {
    text: Vec<u8>,
    pub entry: Entry,
    /// The artifact in the entry, if it has one.
    pub root: Option<Arc<Verified<Root>>>,
}

impl VerifiedRecord {
    /// What the child was given, if it is a spawn's record.
    pub fn child(&self) -> Option<&Grant> {
        let Event::SpawnRecord { child, .. } = &self.entry.event else { return None };
        Some(child)
    }
}

#[derive(Default)]
pub struct Cache {
    /// With their bytes.
    records: RefCell<(HashMap<u64, Arc<VerifiedRecord>>, usize)>,
    lineages: RefCell<HashMap<Id, Arc<Lineage>>>,
}

impl Cache {
    /// The record is read each time, and one that has changed on disk is verified again.
    pub fn get(
        &self,
        journal: &Transaction<Ledger>,
        seq: u64,
    ) -> Result<Option<Arc<VerifiedRecord>>, Refusal> {
        let Some(text) = journal.text(ChainKind::Ledger, seq)? else { return Ok(None) };
        if let Some(known) = self.records.borrow().0.get(&seq).filter(|known| known.text == text) {
            return Ok(Some(known.clone()));
        }
        let entry = journal.verify_entry(seq, &text)?;
        self.keep(seq, text, entry).map(Some)
    }

    /// `entry` is what `text` holds, and has been verified.
    pub fn keep(
        &self,
        seq: u64,
        text: Vec<u8>,
        entry: Entry,
    ) -> Result<Arc<VerifiedRecord>, Refusal> {
        let unverified = |Refusal { detail, .. }| {
            Refusal::new(Code::ChainUnverified, format!("ledger record {seq}: {detail}"))
        };
        let root = match &entry.event {
            Event::RootMandateRef { artifact } => {
                Some(Arc::new(verify_root(artifact, "$.artifact", |_| true).map_err(unverified)?))
            }
            _ => None,
        };
        let (records, bytes) = &mut *self.records.borrow_mut();
        *bytes += text.len();
        if *bytes > MAX_BYTES || records.len() >= MAX_RECORDS {
            records.clear();
            *bytes = text.len();
        }
        let known = Arc::new(VerifiedRecord { text, entry, root });
        records.insert(seq, known.clone());
        Ok(known)
    }

    pub fn lineage(
        &self,
        node: &Id,
        read: impl FnOnce() -> Result<Lineage, Refusal>,
    ) -> Result<Arc<Lineage>, Refusal> {
        if let Some(known) = self.lineages.borrow().get(node) {
            return Ok(known.clone());
        }
        let (lineage, mut all) = (Arc::new(read()?), self.lineages.borrow_mut());
        if all.len() >= MAX_RECORDS {
            all.clear();
        }
        all.insert(node.clone(), lineage.clone());
        Ok(lineage)
    }
}
