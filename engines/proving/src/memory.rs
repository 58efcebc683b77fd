//! Plain memory: zeros, but for what was written.

use std::collections::BTreeMap;

use crate::Range;

const PAGE: u64 = 4_096;

#[derive(Default)]
pub struct Memory(BTreeMap<u64, Vec<u8>>);

/// Each page that `range` touches, and the part of that page.
fn pages(range: Range) -> impl Iterator<Item = (u64, std::ops::Range<usize>)> {
    let last = range.start.0.saturating_add(range.length) / PAGE;
    (range.start.0 / PAGE..=last).filter_map(move |page| {
        let part = range.shared(Range::new(page * PAGE, PAGE))?;
        let start = (part.start.0 % PAGE) as usize;
        Some((page, start..start + part.length as usize))
    })
}

impl Memory {
    pub fn write(&mut self, start: u64, bytes: &[u8]) {
        let mut rest = bytes;
        for (page, part) in pages(Range::of(start, bytes)) {
            let page = self.0.entry(page).or_insert_with(|| vec![0; PAGE as usize]);
            if let (Some(bytes), Some(room)) = (rest.split_off(..part.len()), page.get_mut(part)) {
                room.copy_from_slice(bytes);
            }
        }
    }

    pub fn read(&self, range: Range) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (page, part) in pages(range) {
            let length = bytes.len() + part.len();
            bytes.extend(self.0.get(&page).and_then(|page| page.get(part)).unwrap_or_default());
            bytes.resize(length, 0);
        }
        bytes
    }
}
