//! `hallmark serve`.

use std::fs::File;
use std::io::{stdin, stdout};
use std::net::SocketAddr;
use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use hallmark_servers::fixture::{self, Defect, Recorder, Vendor};
use hallmark_servers::guard;

use crate::exit::{Exit, Failure};
use crate::own::{FIXTURE_API, FIXTURE_NOTEBOOK, FIXTURE_TOKEN};
use crate::site::{self, ended};
use crate::when::word;
use crate::{benchkit, proving, span};

#[derive(clap::Subcommand)]
pub enum Server {
    /// Keeps sub-agents within their parent's authority and budgets
    Span(span::Serve),
    /// Seals a vendor's own checks, or spot-checks cards as a verifier
    Benchkit(benchkit::Serve),
    /// Lets an agent use embedded boards, as far as a signed mandate goes
    Proving(proving::Serve),
    /// A small correct server, or one with a planted defect
    Fixture {
        /// Break the rule of this name, which is one of the U checks' in `hallmark explain`
        #[arg(long, value_name = "NAME", hide_possible_values = true, value_parser = word::<Defect>())]
        defect: Option<Defect>,
        /// In its place, the server of one of Benchkit's fixture batteries
        #[arg(long, value_name = "NAME", conflicts_with = "defect", value_parser = word::<Vendor>())]
        vendor: Option<Vendor>,
        /// In its place, a server that only adds a line to this file for each call
        #[arg(long, value_name = "FILE", conflicts_with_all = ["defect", "vendor", "http"])]
        record: Option<PathBuf>,
        /// Serve Streamable HTTP on this loopback port, to the bearer of HALLMARK_FIXTURE_TOKEN if that is set
        #[arg(long, value_name = "ADDR", conflicts_with = "vendor", value_parser = site::address)]
        http: Option<SocketAddr>,
    },
}

pub fn defect_names() -> PossibleValuesParser {
    PossibleValuesParser::new(Defect::NAMES)
}

pub fn run(server: Server) -> Result<Exit, Failure> {
    match server {
        Server::Span(args) => span::serve(args),
        Server::Benchkit(args) => benchkit::serve(args),
        Server::Proving(args) => proving::serve(args),
        Server::Fixture { http: Some(address), .. } if !address.ip().is_loopback() => {
            Err(Failure::usage("the fixture is served on loopback only"))
        }
        Server::Fixture { defect, http: Some(address), .. } => {
            let token = std::env::var(FIXTURE_TOKEN).ok();
            ended(fixture::serve_http(site::listen(address)?, defect, token))
        }
        Server::Fixture { defect: Some(defect), .. } if defect.needs_http() => {
            Err(Failure::usage("that defect shows only over HTTP; give --http PORT"))
        }
        Server::Fixture { record: Some(file), .. } => {
            let log = File::options().append(true).create(true).open(&file);
            ended(guard::serve(
                Recorder(log.map_err(|cause| Failure::in_file(&file, cause))?),
                stdin(),
                stdout(),
            ))
        }
        Server::Fixture { vendor: Some(vendor), .. } => {
            ended(guard::serve(vendor, stdin(), stdout()))
        }
        Server::Fixture { defect, .. } if let Ok(url) = std::env::var(FIXTURE_API) => {
            let key = std::env::var(FIXTURE_TOKEN).unwrap_or_default();
            ended(fixture::serve_with_api(defect, url, key))
        }
        Server::Fixture { defect: Some(defect), .. } if defect.needs_an_api() => {
            Err(Failure::usage(format!(
                "that defect shows only with an API; set {FIXTURE_API} to a URL"
            )))
        }
        Server::Fixture { defect, .. } if std::env::var_os(FIXTURE_NOTEBOOK).is_some() => {
            ended(fixture::serve_notebook(defect, stdin(), stdout().lock()))
        }
        Server::Fixture { defect, .. } => ended(fixture::serve(defect, stdin(), stdout().lock())),
    }
}
