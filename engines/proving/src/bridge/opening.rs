//! `session_open`: the lease is taken, and the board is powered on.

use std::sync::Arc;

use hallmark_evidence::{Verified, fault, locked, random_id};
use serde_json::{Value, json};

use super::lapse::{end_lapsed, watch_lease};
use super::leases::{LivenessLock, check_free, seal_abandoned};
use super::live::{ActiveCall, BoardState, LiveSession};
use super::session::Session;
use super::{Answer, Shared};
use crate::records::{Event, Opening, Power};
use crate::{Code, Mandate, Refusal};

pub fn open(shared: &Arc<Shared>, tool: &str, mandate: Value, board_id: &str) -> Answer {
    let (session, mandate) = match lease(shared, mandate, board_id) {
        Ok(leased) => leased,
        Err(refusal) => return shared.receipted(tool, Err(refusal)),
    };
    let session = Arc::new(session);
    let mut slot = locked(&session.live);
    let answer = slot.as_mut().map(|live| {
        let mut active = ActiveCall { shared, session: &session, live };
        let watched = watch_lease(shared, &session);
        let watched =
            watched.map_err(|cause| Refusal::new(Code::TargetUnavailable, cause.to_string()));
        let powered = watched.and_then(|()| active.power(&mandate, Power::On, false));
        let result = powered.map(|_| session.status(shared, &mandate, active.live.status()));
        let mut answer = active.conclude(tool, result, true);
        if let Err(refusal) = &answer.result {
            // Nobody has its id to close it with. Its pack ends with the refusal's receipt.
            let sealed = active.seal(|tx| match answer.receipt_id.clone() {
                Some(written) => Ok(written),
                None => tx.receipt(Some(&session.id), (shared.agent, tool), Some(refusal)),
            });
            answer.receipt_id = sealed.map(|(receipt_id, _)| receipt_id).ok().or(answer.receipt_id);
        }
        answer
    });
    let answer = answer.unwrap_or_else(|| shared.receipted(tool, Err(super::no_session())));
    slot.take_if(|_| answer.result.is_err());
    drop(slot);
    if answer.result.is_ok() {
        locked(&shared.sessions).insert(session.id.clone(), session);
    }
    answer
}

fn lease(
    shared: &Shared,
    given: Value,
    board_id: &str,
) -> Result<(Session, Verified<Mandate>), Refusal> {
    let Shared { bench, store, .. } = shared;
    let record = given.as_str().map(|name| bench.mandate_record(name)).unwrap_or(Ok(given))?;
    let mandate = shared.mandate(&record)?;
    mandate.tiers(board_id)?;
    bench.check_thawed()?;
    let described = bench.board(board_id)?;
    let target_class = described.board.adapter.check_ready(&described.file)?;
    end_lapsed(shared);
    seal_abandoned(bench, store);
    let id = random_id("session")?;
    let sign = LivenessLock::of(bench, &id)?;
    let (lease_expires_at, live) = store.write(|tx| {
        if !fault!(LeasesOnlyWithinAProcess if locked(&shared.sessions).is_empty()) {
            check_free(bench, tx, board_id)?;
        }
        let bounds = mandate.session_bounds;
        let lease_expires_at =
            tx.0.now().plus_seconds(bounds.max_duration_s).min(bounds.expires_at);
        let opened = Event::Opened(Box::new(Opening {
            board: described.board.clone(),
            board_file: json!(*described.file),
            watches_faults: true,
            clears_memory: true,
            target_class,
            mandate_id: mandate.mandate_id.clone(),
            mandate: record.clone(),
            lease_expires_at,
        }));
        let used = tx.usage(&mandate.mandate_id)?;
        mandate.afford(used, opened.cost())?;
        tx.note(Some(&id), opened)?;
        let state =
            if tx.is_unknown(board_id)? { BoardState::Unknown } else { BoardState::Unattested };
        Ok((lease_expires_at, LiveSession::new(state, used, sign)))
    })?;
    Ok((Session::new(id, described, record, lease_expires_at, live), mandate))
}
