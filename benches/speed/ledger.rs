//! Span's ledger: durable spawns over stdio, and audits.

use std::fs;
use std::hint::black_box;

use criterion::SamplingMode;
use hallmark_evidence::{Digest, sign_as, verify_signature};
use hallmark_span::{Clock, Span, Verdict};
use serde_json::{Map, Value, json};

use crate::checked::{Group, bench};
use crate::order::{Tree, grant};
use crate::programs::{Client, command, hallmark, output, request};
use crate::{Outcome, ensure};

/// A spawn here is at depth 3, with 3 capabilities and 3 hosts.
const LINKS: u64 = 2;
const ENTRIES: usize = 3;
const SPAWNS: usize = 5_000;

const BARE_KIND: &str = "bench.bare/1";

fn spawn_once(tree: &mut Tree) -> Outcome {
    let child = grant(0, ENTRIES)?;
    let check = tree.span.check(&tree.leaf, &child)?.check_id;
    Ok(tree.span.record(&tree.leaf, &child, Some(&check)).map(drop)?)
}

pub fn spawn(group: &mut Group) -> Outcome {
    let (served, mut own) = (Tree::new(LINKS, ENTRIES)?, Tree::new(LINKS, ENTRIES)?);
    spawn_once(&mut own)?;
    let mut pair: Vec<Map<String, Value>> = own
        .span
        .view(None, None)?
        .records
        .iter()
        .rev()
        .take(2)
        .filter_map(Value::as_object)
        .cloned()
        .collect();
    pair.iter_mut().for_each(|record| {
        record.retain(|name, _| {
            !["type", "signer", "record_hash", "signature"].contains(&name.as_str())
        })
    });
    let store = rusqlite::Connection::open(served.directory.path().join("bare.sqlite"))?;
    store.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; CREATE TABLE ledger (seq INTEGER PRIMARY KEY, record TEXT);")?;

    let owner = served.owner.public().to_string();
    let mut client = Client::start(&mut command(
        served.directory.path(),
        "% serve span --data-dir . --owner %",
        &[&hallmark()?, &owner],
    ))?;
    let call = |name, check: Option<&str>| {
        let mut arguments = Map::from_iter([
            ("parent_id".into(), json!(served.leaf)),
            ("child".into(), json!(grant(0, ENTRIES)?)),
        ]);
        arguments.extend(check.map(|check| ("check_id".into(), check.into())));
        Outcome::Ok(request("tools/call", &json!({"name": name, "arguments": arguments})))
    };
    let (check, record) = (call("spawn_check", None)?, call("spawn_record", Some("CHECK"))?);
    group.sampling_mode(SamplingMode::Flat);
    bench(group, "two bare signed commits", || {
        pair.iter().try_for_each(|record| {
            let text = sign_as(BARE_KIND, record.clone().into(), &served.owner)?.to_string();
            let mut insert = store.prepare_cached("INSERT INTO ledger (record) VALUES (?)")?;
            Ok(insert.execute([text]).map(drop)?)
        })
    });
    bench(group, "through the library", || spawn_once(&mut own));
    bench(group, "over stdio", || {
        let (_, rest) = client.ask(&check)?.split_once(r#""check_id":""#).ok_or("refused")?;
        let line = record.replace("CHECK", rest.split('"').next().unwrap_or_default());
        ensure(client.ask(&line)?.contains(r#""ok":true"#), "refused")
    });
    Ok(())
}

pub fn audit(group: &mut Group) -> Outcome {
    let (mut tree, mut export, program) = (Tree::new(LINKS, ENTRIES)?, Vec::new(), hallmark()?);
    (0..SPAWNS).try_for_each(|_| spawn_once(&mut tree))?;
    let Tree { mut span, owner, leaf, directory } = tree;
    span.export(&mut export)?;
    fs::write(directory.path().join("export.jsonl"), &export)?;
    let records = export.iter().filter(|byte| **byte == b'\n').count() - 1;
    let empty = sign_as(BARE_KIND, json!({}), &owner)?;
    let verify =
        |span: &mut Span| ensure(span.verify(&leaf)?.verdict == Verdict::Verified, "not verified");
    verify(&mut span)?;
    let offline = |line| output(&mut command(directory.path(), line, &[&program]), &[0]).map(drop);
    println!("{records} records, {:.1} MB", export.len() as f64 / 1e6);
    group.sampling_mode(SamplingMode::Flat).sample_size(10);
    bench(group, "SHA-256", || Ok(_ = black_box(Digest::of_bytes(black_box(&export)))));
    bench(group, "chain_verify, repeated", || verify(&mut span));
    bench(group, "chain_verify, the first", || {
        verify(&mut Span::open(directory.path(), &[owner.public()], Clock::System)?)
    });
    bench(group, "hallmark verify, all cores", || offline("% verify export.jsonl"));
    bench(group, "hallmark verify, one core", || offline("taskset -c 0 % verify export.jsonl"));
    bench(group, "as many signatures of empty records", || {
        (0..records).try_for_each(|_| Ok(verify_signature(BARE_KIND, black_box(&empty)).map(drop)?))
    });
    Ok(())
}
