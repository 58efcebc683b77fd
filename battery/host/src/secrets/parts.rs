//! Takes a value that the user gave apart, and says how private each part is.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use hallmark_core::regex;
use hallmark_core::scratch::PLACEHOLDER;
use hallmark_detect::{find_secrets, unescape};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::harmless::{is_a_setting, is_harmless, is_random, is_wordlike, runs, without_paths};
use super::names::{is_identifier_name, is_secret_name};
use crate::sandbox::runtimes::is_code;

/// A shorter value would be found in any text.
pub const SHORTEST: usize = 4;

/// From the least private to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Privacy {
    /// Ordinary words, which Hallmark's own sentences and the tools' names may have too. It is
    /// taken out of what the server says.
    Wording,
    /// It is taken out of everything. A server may well repeat it.
    Private,
    /// It looks like a key, and is named like an id. A server that repeats it gets a warning.
    Suspect,
    /// A server that repeats it has leaked it.
    Credential,
}

/// The name under which a positional argument is given.
pub const POSITIONAL: &str = "an argument";

/// Each part of `value` that is not plainly harmless. Paths start at `directory`.
pub fn of(name: &str, value: &str, directory: &Path) -> Vec<(String, Privacy)> {
    let mut parts = credentials(name, value);
    let rest = without_paths(value, directory);
    if parts.is_empty() && (is_harmless(value) || is_harmless(rest.trim())) {
        return parts;
    }
    parts.extend(tokens(name, &rest, rest.len() < value.len()));
    // The words of a script, a module or a misspelt file's name are what an error is about.
    let is_a_file = name == POSITIONAL
        && !value.contains([':', '@', '='])
        && (value.contains('/') || is_code(Path::new(value)));
    let is_a_command = is_a_file || name == "-m" || (name == "-c" && value.contains(' '));
    if !parts.is_empty() {
        parts.push((value.to_owned(), Privacy::Private));
    } else if !is_a_command {
        parts.push((value.to_owned(), Privacy::Wording));
    }
    let words = runs(&rest)
        .filter(|run| !is_a_command && !is_a_setting(run) && run.parse::<u16>().is_err());
    parts.extend(words.map(|word| (word.to_owned(), Privacy::Wording)));
    let secret = parts.iter().filter(|(_, privacy)| *privacy > Privacy::Private);
    let encoded: Vec<_> = secret.flat_map(encodings).collect();
    parts.extend(encoded);
    parts.retain(|(part, _)| part.len() >= SHORTEST);
    parts
}

/// The parts that their name or their place shows to be credentials.
fn credentials(name: &str, value: &str) -> Vec<(String, Privacy)> {
    let named_pattern =
        regex!(r#"(?:(--[A-Za-z0-9_-]+)\s+|([A-Za-z][A-Za-z0-9_.-]*)\\?["']?\s*[=:]\s*)"#);
    let value_pattern = regex!(
        r#"^(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|\{([^}]*)\}|(?:(?i:bearer|basic|token) +)?([^\s;&"']+))"#,
    );
    let placed_pattern = regex!(
        r#"(?:^|//|[\s"'=])[^\s:/@"'=]*:([^/\s][^\s]*)@[A-Za-z0-9\[(/]|(?i:bearer) +([^\s"']+)"#,
    );
    let first_group =
        |found: regex::Captures| Some(found.iter().skip(1).flatten().next()?.as_str().to_owned());
    let mut found: Vec<String> =
        placed_pattern.captures_iter(value).filter_map(first_group).collect();
    for named in named_pattern.captures_iter(value) {
        let after = named.get(0).and_then(|whole| value.get(whole.end()..)).unwrap_or_default();
        if first_group(named).is_some_and(|name| is_secret_name(&name)) {
            found.extend(value_pattern.captures(after).and_then(first_group));
        }
    }
    let hits = find_secrets(value).into_iter();
    found.extend(hits.filter_map(|hit| Some(value.get(hit.span)?.to_owned())));
    let is_a_place =
        value.contains(PLACEHOLDER) || (value.starts_with('/') && Path::new(value).exists());
    found.extend((is_secret_name(name) && !is_a_place).then(|| value.to_owned()));
    let is_a_login = matches!(name, "-u" | "--user" | "--login" | "--basic");
    let login = value.split_once(':').filter(|_| is_a_login);
    found.extend(login.map(|(_, password)| password.to_owned()));
    // A shell is to fill such a one in.
    let variable_pattern = regex!(r"^\$(?:\{.*\}|[A-Z_][A-Z0-9_]*|[0-9])$");
    found.retain(|part| {
        let is_a_constant = ["true", "false", "none", "null"].contains(&&*part.to_lowercase());
        !(is_a_constant || (name == "-c" && variable_pattern.is_match(part)))
    });
    found.into_iter().map(|part| (part, Privacy::Credential)).collect()
}

/// The parts that do not read as words. `is_a_path` says that they were the end of one.
fn tokens(name: &str, value: &str, is_a_path: bool) -> Vec<(String, Privacy)> {
    let token_pattern = regex!(
        r#"(?:(?<label>[A-Za-z][A-Za-z_ -]*)["']?\s*[=:]\s*["']?|(?<before>[/@]))?(?<token>[^\s"'`=:;,&?/@(){}\[\]<>|\\]+)"#,
    );
    let token = |found: regex::Captures| {
        let token = found.name("token")?.as_str();
        let odd = || runs(token).filter(|run| !is_wordlike(run));
        let has = |class: fn(char) -> bool| odd().any(|run| run.contains(class));
        let is_random = odd().map(str::len).sum::<usize>() >= 8 && odd().any(is_random);
        let is_mixed = has(char::is_lowercase) && has(char::is_uppercase) && has(char::is_numeric);
        let is_a_place = found.name("before").is_some() && (value.contains("://") || is_a_path);
        let label = found.name("label").map_or(name, |label| label.as_str());
        let has_odd_signs = token.len() >= 6
            && token.contains(['!', '#', '%', '^', '*'])
            && token.contains(char::is_alphanumeric)
            && !value.contains(' ');
        let privacy = match (is_random, is_a_place || is_identifier_name(label)) {
            (true, false) => Privacy::Credential,
            (true, true) if is_mixed => Privacy::Suspect,
            _ if has_odd_signs || odd().next().is_some() => Privacy::Private,
            _ => return None,
        };
        Some((token.to_owned(), privacy))
    };
    token_pattern.captures_iter(value).filter_map(token).collect()
}

/// The other ways in which a server may spell a part: decoded, in a URL, and in base64.
fn encodings((part, privacy): &(String, Privacy)) -> Vec<(String, Privacy)> {
    let mut all = vec![
        percent_decode_str(part).decode_utf8_lossy().into_owned(),
        unescape(part).to_string(),
        utf8_percent_encode(part, NON_ALPHANUMERIC).to_string(),
    ];
    // Whatever goes before it, it begins at one of three places in a group of bytes.
    let from = |skipped: usize| {
        part.as_bytes().get(skipped..).unwrap_or_default().as_chunks::<3>().0.as_flattened()
    };
    let in_base64 = (0..3).map(|skipped| BASE64_STANDARD_NO_PAD.encode(from(skipped)));
    all.extend(in_base64.filter(|text| text.len() >= 8));
    all.into_iter().filter(|other| other != part).map(|other| (other, *privacy)).collect()
}
