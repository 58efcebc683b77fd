//! A server that runs until it is dropped, and plain requests to it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use hallmark_evidence::detach;
use serde_json::{Value, json};

use crate::bench::{Bench, Ran, words};
use crate::client::envelope;

pub const TOKEN: &str = "t0ken-of-the-Tests";

pub struct Served {
    pub child: Child,
    pub port: u16,
}

pub struct Answer {
    pub status: u16,
    pub head: String,
    pub json: Value,
}

impl Answer {
    /// `None` if the connection ends without one.
    pub fn read(mut stream: TcpStream) -> Option<Self> {
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes).ok();
        let text = String::from_utf8(bytes).unwrap();
        let (head, body) = text.split_once("\r\n\r\n")?;
        Some(Self {
            status: head.split(' ').nth(1).unwrap().parse().unwrap(),
            head: head.into(),
            json: body.parse().unwrap_or_default(),
        })
    }
}

impl Served {
    /// It must name its address on stderr.
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let port = |line: String| {
            line.split_once("://127.0.0.1:")?.1.split(['/', ' ']).next()?.parse().ok()
        };
        let port = lines
            .by_ref()
            .filter_map(port)
            .find(|port| *port != 0)
            .expect("it has not said where it listens");
        detach(|| lines.for_each(drop)).unwrap();
        Self { child, port }
    }

    /// `line` is a `serve` command of Hallmark's.
    pub fn product(bench: &Bench, line: &str) -> Self {
        Self::start(&mut bench.command(&words(&format!("{line} --http 0"))))
    }

    pub fn fixture(bench: &Bench, options: &str) -> Self {
        let line = format!("serve fixture --http 0 {options}");
        Self::start(bench.command(&words(line.trim_end())).env("HALLMARK_FIXTURE_TOKEN", TOKEN))
    }

    pub fn url(&self) -> String {
        url(self.port)
    }

    /// Each of `headers` ends in CRLF.
    pub fn post(&self, headers: &str, body: &str) -> Answer {
        Answer::read(self.begin(headers, body).unwrap()).unwrap()
    }

    /// Sends a request, and does not wait. `None` if the server has gone.
    pub fn begin(&self, headers: &str, body: &str) -> Option<TcpStream> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).ok()?;
        let host = if headers.contains("Host:") { "" } else { "Host: localhost\r\n" };
        let always = "Connection: close\r\nContent-Type: application/json\r\nAccept: application/json, text/event-stream";
        // A server that refuses a request need not read it to its end.
        write!(
            stream,
            "POST /mcp HTTP/1.1\r\n{host}{headers}{always}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
        .ok();
        Some(stream)
    }

    pub fn ask(&self, token: &str, method: &str, params: Value) -> Answer {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        self.post(&format!("Authorization: Bearer {token}\r\n"), &request.to_string())
    }

    /// A result's envelope, or the whole of an error.
    pub fn call(&self, token: &str, tool: &str, arguments: Value) -> Value {
        envelope(&self.ask(token, "tools/call", json!({"name": tool, "arguments": arguments})).json)
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

pub fn url(port: u16) -> String {
    format!("http://127.0.0.1:{port}/mcp")
}

/// A command line of Hallmark's, with `token` in the variable `TOKEN`.
pub fn with_token(bench: &Bench, token: &str, line: &str) -> Ran {
    bench.collect(bench.command(&words(line.trim_end())).env("TOKEN", token).output().unwrap())
}

/// A short run that writes `card.json`.
pub fn certify(bench: &Bench, url: &str, options: &str) -> Ran {
    with_token(
        bench,
        TOKEN,
        &format!("certify --out card.json --seed 1 --cases 3 --url {url} {options}"),
    )
}
