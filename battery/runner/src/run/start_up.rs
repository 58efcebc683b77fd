//! Some servers ask their API before they list their tools, and need the right answer to that.

use std::time::Instant;

use hallmark_client::listing::TOOLS;
use hallmark_client::{Launch, Request, Revision, Session, SessionError, SessionResult};
use hallmark_upstream::learn::{self, Hints, Outcome};
use hallmark_upstream::{Answers, START_UP};
use serde_json::json;

use crate::Survey;
use crate::pool::ServerPool;

/// Each takes a start, and together they get so many call timeouts.
const MAX_TRIES: usize = 40;
const TIMEOUTS: u32 = 3;

/// Surveys the server, and again if other answers of the stand-in let it get further.
pub fn survey(
    launch: &Launch,
    pool: &ServerPool,
    pinned: Option<Revision>,
) -> SessionResult<Survey> {
    let began = Instant::now();
    let first = Survey::take(launch, pool, pinned);
    let has_its_tools = |survey: &Survey| {
        survey.eras.iter().any(|era| {
            era.lists_its_tools()
                && (!era.declares(TOOLS.capability) || !era.items(TOOLS).is_empty())
        })
    };
    let falls_short = match &first {
        Ok(survey) => !has_its_tools(survey),
        Err(error) => matches!(error, SessionError::WouldNotStart(_)),
    };
    let setup = launch
        .confinement
        .stand_in()
        .filter(|_| falls_short && began.elapsed() < launch.timeouts.start);
    let Some(setup) = setup else { return first };
    let (upstream, revision) = (&setup.upstream, pinned.unwrap_or(Revision::Nov2025));
    if upstream.contacts(START_UP).is_empty() && !upstream.has_unwatched_hosts() {
        return first;
    }
    pool.end_all(launch, None);
    let (end, mut tries) = (Instant::now() + TIMEOUTS * launch.timeouts.call, 0..MAX_TRIES);
    let mut attempt = |answers: &Answers| {
        upstream.set_learnt(START_UP, answers.clone());
        tries.next().filter(|_| Instant::now() < end).map(|_| start(launch, revision)).transpose()
    };
    let hints =
        Hints { arguments: &json!({}), output: None, code: setup.code(), is_start_up: true };
    let Some(outcome) = attempt(&Answers::default())? else { return first };
    let learnt = learn::learn(&hints, outcome, &mut attempt)?;
    upstream.set_learnt(START_UP, learnt.clone().unwrap_or_default());
    if learnt.is_some() { Survey::take(launch, pool, pinned) } else { first }
}

fn start(launch: &Launch, revision: Revision) -> SessionResult<Outcome> {
    let mut session = Session::start(launch, revision)?;
    let opened = session.send_opening(revision.name(), 2 * launch.timeouts.call);
    let listed = opened.and_then(|greeting| match greeting.result() {
        Some(_) => session.ask(Request::new(TOOLS.method, json!({}))),
        None => Ok(greeting),
    });
    let said = match listed {
        Ok(reply) if reply.result().is_some_and(|result| result.pointer("/tools/0").is_some()) => {
            None
        }
        Ok(reply) => Some(reply.prose()),
        Err(SessionError::ServerLost { .. }) => Some(String::new()),
        Err(error) => return Err(error),
    };
    let failure = said.map(|said| format!("{said}\n{}", session.whole_stderr()));
    Ok(Outcome { failure, exchanges: session.exchanges() })
}
