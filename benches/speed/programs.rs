//! Starts Hallmark and the peers.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::OnceLock;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Outcome, ensure};

pub const HAS_PEERS: bool = cfg!(feature = "peers");

/// On the build's disk, since the system's temporary directory may be in memory.
pub fn directory() -> Outcome<TempDir> {
    Ok(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?)
}

fn in_target(path: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name(path)
}

/// Where `benches/compare` has put it.
pub fn peer(name: &str) -> String {
    in_target("peers").join("bin").join(name).display().to_string()
}

/// `HALLMARK_BIN`, or else a release build of this tree.
pub fn hallmark() -> Outcome<String> {
    static BUILT: OnceLock<bool> = OnceLock::new();
    if let Ok(given) = std::env::var("HALLMARK_BIN") {
        return Ok(given);
    }
    let mut build = Command::new(env!("CARGO"));
    build.args(["build", "--release", "--package", "hallmark-mcp"]);
    ensure(
        *BUILT.get_or_init(|| build.status().is_ok_and(|status| status.success())),
        "hallmark could not be built",
    )?;
    Ok(in_target("release").join("hallmark").display().to_string())
}

/// The words of `line`, with the next of `values` for each `%`.
pub fn command(directory: &Path, line: &str, values: &[&str]) -> Command {
    let mut values = values.iter().copied();
    let mut words = line
        .split_whitespace()
        .map(|word| if word == "%" { values.next().unwrap_or(word) } else { word });
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words).current_dir(directory).env("HALLMARK_HOME", directory.join("home"));
    command
}

/// Its stdout. It must end with one of `codes`.
pub fn output(command: &mut Command, codes: &[i32]) -> Outcome<String> {
    let ran = command.output().map_err(|cause| format!("{command:?}: {cause}"))?;
    let [out, errors] =
        [ran.stdout, ran.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if ran.status.code().is_some_and(|code| codes.contains(&code)) {
        return Ok(out);
    }
    Err(format!("{command:?} ended with {}\n{out}{errors}", ran.status).into())
}

/// Its own peak memory in MB, without its children's.
pub fn peak_memory(command: &mut Command) -> Outcome<f64> {
    let (mut child, mut peak) =
        (command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?, None);
    while child.try_wait()?.is_none() {
        peak = peak_of(&child).or(peak);
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(peak.ok_or("its memory could not be read")?)
}

/// So far, in MB.
pub fn peak_of(process: &Child) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{}/status", process.id())).ok()?;
    let kilobytes =
        |line: &str| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse::<f64>().ok();
    Some(status.lines().find_map(kilobytes)? / 1e3)
}

/// The barest client: a line out, and a line in.
pub struct Client(Child, ChildStdin, BufReader<ChildStdout>, String);

impl Client {
    pub fn start(command: &mut Command) -> Outcome<Self> {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).ok_or("no pipes")?;
        let mut client = Self(child, input, BufReader::new(output), String::new());
        let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bare", "version": "1"}});
        client.ask(&request("initialize", &params))?;
        writeln!(client.1, "{}", json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        Ok(client)
    }

    /// `line` has its line feed.
    pub fn ask(&mut self, line: &str) -> Outcome<&str> {
        self.1.write_all(line.as_bytes())?;
        self.3.clear();
        ensure(self.2.read_line(&mut self.3)? > 0, "the server has ended")?;
        Ok(&self.3)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

pub fn request(method: &str, params: &Value) -> String {
    format!("{}\n", json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
}
