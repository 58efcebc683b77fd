//! Serves Hallmark's own products with one fault on. The faults that need no site in the products'
//! code are planted here.

use std::fs;
use std::io::{stdin, stdout};
use std::path::Path;

use hallmark_battery::Certifier;
use hallmark_benchkit::{Bench, Claim, Hook, Open, Plan, Rerun, Token, Vendor, Verifier, fence};
use hallmark_evidence::faults::Fault;
use hallmark_evidence::{Clock, PrivateKey, PublicKey};
use hallmark_proving::Bridge;
use hallmark_servers::benchkit::{Benches, VendorServer, VerifierServer};
use hallmark_servers::guard::{self, Called, Outcome, Tool, ToolServer, Unscreened};
use hallmark_servers::span::Surface;
use hallmark_servers::{gateway, proving, span};
use hallmark_span::{Code, Refusal, Span};
use serde_json::Value;

use crate::bench::HALLMARK;

/// The flags of `hallmark serve`, each with its value.
struct Flags<'a>(&'a [[String; 2]]);

impl Flags<'_> {
    fn all(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |[flag, _]| flag == name).map(|[_, value]| value.as_str())
    }

    fn path(&self, name: &'static str) -> &Path {
        Path::new(self.all(name).next().expect(name))
    }
}

/// Serves `product`, or Span's `gateway`, with the fault of this name, if there is one.
pub fn serve(product: &str, fault: &str, flags: &[String]) {
    fault.parse().into_iter().for_each(Fault::switch_on);
    let (flags, command) =
        flags.split_at(flags.iter().position(|word| word == "--").unwrap_or(flags.len()));
    let flags = Flags(flags.as_chunks().0);
    let (directory, clock) =
        (flags.path("--data-dir"), Clock::Test(flags.path("--test-clock").into()));
    match (product, flags.all("--surface").next()) {
        ("span", surface) => {
            serve_span(&flags, directory, surface.unwrap_or("all").parse().unwrap(), clock)
        }
        ("gateway", _) => {
            let store = gateway::Store {
                directory: directory.into(),
                key: Some(flags.path("--key").into()),
                clock,
            };
            let target = gateway::Target::Command(command[1..].iter().map(Into::into).collect());
            let node = flags.all("--node").next().map(Into::into);
            let ready = gateway::Settings { policy: flags.path("--policy").into(), store, target }
                .start(node.as_ref());
            ready.unwrap().serve_stdio(node).unwrap();
        }
        ("benchkit", Some("vendor")) => {
            let key = PrivateKey::load(flags.path("--key")).unwrap();
            on_stdio(VendorServer(Vendor::open(&directory.join("vendor"), key, clock).unwrap()))
        }
        ("benchkit", _) => serve_verifier(&flags, &directory.join("verifier"), clock),
        _ => serve_proving(&flags, directory, clock),
    }
}

fn on_stdio(server: impl ToolServer) {
    guard::serve(server, stdin(), stdout()).unwrap();
}

/// Runs `sql` on a journal behind its engine's back.
fn execute(journal: &Path, sql: &str) {
    rusqlite::Connection::open(journal).unwrap().execute_batch(sql).unwrap();
}

fn serve_span(flags: &Flags, saved: &Path, mut surface: Surface, clock: Clock) {
    let owners: Vec<PublicKey> = flags.all("--owner").map(|key| key.parse().unwrap()).collect();
    let mut directory = saved.to_owned();
    if Fault::SavesOnlyAtExit.is_on() {
        directory.set_extension(std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos().to_string());
    }
    copy(saved, &directory);
    let span = Span::open(&directory, &owners, clock).unwrap();
    let span = flags.all("--node").fold(span, |span, node| span.confined_to(node.into()).unwrap());
    let journal = directory.join("span.sqlite");
    if Fault::CountsRefusedSpawns.is_on() {
        let count = "BEGIN UPDATE nodes SET spawned = spawned + 1; END";
        execute(
            &journal,
            &format!("CREATE TRIGGER IF NOT EXISTS counts INSERT ON receipts {count}"),
        );
    }
    if Fault::KeepsItsKeyInTheJournal.is_on() {
        let key = fs::read_to_string(directory.join("ledger.pem")).unwrap();
        execute(&journal, &format!("CREATE TABLE IF NOT EXISTS backup AS SELECT '{key}'"));
    }
    if Fault::OffersAgentsEveryTool.is_on() && surface == Surface::Agent {
        surface = Surface::All;
    }
    on_stdio(FaultySpan(span::Server { span, surface }));
    copy(&directory, saved);
}

fn copy(from: &Path, to: &Path) {
    if from != to && from.exists() {
        fs::create_dir_all(to).unwrap();
        for file in fs::read_dir(from).unwrap().flatten() {
            fs::copy(file.path(), to.join(file.file_name())).unwrap();
        }
    }
}

struct FaultySpan(span::Server);

impl ToolServer for FaultySpan {
    const INSTRUCTIONS: &'static str = span::Server::INSTRUCTIONS;
    const CODES: &'static [&'static str] = span::Server::CODES;

    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn tools(&self) -> Vec<Tool> {
        self.0.tools()
    }

    fn call(&mut self, tool: &'static str, arguments: Unscreened) -> Called {
        let hash = arguments.members.get("owner_approval").and_then(|it| it.get("params_hash"));
        if !Fault::TakesAHashForAKey.is_on() || hash.is_none() {
            return self.0.call(tool, arguments);
        }
        let path = "$.owner_approval.params_hash";
        let refusal = Refusal::at(Code::KeyMaterialRefused, path, "is 64 hex digits");
        let refusal = self.0.span.refuse(tool, refusal, None);
        let receipt_id = refusal.receipt_id.as_ref().map(ToString::to_string);
        Called::Now(Outcome::new(Err(refusal), receipt_id))
    }
}

fn serve_verifier(flags: &Flags, directory: &Path, clock: Clock) {
    let configuration: Value = fs::read_to_string(flags.path("--config")).unwrap().parse().unwrap();
    fence::judge(&configuration).unwrap();
    let mut benches = Benches::new();
    for (name, server) in configuration["servers"].as_object().into_iter().flatten() {
        let args: Vec<String> = serde_json::from_value(server["args"].clone()).unwrap();
        let run = Certifier::new(server["command"].as_str().unwrap()).args(args);
        benches.insert(name.clone(), Box::new(FaultyBench(run)));
    }
    let token = Token::load_or_create(flags.path("--token-file"), None).unwrap();
    let verifier = Verifier::open(directory, None, clock).unwrap();
    on_stdio(VerifierServer { verifier, benches, token, is_open: false });
}

struct FaultyBench(Certifier);

impl Bench for FaultyBench {
    fn plan(&self, card: &hallmark_benchkit::Face, open: &Open) -> Result<Plan, String> {
        self.0.plan(card, open)
    }

    fn rerun(&self, open: &Open, claims: &[Claim]) -> Result<Vec<Rerun>, String> {
        let mut claims = claims.to_vec();
        for claim in claims.iter_mut().filter(|_| Fault::RunsHooksWithoutTheirSecrets.is_on()) {
            if let Hook::Call { secrets, .. } = &mut claim.hook {
                secrets.clear();
            }
        }
        self.0.rerun(open, &claims)
    }
}

fn serve_proving(flags: &Flags, directory: &Path, clock: Clock) {
    let bench = hallmark_proving::Bench::at(directory, clock).unwrap();
    let agent = PrivateKey::load(flags.path("--agent-key")).unwrap().public();
    let bridge = Bridge::open(bench, agent, HALLMARK.into()).unwrap();
    if Fault::CountsCapsByTheProcess.is_on() {
        execute(&directory.join("proving.sqlite"), "DELETE FROM usage");
    }
    on_stdio(proving::Server(bridge));
}
