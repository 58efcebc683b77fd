//! Where `hallmark serve --http` listens.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::path::Path;

use hallmark_servers::guard::{self, ToolServer};
use hallmark_servers::http::{self, Endpoint, Grant, Tokens};

use crate::exit::{Exit, Failure, tell};
use crate::interrupt;

#[derive(clap::Args)]
pub struct Http {
    /// Serve Streamable HTTP, to the bearers of tokens: a port on loopback, or HOST:PORT
    #[arg(long, value_name = "ADDR", help_heading = "HTTP", value_parser = address)]
    http: Option<SocketAddr>,
    /// A name or address by which clients reach it, beside the loopback ones
    #[arg(long, value_name = "HOST", help_heading = "HTTP", requires = "http", value_parser = host)]
    allow_host: Vec<String>,
    /// An Origin that may send requests, beside its own
    #[arg(long, value_name = "ORIGIN", help_heading = "HTTP", requires = "http", value_parser = origin)]
    allow_origin: Vec<String>,
}

pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.trim_start_matches(':').parse::<u16>().ok();
    let on_loopback = port.map(|port| (Ipv4Addr::LOCALHOST, port).into());
    let named = || text.to_socket_addrs().ok()?.min_by_key(SocketAddr::is_ipv6);
    on_loopback.or_else(named).ok_or("expected a port, or an address such as 127.0.0.1:8000")
}

fn host(text: &str) -> Result<String, &'static str> {
    let is_bare = !text.is_empty() && !text.contains(['/', '*']) && text.matches(':').count() != 1;
    is_bare
        .then(|| text.to_owned())
        .ok_or("expected a name or an address, with no scheme, port or wildcard")
}

fn origin(text: &str) -> Result<String, &'static str> {
    let text = text.trim_end_matches('/');
    let is_bare = text.split_once("://").is_some_and(|(_, rest)| !rest.contains(['/', '*']));
    is_bare
        .then(|| text.to_owned())
        .ok_or("expected a scheme and a host, such as https://app.example")
}

/// Says where on stderr, since the port may be 0.
pub fn listen(address: SocketAddr) -> Result<TcpListener, Failure> {
    let bound =
        TcpListener::bind(address).and_then(|listener| Ok((listener.local_addr()?, listener)));
    let (address, listener) = bound
        .map_err(|cause| Failure::usage(format!("{address} cannot be listened on: {cause}")))?;
    tell(&format!("listening on http://{address}/mcp"));
    Ok(listener)
}

pub fn ended(served: io::Result<()>) -> Result<Exit, Failure> {
    served.map(|()| Exit::Success).map_err(Failure::usage)
}

impl Http {
    /// Serves `on_stdio`, or with `--http` what `for_token` makes of each token's grant. `directory`
    /// holds the product's data, and its tokens.
    pub fn serve<P: ToolServer>(
        self,
        directory: &Path,
        on_stdio: impl FnOnce() -> Result<P, Failure>,
        for_token: impl Fn(&Grant) -> Option<Result<P, Failure>> + Send + Sync + 'static,
    ) -> Result<Exit, Failure> {
        let open = move |grant: &Grant| Some(for_token(grant)?.map_err(|failure| failure.message));
        ended(match self.endpoint(directory)? {
            Some(endpoint) => http::serve(endpoint, open),
            None => guard::serve(on_stdio()?, io::stdin(), io::stdout()),
        })
    }

    /// `None` without `--http`.
    pub fn endpoint(self, directory: &Path) -> Result<Option<Endpoint>, Failure> {
        let Some(address) = self.http else { return Ok(None) };
        let is_exposed = !address.ip().is_loopback();
        if is_exposed && self.allow_host.is_empty() {
            return Err(Failure::usage(format!(
                "{address} is not on loopback; give the name that clients use with --allow-host"
            )));
        }
        let (tokens, stop) = (Tokens::of(directory), interrupt::flag().map_err(Failure::usage)?);
        let (is_empty, listener) = (tokens.is_empty()?, listen(address)?);
        if is_exposed {
            tell(
                "warning: tokens cross the network in the clear, unless a TLS proxy or a tunnel stands in front",
            );
        }
        if is_empty {
            tell("note: no request is served until `hallmark token new` has made a token");
        }
        Ok(Some(Endpoint {
            listener,
            hosts: self.allow_host,
            origins: self.allow_origin,
            tokens,
            stop,
        }))
    }
}
