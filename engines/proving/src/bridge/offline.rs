//! The tools that touch no board.

use hallmark_evidence::{Digest, Error, clipped, fault, parse_document};
use serde_json::{Value, json};

use super::leases::{check_free, seal_abandoned};
use super::live::BoardState;
use super::request::Action;
use super::{Shared, no_session};
use crate::bench::Subdirectory;
use crate::{Code, Pack, Pin, Refusal};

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
    match action {
        Action::BenchDiscover { mandate_ref } => discover(shared, &mandate_ref),
        Action::PinVerify { artifact_ref, pin_ref } => {
            let pin = bench.pin(&bench.pin_record(&pin_ref)?)?;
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
            Pin::authentic(&record, bench.registry()?.herald)?;
            Ok(json!({"pin": record}))
        }
        Action::PinStatus { pin_ref } => {
            let Err(refusal) = bench.pin_record(&pin_ref).and_then(|record| bench.pin(&record))
            else {
                let detail = "it is signed by Herald, and neither expired nor revoked";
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
    let (mandate, registry) = (shared.mandate(&record)?, bench.registry()?);
    seal_abandoned(bench, store);
    let mut boards = Vec::new();
    for board in &registry.boards {
        let id = &board.board_id;
        let Ok(tiers) = mandate.tiers(id) else { continue };
        let (is_unknown, free) =
            store.read(|tx| Ok((tx.is_unknown(id)?, check_free(bench, tx, id))))?;
        let obstacle = board.adapter.check_ready().and(free).err();
        boards.push(json!({
            "board_id": id,
            "adapter": board.adapter,
            "target_class": board.adapter.class().map_or("none".into(), |class| class.to_string()),
            "device_part": board.device_part,
            "board_rev": board.board_rev,
            "media": board.media(),
            "tiers": tiers,
            "board_state": if is_unknown { BoardState::Unknown } else { BoardState::Unattested },
            "available": obstacle.is_none(),
            "detail": obstacle.map_or("session_open can lease it".into(), |refusal| refusal.to_string()),
        }));
    }
    Ok(json!({"boards": boards, "mandate": record}))
}
