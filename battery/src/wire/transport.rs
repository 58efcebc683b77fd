//! The seam between the checks and whatever carries their bytes.

use std::time::Instant;

use serde_json::Value;

use super::http::Http;
use crate::host::Socket;
use crate::host::sandbox::Instance;

#[derive(Debug, PartialEq, Eq)]
pub enum Received {
    /// One line, without its line feed.
    Line(Vec<u8>),
    /// A line past the size limit: its two ends, and its length.
    Overlong { ends: Vec<u8>, length: usize },
    /// Nothing more will come. The text completes "the server …".
    Closed(String),
    /// An HTTP response that is no JSON-RPC answer.
    Rejected(Rejection),
    /// The server is up, and cannot be tested as it was given. The text completes "the server …".
    Barred(String),
    /// The time is up.
    Nothing,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Rejection {
    /// The request that it ends, if any.
    pub id: Option<Value>,
    /// Its status lays the fault to the server.
    pub is_internal: bool,
    /// The JSON-RPC error in its body.
    pub error: Option<Value>,
    /// Its status and its body.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Victim {
    /// The server and all that it started, as in a power cut.
    All,
    /// Its process group alone, as in a crash.
    Server,
    /// What it started in other groups.
    Helpers,
}

/// A connection to one running server. Dropping it ends that server.
pub trait Transport {
    /// Queues bytes; it never blocks.
    fn send(&mut self, bytes: &[u8]);

    /// How many queued bytes the server has not taken yet.
    fn backlog(&self) -> usize;

    /// Sends what is queued and returns the next thing to arrive before `until`.
    fn receive(&mut self, until: Instant) -> Received;

    /// How many bytes have arrived since the last line feed.
    fn unfinished(&self) -> usize;

    fn close_input(&mut self);

    /// Ends it at once. What the server had written can still be received.
    fn kill(&mut self, victim: Victim);

    /// How many of the processes that the server started are running.
    fn helpers(&self) -> usize {
        0
    }

    /// The end of what the server has logged.
    fn stderr(&mut self) -> String;

    /// What it has logged since the last call.
    fn take_stderr_news(&mut self) -> String {
        String::new()
    }

    /// What has been read of its log so far is no news any more.
    fn forget_stderr_news(&mut self) {}

    /// Whether its process is known to have ended.
    fn has_exited(&self) -> bool {
        false
    }

    /// Its sandbox, if it has one.
    fn instance(&self) -> Option<&Instance> {
        None
    }

    /// `None` where they cannot be observed.
    fn sockets(&self) -> Option<Vec<Socket>>;

    fn http(&self) -> Option<&Http> {
        None
    }
}
