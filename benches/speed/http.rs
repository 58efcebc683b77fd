//! A product that is served over HTTP, and the barest client for it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::Outcome;
use crate::programs::request;

pub struct Served {
    pub process: Child,
    port: u16,
}

pub struct Connection<'a> {
    server: &'a Served,
    stream: Option<BufReader<TcpStream>>,
}

impl Served {
    /// Under the usual limit of 1,024 descriptors. `server` has `--http 0`.
    pub fn start(server: &Command) -> Outcome<Self> {
        let mut limited = Command::new("sh");
        limited
            .args(["-c", r#"ulimit -n 1024; exec "$0" "$@""#])
            .arg(server.get_program())
            .args(server.get_args());
        let mut process = limited
            .current_dir(server.get_current_dir().ok_or("no directory")?)
            .stderr(Stdio::piped())
            .spawn()?;
        let mut lines =
            BufReader::new(process.stderr.take().ok_or("no pipe")?).lines().map_while(Result::ok);
        let port =
            lines.find_map(|line| line.rsplit_once(':')?.1.strip_suffix("/mcp")?.parse().ok());
        Ok(Self { process, port: port.ok_or("it has not said where it listens")? })
    }

    pub fn dial(&self) -> Outcome<TcpStream> {
        let stream = TcpStream::connect(("127.0.0.1", self.port))?;
        Ok(stream.set_nodelay(true).map(|()| stream)?)
    }

    pub fn connect(&self) -> Connection<'_> {
        Connection { server: self, stream: None }
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

impl Connection<'_> {
    /// The answer's body. After an error, the next request has a new connection.
    pub fn post(&mut self, token: &str, body: &str) -> Outcome<String> {
        let mut stream =
            self.stream.take().map_or_else(|| self.server.dial().map(BufReader::new), Ok)?;
        let head = "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nAccept: application/json, text/event-stream";
        let whole = format!(
            "{head}\r\nAuthorization: Bearer {token}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        stream.get_mut().write_all(whole.as_bytes())?;
        let headers =
            (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let length =
            headers.filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).last();
        let mut answer = String::new();
        (&mut stream).take(length.ok_or("no answer")?).read_to_string(&mut answer)?;
        self.stream = Some(stream);
        Ok(answer)
    }

    /// The `data` of a call that must succeed.
    pub fn data(&mut self, token: &str, tool: &str, arguments: &Value) -> Outcome<Value> {
        let answer = self
            .post(token, &request("tools/call", &json!({"name": tool, "arguments": arguments})))?;
        Ok(answer
            .parse::<Value>()?
            .pointer("/result/structuredContent/data")
            .ok_or(answer)?
            .clone())
    }
}
