//! The products over Streamable HTTP, to the bearers of tokens. What one token can hold or write is
//! bounded, so that it cannot hold up the others.

pub(crate) mod admission;
pub(crate) mod callers;
mod connections;
mod engines;
pub(crate) mod listener;
pub(crate) mod router;
pub(crate) mod sessions;
mod tokens;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use tokens::{Grant, Issued, Tokens};

use crate::guard::ToolServer;

/// Where a product is served, and to whom.
pub struct Endpoint {
    /// The endpoint is `/mcp` on it.
    pub listener: TcpListener,
    /// The names that a request may be for, beside the loopback ones.
    pub hosts: Vec<String>,
    /// The origins that it may come from, beside its own.
    pub origins: Vec<String>,
    /// It is read at each request, so a change holds at once.
    pub tokens: Tokens,
    /// Once this is set, the calls under way are finished, and serving ends.
    pub stop: Arc<AtomicBool>,
}

/// `open` gives each token's grant an engine, or `None` if the grant is another product's. Its
/// error is for the owner's eyes.
pub fn serve<P: ToolServer>(
    endpoint: Endpoint,
    open: impl Fn(&Grant) -> Option<Result<P, String>> + Send + Sync + 'static,
) -> io::Result<()> {
    listener::runtime()?.block_on(router::run(endpoint, engines::Engines::new(open)))
}
