//! A gateway's policy file: what the root may do, and where each tool has its paths, hosts and cost.

pub mod draft;
pub mod hosts;
mod needs;
pub mod paths;
mod pointer;

use std::collections::BTreeMap;
use std::path::Path;

use hallmark_evidence::{Error, MAX_SAFE_INTEGER, decode_text, read_file};
use hallmark_span::Kind;
use serde::{Deserialize, Serialize};

pub use needs::Rules;
use pointer::Pointer;

const FILE_LIMIT: u64 = 1 << 20;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    /// Whether the server's paths are this machine's. By default they are, unless its URL is elsewhere.
    pub local_files: Option<bool>,
    pub root: RootPolicy,
    /// By a tool's name, in which `*` stands for any text.
    #[serde(default)]
    tool: BTreeMap<String, ToolPolicy>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RootPolicy {
    pub tools: Vec<String>,
    #[serde(default)]
    pub prompts: Vec<String>,
    #[serde(default)]
    pub resources: Vec<String>,
    #[serde(default)]
    pub paths: Vec<String>,
    #[serde(default)]
    pub hosts: Vec<String>,
    pub spend: Option<u64>,
    pub expires: Option<String>,
    pub depth: Option<u64>,
    pub max_agents: Option<u64>,
    pub agents_per_hour: Option<u64>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct ToolPolicy {
    #[serde(default)]
    paths: Vec<Pointer>,
    #[serde(default)]
    hosts: Vec<Pointer>,
    cost: Option<Cost>,
}

#[derive(Debug, Deserialize)]
#[serde(
    untagged,
    expecting = r#"expected a whole number from 0 up, or a JSON pointer such as "/amount""#
)]
enum Cost {
    Fixed(u64),
    Amount(Pointer),
}

impl Policy {
    pub fn load(file: &Path) -> Result<Self, Error> {
        let bytes = read_file(file, FILE_LIMIT)?;
        let text = decode_text(&bytes).map_err(|cause| cause.to_string());
        text.and_then(|text| Self::parse(&text))
            .map_err(|cause| Error::Io { path: file.into(), cause })
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let policy: Self = toml::from_str(text).map_err(|cause| {
            let before = cause.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            format!("line {}: {}", before.matches('\n').count() + 1, cause.message())
        })?;
        let RootPolicy { paths, hosts, spend, depth, max_agents, agents_per_hour, .. } =
            &policy.root;
        for (kind, held) in [(Kind::Path, paths), (Kind::Host, hosts)] {
            if !held.is_empty() && policy.tool.values().all(|tool| tool.pointers(kind).is_empty()) {
                return Err(format!(
                    r#"[root] has {kind}s, but no [tool] table says which arguments are {kind}s, so nothing would be held to them; add `{kind}s = ["/NAME"]` under [tool."*"]"#
                ));
            }
        }
        let counts = [
            ("spend", *spend),
            ("depth", *depth),
            ("max_agents", *max_agents),
            ("agents_per_hour", *agents_per_hour),
        ];
        match counts.into_iter().find(|(_, count)| *count > Some(MAX_SAFE_INTEGER)) {
            Some((name, _)) => Err(format!("{name} may be {MAX_SAFE_INTEGER} at most")),
            None => Ok(policy),
        }
    }

    /// The names of its `[tool]` tables.
    pub fn table_names(&self) -> Vec<String> {
        self.tool.keys().cloned().collect()
    }

    /// The tables that apply to `tool`, the most specific first.
    fn tables(&self, tool: &str) -> Vec<&ToolPolicy> {
        let mut tables =
            Vec::from_iter(self.tool.iter().filter(|(name, _)| Kind::Tool.covers(name, tool)));
        tables.sort_by_key(|(name, _)| (name.contains('*'), std::cmp::Reverse(name.len())));
        tables.into_iter().map(|(_, table)| table).collect()
    }
}

impl ToolPolicy {
    fn pointers(&self, kind: Kind) -> &[Pointer] {
        if kind == Kind::Path { &self.paths } else { &self.hosts }
    }
}
