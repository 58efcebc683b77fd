//! What stands between a client and any product's engine.
//!
//! rmcp speaks the protocol. The guard bounds and screens what reaches it, answers what it would
//! drop, checks each call against its tool's schema, and puts each result in one envelope.

pub(crate) mod allowance;
mod arguments;
mod handler;
pub(crate) mod intake;
pub(crate) mod lines;
pub(crate) mod schema;
pub(crate) mod size;
#[cfg(test)]
mod tests;
mod transport;

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rmcp::ServiceExt;
use serde::Serialize;
use serde_json::{Value, json};

pub use arguments::{Arguments, Flaw, Rejection, Unscreened};
pub(crate) use handler::{Handler, describe, envelope};
use transport::Transport;

/// An engine as the guard sees it. Calls begin one at a time, in the order they were sent.
pub trait ToolServer: Send + 'static {
    /// What a model should know before it calls anything.
    const INSTRUCTIONS: &'static str;

    /// Every refusal code that it gives.
    const CODES: &'static [&'static str];

    /// Tools whose success is journalled though no budget counts it. Like a refusal, it uses up the
    /// caller's allowance, unless a successful call of another tool that writes comes next.
    const UNBUDGETED: &'static [&'static str] = &[];

    /// The server's name.
    fn name(&self) -> &'static str;

    /// The tools of this connection. No other name reaches [`Self::call`].
    fn tools(&self) -> Vec<Tool>;

    fn call(&mut self, tool: &'static str, arguments: Unscreened) -> Called;

    /// Whether something would be lost if it were dropped, and opened again for the next call.
    fn has_open_sessions(&self) -> bool {
        false
    }

    /// A flag to set when its client has gone, if that ends calls which would go on waiting.
    fn client_gone(&self) -> Arc<AtomicBool> {
        Arc::default()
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

impl Outcome {
    pub fn new(result: Result<Value, impl Serialize>, receipt_id: Option<String>) -> Self {
        Self { result: result.map_err(|refusal| json!(refusal)), receipt_id }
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

/// It sets a flag at its end.
struct Input<R>(R, Arc<AtomicBool>);

impl<R: Read> Read for Input<R> {
    fn read(&mut self, block: &mut [u8]) -> io::Result<usize> {
        self.0.read(block).inspect(|count| self.1.store(*count == 0, Ordering::SeqCst))
    }
}

/// Serves `server` until `input` ends or the client stops reading.
pub fn serve(
    server: impl ToolServer,
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
) -> io::Result<()> {
    let transport = Transport::new(Input(input, server.client_gone()), output);
    let handler =
        Handler::new(server, Some(transport.clone()), allowance::Pool::on_stdio().allowance());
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
