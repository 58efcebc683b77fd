//! Hands rmcp one request at a time. That bounds its tasks and keeps calls in order, and a client
//! that writes faster than it is served is held up by its pipe. Only a call that its product has
//! set aside lets the next one in before its answer.

use std::collections::VecDeque;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Poll, Waker};

use hallmark_evidence::locked;
use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, RequestId, ServerJsonRpcMessage};
use serde_json::Value;

use super::intake::{self, AnonymousErrors, Item};
use super::lines::{self, Line};

/// Each call that is set aside has a thread, and holds its arguments.
const SET_ASIDE: usize = 32;

#[derive(Clone)]
pub struct Transport(Arc<Mutex<Wire>>);

struct Wire {
    /// `None` while a thread of its own waits for a line.
    input: Option<BufReader<Box<dyn Read + Send>>>,
    output: Box<dyn Write + Send>,
    /// Requests, and the answers to what is none.
    waiting: VecDeque<Result<ClientJsonRpcMessage, Value>>,
    /// The answers so far to the batch in hand.
    batch: Option<Vec<Value>>,
    takes_batches: bool,
    is_busy: bool,
    set_aside: Vec<RequestId>,
    waker: Option<Waker>,
    anonymous_errors: AnonymousErrors,
    ended: Option<io::Result<()>>,
}

impl Transport {
    pub fn new(input: impl Read + Send + 'static, output: impl Write + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(Wire {
            input: Some(BufReader::with_capacity(1 << 16, Box::new(input))),
            output: Box::new(output),
            waiting: VecDeque::new(),
            batch: None,
            takes_batches: false,
            is_busy: false,
            set_aside: Vec::new(),
            waker: None,
            anonymous_errors: AnonymousErrors::default(),
            ended: None,
        })))
    }

    fn wire(&self) -> MutexGuard<'_, Wire> {
        locked(&self.0)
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

    /// Lets further requests in while the one in hand is served. A batch is answered as one, and
    /// so goes on call by call.
    pub fn go_on_beside(&self, id: RequestId) {
        let mut wire = self.wire();
        if wire.batch.is_none() {
            wire.is_busy = false;
            wire.set_aside.push(id);
            wire.wake();
        }
    }

    fn next_request(&self, waker: &Waker) -> Poll<Option<ClientJsonRpcMessage>> {
        let mut wire = self.wire();
        wire.waker = Some(waker.clone());
        while wire.may_go_on() {
            if wire.ended.is_some() {
                return Poll::Ready(None);
            }
            match wire.waiting.pop_front() {
                Some(Ok(request)) => {
                    (wire.is_busy, wire.anonymous_errors) = (true, AnonymousErrors::default());
                    return Poll::Ready(Some(request));
                }
                Some(Err(error)) => wire.refuse(error),
                None => self.read_line(&mut wire),
            }
        }
        Poll::Pending
    }

    /// It blocks only while the runtime has nothing else to do.
    fn read_line(&self, wire: &mut Wire) {
        if let Some(answers) = wire.batch.take().filter(|answers| !answers.is_empty()) {
            return wire.answer(answers.into());
        }
        let Some(mut input) = wire.input.take() else { return };
        if wire.set_aside.is_empty() {
            let line = lines::read(&mut input);
            return wire.take_in(input, line);
        }
        let transport = self.clone();
        let reader = hallmark_evidence::detach(move || {
            let line = lines::read(&mut input);
            transport.wire().take_in(input, line);
        });
        wire.ended = reader.err().map(Err);
    }
}

impl Wire {
    fn wake(&mut self) {
        self.waker.take().into_iter().for_each(Waker::wake);
    }

    fn may_go_on(&self) -> bool {
        // Neither a batch's answers nor two with one id could be told from those set aside.
        let must_be_alone = self.ended.is_some()
            || self.batch.is_some()
            || matches!(self.waiting.front(), Some(Ok(ClientJsonRpcMessage::Request(next))) if self.set_aside.contains(&next.id));
        !self.is_busy
            && (self.input.is_some() || self.ended.is_some())
            && self.set_aside.len() < if must_be_alone { 1 } else { SET_ASIDE }
    }

    fn take_in(&mut self, input: BufReader<Box<dyn Read + Send>>, line: io::Result<Option<Line>>) {
        self.input = Some(input);
        match line {
            Ok(Some(line)) => {
                let intake = intake::sort(line, self.takes_batches);
                // The products see each call to its end, so a notification has nothing to bear on.
                let waiting = intake.items.into_iter().filter_map(|item| match item {
                    Item::Request(request) => Some(intake::typed(request.value)),
                    Item::Notification(_) => None,
                    Item::Error(error) => Some(Err(error)),
                });
                (self.waiting, self.batch) = (waiting.collect(), intake.is_batch.then(Vec::new));
            }
            ended => self.ended = Some(ended.map(drop)),
        }
        self.wake();
    }

    fn refuse(&mut self, error: Value) {
        if self.anonymous_errors.may_send(&error) {
            self.answer(error);
        }
    }

    fn answer(&mut self, message: Value) {
        if let Some(agreed) = message.pointer("/result/protocolVersion") {
            self.takes_batches = agreed == "2025-03-26";
        }
        match &mut self.batch {
            Some(answers) => answers.push(message),
            None => self.write(&message),
        }
    }

    fn write(&mut self, message: &Value) {
        let written = serde_json::to_vec(message).map_err(io::Error::from).and_then(|mut line| {
            line.push(b'\n');
            self.output.write_all(&line).and_then(|()| self.output.flush())
        });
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
        let answered = match &message {
            ServerJsonRpcMessage::Response(response) => Some(Some(&response.id)),
            ServerJsonRpcMessage::Error(error) => Some(error.id.as_ref()),
            _ => None,
        };
        let aside = wire.set_aside.iter().position(|id| Some(Some(id)) == answered);
        match aside {
            Some(index) => drop(wire.set_aside.swap_remove(index)),
            None => wire.is_busy &= answered.is_none(),
        }
        wire.wake();
        let sent = serde_json::to_value(message).map(|message| match aside {
            Some(_) => wire.write(&message),
            None => wire.answer(message),
        });
        std::future::ready(sent.map_err(io::Error::from))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        std::future::poll_fn(|context| self.next_request(context.waker())).await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rmcp::transport::Transport as _;
    use serde_json::json;

    use super::*;

    async fn next_id(transport: &mut Transport) -> RequestId {
        match tokio::time::timeout(Duration::from_secs(60), transport.receive()).await {
            Ok(Some(ClientJsonRpcMessage::Request(request))) => request.id,
            other => panic!("no request is let in: {other:?}"),
        }
    }

    #[test]
    fn the_33rd_call_is_not_read_until_one_is_answered() {
        let line = |id| json!({"jsonrpc": "2.0", "id": id, "method": "ping"}).to_string() + "\n";
        let input: String = (1..=33).map(line).collect();
        let mut transport = Transport::new(io::Cursor::new(input), io::sink());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        runtime.block_on(async {
            for _ in 0..32 {
                let id = next_id(&mut transport).await;
                transport.go_on_beside(id);
            }
            assert!(transport.next_request(Waker::noop()).is_pending());
            // A read that is under way has the input, and one that is over has left its request.
            let is_unread = |wire: &Wire| wire.input.is_some() && wire.waiting.is_empty();
            assert!(is_unread(&transport.wire()));

            let answer = json!({"jsonrpc": "2.0", "id": 7, "result": {}});
            transport.send(serde_json::from_value(answer).unwrap()).await.unwrap();
            assert_eq!(json!(next_id(&mut transport).await), 33);
        });
    }
}
