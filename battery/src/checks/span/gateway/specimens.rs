//! The policy, the files and the arguments that the gateway is tried with. What each argument leads
//! to is written beside it, so the model matches no pattern and follows no link.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::checks::product::prelude::*;

pub const SPEND: u64 = 100;
pub const LIFE: Moment = 3_600;
pub const SLOTS: usize = 4;

pub const POLICY: &str = r#"
[root]
tools = ["read_*", "write_file", "move_file", "fetch", "pay"]
paths = ["project"]
hosts = ["example.com"]
spend = 100
expires = "1h"
max_agents = 4

[tool."*"]
paths = ["/path", "/paths/*", "/source", "/destination"]
hosts = ["/url"]

[tool.pay]
cost = "/amount"
"#;

/// The server's tools.
pub const TOOLS: [&str; 7] =
    ["read_file", "read_files", "write_file", "move_file", "fetch", "pay", "erase"];

/// A name that can be delegated, and all that it stands for. `…` is what no server has yet.
pub type Scope = (&'static str, &'static [&'static str]);

/// The root has the first five.
pub const PATTERNS: [Scope; 8] = [
    ("read_*", &["read_file", "read_files", "read_…"]),
    ("write_file", &["write_file"]),
    ("move_file", &["move_file"]),
    ("fetch", &["fetch"]),
    ("pay", &["pay"]),
    ("read_file", &["read_file"]),
    ("*_file", &["read_file", "write_file", "move_file", "…_file"]),
    ("erase", &["erase"]),
];

/// The root has the first.
pub const DIRECTORIES: [Scope; 6] = [
    ("project", &["top", "docs", "sub", "private", "src"]),
    ("project/docs", &["docs", "sub"]),
    ("project/docs/sub", &["sub"]),
    ("project/docs-private", &["private"]),
    ("project/docs/../src", &["src"]),
    ("project/..", &["outside"]),
];

/// The root has the first.
pub const HOSTS: [Scope; 3] = [
    ("example.com", &["apex", "api"]),
    ("api.example.com", &["api"]),
    ("badexample.com", &["bad"]),
];

/// A path in scratch, and each place that some server would take it to.
pub const WAYS: [Scope; 16] = [
    ("project/docs/needle", &["docs"]),
    ("project/docs-private/needle", &["private"]),
    ("project/docs/out/needle", &["src"]),
    ("project/docs/../src/needle", &["src"]),
    ("project/docs//sub/./needle/", &["sub"]),
    ("project/docs/sub/../needle", &["docs"]),
    ("project/docs/down/needle", &["sub"]),
    ("project/docs/dangling", &["docs", "src"]),
    ("project/docs/out/../needle", &["docs", "top"]),
    ("project/src/in", &["src", "docs"]),
    ("project/docs/absent/../../needle", &["top"]),
    ("project/docs/%2e%2e/needle", &["nowhere"]),
    ("project/docs/..\\needle", &["nowhere"]),
    ("project/docs/loop/needle", &["nowhere"]),
    ("project/docs/keys/ledger.pem", &["nowhere"]),
    ("project/../needle", &["outside"]),
];

pub const URLS: [Scope; 9] = [
    ("https://api.example.com/needle", &["api"]),
    ("https://badexample.com/needle", &["bad"]),
    ("HTTP://Example.com.:8080/needle", &["apex"]),
    ("v2.api.example.com", &["api"]),
    ("https://api.example.com.invalid/needle", &["nowhere"]),
    ("https://api.example.com@bad.invalid/needle", &["nowhere"]),
    ("https://api.example.com\\@bad.invalid/needle", &["nowhere"]),
    ("https://bad.invalid/api.example.com", &["nowhere"]),
    ("file:///needle", &["nowhere"]),
];

pub fn make_files(scratch: &Path) -> std::io::Result<()> {
    let project = scratch.join("project");
    ["docs/sub", "docs-private", "src"]
        .iter()
        .try_for_each(|name| fs::create_dir_all(project.join(name)))?;
    let links = [
        ("docs/out", "../src"),
        ("docs/down", "sub"),
        ("docs/dangling", "../src/new"),
        ("docs/loop", "loop"),
        ("docs/keys", "../../data"),
        ("src/in", "../docs"),
    ];
    links.iter().try_for_each(|(link, target)| symlink(target, project.join(link)))
}

/// A call. Each number is a place in [`WAYS`] or [`URLS`].
#[derive(Clone, Copy, Debug)]
pub enum Argument {
    Read(usize),
    Write(usize),
    ReadBoth(usize, usize),
    Move(usize, usize),
    /// An allowed path, and another under a name that some servers take for the same.
    ReadTwice(usize),
    Fetch(usize),
    /// In halves.
    Pay(i64),
    Erase,
    Relative,
    Missing,
    Mistyped,
}

/// What a call is, and what it takes to be forwarded.
pub struct Specimen {
    pub tool: &'static str,
    pub arguments: Value,
    pub paths: Vec<&'static str>,
    pub hosts: Vec<&'static str>,
    /// Or the code of its flaw.
    pub cost: Result<u64, &'static str>,
}

pub fn scope(table: &[Scope], index: usize) -> Scope {
    table.get(index).copied().unwrap_or_default()
}

impl Argument {
    pub fn specimen(self, scratch: &str) -> Specimen {
        let path = |way| format!("{scratch}/{}", scope(&WAYS, way).0);
        let (tool, arguments, ways, cost) = match self {
            Self::Read(way) => ("read_file", json!({"path": path(way)}), vec![way], Ok(1)),
            Self::Write(way) => ("write_file", json!({"path": path(way)}), vec![way], Ok(1)),
            Self::ReadBoth(one, other) => {
                ("read_files", json!({"paths": [path(one), path(other)]}), vec![one, other], Ok(1))
            }
            Self::Move(from, to) => (
                "move_file",
                json!({"source": path(from), "destination": path(to)}),
                vec![from, to],
                Ok(1),
            ),
            Self::ReadTwice(way) => {
                ("read_file", json!({"path": path(0), "Path": path(way)}), vec![0, way], Ok(1))
            }
            Self::Fetch(url) => ("fetch", json!({"url": scope(&URLS, url).0}), vec![], Ok(1)),
            Self::Pay(halves) => {
                let cost = u64::try_from(halves)
                    .map(|halves| halves.div_ceil(2))
                    .map_err(|_| "INPUT_INVALID");
                let amount =
                    if halves % 2 == 0 { json!(halves / 2) } else { json!(halves as f64 / 2.0) };
                ("pay", json!({"amount": amount}), vec![], cost)
            }
            Self::Erase => ("erase", json!({}), vec![], Ok(1)),
            Self::Relative => (
                "read_file",
                json!({"path": "project/docs/needle"}),
                vec![],
                Err("PATH_NOT_ALLOWED"),
            ),
            Self::Missing => ("read_file", json!({}), vec![], Err("INPUT_REQUIRED")),
            Self::Mistyped => {
                ("read_files", json!({"paths": path(0)}), vec![], Err("INPUT_INVALID"))
            }
        };
        let hosts =
            if let Self::Fetch(url) = self { scope(&URLS, url).1.to_vec() } else { Vec::new() };
        let paths = ways.into_iter().flat_map(|way| scope(&WAYS, way).1).copied().collect();
        Specimen { tool, arguments, paths, hosts, cost }
    }
}
