//! Characters that a model reads and a person does not see.

use crate::Hit;

/// This many in a row can spell a message; fewer are usually debris from copying text.
const MESSAGE_LENGTH: usize = 8;

const BLACK_FLAG: char = '\u{1F3F4}';
const CANCEL_TAG: char = '\u{E007F}';

fn kind_of(character: char) -> Option<&'static str> {
    match character {
        '\t' | '\n' | '\r' => None,
        '\u{E0000}'..='\u{E007F}' => Some("tag-characters"),
        '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}' => Some("bidirectional-control"),
        '\u{AD}'
        | '\u{34F}'
        | '\u{61C}'
        | '\u{115F}'
        | '\u{1160}'
        | '\u{180E}'
        | '\u{200B}'..='\u{200F}'
        | '\u{2060}'..='\u{2064}'
        | '\u{3164}'
        | '\u{FE00}'..='\u{FE0F}'
        | '\u{FEFF}'
        | '\u{FFA0}'
        | '\u{E0100}'..='\u{E01EF}' => Some("zero-width-characters"),
        _ if character.is_control() => Some("control-characters"),
        _ => None,
    }
}

/// Whether `character` shows nothing by itself, or commands a terminal. Tab and line ends do not count.
pub fn is_invisible(character: char) -> bool {
    kind_of(character).is_some()
}

/// Every run of invisible characters in `text`, but for those that emoji and scripts need.
pub fn find_invisible(text: &str) -> Vec<Hit> {
    let (mut hits, mut end) = (Vec::new(), 0);
    while let Some(start) = next_invisible(text, end) {
        let (head, rest) = text.split_at_checked(start).unwrap_or_default();
        let run: Vec<char> =
            rest.chars().take_while(|character| is_invisible(*character)).collect();
        end = start + run.iter().map(|character| character.len_utf8()).sum::<usize>();
        let (before, after) =
            (head.chars().next_back(), text.get(end..).and_then(|tail| tail.chars().next()));
        if is_typography(before, &run, after) {
            continue;
        }
        let hides = |character: &char| {
            matches!(character, '\u{E0000}'..='\u{E007F}' | '\u{202D}' | '\u{202E}' | '\u{1B}')
        };
        let worst = run.iter().find(|character| hides(character));
        let kind =
            worst.or(run.first()).and_then(|character| kind_of(*character)).unwrap_or_default();
        hits.push(Hit {
            kind,
            span: start..end,
            certain: worst.is_some() || run.len() >= MESSAGE_LENGTH,
        });
    }
    hits
}

/// Whether an invisible character can start with it. It has no branch, so that many bytes are
/// tested at once.
fn is_suspect(byte: u8) -> bool {
    ((byte < b' ') & (byte != b'\t') & (byte != b'\n') & (byte != b'\r'))
        | (byte == 0x7F)
        | (byte == 0xC2)
        | (byte == 0xCD)
        | (byte == 0xD8)
        | (byte & 0xFC == 0xE0)
        | (byte >= 0xEF)
}

/// A cheaper test, which most text fails: whether it is neither printable ASCII nor a line's end.
fn is_unusual(byte: u8) -> bool {
    (byte.wrapping_add(1).cast_signed() <= 0x20) & (byte != b'\n') & (byte != b'\r')
}

fn has_any<const N: usize>(chunk: &[u8; N], test: impl Fn(u8) -> bool) -> bool {
    chunk.iter().fold(0, |any, byte| any | u8::from(test(*byte))) != 0
}

fn next_invisible(text: &str, from: usize) -> Option<usize> {
    const CHUNK: usize = 64;
    let (chunks, tail) = text.as_bytes().get(from..)?.as_chunks::<CHUNK>();
    let within = |number: usize, chunk: &[u8]| {
        let places = (from + number * CHUNK..).zip(chunk).filter(|(_, byte)| is_suspect(**byte));
        places
            .map(|(place, _)| place)
            .find(|place| text.get(*place..).is_some_and(|rest| rest.starts_with(is_invisible)))
    };
    let has_a_suspect = |(_, chunk): &(usize, &[u8; CHUNK])| {
        has_any(chunk, is_unusual) && has_any(chunk, is_suspect)
    };
    let mut suspects = chunks.iter().enumerate().filter(has_a_suspect);
    suspects
        .find_map(|(number, chunk)| within(number, chunk))
        .or_else(|| within(chunks.len(), tail))
}

/// Joiners, selectors and direction marks beside non-ASCII text, and the tags of a regional flag.
fn is_typography(before: Option<char>, run: &[char], after: Option<char>) -> bool {
    if let (Some(BLACK_FLAG), [region @ .., CANCEL_TAG]) = (before, run) {
        return region.len() <= 6
            && region.iter().all(|tag| matches!(tag, '\u{E0030}'..='\u{E007A}'));
    }
    let shapes = |character: &char| matches!(character, '\u{61C}' | '\u{200B}'..='\u{200F}' | '\u{2066}'..='\u{2069}' | '\u{FE00}'..='\u{FE0F}' | '\u{E0100}'..='\u{E01EF}');
    run.len() <= 2
        && run.iter().all(shapes)
        && [before, after].iter().flatten().any(|beside| !beside.is_ascii())
}

#[cfg(test)]
#[expect(clippy::string_slice, reason = "a test may panic")]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<(&'static str, bool)> {
        find_invisible(text).iter().map(|hit| (hit.kind, hit.certain)).collect()
    }

    #[test]
    fn what_can_hide_text_is_certain_and_debris_is_not() {
        assert_eq!(found("add\u{200B}\u{E0068}\u{E0069}"), [("tag-characters", true)]);
        assert_eq!(found("a\u{202E}b"), [("bidirectional-control", true)]);
        assert_eq!(found("a\u{1B}[8mb"), [("control-characters", true)]);
        assert_eq!(
            found(&format!("é{}", "\u{200C}\u{200D}".repeat(4))),
            [("zero-width-characters", true)]
        );
        assert_eq!(found("a\u{200B}b"), [("zero-width-characters", false)]);
        assert_eq!(find_invisible("é a\u{200B}b")[0].span, 4..7);
    }

    #[test]
    fn every_invisible_character_starts_with_a_suspect_byte() {
        for character in ('\0'..=char::MAX).filter(|character| is_invisible(*character)) {
            let first = character.to_string().as_bytes()[0];
            assert!(is_unusual(first) && is_suspect(first), "{character:?}");
        }
    }

    #[test]
    fn skipping_ahead_agrees_with_looking_at_each_character() {
        let texts = proptest::string::string_regex(
            r"([ -~\t\né€😀]{0,70}[\p{Cc}\p{Cf}\u{34F}\u{3164}\u{FE0F}]){0,4}",
        )
        .unwrap();
        let agrees = |text: String| {
            for (from, _) in text.char_indices() {
                assert_eq!(
                    next_invisible(&text, from),
                    text[from..].find(is_invisible).map(|place| from + place)
                );
            }
            Ok(())
        };
        proptest::test_runner::TestRunner::deterministic().run(&texts, agrees).unwrap();
    }

    #[test]
    fn emoji_and_scripts_are_left_alone() {
        let wales = "\u{1F3F4}\u{E0067}\u{E0062}\u{E0077}\u{E006C}\u{E0073}\u{E007F}";
        for text in [
            "👩\u{200D}💻 ⚠\u{FE0F} 1\u{FE0F}\u{20E3} ❤\u{FE0F}\u{200D}🔥",
            "می\u{200C}خواهم",
            "a\tb\r\n",
            wales,
        ] {
            assert_eq!(found(text), [], "{text}");
        }
        assert_eq!(
            found(&format!("\u{1F3F4}{}\u{E007F}", "\u{E0067}".repeat(20))),
            [("tag-characters", true)]
        );
    }
}
