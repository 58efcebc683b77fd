//! The products over Streamable HTTP. A bearer token is a connection: it has an engine of its own,
//! which sees only what the token grants.

mod admission;
pub(crate) mod listener;
mod router;
mod sessions;
mod tokens;

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use router::serve;
pub use tokens::{Grant, Issued, Tokens};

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
