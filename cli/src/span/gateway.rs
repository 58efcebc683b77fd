//! `hallmark span gateway`.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use hallmark_core::text::printable;
use hallmark_servers::gateway::{self, Settings, Store, Target};
use hallmark_span::Id;

use crate::exit::{Exit, Failure, print, tell};
use crate::site::{Http, ended};
use crate::target;
use crate::when::TestClock;

#[derive(clap::Args)]
pub struct Args {
    /// What the top agent may do, and which arguments are paths, hosts and costs
    #[arg(long, value_name = "FILE", default_value = "span.toml")]
    policy: PathBuf,
    /// The directory of the ledger, its keys and the tokens
    #[arg(long, value_name = "DIR", required_unless_present = "init")]
    data_dir: Option<PathBuf>,
    /// Draft the policy from the server's tools, and exit
    #[arg(long, conflicts_with_all = ["renew", "http", "node"])]
    init: bool,
    /// Revoke the root with all its agents, sign a new one with a fresh budget, and exit
    #[arg(long)]
    renew: bool,
    /// The owner's key, which signs the root [default: owner.pem in DIR, made at the first start]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// On stdio, serve this sub-agent in place of the root
    #[arg(long, value_name = "ID", conflicts_with = "http")]
    node: Option<String>,
    #[command(flatten)]
    clock: TestClock,
    #[command(flatten)]
    http: Http,
    /// The server's Streamable HTTP endpoint, in place of a command
    #[arg(long, help_heading = "Server", conflicts_with = "command", value_parser = url)]
    url: Option<hallmark_client::http::Url>,
    /// Send the server the bearer token that is in this variable
    #[arg(long, value_name = "VARIABLE", help_heading = "Server", requires = "url")]
    bearer: Option<String>,
    /// Send the server a header whose value is in this variable
    #[arg(long, value_name = "NAME=VARIABLE", help_heading = "Server", requires = "url")]
    header: Vec<String>,
    /// The command that starts the server
    #[arg(last = true, required_unless_present = "url")]
    command: Vec<OsString>,
}

fn url(text: &str) -> Result<hallmark_client::http::Url, &'static str> {
    let url = hallmark_client::http::Url::parse(text).ok();
    url.filter(|url| ["http", "https"].contains(&url.scheme()))
        .ok_or("expected a URL such as http://127.0.0.1:8000/mcp")
}

fn write_draft(file: &Path, target: Target) -> Result<Exit, Failure> {
    if file.exists() {
        return Err(Failure::in_file(
            file,
            "it exists already; remove it, or name another with --policy",
        ));
    }
    let text = gateway::draft(target).map_err(Failure::usage)?;
    File::create_new(file)
        .and_then(|mut out| out.write_all(text.as_bytes()))
        .map_err(|cause| Failure::in_file(file, cause))?;
    print(&format!(
        "{} is drafted. Read it, and then run this again with --data-dir DIR in place of --init.\n",
        printable(&file.to_string_lossy())
    ))
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    let target = match args.url {
        Some(url) => Target::Url(url, target::headers(args.bearer.as_deref(), &args.header)?),
        None => Target::Command(args.command),
    };
    let Some(directory) = args.data_dir.filter(|_| !args.init) else {
        return write_draft(&args.policy, target);
    };
    if !args.policy.exists() {
        return Err(Failure::in_file(&args.policy, "there is no such file; --init drafts one"));
    }
    let store = Store { directory: directory.clone(), key: args.key, clock: args.clock.get() };
    let (token_file, node) = (store.token_file(), args.node.map(Id::from));
    let settings = Settings { policy: args.policy, store, target };
    if args.renew {
        return print(&format!("the new root is {}\n", settings.renew().map_err(Failure::usage)?));
    }
    let ready = settings.start(node.as_ref()).map_err(Failure::usage)?;
    ready.warnings.iter().for_each(|warning| tell(&printable(&format!("warning: {warning}"))));
    ended(match args.http.endpoint(&directory)? {
        Some(endpoint) => {
            tell(&printable(&format!("the root's bearer token is in {}", token_file.display())));
            ready.serve_http(endpoint)
        }
        None => ready.serve_stdio(node),
    })
}
