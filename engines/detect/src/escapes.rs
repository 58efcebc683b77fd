//! Decodes JSON escapes, however often they were nested.

/// So many bytes are searched and copied at once, and the surplus is taken back.
const CHUNK: usize = 64;

/// A run of backslashes is followed back this far.
const LONGEST_RUN: usize = 1 << 10;

/// Decodes JSON escapes. An escaped line feed becomes a carriage return, so that lines keep their numbers.
pub fn unescape(text: &str) -> String {
    let mut out = Vec::with_capacity(text.len() + CHUNK);
    append(text.as_bytes(), &mut out);
    String::from_utf8(out).unwrap_or_default()
}

/// A bit for each backslash. It has no branch, so that many bytes are compared at once.
fn backslashes(chunk: &[u8; CHUNK]) -> u64 {
    let flags = chunk.map(|byte| u8::from(byte == b'\\'));
    // The product has the lowest bit of each of eight bytes in its highest byte.
    let gathered =
        |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |bits, eight| bits << 8 | gathered(eight))
}

fn past_backslashes(mut bytes: &[u8]) -> &[u8] {
    while let [b'\\', rest @ ..] = bytes {
        bytes = rest;
    }
    bytes
}

/// What stands for each byte after a backslash, or 0.
#[expect(clippy::indexing_slicing, reason = "it is evaluated when the crate is compiled")]
const SHORT: [u8; 256] = {
    let mut all = [0; 256];
    (all[b'n' as usize], all[b'r' as usize], all[b't' as usize]) = (b'\r', b'\r', b'\t');
    (all[b'b' as usize], all[b'f' as usize]) = (b' ', b' ');
    (all[b'/' as usize], all[b'"' as usize]) = (b'/', b'"');
    all
};

pub fn append(mut rest: &[u8], out: &mut Vec<u8>) {
    while !rest.is_empty() {
        rest = append_escape(append_short(rest, out), out);
        // Text outside ASCII is often escaped throughout, and has nothing to gain from chunks.
        while rest.starts_with(br"\u") {
            rest = append_escape(rest, out);
        }
    }
}

/// Decodes up to the first escape that is not a short one, or to near the end. Returns what is left.
fn append_short<'a>(mut rest: &'a [u8], out: &mut Vec<u8>) -> &'a [u8] {
    // An escape may end with the first byte of the next chunk. The chunks keep their places all
    // the same, so that the processor can search one while it decodes the one before.
    let mut done = 0;
    while let Some((window, chunk)) = rest.first_chunk::<{ 2 * CHUNK }>().zip(rest.first_chunk()) {
        let mut copy = |from: usize, to: usize, last: Option<u8>| {
            let length = out.len() + to - from;
            out.extend_from_slice(window.get(from..from + CHUNK).unwrap_or_default());
            out.truncate(length);
            if let Some(byte) = last {
                out.push(byte);
            }
        };
        let mut bits = backslashes(chunk);
        while bits != 0 {
            let start = bits.trailing_zeros() as usize;
            let end = start + (bits >> start).trailing_ones() as usize;
            let Some(byte) = window.get(end).and_then(short) else {
                copy(done, start, None);
                return rest.get(start..).unwrap_or_default();
            };
            copy(done, start, Some(byte));
            // The sum carries through the lowest run of bits, and so clears it.
            (bits, done) = (bits & bits.wrapping_add(1 << start), end + 1);
        }
        copy(done.min(CHUNK), CHUNK, None);
        (rest, done) = (rest.get(CHUNK..).unwrap_or_default(), done.saturating_sub(CHUNK));
    }
    rest.get(done..).unwrap_or_default()
}

/// Decodes up to the end of the first escape of any kind. Returns what is left.
fn append_escape<'a>(rest: &'a [u8], out: &mut Vec<u8>) -> &'a [u8] {
    let (plain, rest) = rest.split_at(rest.iter().take_while(|byte| **byte != b'\\').count());
    out.extend_from_slice(plain);
    if rest.is_empty() {
        return rest;
    }
    let rest = past_backslashes(rest);
    let short = rest.split_first().and_then(|(next, after)| Some((short(next)?.into(), after)));
    let (character, after) = short.or_else(|| unicode(rest)).unwrap_or(('\\', rest));
    let character = if character == '\n' { '\r' } else { character };
    out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
    after
}

fn short(next: &u8) -> Option<u8> {
    SHORT.get(usize::from(*next)).copied().filter(|byte| *byte != 0)
}

fn unit(bytes: &[u8]) -> Option<(u16, &[u8])> {
    let (digits, rest) = bytes.strip_prefix(b"u")?.split_first_chunk::<4>()?;
    let value = digits
        .iter()
        .try_fold(0, |value, digit| Some(value << 4 | char::from(*digit).to_digit(16)? as u16))?;
    Some((value, rest))
}

/// The character that `u0041`, or a pair of such escapes, stands for, and what follows it.
fn unicode(bytes: &[u8]) -> Option<(char, &[u8])> {
    let (high, rest) = unit(bytes)?;
    if let Some(character) = char::from_u32(high.into()) {
        return Some((character, rest));
    }
    let (low, rest) = unit(past_backslashes(rest))?;
    Some((char::decode_utf16([high, low]).next()?.ok()?, rest))
}

/// How much of `bytes` can be decoded before more has come: it ends inside no escape or character.
pub fn whole_part(bytes: &[u8]) -> usize {
    let run_start = |end: usize| {
        let before = bytes.iter().take(end).rev().take(LONGEST_RUN);
        end - before.take_while(|byte| **byte == b'\\').count()
    };
    let from_the_end = |test: fn(&u8) -> bool, within| {
        bytes.iter().rev().take(within).position(test).map(|back| bytes.len() - 1 - back)
    };
    let Some(last) = from_the_end(|byte| *byte == b'\\', 6).map(run_start) else {
        return from_the_end(|byte| *byte >= 0xC0, 3).unwrap_or(bytes.len());
    };
    let is_first_half =
        |start: &usize| matches!(bytes.get(start + 1..).and_then(unit), Some((0xD800..0xDC00, _)));
    last.checked_sub(6)
        .filter(|start| bytes.get(*start) == Some(&b'\\'))
        .filter(is_first_half)
        .map_or(last, run_start)
}

#[cfg(test)]
#[expect(clippy::string_slice, reason = "a test may panic")]
mod tests {
    use proptest::prelude::*;
    use proptest::string::string_regex;
    use proptest::test_runner::TestRunner;
    use regex_automata::meta::Regex;

    use super::*;

    fn plainly(text: &str, escape: &Regex) -> String {
        let (mut out, mut done) = (String::new(), 0);
        for found in escape.find_iter(text) {
            let spelt = text[found.range()].replace('\\', "");
            let units =
                spelt.split('u').skip(1).map(|digits| u16::from_str_radix(digits, 16).unwrap());
            out += &text[done..found.start()];
            out += &match spelt.as_str() {
                "n" | "r" | "u000a" | "u000A" => "\r".into(),
                "t" => "\t".into(),
                "b" | "f" => " ".into(),
                "" => "\\".into(),
                "/" | "\"" => spelt.clone(),
                _ => String::from_utf16(&Vec::from_iter(units)).unwrap(),
            };
            done = found.end();
        }
        out + &text[done..]
    }

    #[test]
    fn decoding_in_chunks_and_in_two_parts_agrees_with_the_plain_way() {
        let escape = Regex::new(r#"\\+(?:[nrtbf/"]|ud[89ab][0-9a-f]{2}\\*ud[c-f][0-9a-f]{2}|u(?:[0-9a-cef][0-9a-f]|d[0-7])[0-9a-f]{2})?"#).unwrap();
        let texts = string_regex(r#"(\\{1,4}([nrtbf/"x]|u00[04][1a]|ud83d|ude00|ud83d\\{1,2}ude00|u1)|[a-z\]é😀 ]{0,20}|[a-z]{60,70}|\\{60,70}n|(\\{1,2}[n"]){9}){0,16}"#).unwrap();
        let agrees = |text: String| {
            let due = plainly(&text, &escape);
            for end in 0..=text.len() {
                let (first, second) = text.as_bytes().split_at(whole_part(&text.as_bytes()[..end]));
                let mut out = Vec::new();
                append(first, &mut out);
                prop_assert!(str::from_utf8(&out).is_ok());
                append(second, &mut out);
                prop_assert_eq!(str::from_utf8(&out).unwrap(), &due, "{}", end);
            }
            Ok(())
        };
        TestRunner::deterministic().run(&texts, agrees).unwrap();
    }
}
