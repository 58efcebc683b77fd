//! Each product's server, on the samples' state, with a client that sends anything.
//!
//! An input is a list of calls, `{"name": …, "arguments": …}`. In the arguments, `"$NAME"` is the
//! latest member of that name in any answer, or a sample; a record or a card whose hash is `""` is signed.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::sync::LazyLock;
use std::thread::JoinHandle;

use rusqlite::Connection;
use rusqlite::types::Value as Cell;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{forge, json, program, samples};

const CALLS: usize = 24;

struct Product {
    /// `@` is the samples' directory.
    command: &'static str,
    database: &'static str,
    /// What a refusal leaves as it was, if that is less than all but the receipts.
    state: &'static [&'static str],
}

const SPAN: Product = Product {
    command: "serve span --data-dir @/span --owner @/owner.pem",
    database: "span/span.sqlite",
    state: &[],
};

const VENDOR: Product = Product {
    command: "serve benchkit --surface vendor --data-dir @/benchkit --key @/vendor.pem",
    database: "benchkit/vendor/benchkit-vendor.sqlite",
    state: &[],
};

const VERIFIER: Product = Product {
    command: "serve benchkit --surface verifier --data-dir @/benchkit --config @/servers.json --token-file @/benchkit/verifier/token",
    database: "benchkit/verifier/benchkit-verifier.sqlite",
    state: &[],
};

/// A session's receipts are steps of it, and its console is journalled at any call.
const PROVING: Product = Product {
    command: "serve proving --data-dir @/proving --agent-key @/proving/agent.pem",
    database: "proving/proving.sqlite",
    state: &[
        "boards",
        "usage",
        "captures",
        "sessions",
        "ledger WHERE record ->> 'event' != 'console'",
    ],
};

const BENCH_FILES: [&str; 3] =
    ["proving/bench.json", "proving/pins/hello.json", "proving/mandates/m.json"];

/// With no emulator, and under a key with which an input can sign mandates of its own.
static BENCH: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let mut files = Value::from(BENCH_FILES.map(samples::json));
    files[0]["boards"].as_array_mut().unwrap().retain(|board| board["adapter"] == "fixture");
    forge::reseal(&mut files);
    serde_json::from_value(files).unwrap()
});

struct Client {
    input: Option<PipeWriter>,
    output: BufReader<PipeReader>,
    server: Option<JoinHandle<()>>,
    asked: u64,
    directory: TempDir,
}

impl Client {
    fn start(product: &Product, revision: &str) -> Self {
        program::install();
        let directory = tempfile::tempdir().unwrap();
        samples::lay_out(directory.path());
        for (name, file) in BENCH_FILES.iter().zip(&*BENCH) {
            std::fs::write(directory.path().join(name), file.to_string()).unwrap();
        }
        let home = directory.path().to_str().unwrap();
        let args = Vec::from_iter(product.command.split(' ').map(|word| word.replace('@', home)));
        let ((stdin, input), (output, stdout)) = (io::pipe().unwrap(), io::pipe().unwrap());
        let server = std::thread::Builder::new()
            .stack_size(8 << 20)
            .spawn(move || program::main(&args, Box::new(stdin), Box::new(stdout)));
        let (input, output, server) = (Some(input), BufReader::new(output), Some(server.unwrap()));
        let mut client = Self { input, output, server, asked: 0, directory };
        client.ask("initialize", &json!({"protocolVersion": revision, "capabilities": {}, "clientInfo": {"name": "fuzz", "version": "1"}}));
        client
    }

    fn send(&mut self, line: &[u8]) {
        self.input.as_mut().unwrap().write_all(&[line, b"\n"].concat()).unwrap();
    }

    /// All that is heard, up to and with the answer. No fuzzer can guess its id.
    fn ask(&mut self, method: &str, params: &Value) -> Vec<Value> {
        self.asked += 1;
        let (id, mut heard) =
            (format!("{}/{}", self.directory.path().display(), self.asked), Vec::new());
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        self.send(request.to_string().as_bytes());
        while heard.last().is_none_or(|message: &Value| message["id"] != id) {
            let line: Value = (&mut self.output).lines().next().unwrap().unwrap().parse().unwrap();
            for message in line.as_array().cloned().unwrap_or_else(|| vec![line]) {
                let has_one_outcome = message["result"].is_object() != message["error"].is_object();
                assert!(message["jsonrpc"] == "2.0" && has_one_outcome, "{message}");
                assert_ne!(message["error"]["code"], -32603, "{message}");
                heard.push(message);
            }
        }
        heard
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.input = None;
        assert!(self.server.take().unwrap().join().is_ok() || std::thread::panicking());
    }
}

fn rows(database: &Connection, source: &str) -> Vec<Vec<Cell>> {
    let mut query = database.prepare_cached(&format!("SELECT * FROM {source}")).unwrap();
    let columns = query.column_count();
    let rows = query.query_map([], |row| (0..columns).map(|column| row.get(column)).collect());
    rows.unwrap().map(Result::unwrap).collect()
}

fn state(database: &Connection, product: &Product) -> Vec<Vec<Cell>> {
    let mut sources: Vec<String> = product.state.iter().map(|source| source.to_string()).collect();
    if sources.is_empty() {
        let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name != 'receipts'";
        let mut tables = database.prepare_cached(sql).unwrap();
        sources.extend(tables.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap));
    }
    sources.iter().flat_map(|source| rows(database, source)).collect()
}

fn calls(product: &Product, input: &[u8]) -> bool {
    let Some(calls) = json::all(input) else { return false };
    let mut client = Client::start(product, "2025-11-25");
    let database = Connection::open(client.directory.path().join(product.database)).unwrap();
    let mut known: BTreeMap<String, Value> =
        serde_json::from_value(samples::json("ids.json")).unwrap();
    known.extend(
        ["declared-card", "declared-receipt", "chain"]
            .map(|name| (name.into(), samples::json(&format!("{name}.json")))),
    );
    known.insert("pins".into(), BENCH[2]["pins"].clone());
    let mut has_changed = false;
    for mut call in calls.into_iter().take(CALLS) {
        json::each(&mut call, &mut |value| {
            if let Some(meant) = value.as_str().and_then(|text| known.get(text.strip_prefix('$')?))
            {
                *value = meant.clone();
            } else if value["record_hash"] == "" {
                forge::sign(value);
            } else if value.get("wait_for").is_some() {
                value["timeout_ms"] = 1.into();
            }
        });
        if let Some(given) = call.get_mut("arguments")
            && given["scorecard"]["seal"].is_object()
            && given["scorecard_hash"] == ""
        {
            forge::reseal(&mut given["scorecard"]);
            given["scorecard_hash"] = given["scorecard"]["seal"]["record_hash"].clone();
        }
        if call.to_string().len() > 1 << 20 {
            continue;
        }
        let (before, receipts) = (state(&database, product), rows(&database, "receipts").len());
        let [answer] = &mut client.ask("tools/call", &call)[..] else {
            panic!("{call} has a second answer")
        };
        let (envelope, is_changed) =
            (&mut answer["result"]["structuredContent"], state(&database, product) != before);
        assert!(
            envelope["ok"] == true || !is_changed,
            "{call} changes the state, and gives {envelope}"
        );
        assert_ne!(envelope["refusal"]["code"], "STORE_UNAVAILABLE", "{call} gives {envelope}");
        if envelope["ok"] == false {
            assert_eq!(rows(&database, "receipts").len(), receipts + 1, "{call} gives {envelope}");
        }
        known.extend(envelope["data"].as_object().cloned().unwrap_or_default());
        has_changed |= is_changed;
    }
    if product.database == SPAN.database {
        let call = json!({"name": "chain_verify", "arguments": {"node_id": known["root"]}});
        let audit = client.ask("tools/call", &call).remove(0);
        let data = &audit["result"]["structuredContent"]["data"];
        assert!(data["verdict"] == "VERIFIED" || data["verdict"] == "ROOT_REVOKED", "{audit}");
    }
    has_changed
}

/// Calls to Span.
pub fn span_server(input: &[u8]) -> bool {
    calls(&SPAN, input)
}

/// Calls to Benchkit as a vendor.
pub fn vendor_server(input: &[u8]) -> bool {
    calls(&VENDOR, input)
}

/// Calls to Benchkit as a verifier.
pub fn verifier_server(input: &[u8]) -> bool {
    calls(&VERIFIER, input)
}

/// Calls to Proving.
pub fn proving_server(input: &[u8]) -> bool {
    calls(&PROVING, input)
}

/// Any lines at all, to the guard layer. Each request is answered once, and no notification is.
pub fn intake(input: &[u8]) -> bool {
    let revision = if input.len().is_multiple_of(2) { "2025-03-26" } else { "2025-11-25" };
    let mut client = Client::start(&SPAN, revision);
    let mut has_result = false;
    // The pipe takes a line of this length while the server waits for its answers to be read.
    for line in input.split(|byte| *byte == b'\n').take(CALLS).filter(|line| line.len() < 32 << 10)
    {
        client.send(line);
        let mut heard = client.ask("ping", &json!({}));
        heard.pop();
        let message = hallmark_evidence::parse_document(line).unwrap_or_default();
        match (message.get("id"), message["method"].is_string()) {
            (None, true) => assert_eq!(heard, [""; 0], "{message}"),
            (Some(id), true) if id.is_string() || id.is_i64() => {
                assert!(heard.len() == 1 && heard[0]["id"] == *id, "{message} {heard:?}")
            }
            _ => assert!(
                heard.len() <= message.as_array().map_or(1, |batch| batch.len().max(1)),
                "{message} {heard:?}"
            ),
        }
        has_result |= heard.iter().any(|answer| answer["result"].is_object());
    }
    has_result
}
