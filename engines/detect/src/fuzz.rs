//! For the fuzz target: each short cut against the long way.

use crate::prefilter::{Found, search, search_plainly};
use crate::stream::{BLOCK, OVERLAP};
use crate::{find_instructions, find_invisible, find_secrets, scan, unescape};

fn scanned(bytes: &[u8]) -> Vec<(u64, &'static str)> {
    let mut all = Vec::new();
    let read = scan(bytes, |hit| {
        all.push((hit.line, hit.kind));
        Ok(())
    });
    assert!(read.is_ok());
    all
}

/// Whether anything was found.
pub fn detect(bytes: &[u8]) -> bool {
    let raw = String::from_utf8_lossy(bytes);
    for text in [&*raw, &unescape(&raw)] {
        let named = |found: Vec<Found>| {
            Vec::from_iter(found.into_iter().map(|(pattern, span)| (pattern.name, span)))
        };
        assert_eq!(named(search(text, |_| true)), named(search_plainly(text, |_| true)));
        for hit in [find_secrets(text), find_instructions(text), find_invisible(text)].concat() {
            assert!(text.get(hit.span.clone()).is_some_and(|found| !found.is_empty()), "{hit:?}");
        }
    }
    // A stream's findings do not depend on where it is cut into blocks.
    let after = |length: usize| {
        let filler = b"1, ".repeat(length / 3 + 1);
        let filler = filler.get(..length).unwrap_or_default();
        scanned(&[filler, b" . ", bytes, b" . ", &b"1, ".repeat(OVERLAP)].concat())
    };
    let (whole, sum) = (after(0), bytes.iter().map(|byte| usize::from(*byte)).sum::<usize>());
    let cut = if sum % 2 == 0 { BLOCK } else { BLOCK - OVERLAP };
    assert_eq!(after(cut - (sum / 2 % (bytes.len() + 4)).min(OVERLAP)), whole);
    !whole.is_empty()
}
