//! Has the stand-in learn the answers with which a tool's call succeeds.

use std::time::Instant;

use hallmark_core::{regex, scratch};
use hallmark_upstream::learn::{self, Hints, Outcome};
use hallmark_upstream::{Answers, Asked, START_UP, example_of};

use crate::checks::calling;
use crate::checks::judge::Judge;
use crate::checks::prelude::*;

/// For one call. Together they get a third of the call timeout.
const MAX_TRIES: usize = 300;

/// `reply` has come of made-up answers. Returns whether the call now succeeds.
pub fn teach(
    driver: &mut Driver,
    tool: &Tool,
    call: &Call,
    reply: &Reply,
    scratch_path: &str,
) -> SessionResult<bool> {
    let run = driver.run;
    let (Some(setup), Ok(judge)) = (run.launch.confinement.stand_in(), Judge::new(run, tool))
    else {
        return Ok(false);
    };
    let (upstream, arguments) = (&setup.upstream, &scratch::expand(&call.arguments, scratch_path));
    let outcome = |reply: &Reply| {
        let misfit = reply.accepted().and_then(|result| judge.misfit(result));
        let has_failed = !calling::succeeded(run, tool, &call.arguments, reply);
        let failure = has_failed.then(|| format!("{}\n{}", reply.prose(), reply.log)).or(misfit);
        Outcome { failure, exchanges: reply.upstream.clone() }
    };
    let (first, before) = (outcome(reply), upstream.learnt(&tool.name));
    if first.failure.is_none() {
        upstream.set_learnt(&tool.name, before.and(learn::as_given(&first.exchanges, arguments)));
        return Ok(true);
    }
    let output = tool.definition.get("outputSchema").and_then(example_of);
    let hints = Hints { arguments, output, code: setup.code(), is_start_up: false };
    let (end, mut tries) = (Instant::now() + run.launch.timeouts.call / 3, 0..MAX_TRIES);
    let request = Request::call(&tool.name, &call.arguments);
    let mut attempt = |answers: &Answers| {
        if tries.next().is_none() || Instant::now() > end {
            return Ok(None);
        }
        upstream.set_learnt(&tool.name, answers.clone());
        let reply = calling::query(driver, &request)?;
        SessionResult::Ok(reply.filter(|reply| !reply.is_silence()).map(|reply| outcome(&reply)))
    };
    let learnt = learn::learn(&hints, first, &mut attempt);
    let found = learnt.as_ref().ok().cloned().flatten();
    upstream.set_learnt(&tool.name, before.and(found.unwrap_or_default()));
    Ok(learnt?.is_some())
}

/// Whether its requests may only have come at the same time as the call, as a check for updates does.
pub fn may_be_of_the_start_up(run: &Run, reply: &Reply) -> bool {
    let contacts = run.launch.confinement.stand_in().map(|setup| setup.upstream.contacts(START_UP));
    let is_known = |host: &str| contacts.iter().flatten().any(|contact| contact.host == host);
    reply.upstream.iter().all(|exchange| is_known(&exchange.asked.shown_host))
}

/// Whether the call's write is its request. A server that logs in, or asks a model, may go on to keep something itself.
pub fn writes_to_the_api(reply: &Reply) -> bool {
    let only_helps = regex!("(?i-u)embed|complet|chat|generate|token|auth|login|session");
    let writes = |asked: &Asked| asked.method != "GET" && !only_helps.is_match(asked.path());
    reply.upstream.iter().any(|exchange| !exchange.is_real() && writes(&exchange.asked))
}
