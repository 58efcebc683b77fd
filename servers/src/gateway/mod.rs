//! Span's gateway: an MCP server in front of another, which forwards only what the ledger allows.
//!
//! A request comes in through `stdio` or `http`, and `methods` decides what it is. `policy` reads
//! its paths, hosts and cost, `ledger` has the engine judge and charge it, and `upstream` sends it on.
//! It works on raw messages and not through rmcp, which would read each into its own types and write
//! it out changed.

mod exchange;
mod headers;
mod http;
mod ledger;
mod message;
mod methods;
mod own_tools;
pub mod policy;
mod revisions;
mod root;
mod stdin;
mod stdio;
mod upstream;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use hallmark_span::{Id, Kind};
use tokio::runtime::Runtime;

use crate::http::{Endpoint, Tokens, listener, router};
use ledger::Ledger;
use policy::paths::{Files, LocalFiles, Reserved};
use policy::{Policy, RootPolicy, draft};
pub use root::{Failure, Store};
pub use upstream::Target;
use upstream::{Connected, Upstream};

pub struct Settings {
    pub policy: PathBuf,
    pub store: Store,
    pub target: Target,
}

struct Gateway {
    ledger: Arc<Ledger>,
    tokens: Tokens,
    root: Id,
    files: Files,
    /// Which of `prompts` and `resources` the policy opens.
    opened: Vec<&'static str>,
    upstream: Arc<Upstream>,
}

/// A gateway whose server has answered.
pub struct Ready {
    gateway: Arc<Gateway>,
    runtime: Runtime,
    /// Where the policy may not do what its author meant.
    pub warnings: Vec<String>,
}

impl Settings {
    /// With its root in normal form, and whether the server's files are this machine's.
    fn policy(&self) -> Result<(Policy, RootPolicy, bool), Failure> {
        let (policy, file) = (Policy::load(&self.policy)?, std::path::absolute(&self.policy)?);
        let is_local = policy.local_files.unwrap_or(self.target.is_on_this_machine());
        let files = if is_local { Files::Local(LocalFiles::default()) } else { Files::Remote };
        let root = root::normalised(&policy.root, &files, file.parent().unwrap_or(&file));
        Ok((policy, root.map_err(|why| format!("{}: {why}", self.policy.display()))?, is_local))
    }

    /// Revokes the root, if there is one, and signs the policy's. Returns that.
    pub fn renew(&self) -> Result<Id, Failure> {
        Ok(self.store.open(&self.policy()?.1, true)?.1)
    }

    /// `node` is the one agent that will be served, if that is not the root.
    pub fn start(self, node: Option<&Id>) -> Result<Ready, Failure> {
        let (policy, held, is_local) = self.policy()?;
        let bases =
            [self.target.directories(), vec![std::env::current_dir()?.to_string_lossy().into()]]
                .concat();
        let (runtime, tables) = (listener::runtime()?, policy.table_names());
        // Before the root is signed, whose time would run while a mistyped command is mended.
        let upstream = Upstream::new(self.target, Some(policy));
        let warnings = warnings(&*connect(&runtime, &upstream)?, &held, &tables);
        let (mut span, root) = self.store.open(&held, false)?;
        match node {
            Some(node) => drop(span.effective(node).map_err(|_| {
                format!("this ledger has no agent {node}; `hallmark span tree` shows them")
            })?),
            None => root::require_open(&mut span, &root)?,
        }
        let reserved =
            [(&self.store.directory, true), (&self.store.key_file(), true), (&self.policy, false)];
        let reserved = reserved
            .into_iter()
            .filter_map(|(path, is_secret)| Reserved::new(path, is_secret))
            .collect();
        let opened = [("prompts", &held.prompts), ("resources", &held.resources)]
            .into_iter()
            .filter(|(_, names)| !names.is_empty());
        let policy_file = self.policy.canonicalize().unwrap_or_default();
        let above = policy_file.ancestors().skip(1).map(|path| path.to_string_lossy().into_owned());
        let fixed = above
            .filter(|path| held.paths.iter().any(|own| own != path && Kind::Path.covers(own, path)))
            .collect();
        let gateway = Gateway {
            ledger: Ledger::new(span),
            tokens: Tokens::of(&self.store.directory),
            root,
            files: if is_local {
                Files::Local(LocalFiles { reserved, fixed, bases })
            } else {
                Files::Remote
            },
            opened: opened.map(|(feature, _)| feature).collect(),
            upstream,
        };
        Ok(Ready { gateway: Arc::new(gateway), runtime, warnings })
    }
}

fn connect(runtime: &Runtime, upstream: &Arc<Upstream>) -> Result<Arc<Connected>, String> {
    runtime.block_on(upstream.connected(Duration::MAX)).map_err(|error| {
        format!("the gateway cannot start: {}", error.get::<String>("message").unwrap_or_default())
    })
}

fn warnings(server: &Connected, held: &RootPolicy, tables: &[String]) -> Vec<String> {
    let unused = tables
        .iter()
        .filter(|table| !server.tools.keys().any(|name| Kind::Tool.covers(table, name)));
    let mut warnings = Vec::from_iter(
        unused.map(|table| format!("[tool.{table:?}] matches none of the server's tools")),
    );
    for (name, tool) in server
        .tools
        .iter()
        .filter(|(name, _)| held.tools.iter().any(|held| Kind::Tool.covers(held, name)))
    {
        if own_tools::named(name).is_some() {
            warnings.push(format!("the server's tool {name} is hidden by the gateway's own"));
        }
        for (kind, pointer) in draft::guess(name, tool.input_schema()) {
            let is_limited = !if kind == Kind::Path { &held.paths } else { &held.hosts }.is_empty();
            if is_limited && tool.rules.as_ref().is_some_and(|rules| !rules.constrains(&pointer)) {
                warnings.push(format!("{pointer} of {name} looks like a {kind}, but no [tool] table names it, so it is not held to the {kind}s"));
            }
        }
    }
    warnings
}

impl Ready {
    /// Serves `node`, or else the root, until stdin ends.
    pub fn serve_stdio(self, node: Option<Id>) -> io::Result<()> {
        let node = node.unwrap_or_else(|| self.gateway.root.clone());
        self.run(stdio::serve(self.gateway.clone(), node))
    }

    pub fn serve_http(self, endpoint: Endpoint) -> io::Result<()> {
        self.gateway.ledger.wait_for_other_connections();
        self.run(router::run(
            endpoint,
            http::Served { gateway: self.gateway.clone(), under_way: Default::default() },
        ))
    }

    fn run(&self, serving: impl Future<Output = io::Result<()>>) -> io::Result<()> {
        let served = self.runtime.block_on(serving);
        self.runtime.block_on(self.gateway.upstream.close());
        served
    }
}

/// The text of a policy for the server at `target`.
pub fn draft(target: Target) -> Result<String, Failure> {
    let directories = target.directories();
    let (runtime, upstream) = (listener::runtime()?, Upstream::new(target, None));
    let server = connect(&runtime, &upstream)?;
    runtime.block_on(upstream.close());
    let mut tools = Vec::from_iter(&server.tools);
    tools.sort_by_key(|(_, tool)| tool.rank);
    Ok(draft::policy(
        tools.into_iter().map(|(name, tool)| (name.as_str(), &tool.parsed)),
        &directories,
    ))
}
