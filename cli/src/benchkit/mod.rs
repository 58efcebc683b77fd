//! `hallmark serve benchkit` and `hallmark benchkit`.

mod configuration;

use std::path::PathBuf;

use hallmark_benchkit::{Token, Vendor, VendorLedger, Verifier, VerifierLedger, fence};
use hallmark_evidence::PrivateKey;
use hallmark_evidence::journal::Journal;
use hallmark_servers::benchkit::{Benches, serve_vendor, serve_verifier};
use serde_json::Value;

use crate::exit::{Exit, Failure, stream};
use crate::keys;
use crate::site::Http;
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
    #[command(flatten)]
    http: Http,
}

pub fn default_directory() -> Result<PathBuf, Failure> {
    Ok(keys::home()?.join("benchkit"))
}

impl Store {
    pub fn is_verifier(&self) -> bool {
        self.surface == Surface::Verifier
    }

    /// It holds both surfaces' directories, and the bearer tokens.
    pub fn root(&self) -> Result<PathBuf, Failure> {
        self.data_dir.clone().map_or_else(default_directory, Ok)
    }

    fn directory(&self) -> Result<PathBuf, Failure> {
        Ok(self.root()?.join(if self.is_verifier() { "verifier" } else { "vendor" }))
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

pub fn serve(Serve { store, key, config, token_file, http }: Serve) -> Result<Exit, Failure> {
    fence::judge(&variables())?;
    let (root, directory, clock) =
        (store.root()?, store.directory()?, clock(store.test_clock.as_ref()));
    let benches = {
        let directory = directory.clone();
        move || {
            config.iter().try_fold(Benches::new(), |_, path| configuration::read(path, &directory))
        }
    };
    let served = if store.is_verifier() {
        let standing = std::env::var(TOKEN).ok().filter(|token| !token.trim().is_empty());
        let (token_file, first) =
            (token_file.unwrap_or_else(|| directory.join("token")), standing.clone());
        let open = move || {
            let (benches, key) = (benches()?, key.as_deref().map(PrivateKey::load).transpose()?);
            let verifier = Verifier::open(&directory, key, clock.clone())?;
            Ok::<_, Failure>((
                verifier,
                benches,
                Token::load_or_create(&token_file, first.as_deref())?,
            ))
        };
        let (verifier, benches, token) = open()?;
        match http.site(&root)? {
            Some(site) => site.serve_verifier(move |()| open().map_err(|failure| failure.message)),
            None => serve_verifier(verifier, benches, token, standing.as_deref()),
        }
    } else {
        benches()?;
        let key = key.map_or_else(keys::default_key, Ok)?;
        let open = move || {
            Ok::<_, Failure>(Vendor::open(&directory, PrivateKey::load(&key)?, clock.clone())?)
        };
        let vendor = open()?;
        match http.site(&root)? {
            Some(site) => site.serve_vendor(move |()| open().map_err(|failure| failure.message)),
            None => serve_vendor(vendor),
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
