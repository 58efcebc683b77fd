//! Some servers ask their API in order to start, or to list what they have, and need the right answer.

use std::time::Instant;

use hallmark_client::listing::{End, ListKind, TOOLS};
use hallmark_client::{Launch, Request, Revision, Session, SessionError, SessionResult};
use hallmark_core::json::items_at;
use hallmark_upstream::learn::{self, Hints, Outcome};
use hallmark_upstream::{Answers, START_UP};
use serde_json::{Value, json};

use crate::Survey;
use crate::pool::ServerPool;

/// Each takes a start, and together they get so many call timeouts.
const MAX_TRIES: usize = 40;
const TIMEOUTS: u32 = 2;

/// Surveys the server, and again if other answers of the stand-in let it get further.
pub fn survey(
    launch: &Launch,
    pool: &ServerPool,
    pinned: Option<Revision>,
) -> SessionResult<Survey> {
    let began = Instant::now();
    let first = Survey::take(launch, pool, pinned);
    let wanted = match &first {
        Ok(survey) => missing_list(survey),
        Err(SessionError::WouldNotStart(_)) if began.elapsed() < launch.timeouts.start => {
            Some(TOOLS)
        }
        Err(_) => None,
    };
    let Some((setup, kind)) = launch.confinement.stand_in().zip(wanted) else { return first };
    let (upstream, revision) = (&setup.upstream, pinned.unwrap_or(Revision::Nov2025));
    if upstream.contacts(START_UP).is_empty() && !upstream.has_unwatched_hosts() {
        return first;
    }
    pool.end_all(launch, None);
    let (end, mut tries) = (Instant::now() + TIMEOUTS * launch.timeouts.call, 0..MAX_TRIES);
    let mut attempt = |answers: &Answers| {
        upstream.set_learnt(START_UP, answers.clone());
        let has_time = tries.next().is_some() && Instant::now() < end;
        has_time.then(|| start(launch, revision, kind)).transpose()
    };
    let (arguments, code) = (&json!({}), setup.code());
    let hints = Hints { arguments, output: None, code, is_start_up: true };
    let Some(outcome) = attempt(&Answers::default())? else { return first };
    let learnt = learn::learn(&hints, outcome, &mut attempt)?;
    upstream.set_learnt(START_UP, learnt.clone().unwrap_or_default());
    if learnt.is_some() { Survey::take(launch, pool, pinned) } else { first }
}

/// The tools if it has given none, or else a list that has failed on a made-up answer.
fn missing_list(survey: &Survey) -> Option<ListKind> {
    let era = survey.eras.first()?;
    era.kinds().find(|kind| match era.listing(*kind).map(|listing| &listing.end) {
        _ if *kind == TOOLS => era.items(TOOLS).is_empty(),
        Some(End::Refused(reply)) => reply.is_made_up(),
        _ => false,
    })
}

fn start(launch: &Launch, revision: Revision, kind: ListKind) -> SessionResult<Outcome> {
    let mut session = Session::start(launch, revision)?;
    let opened = session.send_opening(revision.name(), 2 * launch.timeouts.call);
    let listed = opened.and_then(|greeting| match greeting.result() {
        Some(_) => session.ask(Request::new(kind.method, json!({}))),
        None => Ok(greeting),
    });
    let has_its_list = |result: &Value| kind != TOOLS || !items_at(result, TOOLS.member).is_empty();
    let said = match listed {
        Ok(reply) if reply.result().is_some_and(has_its_list) => None,
        Ok(reply) => Some(reply.prose()),
        Err(SessionError::ServerLost { .. }) => Some(String::new()),
        Err(error) => return Err(error),
    };
    let failure = said.map(|said| format!("{said}\n{}", session.whole_stderr()));
    Ok(Outcome { failure, exchanges: session.exchanges() })
}
