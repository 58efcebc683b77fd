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
    let mut hits = Vec::new();
    let mut characters = text.char_indices().peekable();
    let mut before = None;
    while let Some((start, first)) = characters.next() {
        let Some(mut kind) = kind_of(first) else {
            before = Some(first);
            continue;
        };
        let mut run = vec![first];
        while let Some((_, next)) = characters.next_if(|(_, next)| is_invisible(*next)) {
            run.push(next);
        }
        let after = characters.peek().map(|(_, next)| *next);
        if is_typography(before, &run, after) {
            continue;
        }
        let hides = |character: &char| {
            matches!(character, '\u{E0000}'..='\u{E007F}' | '\u{202D}' | '\u{202E}' | '\u{1B}')
        };
        let worst = run.iter().find(|character| hides(character));
        kind = worst.and_then(|character| kind_of(*character)).unwrap_or(kind);
        let end = start + run.iter().map(|character| character.len_utf8()).sum::<usize>();
        hits.push(Hit {
            kind,
            span: start..end,
            certain: worst.is_some() || run.len() >= MESSAGE_LENGTH,
        });
    }
    hits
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
