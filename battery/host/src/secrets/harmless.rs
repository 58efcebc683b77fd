//! Tells what is plainly harmless in a value that the user gave. All else is private.

use std::path::Path;

use hallmark_core::scratch::PLACEHOLDER;

/// Values that many settings have, and words that every answer has.
const SETTINGS: &str = "true false none null auto default enabled disabled always never strict \
    stdio http https streamable localhost debug info warn warning error trace verbose quiet silent \
    production development test local json text yaml html markdown utf8 read write readonly only \
    name type content result message code data file path server tool tools port host user bearer basic \
    sqlite mysql postgres postgresql redis mongodb chromium chrome firefox webkit password token \
    serve start main stop exec shell";

/// For each letter, those that follow it in English words and their compounds.
const FOLLOWERS: [&str; 26] = [
    "bcdfghiklmnprstuvwxyz",
    "abeilorsuyj",
    "acehiklorstuyp",
    "abdegilmorsuvyp",
    "abcdefghilmnopqrstuvwxy",
    "aefilorstuy",
    "aeghilmnorsuy",
    "aeilmnortuy",
    "abcdefgklmnoprstvxz",
    "aeosu",
    "aeilnosd",
    "abcdefhiklmopstuvy",
    "abcemilnopsuy",
    "acdefghiklmnopstuvy",
    "abcdefgijklmnoprstuvwxy",
    "aehiloprstuy",
    "u",
    "abcdefgiklmnoprstuvwy",
    "acefhiklmnopqstuwy",
    "acefhilmoprstuwy",
    "abcdefgilmnprst",
    "aeio",
    "aehinorsl",
    "acehipt",
    "abcelimnopstw",
    "aeioz",
];

pub fn is_a_setting(word: &str) -> bool {
    SETTINGS.split(' ').any(|setting| setting.eq_ignore_ascii_case(word))
}

/// The runs of letters and digits in `text`.
pub fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|part: char| !part.is_alphanumeric()).filter(|run| !run.is_empty())
}

/// How many pairs of neighbouring letters in `word` are rare in English. Random letters have one in three.
fn rare_pairs(word: &str) -> usize {
    let is_rare = |[first, second]: &&[u8; 2]| {
        let followers = FOLLOWERS.get(usize::from(first.wrapping_sub(b'a')));
        !followers.is_some_and(|followers| followers.contains(char::from(*second)))
    };
    word.to_ascii_lowercase().as_bytes().array_windows().filter(is_rare).count()
}

/// Whether a run is a small number, or reads as a word or a name: `8080`, `python3`, `readOnly`.
pub fn is_wordlike(run: &str) -> bool {
    const SHORT: usize = 7;
    const LONGEST: usize = 20;
    let letters = run.trim_end_matches(|last: char| last.is_ascii_digit());
    if letters.is_empty() || run.len() <= 3 {
        return run.len() <= 5;
    }
    // Names are often two words joined, with a rare pair between them.
    let is_a_word = |word: &str| match word.chars().count() {
        ..=SHORT => true,
        length => length <= LONGEST && rare_pairs(word) <= 1 + length / 14,
    };
    let mut humps: Vec<&str> = letters.split(char::is_uppercase).collect();
    humps.retain(|hump| !hump.is_empty());
    let is_one_word = humps.is_empty() || !letters.chars().skip(1).any(char::is_uppercase);
    run.len() - letters.len() <= 2
        && letters.chars().all(char::is_alphabetic)
        && match is_one_word {
            true => is_a_word(letters),
            false => {
                humps.iter().all(|hump| hump.len() >= 2 && is_a_word(hump))
                    && rare_pairs(letters) <= humps.len()
                    && humps.len() * 4 <= letters.len()
            }
        }
}

/// Whether a run that is not wordlike is so unlike a name that it must be a key.
pub fn is_random(run: &str) -> bool {
    let classes =
        run.as_bytes().chunk_by(|one, next| one.is_ascii_digit() == next.is_ascii_digit());
    match (classes.count(), run.bytes().all(|byte| byte.is_ascii_digit())) {
        (_, true) => false,
        (1 | 2, _) => {
            run.is_ascii() && rare_pairs(run.trim_matches(|part: char| part.is_ascii_digit())) >= 3
        }
        _ => true,
    }
}

/// Whether nothing in `value` says anything about the user.
pub fn is_harmless(value: &str) -> bool {
    let is_plain = |run: &str| is_a_setting(run) || (run.len() <= 3 || run.parse::<u16>().is_ok());
    let is_a_flag =
        value.starts_with("--") && runs(value).all(is_wordlike) && !value.contains(['=', ' ']);
    let is_in_scratch = value.contains(PLACEHOLDER)
        && runs(value).all(is_wordlike)
        && !value.contains(['=', '@', ' ']);
    let has_odd_signs =
        value.len() >= 6 && value.contains(['!', '#', '$', '%', '^', '*', '@', '~', '+']);
    let pieces =
        runs(value).filter(|run| !is_a_setting(run) && run.parse::<u16>().is_err()).count();
    is_a_flag
        || is_in_scratch
        || (runs(value).all(is_plain)
            && pieces <= 2
            && value.len() <= 40
            && !has_odd_signs
            && runs(value).count() <= 7)
}

/// `value` without the paths in it that exist. A path's place is no secret from the server's user,
/// and commands are useless without it.
pub fn without_paths(value: &str, directory: &Path) -> String {
    if directory.join(value).exists() {
        return String::new();
    }
    let mut rest = value.to_owned();
    let parts = value.split(|part: char| part.is_whitespace() || "\"'=,;:?&|<>()".contains(part));
    for part in [value].into_iter().chain(parts).filter(|part| part.contains(['/', '.'])) {
        let existing = Path::new(part).ancestors().find(|path| directory.join(path).exists());
        if let Some(existing) = existing.and_then(Path::to_str).filter(|path| path.len() > 3) {
            rest = rest.replace(existing, " ");
        }
    }
    rest
}
