//! Runs every detector over a stream of any length, in constant memory.

use std::borrow::Cow;
use std::io::{self, ErrorKind, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{Hit, escapes, find_invisible, is_invisible, prefilter, secrets};

/// It and its decoded form stay in a second-level cache for all the passes over them.
pub const BLOCK: usize = 1 << 18;

/// How much of a block is read again with the next, so that a secret across the cut is seen whole.
pub const OVERLAP: usize = 1 << 13;

/// More is, up to this much, while that holds fewer runs of one sort of character than a match may.
const LONGEST_OVERLAP: usize = 1 << 17;
const RUNS: usize = 256;

/// A NUL marks so many blocks as binary.
const BINARY_BLOCKS: u8 = 4;

/// Bytes kept ahead of that, to tell whether a token stands alone.
const CONTEXT: usize = 64;

/// Something found in a stream.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Located {
    /// The line it starts on, from 1.
    pub line: u64,
    /// As [`Hit::kind`].
    pub kind: &'static str,
}

/// Reports what `input` holds, in order. JSON escapes are decoded first, however often they were
/// nested, and UTF-16 is read where a byte order mark announces it.
pub fn scan(input: impl Read, mut report: impl FnMut(Located) -> io::Result<()>) -> io::Result<()> {
    let mut input =
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
    let (mut raw, mut held, mut decoded) = (vec![0; BLOCK], 0, Vec::with_capacity(2 * BLOCK));
    let (mut line, mut from, mut binary_blocks) = (1, 0, 0_u8);
    loop {
        let filled = held + fill(&mut input, raw.get_mut(held..).unwrap_or_default())?;
        let (block, is_last) = (raw.get(..filled).unwrap_or_default(), filled < BLOCK);
        let whole = if is_last { filled } else { escapes::whole_part(block) };
        escapes::append(block.get(..whole).unwrap_or_default(), &mut decoded);
        binary_blocks =
            memchr::memchr(0, block).map_or(binary_blocks.saturating_sub(1), |_| BINARY_BLOCKS);
        raw.copy_within(whole..filled, 0);
        held = filled - whole;

        let text = simdutf8::basic::from_utf8(&decoded)
            .map_or_else(|_| String::from_utf8_lossy(&decoded), Cow::Borrowed);
        let until = if is_last { text.len() } else { overlap_start(&text).max(from) };
        let lines = |start: usize, end: usize| {
            memchr::memchr_iter(b'\n', text.as_bytes().get(start..end).unwrap_or_default()).count()
                as u64
        };
        let mut counted = from;
        let hits = find_all(&text, binary_blocks > 0).into_iter();
        for hit in hits.filter(|hit| (from..until).contains(&hit.span.start)) {
            line += lines(counted, hit.span.start);
            counted = hit.span.start;
            report(Located { line, kind: hit.kind })?;
        }
        if is_last {
            return Ok(());
        }
        line += lines(counted, until);
        let start = text.floor_char_boundary(until.saturating_sub(CONTEXT));
        let kept = text.get(start..).unwrap_or_default().to_owned();
        decoded.clear();
        decoded.extend_from_slice(kept.as_bytes());
        from = until - start;
    }
}

/// A match is long by its runs: a token's body, white space, or invisible characters.
fn overlap_start(text: &str) -> usize {
    let sort = |character: char| match character {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '_' | '-' | '+' | '/' => 'a',
        blank if blank.is_whitespace() || is_invisible(blank) => ' ',
        other => other,
    };
    let (mut runs, mut last) = (0, None);
    let is_far_enough = |(place, character): &(usize, char)| {
        runs += usize::from(last.replace(sort(*character)) != last);
        runs > RUNS || text.len() - place >= LONGEST_OVERLAP
    };
    let start = text.char_indices().rev().find(is_far_enough).map_or(0, |(place, _)| place);
    start.min(text.floor_char_boundary(text.len().saturating_sub(OVERLAP)))
}

/// Less than all of `block` means that the input has ended.
fn fill(input: &mut impl Read, block: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while let Some(room @ [_, ..]) = block.get_mut(filled..) {
        match input.read(room) {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
            Err(cause) => return Err(cause),
        }
    }
    Ok(filled)
}

fn find_all(text: &str, is_binary: bool) -> Vec<Hit> {
    let (wording, shapes): (Vec<_>, Vec<_>) =
        prefilter::search(text, |_| true).into_iter().partition(|(pattern, _)| pattern.is_wording);
    let mut hits = secrets::among(text, shapes);
    hits.extend(wording.into_iter().map(Hit::of));
    if !is_binary {
        // Logs are full of colour codes.
        let invisible = find_invisible(text).into_iter();
        hits.extend(invisible.filter(|hit| hit.kind != "control-characters"));
    }
    hits.sort_by_key(|hit| hit.span.start);
    hits
}

#[cfg(test)]
#[expect(clippy::string_slice, reason = "a test may panic")]
mod tests {
    use super::*;

    fn found(bytes: &[u8]) -> Vec<(u64, &'static str)> {
        let mut all = Vec::new();
        scan(bytes, |hit| {
            all.push((hit.line, hit.kind));
            Ok(())
        })
        .unwrap();
        all
    }

    fn token() -> String {
        format!("ghp_{}", "aB3dE6gH9".repeat(4))
    }

    #[test]
    fn escapes_are_decoded_and_lines_keep_their_numbers() {
        let key = format!(r"-----BEGIN {}-----\\n{}\\n", "PRIVATE KEY", r"aB3\/E6gH".repeat(8));
        let text = format!(
            "\"a\\nb\"\n\"x\\n{}\"\n\"{key}\"\n\"\\udb40\\udc68\"",
            token().replace('g', r"\u0067")
        );
        assert_eq!(
            found(text.as_bytes()),
            [(2, "github-token"), (3, "private-key"), (4, "tag-characters")]
        );
    }

    #[test]
    fn a_secret_near_any_cut_is_reported_once() {
        for cut in [BLOCK - OVERLAP - CONTEXT, BLOCK - OVERLAP, BLOCK] {
            for back in [0, 1, 20, 40, 41] {
                let filler = "\\n é\n".repeat(1000) + &" ".repeat(cut - back - 6000);
                let text = format!("{filler}{0}\n{1}\n{0}", token(), " ".repeat(2 * OVERLAP));
                assert_eq!(
                    found(text.as_bytes()),
                    [(1001, "github-token"), (1003, "github-token")],
                    "{cut} {back}"
                );
            }
        }
    }

    #[test]
    fn a_long_match_across_a_cut_is_reported_once() {
        let body = "aB3dE6gH9".repeat(10_000);
        for (kind, long) in [
            ("jwt", format!("eyJ{0}.eyJ{body}.{0}", &body[..30])),
            (
                "override-instructions",
                format!("ignore all{}previous instructions", " ".repeat(90_000)),
            ),
            ("tag-characters", "\u{200B}".repeat(30_000) + "\u{E0068}"),
        ] {
            for back in [10, OVERLAP + 10, 89_000] {
                let text = format!("{}{long} and so on", "a, ".repeat((BLOCK - back) / 3));
                assert_eq!(found(text.as_bytes()), [(1, kind)], "{back}");
            }
        }
    }

    #[test]
    fn a_match_past_the_longest_overlap_is_missed_at_a_cut() {
        let is_found = |length: usize| {
            let long = format!("ignore all{}previous instructions", " ".repeat(length - 31));
            !found(format!("{}{long} and so on", ",".repeat(BLOCK + 8 - length)).as_bytes())
                .is_empty()
        };
        assert_eq!([is_found(128 << 10), is_found((128 << 10) + 9)], [true, false]);
    }

    #[test]
    fn invisible_characters_some_way_after_a_nul_are_no_text() {
        let after = |length| format!("\0{}a\u{200B}b", "a, ".repeat(length / 3)).into_bytes();
        assert_eq!(found(&after(3 * BLOCK)), []);
        assert_eq!(found(&after(5 * BLOCK)), [(1, "zero-width-characters")]);
    }

    #[test]
    fn files_from_windows_read_like_clean_ones() {
        let text = format!("\u{feff}first\r\n{}\r\n", token());
        let wide: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &wide] {
            assert_eq!(found(bytes), [(2, "github-token")]);
        }
    }
}
