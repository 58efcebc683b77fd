//! `hallmark span`: an owner's commands. No tool signs anything, since no agent may hold the key.

mod gateway;
mod sign;
mod tree;

use std::path::PathBuf;

use hallmark_servers::http::Grant;
use hallmark_servers::span::{Server, Surface};
use hallmark_span::{Code, Error, PublicKey, Refusal, Span};

use crate::exit::{Exit, Failure, print, stream};
use crate::keys;
use crate::site::Http;
use crate::when::{TestClock, word};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Stand in front of an MCP server, and hold each agent to its tools, paths, hosts and budget
    Gateway(gateway::Args),
    /// Sign the mandate and budgets at the top of a new tree
    Root(sign::RootArgs),
    /// Sign leave to revoke a node or to change its budgets
    Approve {
        #[command(subcommand)]
        what: sign::Approve,
    },
    /// Draw the delegation trees, with what each node uses and has spent
    Tree {
        #[command(flatten)]
        store: Store,
        /// Draw only this node and its descendants
        #[arg(long, value_name = "ID")]
        node: Option<String>,
        /// Leave out closed and revoked nodes that have nothing open beneath them
        #[arg(long)]
        open: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Write a checkpoint, the ledger and the receipts to stdout, for `hallmark verify`
    Export(Store),
    /// Rebuild the index tables from the signed records
    Reindex(Store),
}

#[derive(clap::Args)]
pub struct Store {
    /// The directory of the ledger and its key
    #[arg(long, value_name = "DIR")]
    pub data_dir: PathBuf,
    #[command(flatten)]
    clock: TestClock,
}

#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    store: Store,
    /// A public key whose roots are trusted: 64 hex digits, or a PEM file
    #[arg(long, value_name = "PUBKEY", required = true, num_args = 1..)]
    owner: Vec<String>,
    /// Which tools it offers
    #[arg(long, default_value = "all", conflicts_with = "http", value_parser = word::<Surface>())]
    surface: Surface,
    /// Confine the connection to this node and its descendants
    #[arg(long, value_name = "ID", conflicts_with = "http")]
    node: Option<String>,
    #[command(flatten)]
    http: Http,
}

impl Store {
    pub fn open(&self, owners: &[PublicKey]) -> Result<Span, Failure> {
        Span::open(&self.data_dir, owners, self.clock.get()).map_err(|error| match error {
            Error::FixtureKey(_) | Error::WeakKey => {
                Failure::usage(format!("the owner's key: {error}"))
            }
            _ => Refusal::from(error).into(),
        })
    }

    /// A mistyped directory must not pass for an empty ledger.
    pub fn open_existing(&self, owners: &[PublicKey]) -> Result<Span, Failure> {
        if !Span::exists(&self.data_dir) {
            return Err(Failure::usage(format!(
                "there is no Span ledger in {}; `hallmark span root` makes one",
                self.data_dir.display()
            )));
        }
        self.open(owners)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let exit = match refusal.code {
            Code::StoreUnavailable
            | Code::InputInvalid
            | Code::LimitExceeded
            | Code::KeyMaterialRefused => Exit::Usage,
            _ => Exit::Failed,
        };
        Self { exit, ..Self::usage(refusal) }
    }
}

pub fn serve(Serve { store, owner, surface, node, http }: Serve) -> Result<Exit, Failure> {
    let owners = owner.iter().map(|key| keys::public_key(key)).collect::<Result<Vec<_>, _>>()?;
    let directory = store.data_dir.clone();
    let open = move |surface, node: Option<&str>| {
        let Some(node) = node else {
            return store.open(&owners).map(|span| Server { span, surface });
        };
        let span = store.open_existing(&owners)?.confined_to(node.into());
        Ok(Server { span: span.map_err(|why| Failure::usage(format!("--node: {why}")))?, surface })
    };
    let server = open(surface, node.as_deref())?;
    let for_token = move |grant: &Grant| match grant {
        Grant::Span { surface, node } => Some(open(surface.parse().ok()?, node.as_deref())),
        _ => None,
    };
    http.serve(&directory, || Ok(server), for_token)
}

pub fn run(action: Action) -> Result<Exit, Failure> {
    match action {
        Action::Root(args) => sign::root(args),
        Action::Approve { what } => sign::approve(what),
        Action::Gateway(args) => gateway::run(args),
        Action::Tree { store, node, open, json } => stream(|out| {
            let print = if json { tree::print_json } else { tree::draw };
            print(&mut store.open_existing(&[])?, node.map(Into::into), open, out)
        }),
        Action::Export(store) => stream(|out| Ok(store.open_existing(&[])?.export(out)?)),
        Action::Reindex(store) => {
            let records = store.open_existing(&[])?.reindex()?;
            print(&format!("the index is rebuilt; ledger records: {records}\n"))
        }
    }
}
