//! `hallmark serve benchkit` and `hallmark benchkit`.

mod configuration;

use std::path::PathBuf;

use hallmark_benchkit::{Token, Vendor, VendorLedger, Verifier, VerifierLedger, fence};
use hallmark_evidence::PrivateKey;
use hallmark_evidence::journal::Journal;
use hallmark_servers::benchkit::{serve_vendor, serve_verifier};
use serde_json::Value;

use crate::exit::{Exit, Failure, stream};
use crate::keys;
use crate::when::clock;

const TOKEN: &str = "BENCHKIT_VERIFIER_TOKEN";

#[derive(clap::Subcommand)]
pub enum Action {
    /// Write a checkpoint, the ledger and the receipts to stdout, for `hallmark verify`
    Export(Store),
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Surface {
    /// Records, seals and exports cards
    Vendor,
    /// Samples cards and signs receipts
    Verifier,
}

#[derive(clap::Args)]
pub struct Store {
    /// Whose tools and journal
    #[arg(long, value_enum, env = "ECLIPSE_BENCHKIT_SURFACE", default_value_t = Surface::Vendor)]
    surface: Surface,
    /// It holds a directory for each surface [default: benchkit in HALLMARK_HOME]
    #[arg(long, value_name = "DIR", env = "BENCHKIT_DATA_DIR")]
    data_dir: Option<PathBuf>,
    /// For tests: read the RFC 3339 time in FILE at each call, in place of the system clock
    #[arg(long, value_name = "FILE")]
    test_clock: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    store: Store,
    /// The key that seals cards [default: key.pem in HALLMARK_HOME], or signs receipts [default: the journal's]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// For a verifier: the JSON file that names the servers it may run
    #[arg(long, value_name = "FILE", required_if_eq("surface", "verifier"))]
    config: Option<PathBuf>,
    /// For a verifier: the file that holds its token, made on first use [default: token in its directory]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
}

pub fn default_directory() -> Result<PathBuf, Failure> {
    Ok(keys::home()?.join("benchkit"))
}

impl Store {
    fn directory(&self) -> Result<PathBuf, Failure> {
        let surface = if self.surface == Surface::Vendor { "vendor" } else { "verifier" };
        Ok(self.data_dir.clone().map_or_else(default_directory, Ok)?.join(surface))
    }
}

/// Benchkit's own variables, but for the two that hold a secret and a path.
fn variables() -> Value {
    let ours = std::env::vars_os().map(|(name, value)| {
        (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned())
    });
    ours.filter(|(name, _)| {
        name.trim_start_matches("ECLIPSE_").starts_with("BENCHKIT_")
            && ![TOKEN, "BENCHKIT_DATA_DIR"].contains(&name.as_str())
    })
    .collect()
}

pub fn serve(Serve { store, key, config, token_file }: Serve) -> Result<Exit, Failure> {
    fence::judge(&variables())?;
    let (directory, clock) = (store.directory()?, clock(store.test_clock.as_ref()));
    let benches =
        config.map(|path| configuration::read(&path, &directory)).transpose()?.unwrap_or_default();
    let served = match store.surface {
        Surface::Vendor => serve_vendor(Vendor::open(
            &directory,
            PrivateKey::load(&key.map_or_else(keys::default_key, Ok)?)?,
            clock,
        )?),
        Surface::Verifier => {
            let verifier = Verifier::open(
                &directory,
                key.as_deref().map(PrivateKey::load).transpose()?,
                clock,
            )?;
            let standing = std::env::var(TOKEN).ok().filter(|token| !token.trim().is_empty());
            let token = Token::load_or_create(
                &token_file.unwrap_or_else(|| directory.join("token")),
                standing.as_deref(),
            )?;
            serve_verifier(verifier, benches, token, standing.as_deref())
        }
    };
    served.map(|()| Exit::Success).map_err(Failure::usage)
}

pub fn run(Action::Export(store): Action) -> Result<Exit, Failure> {
    let (directory, clock) = (store.directory()?, clock(store.test_clock.as_ref()));
    stream(|out| match store.surface {
        Surface::Vendor if Journal::<VendorLedger>::exists(&directory) => {
            Ok(Journal::<VendorLedger>::open(&directory, clock)?.read()?.export(out)?)
        }
        Surface::Verifier if Journal::<VerifierLedger>::exists(&directory) => {
            Ok(Journal::<VerifierLedger>::open(&directory, clock)?.read()?.export(out)?)
        }
        _ => Err(Failure::usage(format!("there is no journal in {}", directory.display()))),
    })
}
