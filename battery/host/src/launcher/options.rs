//! Tells a launcher's own options from the command that it is to run.

use std::path::{Path, PathBuf};

/// Each option with its value, in order.
pub struct Options(Vec<(String, Option<String>)>);

/// `valued` lists the options that take a value as the next word, with spaces between them.
pub fn split<'w>(mut words: &'w [String], valued: &str) -> (Options, &'w [String]) {
    let mut options = Vec::new();
    while let Some((word, rest)) = words.split_first().filter(|(word, _)| word.starts_with('-')) {
        words = rest;
        match (word.split_once('='), rest.split_first()) {
            _ if word == "--" => break,
            (Some((name, value)), _) => options.push((name.to_owned(), Some(value.to_owned()))),
            (None, Some((value, rest))) if valued.split(' ').any(|name| name == word) => {
                options.push((word.clone(), Some(value.clone())));
                words = rest;
            }
            _ => options.push((word.clone(), None)),
        }
    }
    (Options(options), words)
}

impl Options {
    /// Removes those of these names, and returns their values. One without a value gives an empty one.
    pub fn take(&mut self, names: &str) -> Vec<String> {
        let taken = self.0.extract_if(.., |(name, _)| names.split(' ').any(|known| known == name));
        taken.map(|(_, value)| value.unwrap_or_default()).collect()
    }

    /// Removes the option `name`, and returns the directory that it names, or else `start`.
    pub fn take_directory(&mut self, name: &str, start: &Path) -> PathBuf {
        self.take(name).pop().map_or(start.to_owned(), |path| start.join(path))
    }

    /// Removes those of these names, and returns them as they were written.
    pub fn take_words(&mut self, names: &str) -> Vec<String> {
        let taken = self.0.extract_if(.., |(name, _)| names.split(' ').any(|known| known == name));
        Self(taken.collect()).words()
    }

    pub fn words(&self) -> Vec<String> {
        let spelt = |(name, value): &(String, Option<String>)| match value {
            Some(value) if name.starts_with("--") => vec![format!("{name}={value}")],
            _ => [name].into_iter().chain(value).cloned().collect(),
        };
        self.0.iter().flat_map(spelt).collect()
    }
}
