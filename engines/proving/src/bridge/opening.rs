//! `session_open`: the lease is taken, and the board is powered on.

use std::sync::Arc;

use hallmark_evidence::{Verified, fault, locked, random_id};
use serde_json::Value;

use super::leases::{LivenessLock, check_free, seal_abandoned};
use super::live::{ActiveCall, BoardState, LiveSession};
use super::session::Session;
use super::{Answer, Shared};
use crate::records::{Event, Opening, Power};
use crate::{Mandate, Refusal};

pub fn open(shared: &Shared, tool: &str, mandate: Value, board_id: &str) -> Answer {
    let (session, mandate) = match lease(shared, mandate, board_id) {
        Ok(leased) => leased,
        Err(refusal) => return shared.receipted(tool, Err(refusal)),
    };
    let own: Vec<Arc<Session>> = locked(&shared.sessions).values().cloned().collect();
    own.iter().filter(|old| old.board.board_id == board_id).for_each(|old| old.give_way(shared));
    let answer = locked(&session.live).as_mut().map(|live| {
        let mut active = ActiveCall { shared, session: &session, live };
        let powered = active.power(&mandate, Power::On, false);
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
    if answer.result.is_ok() {
        locked(&shared.sessions).insert(session.id.clone(), Arc::new(session));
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
    let board = bench.registry()?.board(board_id)?.clone();
    let target_class = board.adapter.check_ready()?;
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
            board: board.clone(),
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
    Ok((Session::new(id, board, record, lease_expires_at, live), mandate))
}
