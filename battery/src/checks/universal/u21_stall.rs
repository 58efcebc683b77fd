//! All tools stall on one server, so that the waits for them run side by side.

use std::time::{Duration, Instant};

use hallmark_client::watch::SentSteps;
use hallmark_runner::{play_all, replay};
use hallmark_upstream::{Exchange, Failure};

use crate::checks::prelude::*;

pub const SPEC: CheckSpec = CheckSpec {
    id: "U21",
    name: "stalled upstream",
    revision: 1,
    holds: "While a tool waits for an API that does not answer, the server still answers other requests. It closes its request to the API when the call is cancelled, and gives up by itself within a minute. A quick run does not wait out that minute, and says so; `--budget 180` does. The check does not apply if no tool sends a request.",
    rules: &[&CRASH_OR_FREEZE, &KEPT_AFTER_CANCEL, &NO_TIMEOUT],
    tags: &[Tag::NeedsStandIn, Tag::CallsAnyTool, Tag::ListsStartUp, Tag::Waits],
    method: Method::Stateful(begin),
};

const KEPT_AFTER_CANCEL: Rule = Rule {
    name: "upstream-kept-after-cancel",
    clause: "basic/utilities/cancellation",
    what: "A call is cancelled, and its request to the API stays open.",
    fix: "Pass the call's abort signal on to the HTTP client, as in `fetch(url, { signal })`. In Python, use an async client, so that cancelling the task closes the request.",
    recurrence: Recurrence::ByChance,
    ..Rule::SHOULD
};
const NO_TIMEOUT: Rule = Rule {
    name: "upstream-no-timeout",
    clause: "basic/lifecycle, Timeouts",
    what: "A tool's API does not answer, and the tool is still waiting after six times the call timeout, which is a minute by default. Most clients have given up by then.",
    fix: "Give each request a timeout (`AbortSignal.timeout(ms)` for `fetch`, `timeout=` in Python), and answer with `isError` when it runs out.",
    recurrence: Recurrence::ByChance,
    ..Rule::WARNING
};

/// In call timeouts: how long a tool may wait for its API.
const LONGEST_WAIT: u32 = 6;

/// HTTP clients keep only so many connections, and queue the requests past them.
const AT_ONCE: usize = 32;

/// So many tools show that it is the server's way.
const MAX_BLOCKING: usize = 8;

/// A call whose request has got no answer.
struct Stalled {
    call: Call,
    ticket: u64,
    exchange: Exchange,
    script: SentSteps,
}

/// Waits for the timeouts on a server of its own, while the other checks run.
struct Trial<'r> {
    waiting: Option<(Session<'r>, Vec<Stalled>)>,
    evidence: String,
    /// Some tool has been seen to give up, so the server's author has thought of timeouts.
    has_timeouts: bool,
}

fn begin<'r>(driver: &mut Driver<'r>) -> SessionResult<Begun<'r>> {
    let (run, found) = (driver.run, driver.run.reachability());
    let calls: Vec<Call> = found.calls_out.values().cloned().collect();
    match (run.launch.confinement.stand_in(), calls.is_empty()) {
        (None, _) => {
            untestable("the stand-in, which answers in place of a tool's API, needs the sandbox")
                .map(Begun::Concluded)
        }
        (_, true) => {
            not_applicable("no tool was seen to send a request to an API").map(Begun::Concluded)
        }
        _ => {
            // What the tools under test keep in a cache would save them their requests.
            let is_local = |call: &&Call| !found.calls_out.contains_key(&call.tool);
            let setup = Vec::from_iter(found.shared_setup.iter().filter(is_local).cloned());
            Trial::new(driver, &calls, &setup).map(|trial| Begun::Cases(Box::new(trial)))
        }
    }
}

/// Sends `call`, and returns once its request has come. `None` if it sends none.
fn stall(session: &mut Session, call: &Call) -> SessionResult<Option<Stalled>> {
    let (mark, request) = (session.history.total, Request::call(&call.tool, &call.arguments));
    let request = Request { trouble: Some(Failure::Stall.into()), ..request.optional() };
    let Some(ticket) = session.send_all([request]).pop() else { return Ok(None) };
    let patience = session.call_timeout() / 4;
    session.wait_until(patience, |session| {
        session.is_answered(ticket) || !session.exchanges().is_empty()
    })?;
    let exchange = session.exchanges().into_iter().next().filter(|_| !session.is_answered(ticket));
    Ok(exchange.map(|exchange| Stalled {
        call: call.clone(),
        ticket,
        exchange,
        script: session.history.since(mark),
    }))
}

/// Whether the server answers a ping only once the stall is over. It ends every stall if so.
fn is_blocked(session: &mut Session, patience: Duration) -> SessionResult<bool> {
    let ping = session.post_barrier();
    if session.wait_until(patience, |session| session.is_answered(ping))? {
        return Ok(false);
    }
    session.release_stalls();
    session.wait_for(ping)
}

/// One finding for all of `calls`, with the first as its example.
fn fault<'s>(
    session: &mut Session,
    rule: &'static Rule,
    calls: impl IntoIterator<Item = &'s Stalled>,
    what: &str,
) -> Option<Fault> {
    let calls: Vec<&Stalled> = calls.into_iter().collect();
    let (first, names) =
        (calls.first()?, Vec::from_iter(calls.iter().map(|own| own.call.tool.as_str())));
    let fault = Fault::new(rule, format!("{what} ({})", list(&names, 4))).at(names.iter().copied());
    let fault =
        Fault { upstream: session.shown(std::slice::from_ref(&first.exchange)), ..fault.timed() };
    Some(Fault { stderr: String::new(), ..session.with_evidence(fault, &first.script) })
}

/// What the stalls and the cancellations have shown.
#[derive(Default)]
struct Seen {
    faults: Vec<Fault>,
    stalled: usize,
    /// The calls whose stall leaves the server free, or else one that does not.
    for_the_wait: Vec<Call>,
}

fn stall_and_cancel(session: &mut Session, calls: &[Call]) -> SessionResult<Seen> {
    let (mut seen, mut blocking, mut kept) = (Seen::default(), Vec::new(), Vec::new());
    let second = (session.call_timeout() / 10).max(Duration::from_secs(1));
    for batch in calls.chunks(AT_ONCE) {
        let mut open = Vec::new();
        for call in batch {
            if blocking.len() == MAX_BLOCKING {
                break;
            }
            let Some(stalled) = stall(session, call)? else { continue };
            seen.stalled += 1;
            // Once one tool has been given long, a brief look is enough to name the others.
            let patience = if blocking.is_empty() { 3 * second } else { second / 10 };
            match is_blocked(session, patience)? {
                true => blocking.push(stalled),
                false => open.push(stalled),
            }
        }
        seen.for_the_wait.extend(open.iter().map(|stalled| stalled.call.clone()));
        open.retain(|stalled| stalled.exchange.is_open());
        session.current.doing = Some("a cancellation during a stall");
        open.iter().for_each(|stalled| session.cancel(stalled.ticket));
        session.barrier()?;
        session.wait_until(second, |_| !open.iter().any(|stalled| stalled.exchange.is_open()))?;
        kept.extend(open.into_iter().filter(|stalled| stalled.exchange.is_open()));
        session.release_stalls();
        session.barrier()?;
    }
    if seen.for_the_wait.is_empty() {
        seen.for_the_wait.extend(blocking.first().map(|stalled| stalled.call.clone()));
    }
    let frozen = fault(
        session,
        &CRASH_OR_FREEZE,
        &blocking,
        "while a tool waits for its API, the server answers no other request",
    );
    let kept = fault(
        session,
        &KEPT_AFTER_CANCEL,
        &kept,
        "a cancelled call keeps its request to the API open",
    );
    seen.faults.extend(frozen.map(|fault| fault.about("stall")).into_iter().chain(kept));
    Ok(seen)
}

impl<'r> Trial<'r> {
    fn new(driver: &mut Driver<'r>, calls: &[Call], setup: &[Call]) -> SessionResult<Self> {
        let mut trial = Self { waiting: None, evidence: String::new(), has_timeouts: false };
        driver.start_another()?;
        driver.use_setup(setup)?;
        let Some(seen) = driver.test(|session| stall_and_cancel(session, calls))? else {
            return Ok(trial);
        };
        seen.faults.into_iter().for_each(|fault| driver.record_once(fault));
        if seen.stalled > 0 {
            trial.evidence = format!(
                "left the API requests of {} unanswered, and then cancelled the calls",
                count(seen.stalled, "tool")
            );
        }
        if seen.for_the_wait.is_empty() || !driver.looks_for(&NO_TIMEOUT) {
            return Ok(trial);
        }
        // The answers that ended the stalls may be in a cache by now.
        driver.start_afresh(&[])?;
        let stall_all = |session: &mut Session| {
            play_all(setup, session)?;
            let stalled = seen.for_the_wait.iter().take(AT_ONCE).map(|call| stall(session, call));
            Ok(stalled.collect::<SessionResult<Vec<_>>>()?.into_iter().flatten().collect())
        };
        if let Some(stalled) = driver.query(stall_all)? {
            trial.waiting = driver.set_aside().map(|session| (session, stalled));
        }
        Ok(trial)
    }

    /// How long a call is given. A minute is spent only where the user has asked for time, or where it is likely to show something.
    fn patience(&self, driver: &Driver, waited: Duration) -> Duration {
        let (run, timeout) = (driver.run, driver.run.launch.timeouts.call);
        let longest = timeout * LONGEST_WAIT + timeout / 5;
        let is_asked_for =
            run.options.test.budget.is_some() && run.options.policy.card_policy.is_none();
        let is_wanted = self.has_timeouts || is_asked_for || driver.replayed().is_some();
        match is_wanted && run.has_time_for(longest.saturating_sub(waited) + timeout / 2) {
            true => longest,
            false if run.has_time_for(2 * timeout) => timeout + timeout / 10,
            false => Duration::ZERO,
        }
    }
}

impl<'r> Cases<'r> for Trial<'r> {
    fn play_fixed(&mut self, driver: &mut Driver<'r>) -> SessionResult<bool> {
        let Some((mut session, mut open)) = self.waiting.take() else { return Ok(true) };
        let (timeout, began) =
            (driver.run.launch.timeouts.call, open.last().map(|last| last.exchange.arrived));
        let waited = || began.as_ref().map_or(Duration::MAX, Instant::elapsed);
        if driver.can_make_way() {
            self.waiting = Some((session, open));
            return Ok(false);
        }
        loop {
            let paused = session.pause(timeout / 100);
            let is_out_of_time = matches!(paused, Err(SessionError::OutOfTime));
            match paused {
                Ok(()) | Err(SessionError::OutOfTime) => {}
                Err(SessionError::ServerLost { how, .. }) => {
                    let what = format!("while its API gave no answer, the server {how}");
                    let lost = fault(&mut session, &CRASH_OR_FREEZE, &open, &what);
                    lost.into_iter().for_each(|lost| {
                        driver.record_once(Fault { stderr: session.stderr(), ..lost })
                    });
                    return Ok(true);
                }
                Err(error) => return Err(error),
            }
            let before = open.len();
            open.retain(|stalled| {
                stalled.exchange.is_open() && !session.is_answered(stalled.ticket)
            });
            self.has_timeouts |= open.len() < before;
            if open.is_empty() || is_out_of_time || waited() > self.patience(driver, waited()) {
                break;
            }
        }
        if open.is_empty() {
            self.evidence += "; when left to wait, each gave up by itself";
        } else if waited() > timeout * LONGEST_WAIT {
            let what = format!("a tool still waits for its API after {:?}", timeout * LONGEST_WAIT);
            fault(&mut session, &NO_TIMEOUT, &open, &what)
                .into_iter()
                .for_each(|own| driver.record_once(own));
        } else {
            let (tools, seconds) = (count(open.len(), "tool"), waited().as_secs());
            driver.remark(format!("{tools} had not given up on a silent API after {seconds} s; `--budget 0` waits long enough to tell whether there is a timeout"));
            self.evidence +=
                &format!("; timeouts were not judged, since the wait ended after {seconds} s");
        }
        driver.merge(std::mem::take(&mut session.watch));
        Ok(true)
    }

    fn conclude(self: Box<Self>, _: &mut Driver<'r>) -> Concluded {
        match self.evidence.is_empty() {
            true => untestable("no call sent an API request that Hallmark could leave unanswered"),
            false => ran(self.evidence),
        }
    }
}

pub fn replay(driver: &mut Driver, _: Option<&Tool>, messages: &[Message]) -> SessionResult<bool> {
    let mut trial = Trial::new(driver, &replay::calls(messages), &[])?;
    trial.play_fixed(driver)?;
    Ok(!trial.evidence.is_empty())
}
