//! The products over Streamable HTTP. A bearer token is a connection: it has an engine of its own,
//! which sees only what the token grants.

mod admission;
mod front;
pub(crate) mod listener;
mod sessions;
mod tokens;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use hallmark_benchkit::{Token, Vendor, Verifier};
use hallmark_evidence::PublicKey;
use hallmark_proving::Bridge;
use hallmark_span::Span;

pub use tokens::{Grant, Issued, Tokens};

use crate::benchkit::{Benches, VendorServer, VerifierServer};
use crate::{proving, span};

/// Where a product is served, and to whom.
pub struct Site {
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

/// Opens an engine for a token. An error is for the owner's eyes.
pub trait Opener<A, T>: Fn(A) -> Result<T, String> + Send + Sync + 'static {}

impl<A, T, F: Fn(A) -> Result<T, String> + Send + Sync + 'static> Opener<A, T> for F {}

impl Site {
    /// `open` is given the node that a token is confined to.
    pub fn serve_span(self, open: impl Opener<Option<String>, Span>) -> io::Result<()> {
        front::serve(self, move |grant| match grant {
            Grant::Span { surface, node } => {
                let surface = surface.parse().ok()?;
                Some(open(node.clone()).map(|span| span::Server { span, surface }))
            }
            _ => None,
        })
    }

    /// Only a vendor's tokens are admitted.
    pub fn serve_vendor(self, open: impl Opener<(), Vendor>) -> io::Result<()> {
        front::serve(self, move |grant| {
            (*grant == Grant::Vendor).then(|| open(()).map(VendorServer))
        })
    }

    /// Only a verifier's tokens are admitted, and their calls need no `verifier_token`.
    pub fn serve_verifier(
        self,
        open: impl Opener<(), (Verifier, Benches, Token)>,
    ) -> io::Result<()> {
        let server =
            |(verifier, benches, token)| VerifierServer { verifier, benches, token, is_open: true };
        front::serve(self, move |grant| (*grant == Grant::Verifier).then(|| open(()).map(server)))
    }

    /// `open` is given the agent that a token stands for.
    pub fn serve_proving(self, open: impl Opener<PublicKey, Bridge>) -> io::Result<()> {
        front::serve(self, move |grant| match grant {
            Grant::Proving { agent } => Some(open(*agent).map(proving::Server)),
            _ => None,
        })
    }
}
