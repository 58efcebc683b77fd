//! `hallmark token`.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use hallmark_core::text::printable;
use hallmark_evidence::{Error, PublicKey, Time};
use hallmark_servers::http::{Grant, Issued, Tokens};
use hallmark_servers::span::Surface;
use hallmark_span::Code;
use strum::VariantNames;

use crate::exit::{Exit, Failure, print, say, tell};
use crate::{benchkit, keys, proving, span, when};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Print a new token; only its digest is kept
    New {
        #[command(subcommand)]
        product: Product,
        /// Whose it is, for `token list`
        #[arg(long, global = true, default_value = "", hide_default_value = true)]
        label: String,
        /// When it ends: a span such as 8h or 30d, or an RFC 3339 time [default: never]
        #[arg(long, global = true, value_name = "WHEN")]
        expires: Option<String>,
    },
    /// List the tokens, and what each grants
    List(TokenDirectory),
    /// End a token at once, in a running server too
    Revoke {
        /// Its id, from `token list`
        id: String,
        #[command(flatten)]
        directory: TokenDirectory,
    },
}

#[derive(clap::Subcommand)]
pub enum Product {
    /// For a surface of Span, and perhaps one node
    Span {
        #[command(flatten)]
        store: span::Store,
        /// Which tools its bearer gets
        #[arg(long, value_parser = PossibleValuesParser::new(Surface::VARIANTS))]
        surface: String,
        /// Confine its bearer to this node and its descendants
        #[arg(long, value_name = "ID")]
        node: Option<String>,
    },
    /// For a surface of Benchkit
    Benchkit(benchkit::Store),
    /// For one agent on a bench
    Proving {
        #[command(flatten)]
        store: proving::Store,
        /// The key that its bearer's mandates name: 64 hex digits, or a PEM file [default: agent.pem in DIR]
        #[arg(long, value_name = "PUBKEY")]
        agent: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct TokenDirectory {
    /// The product's data directory [default: Benchkit's]
    #[arg(long, value_name = "DIR", env = "BENCHKIT_DATA_DIR")]
    data_dir: Option<PathBuf>,
}

impl TokenDirectory {
    fn tokens(self) -> Result<Tokens, Failure> {
        match self.data_dir.map_or_else(benchkit::default_directory, Ok)? {
            directory if directory.is_dir() => Ok(Tokens::of(&directory)),
            directory => Err(Failure::usage(format!(
                "there is no directory {}; name the product's with --data-dir",
                directory.display()
            ))),
        }
    }
}

impl Product {
    /// With the data directory, which must hold what the token names.
    fn grant(self) -> Result<(PathBuf, Grant), Failure> {
        Ok(match self {
            Self::Span { store, surface, node } => {
                // The server, which is told the owners, holds the node to its chain.
                let (span, named) = (store.open_existing(&[])?, node.clone());
                let refusal = named.and_then(|node| span.confined_to(node.into()).err());
                if let Some(refusal) =
                    refusal.filter(|refusal| refusal.code != Code::ChainUnverified)
                {
                    return Err(Failure::usage(format!("--node: {refusal}")));
                }
                (store.data_dir, Grant::Span { surface, node })
            }
            Self::Benchkit(store) => {
                (store.root()?, if store.is_verifier() { Grant::Verifier } else { Grant::Vendor })
            }
            Self::Proving { store, agent } => {
                let usual = store.bench()?.agent_key();
                let agent = agent
                    .map_or_else(|| Ok(PublicKey::load(&usual)?), |key| keys::public_key(&key))?;
                (store.data_dir, Grant::Proving { agent })
            }
        })
    }
}

fn line(issued: Result<Issued, Error>) -> String {
    let told = |issued: Issued| {
        let end = match issued.expires_at {
            Some(end) if issued.has_expired() => format!("expired {end}"),
            Some(end) => format!("until {end}"),
            None => "no end".to_owned(),
        };
        let (id, Issued { grant, created_at, label, .. }) = (issued.id(), issued);
        format!("{id}  {grant}; made {created_at}, {end}  {label}")
    };
    issued.map_or_else(|cause| format!("unreadable  {cause}"), told).trim_end().to_owned()
}

pub fn run(action: Action) -> Result<Exit, Failure> {
    match action {
        Action::New { product, label, expires } => {
            let end =
                expires.map(|when| when::future("--expires", &when, Time::now())).transpose()?;
            let (directory, grant) = product.grant()?;
            let (token, issued) = Tokens::of(&directory).issue(grant, label, end)?;
            let (id, grant) = (issued.id(), issued.grant);
            tell(&printable(&format!("token {id} is for {grant}; it is shown only this once")));
            print(&format!("{token}\n"))
        }
        Action::List(directory) => say(directory.tokens()?.list()?.into_iter().map(line)),
        Action::Revoke { id, directory } => match directory.tokens()?.revoke(&id)? {
            true => print("the token is revoked\n"),
            // What was given may be a token itself, and is not quoted.
            false => {
                Err(Failure::usage("no token has this id; `hallmark token list` shows the ids"))
            }
        },
    }
}
