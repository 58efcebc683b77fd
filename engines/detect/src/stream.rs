//! Runs every detector over a stream of any length, in constant memory.

use std::io::{self, Read};

use crate::{Hit, find_instructions, find_invisible, find_secrets};

const BLOCK: usize = 1 << 20;

/// How much of a block is read again with the next, so that a secret across the cut is seen whole.
const OVERLAP: usize = 1 << 13;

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
pub fn scan(
    mut input: impl Read,
    mut report: impl FnMut(Located) -> io::Result<()>,
) -> io::Result<()> {
    let mut raw = Vec::new();
    input.by_ref().take(4).read_to_end(&mut raw)?;
    let (mark, decode): (usize, fn(&[u8]) -> String) = match raw.as_slice() {
        [0xFF, 0xFE, ..] => (2, |bytes| utf16(bytes, u16::from_le_bytes)),
        [0xFE, 0xFF, ..] => (2, |bytes| utf16(bytes, u16::from_be_bytes)),
        start => (if start.starts_with(b"\xEF\xBB\xBF") { 3 } else { 0 }, |bytes| {
            String::from_utf8_lossy(bytes).into_owned()
        }),
    };
    raw.drain(..mark);
    let (mut line, mut seen) = (1, 0);
    loop {
        let wanted = BLOCK - raw.len();
        let last = input.by_ref().take(wanted as u64).read_to_end(&mut raw)? < wanted;
        let decoded = decode(&raw);
        let text = unescape(&decoded);
        // Offsets in the raw block map to the text by decoding the part before them.
        let offset =
            |raw_end: usize| unescape(&decode(raw.get(..raw_end).unwrap_or_default())).len();
        let (from, until) = (offset(seen), if last { text.len() } else { offset(BLOCK - OVERLAP) });
        let lines = |start: usize, end: usize| {
            memchr::memchr_iter(b'\n', text.as_bytes().get(start..end).unwrap_or_default()).count()
                as u64
        };
        let mut counted = from;
        for hit in find_all(&text, decoded.contains('\0')) {
            if (from..until).contains(&hit.span.start) {
                line += lines(counted, hit.span.start);
                counted = hit.span.start;
                report(Located { line, kind: hit.kind })?;
            }
        }
        if last {
            return Ok(());
        }
        line += lines(counted, until);
        raw.drain(..BLOCK - OVERLAP - CONTEXT);
        seen = CONTEXT;
    }
}

fn find_all(text: &str, binary: bool) -> Vec<Hit> {
    let mut hits = find_secrets(text);
    hits.extend(find_instructions(text));
    if !binary {
        // Logs are full of colour codes.
        hits.extend(
            find_invisible(text).into_iter().filter(|hit| hit.kind != "control-characters"),
        );
    }
    hits.sort_by_key(|hit| hit.span.start);
    hits
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> String {
    char::decode_utf16(bytes.as_chunks().0.iter().copied().map(unit))
        .map(|read| read.unwrap_or(char::REPLACEMENT_CHARACTER))
        .collect()
}

/// Decodes JSON escapes. An escaped line feed becomes a carriage return, so that lines keep their numbers.
pub fn unescape(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((plain, escaped)) = rest.split_once('\\') {
        out.push_str(plain);
        let escaped = escaped.trim_start_matches('\\');
        let (character, length) = match escaped.as_bytes().first() {
            Some(b'n' | b'r') => ('\r', 1),
            Some(b't') => ('\t', 1),
            Some(b'b' | b'f') => (' ', 1),
            Some(b'/') => ('/', 1),
            Some(b'"') => ('"', 1),
            _ => unicode_escape(escaped).unwrap_or(('\\', 0)),
        };
        out.push(if character == '\n' { '\r' } else { character });
        rest = escaped.get(length..).unwrap_or_default();
    }
    out + rest
}

/// The character that `u0041`, or a pair of such escapes, stands for, and the length of its spelling.
fn unicode_escape(text: &str) -> Option<(char, usize)> {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix('u')?.get(..4)?, 16).ok();
    let high = unit(text)?;
    if let Some(character) = char::from_u32(high.into()) {
        return Some((character, 5));
    }
    let second = text.get(5..)?.trim_start_matches('\\');
    let character = char::decode_utf16([high, unit(second)?]).next()?.ok()?;
    Some((character, text.len() - second.len() + 5))
}

#[cfg(test)]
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
    fn files_from_windows_read_like_clean_ones() {
        let text = format!("\u{feff}first\r\n{}\r\n", token());
        let wide: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &wide] {
            assert_eq!(found(bytes), [(2, "github-token")]);
        }
    }
}
