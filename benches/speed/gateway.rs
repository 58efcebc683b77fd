//! What one call through Span's gateway costs, for an agent 8 levels beneath the root.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use criterion::SamplingMode;
use hallmark_evidence::{Digest, MAX_SAFE_INTEGER};
use hallmark_span::gateway::{Call, Delegation, Needs, Place};
use hallmark_span::{Clock, Id, Kind, PrivateKey, PublicKey, Root, Span};
use serde_json::json;

use crate::checked::{Group, bench};
use crate::order::{LINKS, capabilities, grant, hosts};
use crate::programs::{Client, command, directory, hallmark, output, request};
use crate::{Outcome, ensure, relay, trivial};

const ROUNDS: usize = 5_000;

/// Commits a row as long as a charge's record, as durably as the ledger does.
pub fn bare_commits(directory: &Path) -> Outcome<impl FnMut() -> Outcome + use<>> {
    let store = rusqlite::Connection::open(directory.join("bare.sqlite"))?;
    store.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; CREATE TABLE ledger (record TEXT);")?;
    let record = "a".repeat(850);
    Ok(move || {
        Ok(store.prepare_cached("INSERT INTO ledger VALUES (?)")?.execute([&record]).map(drop)?)
    })
}

fn leaf(span: &mut Span, root: Id) -> Outcome<Id> {
    (0..LINKS)
        .try_fold(root, |parent, _| Ok(span.delegate(&parent, &Delegation::default())?.node_id))
}

/// Judges and charges so many calls in one commit, with 16 tools and 16 hosts at each link.
fn charges(directory: &Path) -> Outcome<impl FnMut(usize) -> Outcome + use<>> {
    let owner = PrivateKey::generate()?;
    let mut span = Span::open(directory.join("own"), &[owner.public()], Clock::System)?;
    let mut root = Root::new(grant(LINKS, 0)?, "bench", span.ledger_key())?;
    (root.gateway, root.mandate.cap) = (true, MAX_SAFE_INTEGER);
    Kind::Tool.replace(&mut root.mandate, &Vec::from_iter(capabilities()));
    Kind::Host.replace(&mut root.mandate, &Vec::from_iter(hosts()));
    let root = span.register(&root.sign(&owner)?, "bench")?;
    let (node, (tool, host)) =
        (leaf(&mut span, root)?, capabilities().zip(hosts()).last().ok_or("no entries")?);
    let call = move || {
        let places = vec![Place { pointer: "/host".into(), kind: Kind::Host, name: host.clone() }];
        let (arguments_digest, needs) =
            (Digest::of(&json!({"host": host}))?, Ok(Needs { places, cost: 1 }));
        Outcome::Ok(Call {
            node: node.clone(),
            kind: Kind::Tool,
            name: tool.clone(),
            arguments_digest,
            needs,
        })
    };
    Ok(move |count| {
        let calls: Vec<Call> = (0..count).map(|_| call()).collect::<Outcome<_>>()?;
        ensure(span.charge(&calls).iter().all(Result::is_ok), "refused")
    })
}

/// From a call's arguments to its charge on disk.
pub fn decision(group: &mut Group) -> Outcome {
    let directory = directory()?;
    let mut charge = charges(directory.path())?;
    group.sampling_mode(SamplingMode::Flat);
    bench(group, "a bare commit", bare_commits(directory.path())?);
    bench(group, "Span, one call", || charge(1));
    bench(group, "Span, 32 calls in one commit", || charge(32));
    #[cfg(feature = "peers")]
    crate::tokens::whole_decision(group)?;
    Ok(())
}

pub fn server(directory: &Path) -> Outcome<Command> {
    let own = std::env::current_exe()?.display().to_string();
    Ok(command(directory, "% % 1 0 /dev/null", &[&own, trivial::COMMAND]))
}

/// A gateway in front of the trivial server, whose calls must have a path in `directory`.
pub fn gateway(directory: &Path, options: &str) -> Outcome<Command> {
    let policy =
        "[root]\ntools = [\"get_*\"]\npaths = [\"docs\"]\n[tool.\"*\"]\npaths = [\"/path\"]";
    fs::create_dir_all(directory.join("docs"))?;
    fs::write(directory.join("span.toml"), policy)?;
    let (mut gateway, server) = (
        command(
            directory,
            &format!("% span gateway --data-dir data {options} --"),
            &[&hallmark()?],
        ),
        server(directory)?,
    );
    gateway.arg(server.get_program()).args(server.get_args());
    Ok(gateway)
}

pub fn call(directory: &Path) -> String {
    request(
        "tools/call",
        &json!({"name": "get_double_0", "arguments": {"number": 2, "path": directory.join("docs/a")}}),
    )
}

/// The five take turns, since a disk's speed drifts by more than the difference.
pub fn overhead() -> Outcome {
    let kept = directory()?;
    let directory = kept.path();
    let root = output(&mut gateway(directory, "--renew")?, &[0])?;
    let owner = PublicKey::load(&directory.join("data/owner.pem"))?;
    let mut span = Span::open(directory.join("data"), &[owner], Clock::System)?;
    let node = leaf(&mut span, root.split_whitespace().last().ok_or("no root")?.into())?;
    let (mut direct, mut through) = (
        Client::start(&mut server(directory)?)?,
        Client::start(&mut gateway(directory, &format!("--node {node}"))?)?,
    );
    let beside = crate::programs::directory()?;
    let mut relayed = Client::start(
        Command::new(std::env::current_exe()?).arg(relay::COMMAND).current_dir(&beside),
    )?;
    let (line, mut commit, mut charge) =
        (call(directory), bare_commits(directory)?, charges(directory)?);
    let ask = |client: &mut Client| ensure(client.ask(&line)?.contains(r#""double":4"#), "refused");
    let mut times: [Vec<f64>; 5] = Default::default();
    for _ in 0..ROUNDS {
        let works: [&mut dyn FnMut() -> Outcome; 5] = [
            &mut || ask(&mut direct),
            &mut commit,
            &mut || charge(1),
            &mut || ask(&mut relayed),
            &mut || ask(&mut through),
        ];
        for (work, times) in works.into_iter().zip(&mut times) {
            let began = Instant::now();
            work()?;
            times.push(began.elapsed().as_secs_f64() * 1e6);
        }
    }
    let [direct, commit, charged, relayed, through] =
        times.map(|mut times| *times.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1);
    println!(
        "  medians: the server alone {direct:.0} µs, a bare commit {commit:.0} µs, the ledger's commit {charged:.0} µs, through a bare relay {relayed:.0} µs, through the gateway {through:.0} µs"
    );
    let [through_more, relayed_more] = [through, relayed].map(|time| time - direct - commit);
    println!(
        "  beyond the server and a bare commit: {through_more:.0} µs, and {relayed_more:.0} µs for the bare relay"
    );
    println!("  beyond the server and the ledger's commit: {:.0} µs", through - direct - charged);
    Ok(())
}
