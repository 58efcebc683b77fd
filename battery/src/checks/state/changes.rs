//! Tells a change from what varies by itself, and puts it in words.

use std::collections::{BTreeMap, BTreeSet};

use hallmark_core::text::untrusted;

use super::facts::Facts;
use super::files::{EXISTS, USERS};
use super::reads::Read;

/// A read by its number, or a file.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Read(usize),
    File(String),
}

/// Where something changed, and in words how.
pub type Changes = BTreeMap<(Source, String), String>;

pub type Look = BTreeMap<Source, Facts>;

/// What was steady before, is steady after, and is not the same.
pub fn between(reads: &[Read], before: &[Look], after: &[Look]) -> Changes {
    let (mut changes, nothing) = (Changes::new(), Facts::default());
    let sources: BTreeSet<&Source> = before.iter().chain(after).flat_map(BTreeMap::keys).collect();
    for source in sources {
        let [before, after] = [before, after].map(|looks| {
            looks.iter().map(|look| look.get(source).unwrap_or(&nothing)).collect::<Vec<_>>()
        });
        let (Some(was), Some(is)) = (before.first(), after.first()) else { continue };
        let mut varying: BTreeSet<String> =
            before.iter().flat_map(|other| was.places_unlike(other)).collect();
        varying.extend(after.iter().flat_map(|other| is.places_unlike(other)));
        let what = match source {
            Source::File(_) if !varying.is_empty() => continue,
            Source::File(name) if name.starts_with('/') => {
                format!("the file `{}`", untrusted(name.rsplit('/').next().unwrap_or_default()))
            }
            Source::File(name) => format!("the file `{name}` in the scratch directory"),
            Source::Read(number) => {
                format!("what `{}` returns", reads.get(*number).map_or("", |read| &read.source))
            }
        };
        for place in was.places_unlike(is).into_iter().filter(|place| !varying.contains(place)) {
            let word = |more: &Facts, less| {
                more.beyond(less).find(|fact| fact.place == place).map(|fact| fact.word.clone())
            };
            let is_a_file = matches!(source, Source::File(_));
            let how = match (word(was, is), word(is, was)) {
                (_, Some(fate)) if place == USERS => format!("it {fate}"),
                _ if is_a_file && **was == nothing => "it is new".to_owned(),
                _ if is_a_file && **is == nothing => "it is gone".to_owned(),
                _ if place.starts_with('(') => "it is written again".to_owned(),
                (Some(old), Some(new)) => {
                    format!("`{}` becomes `{}`", untrusted(old), untrusted(new))
                }
                (_, Some(new)) => format!("it gains `{}`", untrusted(new)),
                (old, _) => format!("it loses `{}`", untrusted(old.unwrap_or_default())),
            };
            changes.insert((source.clone(), place), format!("{what}: {how}"));
        }
    }
    changes
}

/// Leaves out what also changes where there is no call that succeeds. A record of all traffic has
/// other places for such a call than for one that is refused, so all of it is left out.
pub fn without(changes: &mut Changes, unsteady: &BTreeSet<(Source, String)>) {
    let is_a_record = |source: &Source| {
        let is_its_content = |(other, place): &(Source, String)| {
            other == source && place != USERS && place != EXISTS
        };
        matches!(source, Source::File(name) if name.starts_with('/'))
            && unsteady.iter().any(is_its_content)
    };
    changes.retain(|place, _| !unsteady.contains(place) && !is_a_record(&place.0));
}

pub fn in_files(places: &BTreeSet<(String, String)>) -> BTreeSet<(Source, String)> {
    places.iter().map(|(name, place)| (Source::File(name.clone()), place.clone())).collect()
}

/// Each place that is not the same in all of the looks.
pub fn unsteady(looks: &[Look]) -> BTreeSet<(Source, String)> {
    let (mut places, nothing) = (BTreeSet::new(), Facts::default());
    for source in BTreeSet::from_iter(looks.iter().flat_map(BTreeMap::keys)) {
        for pair in looks.array_windows::<2>() {
            let [was, is] = pair.each_ref().map(|look| look.get(source).unwrap_or(&nothing));
            places.extend(was.places_unlike(is).into_iter().map(|place| (source.clone(), place)));
        }
    }
    places
}
