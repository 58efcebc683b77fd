//! The evidence of one session, in one signed file.

use std::path::PathBuf;

use hallmark_evidence::journal::verify_kind;
use hallmark_evidence::{
    Clock, Digest, Error, PublicKey, Record, Time, Verified, fault, leading_members, verify_signed,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::bench::{Subdirectory, pretty};
use crate::records::{Change, Entry, Event, Gap, GapKind, Opening, Receipt, SessionStep};
use crate::registry::{Board, TargetClass};
use crate::store::StoreTransaction;
use crate::{Bench, Code, Mandate, Pin, Refusal};

/// A pack that has been verified. That proves nothing until the reader trusts [`Self::signer`].
pub struct Pack {
    sealed: Verified<Sealed>,
    events: Vec<(Time, Event)>,
}

#[derive(Serialize, Deserialize)]
struct Sealed {
    pack_id: String,
    session_id: String,
    /// `system` or `test`.
    clock: String,
    sealed_at: Time,
    #[serde(flatten)]
    summary: Summary,
    /// The journal's own records, by step.
    records: Vec<Value>,
}

impl Record for Sealed {
    const KIND: &'static str = "proving.pack/1";
}

/// For readers. All of it follows from the records.
#[derive(PartialEq, Serialize, Deserialize)]
struct Summary {
    board: Board,
    target_class: TargetClass,
    mandate: Value,
    pins: Vec<Value>,
    loads: Vec<Value>,
    power_acts: Vec<Value>,
    captures: Vec<Value>,
    refusals: Vec<Value>,
    gaps: Vec<Value>,
    /// Absent if they were not watched, as in the packs of the first release.
    #[serde(skip_serializing_if = "Option::is_none")]
    faults: Option<Vec<Value>>,
    console: String,
}

/// Checks that `records` are all the steps of `session`, each signed by `signer`.
fn follow(
    records: &[Value],
    session: &str,
    signer: PublicKey,
) -> Result<(Summary, Vec<(Time, Event)>), String> {
    let (mut entries, mut times, mut refusals) = (Vec::new(), Vec::new(), Vec::new());
    for (record, step) in records.iter().zip(1_u64..) {
        let bad = |cause: &dyn std::fmt::Display| format!("its record at step {step}: {cause}");
        let check = |place: &SessionStep, found: PublicKey| match place {
            _ if found != signer => Err(bad(&Error::ForeignSigner { expected: signer, found })),
            SessionStep { session_id: Some(id), step: Some(own) }
                if id == session && *own == step =>
            {
                Ok(())
            }
            _ => Err(bad(&"it belongs to another step or session")),
        };
        if record.get("type").is_some_and(|kind| kind == Receipt::KIND) {
            let receipt = verify_signed::<Receipt>(record).map_err(|cause| bad(&cause))?;
            check(&receipt.place, receipt.signer())?;
            let listed = |refusal: &Refusal| json!({"step": step, "tool": receipt.tool, "code": refusal.code});
            refusals.extend(receipt.refusal.as_ref().map(listed));
        } else {
            let entry = verify_signed::<Entry>(record).map_err(|cause| bad(&cause))?;
            check(&entry.place, entry.signer())?;
            times.push(entry.at);
            entries.push((step, entry.into_inner().event));
        }
    }
    let summary = summarise(&entries, refusals)?;
    Ok((summary, times.into_iter().zip(entries.into_iter().map(|(_, event)| event)).collect()))
}

fn summarise(entries: &[(u64, Event)], refusals: Vec<Value>) -> Result<Summary, String> {
    let Some((1, Event::Opened(opening))) = entries.first() else {
        return Err("its records do not begin with the session's opening".into());
    };
    let Opening { board, target_class, mandate, watches_faults, .. } = (**opening).clone();
    if board.adapter.class().ok() != Some(target_class) {
        return Err(format!("a {} board is not of the class {target_class}", board.adapter));
    }
    let granted =
        verify_signed::<Mandate>(&mandate).map_err(|cause| format!("its mandate: {cause}"))?;
    let (mut pins, mut loads, mut power_acts) = (Vec::new(), Vec::new(), Vec::new());
    let (mut captures, mut gaps, mut console) = (Vec::new(), Vec::new(), Vec::<u8>::new());
    let mut faults = Vec::new();
    for (index, (step, event)) in entries.iter().enumerate() {
        let outcome = entries.iter().skip(index).find_map(|(_, later)| match later {
            Event::Outcome { done } => Some(if *done { "done" } else { "failed" }),
            _ => None,
        });
        let outcome = outcome.unwrap_or("unknown");
        let mut load = |record: &Value, sha256: Digest, to: String| {
            let pin = Pin::authentic(record, granted.signer(), &granted.build_keys).ok();
            let pin = pin.filter(|pin| pin.artifact_sha256 == sha256 && granted.covers(pin));
            let pin = pin.ok_or(format!("the load at step {step} has no pin of the mandate's"))?;
            if !pins.contains(record) {
                pins.push(record.clone());
            }
            loads.push(json!({"step": step, "pin_id": pin.pin_id, "sha256": sha256, "class": pin.artifact_class, "to": to, "outcome": outcome}));
            Ok::<(), String>(())
        };
        match event {
            Event::Intent(Change::Load { pin, sha256, .. }) => load(pin, *sha256, "target".into())?,
            Event::Intent(Change::Persist { pin, image, capture, .. }) => {
                load(pin, image.sha256, image.media.to_string())?;
                captures.push(json!(capture));
            }
            Event::Intent(change @ (Change::Power { .. } | Change::Reset { .. })) => {
                power_acts.push(json!({"step": step, "change": change, "outcome": outcome}));
            }
            Event::Gap(Gap { kind, detail }) => {
                gaps.push(json!({"step": step, "kind": kind, "detail": detail}));
            }
            Event::Fault(fault) => {
                let mut listed = json!(fault);
                listed.as_object_mut().map(|members| members.insert("step".into(), json!(step)));
                faults.push(listed);
            }
            Event::Console { bytes_b64 } => console.extend(&bytes_b64.0),
            _ => {}
        }
    }
    let console = String::from_utf8_lossy(&console).into_owned();
    Ok(Summary {
        board,
        target_class,
        mandate,
        pins,
        loads,
        power_acts,
        captures,
        refusals,
        gaps,
        faults: watches_faults.then_some(faults),
        console,
    })
}

/// Whether the last of `records` is one that ends a session, and so can have none after it.
fn has_an_ending(records: &[Value]) -> bool {
    let is_receipt = |record: &Value| verify_kind(Receipt::KIND, record).is_ok();
    let Some((last, earlier)) = records.split_last() else { return false };
    if !is_receipt(last) {
        let event = Entry::deserialize(last).map(|entry| entry.event);
        return match event {
            Ok(Event::Gap(Gap { kind, .. })) => {
                matches!(kind, GapKind::ClientGone | GapKind::BridgeDied)
            }
            other => matches!(other, Ok(Event::LeaseEnded { .. })),
        };
    }
    Receipt::deserialize(last).is_ok_and(|Receipt { tool, refusal, .. }| match refusal {
        None => tool == "session_close",
        Some(_) => tool == "session_open" && !earlier.iter().any(is_receipt),
    })
}

impl Sealed {
    /// The error for a record in it that is of a newer format.
    fn newer_part(&self) -> Option<Error> {
        let kinds = [Entry::KIND, Receipt::KIND, Mandate::KIND, Pin::KIND];
        let parts = self.records.iter().chain([&self.summary.mandate]).chain(&self.summary.pins);
        parts
            .flat_map(|part| kinds.map(|kind| verify_kind(kind, part).err()))
            .flatten()
            .find(|error| matches!(error, Error::NewerVersion { .. }))
    }
}

pub fn id_of(session: &str) -> String {
    session.replacen("session", "pack", 1)
}

/// Writes the session's pack, and journals that. A pack whose transaction is then lost was never
/// reported, and the next sealing replaces it.
pub fn seal(bench: &Bench, tx: &StoreTransaction, session: &str) -> Result<PathBuf, Refusal> {
    let (records, pack_id) = (tx.records(session)?, id_of(session));
    let (summary, _) = follow(&records, session, tx.0.signer()).map_err(|why| {
        Refusal::new(Code::StoreUnavailable, format!("{session} cannot be sealed: {why}"))
    })?;
    let pack = tx.0.sign(Sealed {
        pack_id: pack_id.clone(),
        session_id: session.to_owned(),
        clock: if bench.clock == Clock::System { "system" } else { "test" }.to_owned(),
        sealed_at: tx.0.now(),
        summary,
        records,
    })?;
    let pack_hash = pack.get("record_hash").and_then(Value::as_str).unwrap_or_default().parse()?;
    tx.note(Some(session), Event::Sealed { pack_id: pack_id.clone(), pack_hash })?;
    let path = bench.put(Subdirectory::Packs, &pack_id, &pretty(&pack))?;
    // Neither means anything once the session is sealed.
    bench.remove(Subdirectory::Arms, session).ok();
    bench.remove(Subdirectory::Frozen, session).ok();
    Ok(path)
}

/// For a pin that has a build manifest.
fn build_of(pin: &Value) -> Option<Value> {
    Some(
        json!({"pin_id": pin.get("pin_id"), "signer": pin.get("signer"), "build": pin.get("build")?}),
    )
}

impl Pack {
    /// Whether a file that starts with these bytes is meant as a pack, however damaged it is.
    pub fn resembles(start: &[u8]) -> bool {
        let names = leading_members(start, None);
        let ours =
            ["board", "captures", "console", "pack_id", "power_acts", "records", "target_class"];
        ours.iter().filter(|name| names.contains_key(**name)).count() >= 2
    }

    /// Checks the seal, each record, that none is missing, and that the summary follows from them.
    pub fn verify(file: &Value, trusted: Option<PublicKey>) -> Result<Self, Error> {
        let malformed = |cause| Error::Malformed { kind: Sealed::KIND, cause };
        let sealed = verify_signed::<Sealed>(file)?;
        if let Some(expected) = trusted.filter(|key| *key != sealed.signer()) {
            return Err(Error::UntrustedSigner { expected, found: sealed.signer() });
        }
        let (summary, events) = follow(&sealed.records, &sealed.session_id, sealed.signer())
            .map_err(|flaw| sealed.newer_part().unwrap_or_else(|| malformed(flaw)))?;
        if !has_an_ending(&sealed.records) {
            return Err(malformed("its records stop before the session's end".into()));
        }
        if summary != sealed.summary && !fault!(TrustsAPacksSummary) {
            return Err(malformed("its summary does not follow from its records".into()));
        }
        Ok(Self { sealed, events })
    }

    /// The ledger's records, and when the session ended.
    pub(crate) fn history(&self) -> (&[(Time, Event)], Time) {
        (&self.events, self.sealed.sealed_at)
    }

    /// Each fault in the session, in words.
    pub fn faults(&self) -> impl Iterator<Item = String> {
        self.events.iter().filter_map(|(_, event)| match event {
            Event::Fault(fault) => Some(fault.to_string()),
            _ => None,
        })
    }

    /// The bridge's key.
    pub fn signer(&self) -> PublicKey {
        self.sealed.signer()
    }

    /// What the pack is of, as `pack_verify` and the gate report it.
    pub fn facts(&self) -> Value {
        let Sealed { pack_id, session_id, clock, sealed_at, summary, .. } = &*self.sealed;
        let (board_id, class) = (&summary.board.board_id, summary.target_class);
        fault!(TakesTheClassFromABoardsName if board_id.starts_with("qemu") =>
            let class = TargetClass::Emulator);
        json!({
            "pack_id": pack_id,
            "pack_hash": self.sealed.record_hash(),
            "session_id": session_id,
            "board_id": board_id,
            "target_class": class,
            "mandate_id": summary.mandate.get("mandate_id"),
            "herald": summary.mandate.get("signer"),
            "signer": self.signer(),
            "clock": clock,
            "sealed_at": sealed_at,
            "load_count": summary.loads.len(),
            "write_count": self.events.iter().filter(|(_, event)| matches!(event, Event::Intent(Change::Write(_)))).count(),
            "refusal_count": summary.refusals.len(),
            "gaps": summary.gaps,
            "faults_watched": summary.faults.is_some(),
            "faults": summary.faults.as_deref().unwrap_or_default(),
            "builds": Vec::from_iter(summary.pins.iter().filter_map(build_of)),
        })
    }
}
