//! The least that any gateway with a signed, durable journal does: it signs each request, commits a
//! row, and passes the line on. It parses nothing, judges nothing and keeps no budget.

use std::hint::black_box;
use std::io::{BufRead, BufReader, Write, stdin, stdout};
use std::path::Path;
use std::process::Stdio;

use hallmark_span::PrivateKey;

use crate::Outcome;
use crate::gateway::{bare_commits, server};

pub const COMMAND: &str = "bare-relay";

pub fn serve() -> Outcome {
    let (here, key) = (Path::new("."), PrivateKey::generate()?);
    let mut commit = bare_commits(here)?;
    let mut server = server(here)?.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut input, output) = server.stdin.take().zip(server.stdout.take()).ok_or("no pipes")?;
    let (mut output, mut line) = (BufReader::new(output), String::new());
    while stdin().read_line(&mut line)? > 0 {
        if line.contains("\"id\"") {
            black_box(key.sign_envelope("", &line));
            commit()?;
            input.write_all(line.as_bytes())?;
            line.clear();
            output.read_line(&mut line)?;
            stdout().write_all(line.as_bytes())?;
        }
        line.clear();
    }
    Ok(())
}
