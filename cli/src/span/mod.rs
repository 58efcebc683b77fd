//! `hallmark span`: an owner's commands. No tool signs anything, since no agent may hold the key.

mod sign;
mod tree;

use std::path::PathBuf;

use hallmark_span::{Code, Error, PublicKey, Refusal, Span};

use crate::exit::{Exit, Failure, print, stream};
use crate::when::clock;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Sign the mandate and budgets at the top of a new tree
    Root(sign::RootArgs),
    /// Sign leave to revoke a node or to change its budgets
    Approve {
        #[command(subcommand)]
        what: sign::Approve,
    },
    /// Draw the delegation trees, with the budgets that each node uses
    Tree {
        #[command(flatten)]
        store: Store,
        /// Draw only this node and its descendants
        #[arg(long, value_name = "ID")]
        node: Option<String>,
        /// Leave out closed and revoked nodes that have nothing open beneath them
        #[arg(long)]
        open: bool,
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
    /// For tests: read the RFC 3339 time in FILE at each call, in place of the system clock
    #[arg(long, value_name = "FILE")]
    test_clock: Option<PathBuf>,
}

impl Store {
    pub fn open(&self, owners: &[PublicKey]) -> Result<Span, Failure> {
        Span::open(&self.data_dir, owners, clock(self.test_clock.as_ref())).map_err(|error| {
            match error {
                Error::FixtureKey(_) | Error::WeakKey => {
                    Failure::usage(format!("the owner's key: {error}"))
                }
                _ => Refusal::from(error).into(),
            }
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

pub fn run(action: Action) -> Result<Exit, Failure> {
    match action {
        Action::Root(args) => sign::root(args),
        Action::Approve { what } => sign::approve(what),
        Action::Tree { store, node, open } => stream(|out| {
            tree::draw(&mut store.open_existing(&[])?, node.map(Into::into), open, out)
        }),
        Action::Export(store) => stream(|out| Ok(store.open_existing(&[])?.export(out)?)),
        Action::Reindex(store) => print(&format!(
            "the index is rebuilt; ledger records: {}\n",
            store.open_existing(&[])?.reindex()?
        )),
    }
}
