//! `hallmark proving`: a run of firmware, and an owner's commands. No tool does what an owner does.

mod boards;
mod evidence;
mod run;
mod sign;
mod terminal;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use hallmark_evidence::{Digest, PrivateKey};
use hallmark_proving::{Address, Bench, Bridge, Class, Code, Media, Owner, Refusal, Revocable};
use hallmark_servers::http::Grant;
use hallmark_servers::proving::Server;

use crate::exit::{Exit, Failure, say, stream, tell};
use crate::own::this_program;
use crate::site::{Http, ended};
use crate::when::{TestClock, word};
pub use evidence::verify_pack;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Boot an ELF on a board, show its console, and say whether the boot is verified
    Run(run::Args),
    /// List the boards, and say which can run here
    Boards(boards::Args),
    /// Make a bench for agents: its keys, its directories and its boards
    Init(sign::Init),
    /// Copy an artifact to the bench, and sign its exact bytes
    Pin(sign::PinArgs),
    /// Sign a build where there is no bench, as in CI, and print its pin
    Sign(sign::SignArgs),
    /// Sign what an agent may do, to which boards, and for how long
    Mandate(sign::MandateArgs),
    /// Allow persistent writes in one open session
    Arm(sign::ArmArgs),
    /// Stop all changes to boards, or allow them again; reads go on
    Freeze {
        /// Whether it is frozen
        #[arg(value_parser = ["on", "off"])]
        state: String,
        #[command(flatten)]
        store: Store,
        /// Only this session
        #[arg(long, value_name = "ID")]
        session: Option<String>,
    },
    /// Revoke a mandate or a pin, for good
    #[command(group = clap::ArgGroup::new("what").required(true))]
    Revoke {
        #[command(flatten)]
        store: Store,
        /// A mandate's id
        #[arg(long, value_name = "ID", group = "what")]
        mandate: Option<String>,
        /// A pin's id
        #[arg(long, value_name = "ID", group = "what")]
        pin: Option<String>,
    },
    /// Put back the image that a persistent write replaced
    Restore {
        #[command(flatten)]
        store: Store,
        /// The board's id
        #[arg(long, value_name = "ID")]
        board: String,
        /// Which medium [default: the one last written]
        #[arg(long, value_parser = word::<Media>())]
        media: Option<Media>,
        /// A capture_sha256 [default: the last one taken]
        #[arg(long, value_name = "SHA256")]
        capture: Option<Digest>,
    },
    /// List the sessions, and seal those whose bridge has died
    Sessions(Store),
    /// Judge a pack against an assertion set, offline
    Gate(evidence::Gate),
    /// Run an artifact on QEMU, and keep the trace for a fixture board to replay
    Record {
        /// The artifact
        file: PathBuf,
        #[command(flatten)]
        store: Store,
        /// What it is
        #[arg(long, default_value = "elf", value_parser = word::<Class>())]
        class: Class,
        /// The board whose machine it is for
        #[arg(long, value_name = "ID", default_value = "fixture-zcu102")]
        board: String,
        /// A 32-bit register or word of memory to record at the end
        #[arg(long, value_name = "ADDRESS")]
        watch: Vec<Address>,
        /// How long it runs
        #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u64).range(1..=600))]
        seconds: u64,
    },
    /// Write a checkpoint, the ledger and the receipts to stdout, for `hallmark verify`
    Export(Store),
    /// Rebuild the index tables from the signed records
    Reindex(Store),
    /// What the bridge runs beside Renode
    #[command(hide = true)]
    Relay {
        directory: PathBuf,
        #[arg(last = true)]
        command: Vec<OsString>,
    },
}

#[derive(clap::Args)]
pub struct Store {
    /// The bench, as `hallmark proving init` made it
    #[arg(long, value_name = "DIR")]
    pub data_dir: PathBuf,
    #[command(flatten)]
    clock: TestClock,
}

#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    store: Store,
    /// The private key of the agent on this connection [default: agent.pem in DIR]
    #[arg(long, value_name = "FILE", conflicts_with = "http")]
    agent_key: Option<PathBuf>,
    #[command(flatten)]
    http: Http,
}

impl Store {
    pub fn bench(&self) -> Result<Bench, Failure> {
        Ok(Bench::at(&self.data_dir, self.clock.get())?)
    }

    fn owner(&self) -> Result<Owner, Failure> {
        self.bench().map(Owner::of)
    }
}

impl From<Refusal> for Failure {
    /// Whatever an owner is refused is a matter of usage or configuration.
    fn from(refusal: Refusal) -> Self {
        match refusal.code {
            Code::InputInvalid | Code::RefNotFound => Self::usage(refusal.detail),
            _ => Self::usage(refusal),
        }
    }
}

pub fn serve(Serve { store, agent_key, http }: Serve) -> Result<Exit, Failure> {
    let bench = store.bench()?;
    let open = |bench, agent| Ok(Server(Bridge::open(bench, agent, this_program()?)?));
    // Anyone can have a public key, so only the private one shows who is calling.
    let key = agent_key.unwrap_or_else(|| bench.agent_key());
    let on_stdio = || open(bench, PrivateKey::load(&key)?.public());
    http.serve(&store.data_dir.clone(), on_stdio, move |grant| match grant {
        Grant::Proving { agent } => Some(store.bench().and_then(|bench| open(bench, *agent))),
        _ => None,
    })
}

pub fn run(action: Action) -> Result<Exit, Failure> {
    match action {
        Action::Run(args) => run::run(args),
        Action::Boards(args) => boards::run(args),
        Action::Sign(args) => sign::sign(args),
        Action::Init(args) => sign::init(args),
        Action::Pin(args) => sign::pin(args),
        Action::Mandate(args) => sign::mandate(args),
        Action::Arm(args) => sign::arm(args),
        Action::Gate(args) => evidence::gate(args),
        Action::Freeze { state, store, session } => {
            let is_on = state == "on";
            store.owner()?.freeze(session.as_deref(), is_on)?;
            let now =
                if is_on { "frozen: only reads and session_close work" } else { "not frozen" };
            say([format!("{} is {now}", session.as_deref().unwrap_or("the bench"))])
        }
        Action::Revoke { store, mandate, pin } => {
            let what = if pin.is_some() { Revocable::Pin } else { Revocable::Mandate };
            let id = pin.or(mandate).unwrap_or_default();
            match store.owner()?.revoke(what, &id)? {
                Some(id) => say([format!("the {what} {id} is revoked")]),
                // A mistyped id must not pass for a stopped agent.
                None => Err(Failure::usage(format!(
                    "this bench has never seen a {what} {id:?}. That id is now revoked, and no other is"
                ))),
            }
        }
        Action::Restore { store, board, media, capture } => {
            let (media, sha256) = store.owner()?.restore(&board, media, capture)?;
            say([format!(
                "the {media} of {board} holds {sha256} again; the board sees it at its next power-on"
            )])
        }
        Action::Sessions(store) => sessions(&store.owner()?),
        Action::Record { file, store, class, board, watch, seconds } => {
            let length = Duration::from_secs(seconds);
            let (trace, path) = store.owner()?.record((&file, class), &board, &watch, length)?;
            say([format!("{} has {} bytes of console", path.display(), trace.console_bytes())])
        }
        Action::Export(store) => stream(|out| Ok(store.owner()?.export(out)?)),
        Action::Reindex(store) => {
            say([format!("the index is rebuilt; ledger records: {}", store.owner()?.reindex()?)])
        }
        Action::Relay { directory, command } => {
            ended(hallmark_proving::relay(&directory, &command))
        }
    }
}

fn sessions(owner: &Owner) -> Result<Exit, Failure> {
    let (sessions, unsealable) = owner.sessions()?;
    if sessions.is_empty() {
        tell("there has been no session");
    }
    let now = owner.bench().now()?;
    say(sessions.into_iter().map(|session| {
        let end = session.lease_expires_at;
        let lease = if now < end { "leased until" } else { "its lease ended at" };
        let state = session.pack_id.unwrap_or_else(|| format!("open, {lease} {end}"));
        format!("{}  {}  {}  {state}", session.session_id, session.board_id, session.mandate_id)
    }))?;
    unsealable.into_iter().next().map_or(Ok(Exit::Success), |why| Err(why.into()))
}
