//! Values that the server has given or taken, and how well each suits a parameter.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use hallmark_core::candidate::Candidate;
use hallmark_core::json::is_same;
use hallmark_core::scratch::PLACEHOLDER;
use serde_json::Value;

/// So many values are kept in all, and under one name in one place.
const MAX_ENTRIES: usize = 1_500;
const MAX_ALIKE: usize = 6;

/// From this affinity on, a value is probably what the parameter means.
const STRONG: i32 = 4;

/// These say that a value picks something out, and not what kind of thing.
const IDENTIFYING: [&str; 9] =
    ["id", "name", "key", "title", "uuid", "handle", "slug", "label", "identifier"];

pub fn is_identifying(word: &str) -> bool {
    IDENTIFYING.contains(&word)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// It was there from the start, as a resource or in the server's arguments.
    Start,
    /// The call of this number took or returned it.
    Call(usize),
    /// Another tool's schema gives it as an example. Nothing says that it exists.
    Mention,
}

/// What is known of a parameter, all in words.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wanted {
    pub name: Vec<String>,
    /// Of its tool's name, and of the members around it.
    pub context: Vec<String>,
    pub description: Vec<String>,
    pub is_path: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Matching,
    Mentioned,
    Possible,
}

/// The places of the entries that suit a parameter. Each draw of it asks again.
type Rankings = BTreeMap<Fit, BTreeMap<Wanted, Vec<usize>>>;

#[derive(Debug, Default)]
pub struct ValuePool {
    entries: Arc<Vec<(Candidate, Source)>>,
    rankings: Mutex<Rankings>,
}

impl Clone for ValuePool {
    fn clone(&self) -> Self {
        Self { entries: self.entries.clone(), rankings: Mutex::default() }
    }
}

impl ValuePool {
    pub fn of(candidates: impl IntoIterator<Item = Candidate>, source: Source) -> Self {
        let mut pool = Self::default();
        pool.gather(candidates, source);
        pool
    }

    #[expect(clippy::len_without_is_empty, reason = "it is only ever counted")]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn holds(&self, value: &Value) -> bool {
        let mut real = self.entries.iter().filter(|(_, source)| *source != Source::Mention);
        real.any(|(candidate, _)| candidate.value == *value)
    }

    pub fn gather(&mut self, candidates: impl IntoIterator<Item = Candidate>, source: Source) {
        for candidate in candidates {
            let is_mention = source == Source::Mention;
            let alike = self.entries.iter().filter(|(known, from)| {
                known.name == candidate.name
                    && (*from == Source::Mention) == is_mention
                    && (is_mention || known.context == candidate.context)
            });
            let alike: Vec<&Value> = alike.map(|(known, _)| &known.value).collect();
            let room = if is_mention { MAX_ENTRIES / 3 } else { MAX_ENTRIES };
            if self.len() < room && alike.len() < MAX_ALIKE && !alike.contains(&&candidate.value) {
                self.entries_mut().push((candidate, source));
            }
        }
    }

    fn entries_mut(&mut self) -> &mut Vec<(Candidate, Source)> {
        self.rankings = Mutex::default();
        Arc::make_mut(&mut self.entries)
    }

    /// Forgets what the calls from this number on have given.
    pub fn forget_from(&mut self, number: usize) {
        self.entries_mut()
            .retain(|(_, source)| !matches!(source, Source::Call(call) if *call >= number));
    }

    /// The values that `wanted` probably means, the best first.
    pub fn matching(&self, wanted: &Wanted) -> Vec<&Value> {
        self.ranked(wanted, Fit::Matching)
    }

    /// Examples for a parameter of the same name.
    pub fn mentioned(&self, wanted: &Wanted) -> Vec<&Value> {
        self.ranked(wanted, Fit::Mentioned)
    }

    /// Those that it might mean, for when nothing else has worked.
    pub fn possible(&self, wanted: &Wanted) -> Vec<&Value> {
        self.ranked(wanted, Fit::Possible)
    }

    /// The first call that gave `value` as something that `wanted` could mean.
    pub fn producer(&self, wanted: &Wanted, value: &Value) -> Option<usize> {
        let producers = self.entries.iter().filter_map(|(candidate, source)| match source {
            Source::Call(number) if is_same(&candidate.value, value) => {
                let affinity = affinity(wanted, candidate).min(STRONG);
                (affinity > 1 || candidate.is_opaque()).then_some((-affinity, *number))
            }
            _ => None,
        });
        producers.min().map(|(_, number)| number)
    }

    fn ranked(&self, wanted: &Wanted, fit: Fit) -> Vec<&Value> {
        /// A recursive schema has parameters without end.
        const REMEMBERED: usize = 1_000;
        let mut rankings = self.rankings.lock().unwrap_or_else(PoisonError::into_inner);
        let known = rankings.entry(fit).or_default();
        if !known.contains_key(wanted) {
            if known.len() >= REMEMBERED {
                known.clear();
            }
            known.insert(wanted.clone(), self.rank(wanted, fit));
        }
        known.get(wanted).into_iter().flatten().filter_map(|place| self.value(*place)).collect()
    }

    fn value(&self, place: usize) -> Option<&Value> {
        self.entries.get(place).map(|(candidate, _)| &candidate.value)
    }

    fn rank(&self, wanted: &Wanted, fit: Fit) -> Vec<usize> {
        let scored = |(place, (candidate, source)): (usize, &(Candidate, Source))| {
            let affinity = affinity(wanted, candidate);
            let found = match source {
                _ if affinity < STRONG => Fit::Possible,
                Source::Mention => Fit::Mentioned,
                _ => Fit::Matching,
            };
            (affinity > 0 && found == fit).then_some((-affinity, place))
        };
        let mut scored = Vec::from_iter(self.entries.iter().enumerate().filter_map(scored));
        scored.sort_unstable();
        let mut places = Vec::new();
        for (_, place) in scored {
            let is_other = |known: &usize| self.value(*known) != self.value(place);
            if places.len() < 2 * MAX_ALIKE && places.iter().all(is_other) {
                places.push(place);
            }
        }
        places
    }
}

fn affinity(wanted: &Wanted, candidate: &Candidate) -> i32 {
    let Some((head, qualifiers)) = wanted.name.split_last() else { return 0 };
    let label = candidate.name.last();
    let is_about =
        |word: &String| candidate.name.contains(word) || candidate.context.contains(word);
    let picks_out = label.is_none_or(|label| is_identifying(label));
    let is_in_scratch = candidate.value.as_str().is_some_and(|text| text.starts_with(PLACEHOLDER));
    let is_described = label.is_some_and(|label| wanted.description.contains(label));
    let by_name = if label == Some(head) {
        4 + 2 * i32::from(wanted.name == candidate.name && !is_identifying(head))
    } else if (picks_out && is_about(head)) || (wanted.is_path && is_in_scratch) {
        // `sheet` takes a `sheet_name`, and the `name` of one of the `sheets`.
        4
    } else if is_identifying(head) && label.is_some_and(|label| qualifiers.contains(label)) {
        // And `sheet_name` takes a `sheet`.
        2
    } else if is_described {
        2 + i32::from(picks_out)
    } else if picks_out || candidate.is_opaque() {
        return 1 + i32::from(qualifiers.iter().chain(&wanted.context).any(is_about));
    } else {
        return 0;
    };
    let by_kind = match qualifiers {
        [] => 0,
        _ if qualifiers.iter().any(is_about) => 3,
        _ => -1,
    };
    let is_topic = |word: &&String| word.len() > 2 && *word != head && !is_identifying(word);
    let topics =
        |words: &[String]| words.iter().filter(is_topic).filter(|word| is_about(word)).count();
    by_name
        + by_kind
        + topics(&wanted.context).min(2) as i32
        + topics(&wanted.description).min(1) as i32
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use hallmark_core::candidate::in_arguments;
    use hallmark_core::text::words;

    #[test]
    fn a_ranking_that_is_remembered_is_that_of_a_new_harvest() {
        let step = ("id|name|task_id", 0..4_u8, 0..4_usize, proptest::bool::weighted(0.2));
        let agrees = |steps: Vec<(String, u8, usize, bool)>| {
            let mut pool = ValuePool::default();
            for (name, value, number, forgets) in steps {
                match forgets {
                    true => pool.forget_from(number),
                    false => pool.gather(
                        in_arguments("create_task", &json!({&name: value})),
                        Source::Call(number),
                    ),
                }
                let wanted = Wanted { name: words(&name), ..Wanted::default() };
                for fit in [Fit::Matching, Fit::Mentioned, Fit::Possible] {
                    assert_eq!(pool.ranked(&wanted, fit), pool.clone().ranked(&wanted, fit));
                }
            }
            Ok(())
        };
        crate::seeded_runner(1).run(&proptest::collection::vec(step, 12), agrees).unwrap();
    }

    #[test]
    fn a_parameter_gets_the_value_of_its_own_kind() {
        let mut pool = ValuePool::default();
        for (tool, value) in [
            ("create_project", json!({"id": 1, "name": "p"})),
            ("create_task", json!({"id": 2, "colour": "red"})),
            ("describe", json!({"sheets": [{"name": "s"}], "entities": [{"name": "e"}]})),
        ] {
            pool.gather(in_arguments(tool, &value), Source::Start);
        }
        for (tool, name, description, due) in [
            ("move", "task_id", "", Some(json!(2))),
            ("move", "projectId", "", Some(json!(1))),
            ("delete_task", "id", "", Some(json!(2))),
            ("read", "sheet", "", Some(json!("s"))),
            ("link", "from", "The name of the entity", Some(json!("e"))),
            ("read", "limit", "", None),
        ] {
            let [context, name, description] = [tool, name, description].map(words);
            let wanted = Wanted { name, context, description, is_path: false };
            assert_eq!(pool.matching(&wanted).first().copied(), due.as_ref(), "{tool}");
        }
    }
}
