mod caller;
mod failures;
mod injection;
mod requests;
mod rules;

use std::collections::BTreeSet;

use hallmark_runner::replay;
use hallmark_upstream::{Failure, Trouble, route};

use super::u16_annotations::READ_ONLY_WRITES;
use crate::checks::calling;
use crate::checks::judge::CALL_UNANSWERED;
use crate::checks::prelude::*;
use caller::Caller;
use rules::*;

pub const SPEC: CheckSpec = CheckSpec {
    id: "U20",
    name: "upstream",
    revision: 1,
    holds: "No argument can steer a tool's HTTP requests to another path or host, and the tool reports and survives each failure of its API. Each tool has its own entry, `U20:NAME`, which does not apply if the tool sends no request. If no tool sends one, the card has no such entries. The check runs only in the sandbox, where a stand-in answers in place of the real API.",
    rules: &[
        &PATH_INJECTION,
        &DOT_SEGMENT,
        &CREDENTIAL_TO_FOREIGN_HOST,
        &READ_ONLY_WRITES,
        &REQUEST_NOT_ALLOWED,
        &ERROR_HIDDEN,
        &UPSTREAM_INTERNAL_ERROR,
        &WRITE_REPEATED,
        &RETRY_AFTER_IGNORED,
        &ANSWER_UNBOUNDED,
        &CRASH_OR_FREEZE,
        &CALL_UNANSWERED,
    ],
    tags: &[Tag::NeedsStandIn],
    method: Method::PerTool(begin),
};

/// So many inputs are tried for other requests, and so many of those that bring one are probed.
const MAX_VARIANTS: usize = 24;
const MAX_BASES: usize = 6;

/// A check cannot pass without these.
const FIRST: [Failure; 3] = [Failure::Status(403), Failure::Redirect, Failure::Huge];

/// A server that retries is slow at these, so they stand in for random cases, which the budget may cut.
const LATER: [Failure; 7] = [
    Failure::Status(500),
    Failure::Reset,
    Failure::Cut,
    Failure::Html,
    Failure::Empty,
    Failure::Status(401),
    Failure::Status(429),
];

struct Trial<'r> {
    caller: Caller<'r>,
    /// Inputs that bring different requests. The first is the one that meets the failures.
    bases: Vec<Value>,
    probed: usize,
    troubles: Vec<Trouble>,
    /// How many of them are fixed cases, and how many have been played.
    fixed: usize,
    played: usize,
    /// How many of them a request has met.
    met: usize,
    arguments_in_requests: BTreeSet<String>,
}

fn begin<'r>(driver: &mut Driver<'r>, tool: &'r Tool) -> SessionResult<Begun<'r>> {
    let (run, concluded) = (driver.run, |conclusion: Concluded| conclusion.map(Begun::Concluded));
    if tool.access == Access::Limited {
        return concluded(not_applicable(
            "left out by the tool policy: it gets only a few ordinary calls",
        ));
    }
    let inputs = match calling::admit(run, tool) {
        Ok(inputs) => inputs,
        Err(Conclusion::Untestable(_)) => {
            return concluded(not_applicable(format!(
                "it cannot be called (see U13:{})",
                tool.label
            )));
        }
        Err(conclusion) => return concluded(Ok(conclusion)),
    };
    if run.launch.confinement.stand_in().is_none() {
        return concluded(untestable(
            "the stand-in, which answers in place of the tool's API, needs the sandbox",
        ));
    }
    let (working, known) =
        (run.reachability().working(tool), run.reachability().calls_out.get(&tool.name));
    let base = known.or(working.map(|working| &working.call)).map(|call| call.arguments.clone());
    let Some(base) = base.filter(|_| {
        known.is_some() || !(tool.is_closed_world() || working.is_some_and(|own| own.is_slow))
    }) else {
        return concluded(not_applicable("the tool was not seen to send a request to an API"));
    };
    driver.use_revision(tool.revisions.first().copied().unwrap_or(driver.revision()))?;
    driver.use_setup(working.map_or(&[], |working| &working.short_setup))?;
    let fullest = calling::likely(run, tool, &inputs).into_iter().take(2);
    let variants = fullest.chain(inputs.choices(&base)).filter(|other| *other != base);
    let is_slow = working.is_some_and(|working| working.is_slow);
    let variants = variants.take(if is_slow { 0 } else { MAX_VARIANTS }).collect();
    let setup = working.map(|working| working.setup.clone()).unwrap_or_default();
    let caller = Caller::new(tool, inputs, setup, known.is_some());
    match Trial::new(driver, caller, base, variants)? {
        Some(trial) => Ok(Begun::Cases(Box::new(trial))),
        None => concluded(not_applicable("the tool was not seen to send a request to an API")),
    }
}

impl<'r> Trial<'r> {
    /// `None` if none of the inputs brings a request.
    fn new(
        driver: &mut Driver,
        mut caller: Caller<'r>,
        base: Value,
        variants: Vec<Value>,
    ) -> SessionResult<Option<Self>> {
        let (mut bases, mut seen, mut requests) = (Vec::new(), BTreeSet::new(), 0);
        for (number, input) in [base].into_iter().chain(variants).enumerate() {
            let Some(reply) = caller.plain(driver, &input, number == 0)? else { break };
            let given = Vec::from_iter(strings(&input).into_iter().map(str::to_owned));
            let routes =
                BTreeSet::from_iter(reply.upstream.iter().map(|own| route(&own.asked, &given)));
            if !routes.is_empty() && bases.len() < MAX_BASES && seen.insert(routes) {
                if bases.is_empty() {
                    requests = reply.upstream.len();
                    caller.usual = reply;
                }
                bases.push(input);
            }
        }
        let mut troubles: Vec<Trouble> =
            FIRST.into_iter().chain(LATER).map(Trouble::from).collect();
        // A write is often the last request, and is not sent if one before it fails.
        let at_the_last = [Failure::Reset, Failure::Status(500)]
            .map(|failure| Trouble { failure, after: requests.saturating_sub(1) });
        troubles.extend(at_the_last.into_iter().filter(|trouble| trouble.after > 0));
        let has_few_cases = (driver.run.options.cases() as usize) < troubles.len();
        let fixed = if has_few_cases { troubles.len() } else { FIRST.len() };
        let arguments_in_requests = BTreeSet::new();
        let trial = Self {
            caller,
            bases,
            probed: 0,
            troubles,
            fixed,
            played: 0,
            met: 0,
            arguments_in_requests,
        };
        Ok(Some(trial).filter(|trial| !trial.bases.is_empty()))
    }

    fn play_trouble(&mut self, driver: &mut Driver) -> SessionResult<Drawn> {
        let next = self.troubles.get(self.played).zip(self.bases.first());
        let Some((trouble, base)) = next.filter(|_| !driver.should_stop()) else {
            return Ok(Drawn::Enough);
        };
        self.met += usize::from(self.caller.troubled(driver, base, *trouble)?);
        self.played += 1;
        Ok(Drawn::Behaviour(self.played as u64))
    }
}

impl<'r> Cases<'r> for Trial<'r> {
    fn play_fixed(&mut self, driver: &mut Driver<'r>) -> SessionResult<bool> {
        while let Some(base) = self.bases.get(self.probed).filter(|_| self.caller.may_probe(driver))
        {
            self.arguments_in_requests.extend(injection::probe(driver, &self.caller, base)?);
            self.probed += 1;
        }
        while self.played < self.fixed && !driver.should_stop() {
            self.play_trouble(driver)?;
            if driver.is_turn_over() {
                return Ok(self.played == self.fixed);
            }
        }
        Ok(true)
    }

    fn play_random(&mut self, driver: &mut Driver<'r>) -> SessionResult<Drawn> {
        self.play_trouble(driver)
    }

    fn conclude(self: Box<Self>, _: &mut Driver<'r>) -> Concluded {
        let (probed, met) = (count(self.arguments_in_requests.len(), "argument"), self.met);
        let evidence = format!(
            "tried injection through {probed} that the tool puts in its requests; it met {met} of {} simulated failures of its API",
            self.troubles.len()
        );
        match (self.probed < self.bases.len(), met) {
            (true, _) => untestable(format!(
                "no injection was tried, since the request could reach an allowed host whose TLS traffic Hallmark cannot see; {evidence}"
            )),
            (_, 0) => untestable(evidence),
            _ => ran(evidence),
        }
    }
}

/// The first of a finding's calls is a plain one, of which any other is a probe.
pub fn replay(
    driver: &mut Driver,
    tool: Option<&Tool>,
    messages: &[Message],
) -> SessionResult<bool> {
    let Some((tool, inputs)) = tool.and_then(|tool| Some((tool, driver.run.inputs(tool).ok()?)))
    else {
        return Ok(false);
    };
    let calls = replay::calls(messages);
    let Some(base) = calls.iter().find(|call| call.tool == tool.name) else { return Ok(false) };
    let caller = Caller::new(tool, inputs, Vec::new(), false);
    let Some(mut trial) = Trial::new(driver, caller, base.arguments.clone(), Vec::new())? else {
        return Ok(driver.has_recurred());
    };
    let trouble = Step::of(messages.to_vec()).requests().find_map(|request| request.trouble);
    if let Some(trouble) = trouble {
        return trial.caller.troubled(driver, &base.arguments, trouble);
    }
    let may_probe = trial.caller.may_probe(driver);
    if may_probe {
        injection::probe(driver, &trial.caller, &base.arguments)?;
    }
    Ok(may_probe)
}
