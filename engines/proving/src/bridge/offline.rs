//! The tools that touch no board.

use hallmark_evidence::{Digest, Error, clipped, fault, locked, parse_document};
use serde_json::{Value, json};

use super::lapse::end_lapsed;
use super::leases::{check_free, seal_abandoned};
use super::live::BoardState;
use super::request::Action;
use super::{Shared, no_session};
use crate::bench::Subdirectory;
use crate::boards::Described;
use crate::limits::LISTED_SESSIONS;
use crate::{Code, Pack, Pin, Refusal, SessionSummary};

pub fn serve(shared: &Shared, action: Action) -> Result<Value, Refusal> {
    let bench = &shared.bench;
    let assertions = |name: &str| {
        let document = bench.document(
            Subdirectory::Assertions,
            name,
            [Code::RefNotFound, Code::InputInvalid],
        )?;
        crate::AssertionSet::parse(&document)
    };
    let pin = |name: &str| {
        let record = bench.pin_record(name)?;
        bench.pin(&record, &bench.build_keys_for(&record)?)
    };
    match action {
        Action::BenchDiscover { mandate_ref } => discover(shared, &mandate_ref),
        Action::PinVerify { artifact_ref, pin_ref } => {
            let pin = pin(&pin_ref)?;
            let (file, size) = bench.open(Subdirectory::Artifacts, &artifact_ref)?;
            let sha256 = Digest::of_reader(file)
                .map_err(|cause| Refusal::new(Code::StoreUnavailable, cause.to_string()))?;
            pin.check_artifact(sha256, size, pin.artifact_class)?;
            Ok(
                json!({"verdict": "PIN_VERIFIED", "sha256": sha256, "size_bytes": size, "artifact_class": pin.artifact_class}),
            )
        }
        Action::PinShow { pin_ref } => {
            let record = bench.pin_record(&pin_ref)?;
            Pin::authentic(&record, bench.registry()?.herald, &bench.build_keys_for(&record)?)?;
            Ok(json!({"pin": record}))
        }
        Action::PinStatus { pin_ref } => {
            let Err(refusal) = pin(&pin_ref) else {
                let detail = "it is signed by Herald or a trusted build key, and neither expired nor revoked";
                return Ok(json!({"status": "PIN_VALID", "detail": detail}));
            };
            match refusal.code {
                Code::PinSignatureInvalid | Code::PinExpired | Code::PinRevoked => {
                    Ok(json!({"status": refusal.code, "detail": refusal.detail}))
                }
                _ => Err(refusal),
            }
        }
        Action::PackVerify { pack_ref } => Ok(match pack(shared, &pack_ref)? {
            Ok(pack) => json!({"verdict": "PACK_VALID", "pack": pack.facts()}),
            Err(cause) => json!({"verdict": "PACK_INVALID", "reason": clipped(&cause.to_string())}),
        }),
        Action::GateRun { pack_ref, assertion_set_ref } => {
            let set = assertions(&assertion_set_ref)?;
            Ok(json!(set.judge(&pack(shared, &pack_ref)?)))
        }
        Action::GateAssertionsCheck { assertion_set_ref } => {
            let set = assertions(&assertion_set_ref)?;
            Ok(json!({"assertion_set_sha256": set.digest(), "types": set.types()}))
        }
        _ => Err(no_session()),
    }
}

/// Only this bench's own key makes a pack valid here. One of a newer format gets neither verdict.
fn pack(shared: &Shared, name: &str) -> Result<Result<Pack, Error>, Refusal> {
    let document = parse_document(&shared.bench.read(Subdirectory::Packs, name)?);
    let trusted = Some(shared.store.signer());
    fault!(TrustsAnySignerOfAPack => let trusted = None);
    match document.and_then(|file| Pack::verify(&file, trusted)) {
        Err(newer @ Error::NewerVersion { .. }) => {
            Err(Refusal::at(Code::InputInvalid, "$.pack_ref", &format!("is UNVERIFIABLE: {newer}")))
        }
        checked => Ok(checked),
    }
}

fn discover(shared: &Shared, mandate_ref: &str) -> Result<Value, Refusal> {
    let Shared { bench, store, .. } = shared;
    let record = bench.mandate_record(mandate_ref)?;
    let mandate = shared.mandate(&record)?;
    end_lapsed(shared);
    seal_abandoned(bench, store);
    let mut boards = Vec::new();
    for id in &bench.board_ids()? {
        let Ok(tiers) = mandate.tiers(id) else { continue };
        let Described { board, file } = match bench.board(id) {
            Ok(described) => described,
            Err(flaw) => {
                boards
                    .push(json!({"board_id": id, "available": false, "detail": flaw.to_string()}));
                continue;
            }
        };
        let (is_unknown, free) =
            store.read(|tx| Ok((tx.is_unknown(id)?, check_free(bench, tx, id))))?;
        let obstacle = board.adapter.check_ready(&file).and(free).err();
        boards.push(json!({
            "board_id": id,
            "adapter": board.adapter,
            "target_class": board.adapter.class().map_or("none".into(), |class| class.to_string()),
            "device_part": board.device_part,
            "board_rev": board.board_rev,
            "architecture": file.architecture,
            "media": file.media,
            "tiers": tiers,
            "board_state": if is_unknown { BoardState::Unknown } else { BoardState::Unattested },
            "available": obstacle.is_none(),
            "detail": obstacle.map_or("session_open can lease it".into(), |refusal| refusal.to_string()),
        }));
    }
    let sessions = store.read(|tx| tx.sessions_under(&mandate.mandate_id, LISTED_SESSIONS))?;
    fault!(ListsNoSessions => let sessions = sessions.into_iter().take(0).collect::<Vec<_>>());
    let sessions: Vec<Value> =
        sessions.into_iter().map(|session| listed(shared, session)).collect();
    Ok(json!({"boards": boards, "mandate": record, "sessions": sessions}))
}

fn listed(shared: &Shared, session: SessionSummary) -> Value {
    let SessionSummary { session_id, board_id, lease_expires_at, pack_id, .. } = session;
    let state = match &pack_id {
        Some(_) => "sealed",
        None if locked(&shared.sessions).contains_key(&session_id) => "open",
        None => "open_elsewhere",
    };
    let mut listed = json!({"session_id": session_id, "board_id": board_id, "lease_expires_at": lease_expires_at, "state": state});
    if let Some((members, pack_id)) = listed.as_object_mut().zip(pack_id) {
        members.insert("pack_id".into(), pack_id.into());
    }
    listed
}
