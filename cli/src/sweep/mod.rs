//! `hallmark sweep`: certifies many servers, and compares them.

mod directory;
pub mod job;
mod local;
mod one;
mod queue;
mod registry;
mod rows;
pub mod server_json;
mod sources;

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use hallmark_client::http::Url;
use hallmark_core::text::{count, printable};
use hallmark_evidence::PrivateKey;
use hallmark_host::confine::require_a_sandbox;
use hallmark_report::sweep::Status;

use crate::exit::{Exit, Failure, print, say, tell};
use crate::settings::client::{Values, places};
use crate::{interrupt, keys};
use directory::Directory;
use job::{Job, RunOptions};
use rows::Rows;
use sources::{Listed, Plan};

const EXAMPLES: &str =
    "Each server runs in the sandbox, with made-up values for the settings that nobody has given.
Run it again to resume, or to test what has changed.

Examples:
  hallmark sweep --out vetted
  hallmark sweep .vscode/mcp.json ~/.codex/config.toml server.json --out vetted
  hallmark sweep --registry https://registry.modelcontextprotocol.io --queue --out all
  hallmark sweep work";

/// Between two lines that say that the sweep is still at work.
const INTERVAL: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// MCP clients' files, or server.json files [default: those of the installed clients]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The directory for the cards, summary.json and index.html
    #[arg(long, value_name = "DIR", required_unless_present = "dry_run")]
    out: Option<PathBuf>,
    /// Test the servers that this registry lists
    #[arg(long, value_name = "URL")]
    registry: Option<Url>,
    /// Also test the registry's remote servers, which are other people's machines
    #[arg(long, requires = "registry")]
    remote: bool,
    /// Have `hallmark sweep work` test them, through the database in HALLMARK_DATABASE_URL
    #[arg(long, conflicts_with = "oauth")]
    queue: bool,
    /// Do not ask before the installed clients' servers are started
    #[arg(long, short)]
    yes: bool,
    /// List what would be started, and start nothing
    #[arg(long)]
    dry_run: bool,
    /// Servers to test at once [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// The key to seal the cards with [default: key.pem in HALLMARK_HOME, made on first use]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    #[command(flatten)]
    options: RunOptions,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Test the servers that `hallmark sweep --queue` hands out, until it is stopped
    Work(queue::Work),
    #[command(hide = true)]
    One(one::Args),
}

fn at_once(jobs: Option<NonZeroUsize>) -> usize {
    jobs.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
}

pub fn run(mut args: Args) -> Result<Exit, Failure> {
    match args.action.take() {
        Some(Action::Work(work)) => return queue::work(work),
        Some(Action::One(one)) => return one::run(one),
        None => {}
    }
    args.queue.then(queue::program).transpose()?;
    let is_unasked = args.files.is_empty() && args.registry.is_none();
    let servers = list(&args, is_unasked)?;
    let Some(out) = args.out.as_ref().filter(|_| !args.dry_run) else { return show(&servers) };
    if is_unasked {
        show(&servers)?;
        if !args.yes && !agrees() {
            return Err(Failure::usage("nothing was started; answer yes, or give --yes"));
        }
    }
    Ok(match sweep(&args, &servers, out)? {
        Status::Failed => Exit::Failed,
        Status::Certified => Exit::Success,
        Status::NotTested | Status::Incomplete | Status::Disabled => Exit::Incomplete,
    })
}

fn list(args: &Args, is_unasked: bool) -> Result<Vec<Listed>, Failure> {
    let values = if args.queue { Values::MadeUp } else { Values::OwnOrMadeUp };
    let (mut files, mut seen) =
        (if is_unasked { places::installed() } else { args.files.clone() }, BTreeSet::new());
    files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
    let mut servers: Vec<Listed> = Vec::new();
    for file in &files {
        servers.extend(if is_unasked {
            sources::installed(file, values)
        } else {
            sources::file(file, values)?
        });
    }
    if let Some(url) = &args.registry {
        servers.extend(sources::registry(url, args.remote)?);
    }
    if servers.is_empty() {
        let why = if is_unasked {
            "no installed client has a server; name a file, or give --registry URL"
        } else {
            "the list has no servers"
        };
        return Err(Failure::usage(why));
    }
    // These have the keys of the other servers too, and what a server says may be published.
    let clients = servers.iter().flat_map(|listed| &listed.client);
    seen.extend(clients.flat_map(|client| &client.files).flat_map(|file| file.canonicalize()));
    for listed in &mut servers {
        if let Plan::Test(job) = &mut listed.plan {
            job.options = args.options.clone();
            if listed.client.is_some() {
                job.hide(&seen);
            }
        }
    }
    Ok(servers)
}

fn show(servers: &[Listed]) -> Result<Exit, Failure> {
    let of_one_source = |servers: &[Listed]| {
        let line = |Listed { name, plan, .. }: &Listed| match plan {
            Plan::Test(job) => format!("  {name}: {}", job.describe()),
            Plan::CannotTest(why) => format!("  {name}: cannot be tested: {why}"),
            Plan::Disabled => format!("  {name}: disabled"),
        };
        Vec::from_iter(
            servers
                .iter()
                .take(1)
                .map(|first| first.source.clone())
                .chain(servers.iter().map(line)),
        )
    };
    say(servers.chunk_by(|one, next| one.source == next.source).flat_map(of_one_source))
}

fn agrees() -> bool {
    tell(
        "Each command runs in the sandbox. A URL is sent your headers, and only calls that read. Test them? [y/N]",
    );
    let answer = std::io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
    ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
}

/// Returns the worst that any server has come to.
fn sweep(args: &Args, servers: &[Listed], out: &Path) -> Result<Status, Failure> {
    let key = args.key.clone().map_or_else(keys::default_key, Ok)?;
    PrivateKey::load(&key)?;
    let is_started =
        |listed: &Listed| matches!(&listed.plan, Plan::Test(job) if !job.command.is_empty());
    if !args.queue && servers.iter().any(is_started) {
        require_a_sandbox()?;
    }
    let cancel = interrupt::flag().map_err(Failure::usage)?;
    let mut rows = Rows::new(Directory::open(out)?, servers, &key)?;
    let is_here = |(_, job): &(usize, Job)| !args.queue || job.stays_here();
    let (here, queued): (Vec<_>, Vec<_>) = rows.jobs()?.into_iter().partition(is_here);
    let (sender, results) = mpsc::channel();
    tell(&format!("{} to test", count(rows.left(), "server")));
    local::start(here, at_once(args.jobs), &key, &sender)?;
    let queued =
        Vec::from_iter(queued.into_iter().map(|(number, job)| (number, rows.id(number), job)));
    let submit = |queued| queue::submit(&rows.directory.sweep_id, queued, &sender);
    let _submission = Some(queued).filter(|all| !all.is_empty()).map(submit).transpose()?;
    drop(sender);
    let mut last_heard = Instant::now();
    while rows.left() > 0 {
        let received = results.recv_timeout(Duration::from_millis(200));
        let stopped = |exit| Failure {
            exit,
            message: format!(
                "stopped with {} left; the same command resumes",
                count(rows.left(), "server")
            ),
        };
        match received {
            _ if cancel.load(Ordering::Relaxed) => return Err(stopped(Exit::Interrupted)),
            Ok((number, result)) => rows.add(number, result)?,
            Err(RecvTimeoutError::Disconnected) => return Err(stopped(Exit::Usage)),
            Err(_) if last_heard.elapsed() < INTERVAL => continue,
            Err(_) if args.queue => tell(&format!(
                "{} left, for `hallmark sweep work` to test",
                count(rows.left(), "server")
            )),
            Err(_) => tell(&format!("{} left", count(rows.left(), "server"))),
        }
        last_heard = Instant::now();
    }
    let index = printable(&rows.directory.index().to_string_lossy());
    let summary = rows.finish()?;
    print(&format!(
        "{}{index} compares them, and leads to each one's report\n",
        summary.text(console::colors_enabled())
    ))?;
    Ok(summary.worst())
}
