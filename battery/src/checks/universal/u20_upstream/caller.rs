//! Makes one tool's calls, and records what their requests show.

use hallmark_upstream::Trouble;

use super::{failures, requests};
use crate::checks::prelude::*;
use crate::checks::{calling, judge};

/// A fault in a call's requests, and those that show it.
pub type Seen = (Fault, Vec<hallmark_upstream::Exchange>);

pub struct Caller<'r> {
    pub tool: &'r Tool,
    pub inputs: Inputs,
    setup: Vec<Call>,
    /// It has been seen to send a request, so a call without one has been answered from a cache.
    calls_out: bool,
    /// What it answers when its API does not fail.
    pub usual: Reply,
    last_marker: u32,
}

impl<'r> Caller<'r> {
    pub fn new(tool: &'r Tool, inputs: Inputs, setup: Vec<Call>, calls_out: bool) -> Self {
        Self { tool, inputs, setup, calls_out, usual: Reply::default(), last_marker: 900_000 }
    }

    pub fn may_probe(&self, driver: &Driver) -> bool {
        driver
            .run
            .launch
            .confinement
            .stand_in()
            .is_some_and(|setup| !setup.upstream.has_unwatched_hosts())
    }

    /// A new server, whose set-up leaves out this tool's own calls.
    fn start_with_an_empty_cache(&self, driver: &mut Driver) -> SessionResult {
        let others = self.setup.iter().filter(|call| call.tool != self.tool.name);
        driver.start_afresh(&Vec::from_iter(others.cloned()))
    }

    /// Makes `request`, and records what `judge` sees in its reply. We have the requests as proof,
    /// so it needs no fresh server. An error has to show twice, lest a request of the server's own
    /// has come at the same time. A finding shows the `plain` call before it, if there is one.
    pub fn judged(
        &self,
        driver: &mut Driver,
        plain: Option<&Value>,
        request: &Request,
        judge: &dyn Fn(&Reply) -> Vec<Seen>,
    ) -> SessionResult<Option<Reply>> {
        let play = |session: &mut Session| {
            let mark = session.history.total;
            let reply = session.ask(request.clone())?;
            if reply.is_silence() && request.trouble.is_some() {
                session.report(judge::unanswered(session));
            }
            let plain =
                plain.map(|plain| session.unsent(&Request::call(&self.tool.name, plain).into()));
            let script = Vec::from_iter(plain.into_iter().chain(session.history.since(mark)));
            let with_evidence = |(fault, exchanges): Seen| {
                let fault =
                    Fault { upstream: session.shown(&exchanges), ..fault.answered(&reply.text) };
                Fault { stderr: String::new(), ..session.with_evidence(fault, &script) }
            };
            let faults: Vec<Fault> = judge(&reply).into_iter().map(with_evidence).collect();
            Ok((reply, faults))
        };
        // A crash with no failure of the API is for U13 to report.
        let played =
            if request.trouble.is_some() { driver.test(play)? } else { driver.query(play)? };
        let Some((reply, mut faults)) = played else { return Ok(None) };
        let is_new_error = |fault: &Fault| {
            fault.rule.severity == Rule::ERROR.severity && !driver.has_recorded(fault.rule)
        };
        if faults.iter().any(is_new_error) {
            let again = driver.query(play)?.filter(|(again, _)| !again.upstream.is_empty());
            faults.retain(|fault| {
                again.iter().all(|(_, again)| again.iter().any(|own| own.same_cause(fault)))
            });
        }
        faults.into_iter().for_each(|fault| driver.record_once(fault));
        Ok(Some(reply))
    }

    /// A call whose API does not fail. If it `is_the_base`, it is made to send its request.
    pub fn plain(
        &mut self,
        driver: &mut Driver,
        input: &Value,
        is_the_base: bool,
    ) -> SessionResult<Option<Reply>> {
        let (run, tool, request) = (driver.run, self.tool, Request::call(&self.tool.name, input));
        let judge = |reply: &Reply| requests::faults(run, tool, input, reply);
        let mut reply = self.judged(driver, None, &request, &judge)?;
        if is_the_base
            && self.calls_out
            && reply.as_ref().is_none_or(|reply| reply.upstream.is_empty())
        {
            self.start_with_an_empty_cache(driver)?;
            reply = self.judged(driver, None, &request, &judge)?;
        }
        if reply.as_ref().is_some_and(|reply| calling::succeeded(run, tool, input, reply)) {
            calling::renew(driver, tool)?;
        }
        Ok(reply.filter(|reply| !reply.is_silence()))
    }

    /// Whether a request has met the trouble. To get past a cache it tries new texts, and then a new server.
    pub fn troubled(
        &mut self,
        driver: &mut Driver,
        base: &Value,
        trouble: Trouble,
    ) -> SessionResult<bool> {
        let (run, tool) = (driver.run, self.tool);
        let marked = self.inputs.marked(base, &self.inputs.markable(base), &mut self.last_marker);
        let mut has_met = false;
        for (input, is_afresh) in [(base, false), (&marked, false), (base, true)] {
            if is_afresh {
                self.start_with_an_empty_cache(driver)?;
            }
            let request = Request { trouble: Some(trouble), ..Request::call(&tool.name, input) };
            let judge =
                |reply: &Reply| failures::faults(run, tool, input, trouble, &self.usual, reply);
            let Some(reply) = self.judged(driver, None, &request, &judge)? else { return Ok(true) };
            has_met = reply.upstream.iter().any(|exchange| exchange.trouble().is_some());
            if !reply.upstream.is_empty() {
                break;
            }
        }
        // The failure may have opened a circuit breaker, or stayed in a cache, and others use this server too.
        let works = |reply: &Reply| calling::succeeded(run, tool, base, reply);
        let after = calling::query(driver, &Request::call(&tool.name, base))?;
        if works(&self.usual)
            && after.is_some_and(|reply| !works(&reply) && reply.upstream.is_empty())
        {
            driver.start_afresh(&self.setup)?;
        }
        Ok(has_met)
    }
}
