//! When an entry of a mandate's sets covers another. In a gateway's tree an entry is `KIND:NAME`,
//! and stands for many: `tool:read_*` for each tool that starts so, `path:/srv` for all beneath it.

use std::collections::BTreeSet;

use hallmark_evidence::fault;
use strum::{Display, EnumString, VariantArray};

use crate::Mandate;

/// How a tree compares entries. Its root says which.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Matching {
    Exact,
    ByKind,
}

/// What an entry in a gateway's tree names. The first three are in `caps`, and the others in `allow`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumString, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    /// A tool's name, in which `*` stands for any text.
    Tool,
    /// A prompt's name, likewise.
    Prompt,
    /// A resource's URI, likewise.
    Resource,
    /// A normalised path, with all beneath it.
    Path,
    /// A host in lower case, perhaps with a port, and its subdomains. `*.NAME` is those alone.
    Host,
}

impl Matching {
    /// Whether one of `held` covers `asked`.
    pub fn allows(self, held: &BTreeSet<String>, asked: &str) -> bool {
        let is_covered = || {
            let (kind, name) = split(asked)?;
            names_in(held, kind).find(|own| kind.covers(own, name))
        };
        held.contains(asked) || (self == Self::ByKind && is_covered().is_some())
    }

    /// Those of `asked` that none of `held` covers.
    pub fn excess<'a>(
        self,
        held: &BTreeSet<String>,
        asked: &'a BTreeSet<String>,
    ) -> impl Iterator<Item = &'a String> {
        asked.iter().filter(move |entry| !self.allows(held, entry))
    }
}

pub(crate) fn split(entry: &str) -> Option<(Kind, &str)> {
    let (kind, name) = entry.split_once(':')?;
    Some((kind.parse().ok()?, name))
}

fn names_in(set: &BTreeSet<String>, kind: Kind) -> impl Iterator<Item = &str> {
    set.iter().filter_map(move |entry| split(entry).filter(|(own, _)| *own == kind)).map(|it| it.1)
}

impl Kind {
    /// Whether the name `held` stands for all that `asked` does.
    pub fn covers(self, held: &str, asked: &str) -> bool {
        match self {
            Self::Tool | Self::Prompt | Self::Resource => pattern_covers(held, asked),
            Self::Path => path_covers(held, asked),
            Self::Host => host_covers(held, asked),
        }
    }

    /// The names of this kind that `mandate` holds.
    pub fn names(self, mandate: &Mandate) -> impl Iterator<Item = &str> {
        names_in(if self.is_a_place() { &mandate.allow } else { &mandate.caps }, self)
    }

    /// Whether `mandate` covers the name `asked`.
    pub fn is_allowed(self, mandate: &Mandate, asked: &str) -> bool {
        self.names(mandate).any(|held| self.covers(held, asked))
    }

    /// Gives `mandate` these `names` in place of those of this kind that it has.
    pub fn replace(self, mandate: &mut Mandate, names: &[String]) {
        let set = if self.is_a_place() { &mut mandate.allow } else { &mut mandate.caps };
        set.retain(|entry| split(entry).is_none_or(|(kind, _)| kind != self));
        set.extend(names.iter().map(|name| format!("{self}:{name}")));
    }

    fn is_a_place(self) -> bool {
        matches!(self, Self::Path | Self::Host)
    }
}

/// A `*` in `asked` is matched as a character, and so only by a `*` in `held`.
fn pattern_covers(held: &str, asked: &str) -> bool {
    let mut parts = held.split('*');
    let Some(rest) = asked.strip_prefix(parts.next().unwrap_or_default()) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    let rest = parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1));
    rest.is_some_and(|rest| rest.ends_with(last))
}

fn path_covers(held: &str, asked: &str) -> bool {
    fault!(ComparesPathsAsText => return asked.starts_with(held));
    let rest = asked.strip_prefix(held.strip_suffix('/').unwrap_or(held));
    let rest = rest.filter(|rest| rest.is_empty() || rest.starts_with('/'));
    !held.is_empty() && rest.is_some_and(|rest| rest.split('/').all(|name| name != ".."))
}

fn host_covers(held: &str, asked: &str) -> bool {
    fn name_and_port(host: &str) -> (&str, Option<&str>) {
        let split = host.rsplit_once(':').filter(|_| !host.ends_with(']'));
        split.map_or((host, None), |(name, port)| (name, Some(port)))
    }
    let ((name, port), (asked, asked_port)) = (name_and_port(held), name_and_port(asked));
    fault!(ComparesHostsAsText if asked.ends_with(name) => return true);
    let domain = name.strip_prefix("*.").unwrap_or(name);
    let is_beneath = asked.strip_suffix(domain).is_some_and(|start| start.ends_with('.'));
    (name == "*" || name == asked || is_beneath) && (port.is_none() || port == asked_port)
}
