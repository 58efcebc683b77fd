//! What a stranger does with a pack: `hallmark verify`, and `hallmark proving gate`.

use std::path::PathBuf;

use hallmark_evidence::{Error, PublicKey, parse_document, read_file};
use hallmark_proving::limits::{DOCUMENT_BYTES, PACK_BYTES};
use hallmark_proving::{AssertionSet, Judged, Pack, Verdict};
use serde_json::Value;

use crate::card::read_json;
use crate::exit::{Exit, Failure, print, say};
use crate::keys;

#[derive(clap::Args)]
#[command(after_help = "It exits with 0 for BOOT_VERIFIED, and 1 for BOOT_UNVERIFIED.")]
pub struct Gate {
    /// The pack's file
    pack: PathBuf,
    /// The assertion set's file
    assertions: PathBuf,
    /// The bridge's key, which must have sealed the pack: 64 hex digits, or a PEM file
    #[arg(long, value_name = "PUBKEY")]
    signer: Option<String>,
    /// Print the verdict as gate_run returns it
    #[arg(long)]
    json: bool,
}

fn read_pack(bytes: &[u8], trusted: Option<PublicKey>) -> Result<Result<Pack, Error>, Failure> {
    match parse_document(bytes).and_then(|file| Pack::verify(&file, trusted)) {
        Err(newer @ Error::NewerVersion { .. }) => Err(Failure {
            exit: Exit::Incomplete,
            ..Failure::usage(format!("UNVERIFIABLE: {newer}"))
        }),
        checked => Ok(checked),
    }
}

fn sealer(pack: &Pack, trusted: Option<PublicKey>) -> String {
    match trusted {
        Some(key) => format!("sealed by the trusted key {key}"),
        None => format!(
            "sealed by {}; that signer is not pinned, so anyone could have made this pack",
            pack.signer()
        ),
    }
}

fn described(pack: &Pack) -> Vec<String> {
    let facts = pack.facts();
    let text = |value: &Value, name: &str| match value.get(name) {
        Some(Value::String(text)) => text.clone(),
        other => other.map(Value::to_string).unwrap_or_default(),
    };
    let fact = |name| text(&facts, name);
    let gaps = facts.get("gaps").and_then(Value::as_array).into_iter().flatten();
    let [session, board, class, at, clock] =
        ["session_id", "board_id", "target_class", "sealed_at", "clock"].map(fact);
    let [mandate, herald, loads, writes, refusals] =
        ["mandate_id", "herald", "load_count", "write_count", "refusal_count"].map(fact);
    let counts = format!("loads: {loads}, memory writes: {writes}, refusals: {refusals}");
    let lines = [
        format!("{session} on {board} ({class}), sealed {at} by a {clock} clock"),
        format!("mandate {mandate} from {herald}; {counts}"),
    ];
    let gap = |gap| format!("gap at step {}: {}", text(gap, "step"), text(gap, "detail"));
    let builds = facts.get("builds").and_then(Value::as_array).into_iter().flatten();
    let build = |it| {
        format!(
            "the pin {} by {} is of the build {}",
            text(it, "pin_id"),
            text(it, "signer"),
            text(it, "build")
        )
    };
    let unwatched = facts.get("faults_watched") != Some(&Value::Bool(true));
    let unwatched = unwatched
        .then(|| "faults were not watched, so the firmware may have crashed unseen".to_owned());
    lines
        .into_iter()
        .chain(builds.map(build))
        .chain(gaps.map(gap))
        .chain(pack.faults())
        .chain(unwatched)
        .collect()
}

/// A line for each assertion, the failures first.
pub fn rows(verdict: &Verdict) -> impl Iterator<Item = String> {
    let row =
        |mark| move |Judged { kind, detail, .. }: &Judged| format!("  {mark}  {kind}: {detail}");
    verdict.failures.iter().map(row("FAIL")).chain(verdict.passed.iter().map(row("pass")))
}

pub fn verify_pack(bytes: &[u8], trusted: Option<PublicKey>) -> Result<Exit, Failure> {
    match read_pack(bytes, trusted)? {
        Ok(pack) => say([format!("PACK_VALID: {}", sealer(&pack, trusted))]
            .into_iter()
            .chain(described(&pack))),
        Err(cause) => say([format!("PACK_INVALID: {cause}")]).map(|_| Exit::Failed),
    }
}

pub fn gate(Gate { pack, assertions, signer, json }: Gate) -> Result<Exit, Failure> {
    let trusted = signer.as_deref().map(keys::public_key).transpose()?;
    let set = AssertionSet::parse(&read_json(&assertions, DOCUMENT_BYTES)?)?;
    let pack = read_pack(&read_file(&pack, PACK_BYTES)?, trusted)?;
    let verdict = set.judge(&pack);
    let exit = if verdict.failures.is_empty() { Exit::Success } else { Exit::Failed };
    if json {
        let mut verdict = serde_json::json!(verdict);
        let pinned = trusted.is_some().into();
        verdict.as_object_mut().map(|members| members.insert("signer_pinned".into(), pinned));
        return print(&format!("{verdict:#}\n")).map(|_| exit);
    }
    let sealed =
        pack.as_ref().map(|pack| format!(": {}", sealer(pack, trusted))).unwrap_or_default();
    let mut lines = vec![format!("{}{sealed}", verdict.verdict)];
    lines.extend(rows(&verdict));
    lines.push(format!("assertion set {}", verdict.assertion_set_sha256));
    lines.extend(pack.iter().flat_map(described));
    say(lines).map(|_| exit)
}
