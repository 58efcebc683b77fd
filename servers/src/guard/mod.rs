//! What stands between a client and any product's engine.
//!
//! rmcp speaks the protocol. The guard bounds and screens what reaches it, answers what it would
//! drop, checks each call against its tool's schema, and puts each result in one envelope.

mod arguments;
mod handler;
pub mod intake;
pub mod lines;
pub mod schema;
#[cfg(test)]
mod tests;
mod transport;

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use rmcp::ServiceExt;
use serde_json::Value;

pub use arguments::{Arguments, Flaw, Rejection, Unscreened};
pub use handler::Handler;
use transport::Transport;

/// An engine as the guard sees it. Calls begin one at a time, in the order they were sent.
pub trait Product: Send + 'static {
    /// What a model should know before it calls anything.
    const INSTRUCTIONS: &'static str;

    /// The server's name.
    fn name(&self) -> &'static str;

    /// The tools of this connection. No other name reaches [`Self::call`].
    fn tools(&self) -> Vec<Tool>;

    /// Every refusal code that it gives.
    fn codes(&self) -> &'static [&'static str];

    fn call(&mut self, tool: &'static str, arguments: Unscreened) -> Called;

    /// A flag to set when its client has gone, if that ends calls which would go on waiting.
    fn deserted(&self) -> Option<Arc<AtomicBool>> {
        None
    }
}

pub enum Called {
    Now(Outcome),
    /// It runs on a thread of its own, while further calls begin.
    Later(Box<dyn FnOnce() -> Outcome + Send>),
}

pub struct Outcome {
    /// A success's `data`, or a refusal: `code`, `detail`, and whatever evidence there is.
    pub result: Result<Value, Value>,
    pub receipt_id: Option<String>,
}

impl From<Result<Value, Refused>> for Called {
    fn from(result: Result<Value, Refused>) -> Self {
        let receipt_id = result.as_ref().err().and_then(|refused| refused.receipt_id.clone());
        Self::Now(Outcome { result: result.map_err(|refused| refused.refusal), receipt_id })
    }
}

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub effect: Effect,
    pub input: Value,
    /// The schema of a success's `data`.
    pub data: Value,
}

/// What a successful call does to the product's state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Reads,
    /// It adds something at each call.
    Adds,
    /// It adds something, and a repeat is refused.
    AddsOnce,
    /// It takes something away, and a repeat is refused.
    Ends,
    /// It replaces something at each call.
    Replaces,
}

/// For a product that gives receipts for its refusals only.
pub struct Refused {
    pub refusal: Value,
    pub receipt_id: Option<String>,
}

/// Serves `product` until `input` ends or the client stops reading.
pub fn serve(
    product: impl Product,
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
) -> io::Result<()> {
    let transport = Transport::new(input, output);
    let handler = Handler::new(product, Some(transport.clone()));
    tokio::runtime::Builder::new_current_thread().enable_time().build()?.block_on(async {
        // rmcp gives up on a connection whose opening fails; the client may well try again.
        while !transport.has_ended() {
            if let Ok(service) = handler.clone().serve(transport.clone()).await {
                service.waiting().await?;
                break;
            }
        }
        transport.outcome()
    })
}
