//! A client of QEMU's machine protocol.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;

use serde_json::{Value, json};

const LINE_LIMIT: u64 = 64 << 10;

pub struct Qmp {
    stream: BufReader<UnixStream>,
    /// Why the machine last shut down, until that is asked for.
    shutdown: Option<String>,
}

impl Qmp {
    pub fn over(stream: UnixStream) -> io::Result<Self> {
        let mut qmp = Self { stream: BufReader::new(stream), shutdown: None };
        qmp.ask("qmp_capabilities", json!({})).map(|_| qmp)
    }

    fn next(&mut self) -> io::Result<Value> {
        let mut line = Vec::new();
        self.stream.by_ref().take(LINE_LIMIT).read_until(b'\n', &mut line)?;
        serde_json::from_slice(&line).map_err(|_| io::Error::other("its monitor has closed"))
    }

    pub fn ask(&mut self, command: &str, arguments: Value) -> io::Result<Value> {
        self.ask_and_await(command, arguments, None)
    }

    /// Returns once it has both the answer and `event`, which come in either order.
    fn ask_and_await(
        &mut self,
        command: &str,
        arguments: Value,
        mut event: Option<&str>,
    ) -> io::Result<Value> {
        let request = json!({"execute": command, "arguments": arguments});
        self.stream.get_mut().write_all(format!("{request}\n").as_bytes())?;
        let mut answer = None;
        while answer.is_none() || event.is_some() {
            let mut message = self.next()?;
            if let Some(error) = message.pointer("/error/desc") {
                return Err(io::Error::other(format!("its monitor refused {command}: {error}")));
            }
            if message.get("event").is_some_and(|name| name == "SHUTDOWN") {
                self.shutdown =
                    message.pointer("/data/reason").and_then(Value::as_str).map(Into::into);
            }
            event = event.filter(|due| message.get("event").is_none_or(|name| name != due));
            answer = answer.or(message.get_mut("return").map(Value::take));
        }
        Ok(answer.unwrap_or_default())
    }

    /// The reason for a shutdown since the last call, such as `guest-reset`.
    pub fn shutdown(&mut self) -> io::Result<Option<String>> {
        self.ask("query-status", json!({})).map(|_| self.shutdown.take())
    }

    /// The command only asks for a reset, which would otherwise undo a load that follows.
    pub fn reset(&mut self) -> io::Result<()> {
        // At other times a reset only stops the machine, so that it is seen.
        self.ask("set-action", json!({"reboot": "reset"}))?;
        self.ask_and_await("system_reset", json!({}), Some("RESET"))?;
        self.shutdown = None;
        self.ask("set-action", json!({"reboot": "shutdown"})).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_monitors_line_is_read_to_64_kib_with_its_line_feed() {
        // Whether an answer in a line of so many bytes is read, and the answer after it.
        let goes_on = |bytes: usize| {
            let (ours, mut monitor) = UnixStream::pair().unwrap();
            let answer = "{\"return\":{}}\n";
            let lines = [answer, &" ".repeat(bytes - answer.len()), answer, answer].concat();
            let writer = std::thread::spawn(move || {
                monitor.write_all(lines.as_bytes()).ok();
                monitor
            });
            let mut qmp = Qmp::over(ours).unwrap();
            let goes_on = (0..2).all(|_| qmp.ask("query-status", json!({})).is_ok());
            drop(qmp);
            writer.join().unwrap();
            goes_on
        };
        assert_eq!([64 << 10, (64 << 10) + 1].map(goes_on), [true, false]);
    }
}
