//! Ledger records whose signatures have been checked. Every call walks the same few ancestors.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use hallmark_evidence::journal::{Book, Transaction};

use crate::entry::{Entry, Event};
use crate::owner::{Vouched, verify_root};
use crate::{Code, Ledger, Refusal, Root};

/// Room for the longest path of the largest records. It is emptied when full, so memory does not
/// grow with the ledger.
const MAX_BYTES: usize = 10 << 20;
const MAX_RECORDS: usize = 512;

pub struct Known {
    text: Vec<u8>,
    pub entry: Entry,
    /// The artifact in the entry, if it has one.
    pub root: Option<Arc<Vouched<Root>>>,
}

#[derive(Default)]
pub struct Cache(RefCell<(HashMap<u64, Arc<Known>>, usize)>);

impl Cache {
    /// The record is read each time, and one that has changed on disk is verified again.
    pub fn get(
        &self,
        journal: &Transaction<Ledger>,
        seq: u64,
    ) -> Result<Option<Arc<Known>>, Refusal> {
        let Some(text) = journal.text(Book::Ledger, seq)? else { return Ok(None) };
        let (records, bytes) = &mut *self.0.borrow_mut();
        if let Some(known) = records.get(&seq).filter(|known| known.text == text) {
            return Ok(Some(known.clone()));
        }
        let entry = journal.verify_entry(seq, &text)?;
        let root = match &entry.event {
            Event::RootMandateRef { artifact } => Some(Arc::new(
                verify_root(artifact, "$.artifact", |_| true).map_err(|refusal| {
                    Refusal::new(
                        Code::ChainUnverified,
                        format!("ledger record {seq}: {}", refusal.detail),
                    )
                })?,
            )),
            _ => None,
        };
        *bytes += text.len();
        if *bytes > MAX_BYTES || records.len() >= MAX_RECORDS {
            records.clear();
            *bytes = text.len();
        }
        let known = Arc::new(Known { text, entry, root });
        records.insert(seq, known.clone());
        Ok(Some(known))
    }
}
