//! Ledger records whose signatures have been checked. Every call walks the same few ancestors.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex, PoisonError};

use hallmark_evidence::Digest;
use hallmark_evidence::journal::{Book, Transaction};

use crate::entry::{Entry, Event};
use crate::owner::{Vouched, verify_root};
use crate::scale::{Held, Scale};
use crate::{Code, Grant, Ledger, Refusal, Root};

/// Room for the longest path of the largest records. It is emptied when full, so memory does not
/// grow with the ledger.
const MAX_BYTES: usize = 10 << 20;
const MAX_RECORDS: usize = 512;

pub struct Known {
    text: Vec<u8>,
    pub entry: Entry,
    /// The artifact in the entry, if it has one.
    pub root: Option<Arc<Top>>,
    /// Its grant, on the scale of the root with this hash.
    held: Mutex<Option<(Digest, Held)>>,
}

/// A tree's artifact, and the scale that all in the tree is measured on.
pub(crate) struct Top {
    artifact: Vouched<Root>,
    pub grant: Grant,
    pub scale: Scale,
}

impl Deref for Top {
    type Target = Vouched<Root>;

    fn deref(&self) -> &Self::Target {
        &self.artifact
    }
}

impl Known {
    /// As it was made. A record that is no spawn's is its tree's.
    pub fn grant<'a>(&'a self, top: &'a Top) -> &'a Grant {
        match &self.entry.event {
            Event::SpawnRecord { child, .. } => child,
            _ => &top.grant,
        }
    }

    pub fn held(&self, top: &Top) -> Held {
        let mut kept = self.held.lock().unwrap_or_else(PoisonError::into_inner);
        kept.take_if(|(root, _)| *root != top.record_hash);
        kept.get_or_insert_with(|| (top.record_hash, top.scale.hold(self.grant(top)))).1
    }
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
        if let Some(known) = self.0.borrow().0.get(&seq).filter(|known| known.text == text) {
            return Ok(Some(known.clone()));
        }
        let entry = journal.verify_entry(seq, &text)?;
        self.keep(seq, text, entry).map(Some)
    }

    /// `entry` is what `text` holds, and has been verified.
    pub fn keep(&self, seq: u64, text: Vec<u8>, entry: Entry) -> Result<Arc<Known>, Refusal> {
        let root = match &entry.event {
            Event::RootMandateRef { artifact } => {
                let artifact =
                    verify_root(artifact, "$.artifact", |_| true).map_err(|refusal| {
                        Refusal::new(
                            Code::ChainUnverified,
                            format!("ledger record {seq}: {}", refusal.detail),
                        )
                    })?;
                let grant = artifact.content.grant();
                Some(Arc::new(Top { scale: Scale::of(&grant.mandate), artifact, grant }))
            }
            _ => None,
        };
        let (records, bytes) = &mut *self.0.borrow_mut();
        *bytes += text.len();
        if *bytes > MAX_BYTES || records.len() >= MAX_RECORDS {
            records.clear();
            *bytes = text.len();
        }
        let known = Arc::new(Known { text, entry, root, held: Mutex::default() });
        records.insert(seq, known.clone());
        Ok(known)
    }
}
