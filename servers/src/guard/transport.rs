//! Hands rmcp one request at a time. That bounds its tasks and keeps calls in order, and a client
//! that writes faster than it is served is held up by its pipe.

use std::collections::VecDeque;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use serde_json::Value;

use super::intake::{self, Item};
use super::lines;

/// Two programs that each answer garbage with an error would never stop. After this many errors
/// without an id, there are no more until a request comes.
const ANONYMOUS_ERRORS: usize = 100;

#[derive(Clone)]
pub struct Transport(Arc<Mutex<Wire>>);

struct Wire {
    input: BufReader<Box<dyn Read + Send>>,
    output: Box<dyn Write + Send>,
    waiting: VecDeque<Item>,
    /// The answers so far to the batch in hand.
    batch: Option<Vec<Value>>,
    takes_batches: bool,
    is_busy: bool,
    anonymous_errors: usize,
    ended: Option<io::Result<()>>,
}

impl Transport {
    pub fn new(input: impl Read + Send + 'static, output: impl Write + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(Wire {
            input: BufReader::with_capacity(1 << 16, Box::new(input)),
            output: Box::new(output),
            waiting: VecDeque::new(),
            batch: None,
            takes_batches: false,
            is_busy: false,
            anonymous_errors: 0,
            ended: None,
        })))
    }

    fn wire(&self) -> MutexGuard<'_, Wire> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn has_ended(&self) -> bool {
        let mut wire = self.wire();
        // Asked only when rmcp has let go, and so will answer nothing more.
        wire.is_busy = false;
        wire.ended.is_some()
    }

    /// A client that has gone away is no error.
    pub fn outcome(&self) -> io::Result<()> {
        match self.wire().ended.take() {
            Some(Err(error)) if error.kind() != ErrorKind::BrokenPipe => Err(error),
            _ => Ok(()),
        }
    }
}

impl Wire {
    fn next_request(&mut self) -> Option<ClientJsonRpcMessage> {
        while self.ended.is_none() {
            match self.waiting.pop_front() {
                Some(Item::Request(request)) => {
                    (self.is_busy, self.anonymous_errors) = (true, 0);
                    return Some(*request);
                }
                Some(Item::Error(error)) => {
                    let is_anonymous = error.get("id").is_none_or(Value::is_null);
                    self.anonymous_errors += usize::from(is_anonymous);
                    if !is_anonymous || self.anonymous_errors <= ANONYMOUS_ERRORS {
                        self.answer(error);
                    }
                }
                None => self.read_line(),
            }
        }
        None
    }

    fn read_line(&mut self) {
        if let Some(answers) = self.batch.take().filter(|answers| !answers.is_empty()) {
            return self.answer(answers.into());
        }
        match lines::read(&mut self.input) {
            Ok(Some(line)) => {
                let intake = intake::sort(line, self.takes_batches);
                (self.waiting, self.batch) = (intake.items.into(), intake.is_batch.then(Vec::new));
            }
            ended => self.ended = Some(ended.map(drop)),
        }
    }

    fn answer(&mut self, message: Value) {
        if let Some(agreed) = message.pointer("/result/protocolVersion") {
            self.takes_batches = agreed == "2025-03-26";
        }
        if let Some(answers) = &mut self.batch {
            return answers.push(message);
        }
        let written = self
            .output
            .write_all(format!("{message}\n").as_bytes())
            .and_then(|()| self.output.flush());
        if written.is_err() {
            self.ended = Some(written);
        }
    }
}

impl rmcp::transport::Transport<RoleServer> for Transport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let mut wire = self.wire();
        wire.is_busy &=
            !matches!(message, ServerJsonRpcMessage::Response(_) | ServerJsonRpcMessage::Error(_));
        std::future::ready(
            serde_json::to_value(message)
                .map(|message| wire.answer(message))
                .map_err(io::Error::from),
        )
    }

    /// It blocks only while no request is in hand, when the runtime has nothing else to do. While
    /// one is, it needs no waker: rmcp must drop this future to call `send`, and then asks again.
    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        if self.wire().is_busy {
            std::future::pending::<()>().await;
        }
        self.wire().next_request()
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
