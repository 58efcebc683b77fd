//! The server's own source, which has the names that its errors leave out.
//!
//! "Cannot read properties of undefined (reading 'map')" does not say what was undefined. The
//! code says `data.web.results.map`.

use std::sync::OnceLock;

use hallmark_core::regex;

use crate::answers::values::is_unwelcome;

const MAX_NAMES: usize = 300;

/// So many bytes before a message are taken for the test that leads to it.
const BEFORE: usize = 500;

#[derive(Default)]
pub struct Code {
    text: String,
    read_of_answers: OnceLock<Vec<String>>,
}

fn distinct<T: PartialEq>(all: impl Iterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in all {
        if kept.len() == MAX_NAMES {
            break;
        }
        kept.extend((!kept.contains(&item)).then_some(item));
    }
    kept
}

/// The names of the members that `text` reads, in JavaScript or in Python.
fn members(text: &str) -> impl Iterator<Item = &str> {
    let member_pattern = regex!(
        r#"(?-u)\.get\(\s*["'](\w+)["']|\[["'](\w+)["']\]|["'](\w+)["'] (?:not )?in |\.([A-Za-z_]\w*\(?)"#
    );
    let names = member_pattern
        .captures_iter(text)
        .filter_map(|found| found.iter().skip(1).flatten().next());
    names.map(|name| name.as_str()).filter(|name| !name.ends_with('(') && !is_unwelcome(name))
}

impl Code {
    pub fn new(text: String) -> Self {
        Self { text, read_of_answers: OnceLock::new() }
    }

    fn before(&self, at: usize, length: usize) -> &str {
        self.text
            .get(self.text.ceil_char_boundary(at.saturating_sub(length))..at)
            .unwrap_or_default()
    }

    /// The names of all that `used` is read of, each after the name that it is itself read of.
    pub(super) fn holders(&self, used: &str) -> Vec<(Option<&str>, &str)> {
        let chain_pattern = regex!(
            r"(?-u)(?:(\w+)(?:[[:punct:]]{1,8}|[[:punct:]]{0,4}\.get\([[:punct:]]))?\b(\w+)(?:[\x22']?[\])])?[?!]?$"
        );
        let access =
            if used.parse::<u8>().is_ok() { format!("[{used}]") } else { format!(".{used}") };
        let chains = self.text.match_indices(&access).filter_map(|(at, _)| {
            let next = self.text.get(at + access.len()..)?.chars().next();
            let whole = !next.is_some_and(|next| next.is_alphanumeric() || next == '_');
            let found = chain_pattern.captures(self.before(at, 64).trim_end()).filter(|_| whole)?;
            Some((found.get(1).map(|outer| outer.as_str()), found.get(2)?.as_str()))
        });
        distinct(chains.filter(|(_, name)| name.len() > 1 && !is_unwelcome(name)))
    }

    /// The members that are read of whatever is named like an answer.
    pub(super) fn read_of_answers(&self) -> &[String] {
        self.read_of_answers.get_or_init(|| {
            let chain_pattern = regex!(
                r#"(?i-u)(?:data|response|result|json|body|payload|\bres|\bresp)((?:\??\.get\(\s*["']\w+["']|\??\.\w+\(?|\[["']\w+["']\])+)"#
            );
            let chains = chain_pattern.captures_iter(&self.text).filter_map(|found| found.get(1));
            distinct(chains.flat_map(|chain| members(chain.as_str())).map(str::to_owned))
        })
    }

    /// The code just before each place at which `message` may be raised.
    fn tests_before(&self, message: &str) -> Vec<&str> {
        let words: Vec<&str> = message.split([' ', '\n']).take(24).collect();
        // The longest run of its words that stands in the code. The rest may have been filled in.
        let runs = (2..=6).rev().flat_map(|length| words.windows(length)).map(|run| run.join(" "));
        let places =
            |run: String| Vec::from_iter(self.text.match_indices(&run).take(6).map(|(at, _)| at));
        let places =
            runs.filter(|run| run.len() > 9).map(places).filter(|places| !places.is_empty());
        places.take(3).flatten().map(|at| self.before(at, BEFORE)).collect()
    }

    /// Each name in those tests of which a member is read, with that member.
    pub(super) fn chains_before(&self, message: &str) -> Vec<(&str, &str)> {
        let chain_pattern = regex!(r"(?-u)\b[A-Za-z_]\w*(?:\??\.[A-Za-z_]\w*)+");
        let chains =
            self.tests_before(message).into_iter().flat_map(|test| chain_pattern.find_iter(test));
        let pairs = chains.flat_map(|chain| {
            let names = chain.as_str().split(['?', '.']).filter(|name| !name.is_empty());
            names.clone().zip(names.skip(1))
        });
        distinct(pairs.filter(|(outer, name)| {
            !is_unwelcome(outer) && !is_unwelcome(name) && *name != "length"
        }))
    }

    /// The members that are read just before `message` is raised, and the values that they are compared with.
    pub(super) fn tested_before(&self, message: &str) -> (Vec<&str>, Vec<(&str, &str)>) {
        let comparison_pattern = regex!(
            r#"(?-u)(\w+)[[:punct:]]{0,3}\s*[!=]==?\s*(["'][\w -]{1,30}["']|[0-9]+|true|True)"#
        );
        let tests = self.tests_before(message);
        let compared = tests.iter().flat_map(|test| comparison_pattern.captures_iter(test));
        let compared = compared.map(|found| found.extract().1).map(|[name, value]| (name, value));
        (distinct(tests.iter().flat_map(|test| members(test))), distinct(compared))
    }
}
