//! `hallmark serve`.

use std::net::SocketAddr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use hallmark_evidence::PublicKey;
use hallmark_servers::fixture::{self, Defect, Vendor};
use hallmark_servers::span::{self, Surface};

use crate::exit::{Exit, Failure};
use crate::site::{self, Http};
use crate::span::Store;
use crate::{benchkit, keys, proving};

pub const FIXTURE_TOKEN: &str = "HALLMARK_FIXTURE_TOKEN";

#[derive(clap::Subcommand)]
pub enum Server {
    /// Keeps sub-agents within their parent's authority and budgets
    Span {
        #[command(flatten)]
        store: Store,
        /// A public key whose roots are trusted: 64 hex digits, or a PEM file
        #[arg(long, value_name = "PUBKEY", required = true, num_args = 1..)]
        owner: Vec<String>,
        /// Which tools it offers
        #[arg(long, default_value = "all", conflicts_with = "http", value_parser = PossibleValuesParser::new(Surface::NAMES).try_map(|name| name.parse::<Surface>()))]
        surface: Surface,
        /// Confine the connection to this node and its descendants
        #[arg(long, value_name = "ID", conflicts_with = "http")]
        node: Option<String>,
        #[command(flatten)]
        http: Http,
    },
    /// Seals a vendor's own checks, or spot-checks cards as a verifier
    Benchkit(benchkit::Serve),
    /// Gives an agent governed access to emulated boards
    Proving(proving::Serve),
    /// A small correct server, or one with a planted defect
    Fixture {
        /// Break the rule of this name, which is one of the U checks' in `hallmark explain`
        #[arg(long, value_name = "NAME", hide_possible_values = true, value_parser = defect_names().try_map(|name| name.parse::<Defect>()))]
        defect: Option<Defect>,
        /// In its place, the server of one of Benchkit's fixture batteries
        #[arg(long, value_name = "NAME", conflicts_with = "defect", value_parser = PossibleValuesParser::new(Vendor::NAMES).try_map(|name| name.parse::<Vendor>()))]
        vendor: Option<Vendor>,
        /// Serve Streamable HTTP on this loopback port, to the bearer of HALLMARK_FIXTURE_TOKEN if that is set
        #[arg(long, value_name = "ADDR", conflicts_with = "vendor", value_parser = site::address)]
        http: Option<SocketAddr>,
    },
}

pub fn defect_names() -> PossibleValuesParser {
    PossibleValuesParser::new(Defect::NAMES)
}

pub fn run(server: Server) -> Result<Exit, Failure> {
    let served = match server {
        Server::Benchkit(args) => return benchkit::serve(args),
        Server::Proving(args) => return proving::serve(args),
        Server::Fixture { http: Some(address), .. } if !address.ip().is_loopback() => {
            return Err(Failure::usage("the fixture is served on loopback only"));
        }
        Server::Fixture { defect, http: Some(address), .. } => {
            fixture::serve_http(site::listen(address)?, defect, std::env::var(FIXTURE_TOKEN).ok())
        }
        Server::Fixture { defect: Some(defect), .. } if defect.needs_http() => {
            return Err(Failure::usage("that defect shows only over HTTP; give --http PORT"));
        }
        Server::Fixture { defect, vendor, .. } => {
            vendor.map_or_else(|| fixture::serve(defect), Vendor::serve)
        }
        Server::Span { store, owner, surface, node, http } => {
            let owners: Vec<PublicKey> =
                owner.iter().map(|key| keys::public_key(key)).collect::<Result<_, _>>()?;
            let directory = store.data_dir.clone();
            let open = move |node: Option<String>| match node {
                Some(node) => store
                    .open_existing(&owners)?
                    .confined_to(node.into())
                    .map_err(|refusal| Failure::usage(format!("--node: {refusal}"))),
                None => store.open(&owners),
            };
            let engine = open(node)?;
            match http.site(&directory)? {
                Some(site) => {
                    site.serve_span(move |node| open(node).map_err(|failure| failure.message))
                }
                None => span::serve(engine, surface),
            }
        }
    };
    served.map(|()| Exit::Success).map_err(Failure::usage)
}
