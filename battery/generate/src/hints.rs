//! The values that probably work for one parameter, the likeliest first.

use hallmark_core::json::with_type_of;
use hallmark_core::scratch::PLACEHOLDER;
use hallmark_core::text::words;
use serde_json::Value;

use crate::notes::Place;
use crate::pool::Wanted;
use crate::role::Role;
use crate::text::{Texts, framed};
use crate::{Inputs, samples};

/// With one of these words in its name or its tool's, a path is probably a directory's.
const OF_A_DIRECTORY: [&str; 8] =
    ["dir", "directory", "folder", "repo", "repository", "git", "root", "cwd"];

impl Inputs {
    pub(super) fn wanted(&self, place: &Place) -> Wanted {
        let (name, mut context) = (words(&place.name), place.surroundings());
        context.extend(words(&self.setting.tool));
        let description = self.notes.at(place).words.clone();
        Wanted { name, context, description, is_path: self.role(place) == Role::Path }
    }

    /// The author's values, those from earlier calls, and then `ordinary` ones, whose type they get.
    pub(super) fn hints(&self, place: &Place, ordinary: Vec<Value>) -> Vec<Value> {
        let (note, wanted) = (self.notes.at(place), self.wanted(place));
        let model = ordinary.first().cloned().unwrap_or_default();
        let typed = |values: Vec<&Value>| -> Vec<Value> {
            values.into_iter().map(|value| with_type_of(value, &model)).collect()
        };
        let mut hints = [
            note.given.clone(),
            typed(self.learnt.matching(&wanted)),
            note.described.clone(),
            typed(self.learnt.mentioned(&wanted)),
            ordinary,
        ]
        .concat();
        let mut extensions = note.extensions.clone();
        extensions.extend(wanted.name.iter().filter_map(|word| samples::extension_of(word)));
        if wanted.is_path && !extensions.is_empty() {
            hints.splice(0..0, self.files_ending_in(&extensions));
        }
        hints
    }

    /// Known files with one of these extensions, and then a new one.
    pub(super) fn files_ending_in(&self, extensions: &[String]) -> Vec<Value> {
        let wanted = Wanted { name: vec!["path".into()], is_path: true, ..Wanted::default() };
        let made = self.learnt.matching(&wanted).into_iter().filter_map(Value::as_str);
        let given = self.setting.scratch.files.iter().map(|name| framed(Role::Path, name));
        let mut files: Vec<String> = made.map(str::to_owned).chain(given).collect();
        files.retain(|file| extensions.iter().any(|extension| file.ends_with(extension)));
        files.extend(extensions.first().map(|first| framed(Role::Path, &format!("new{first}"))));
        files.into_iter().map(Value::String).collect()
    }

    /// Whether a string fits its schema and can do no harm.
    pub(super) fn admits(&self, texts: &Texts, place: &Place, value: &Value) -> bool {
        let is_fixed = value.as_str().is_some_and(|text| texts.format_samples().contains(&text));
        texts.admits(value, &self.setting.scratch.typical_path)
            && (self.is_harmless(value, place) || is_fixed)
    }

    pub(super) fn ordinary_texts(&self, texts: &Texts, place: &Place) -> Vec<Value> {
        let (scratch, role) = (&self.setting.scratch, self.role(place));
        let samples = texts.format_samples().iter().take(2).chain(samples::named(&place.name));
        let mut hints: Vec<String> = samples.map(|hint| hint.to_string()).collect();
        let inside = |names: &[String]| {
            names.iter().map(|name| framed(Role::Path, name)).collect::<Vec<_>>()
        };
        match role {
            Role::Path => {
                let mut kinds = [
                    inside(&scratch.files),
                    [vec![PLACEHOLDER.to_owned()], inside(&scratch.directories)].concat(),
                ];
                let about = words(&format!("{} {}", place.name, self.setting.tool));
                if about.iter().any(|word| OF_A_DIRECTORY.contains(&word.as_str())) {
                    kinds.reverse();
                }
                // One of each kind leads, so that even the first few tries cover them all.
                hints.extend(kinds.iter().filter_map(|kind| kind.first()).cloned());
                hints.push(framed(role, "new.txt"));
                if scratch.is_named {
                    hints.extend(scratch.files.first().cloned());
                    hints.push(".".into());
                }
                hints.extend(kinds.into_iter().flat_map(|kind| kind.into_iter().skip(1)));
            }
            Role::Url => {
                hints.push(framed(role, "page"));
                hints.extend(inside(&scratch.files).first().map(|path| format!("file://{path}")));
            }
            Role::Free => {
                hints.push("hello".into());
                hints.extend(samples::in_scratch(&place.name, scratch));
                hints.push("1".into());
            }
            Role::Host | Role::Email => hints.push(framed(role, "hello")),
        }
        hints.into_iter().map(Value::String).collect()
    }
}
