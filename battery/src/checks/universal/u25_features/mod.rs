mod completion;
mod input;
mod logging;
mod prompts;
mod subscriptions;
mod tasks;
mod templates;

use hallmark_client::client::CAPABILITIES;
use hallmark_runner::replay;

use super::u10_capabilities::DECLARED_NOT_SERVED;
use super::u23_syntax::PATH_TRAVERSAL;
use crate::checks::prelude::*;
use crate::checks::{answers, state};

pub const SPEC: CheckSpec = CheckSpec {
    id: "U25",
    name: "the rest of the protocol",
    revision: 1,
    holds: "The other features that the server declares work with generated input: resource templates, prompts, completion, logging, subscriptions and tasks. A tool that asks the client for input survives each kind of answer. From 2026-07-28, the server refuses a request that lacks the client's capabilities. The check does not apply if the server has none of these features.",
    rules: &[
        &DECLARED_NOT_SERVED,
        &CRASH_OR_FREEZE,
        &REQUEST_UNANSWERED,
        &INTERNAL_ERROR,
        &STACK_TRACE,
        &PATH_TRAVERSAL,
        &tasks::WRONG_TASK_STATE,
        &templates::TEMPLATE_NOT_DECODED,
        &prompts::PROMPT_NOT_FILLED,
        &subscriptions::UPDATE_NOT_ANNOUNCED,
        &META_NOT_REQUIRED,
    ],
    tags: &[
        Tag::SinceEdition2,
        Tag::Seeded,
        Tag::CallsAnyTool,
        Tag::UsesReachedTools,
        Tag::MakesItsProbes,
    ],
    method: Method::Stateful(|driver| check(driver).map(Begun::Concluded)),
};

const META_NOT_REQUIRED: Rule = Rule {
    name: "meta-not-required",
    clause: "basic, Per-request protocol fields",
    what: "From 2026-07-28, a request without the client's capabilities in `_meta` is not refused with -32602, so the server relies on those of another request.",
    fix: "Read the revision and the capabilities from each request, and refuse one that lacks them.",
    ..Rule::MUST.as_warning()
};

/// So many templates, prompts or tools take part in each feature's test.
const SAMPLE: usize = 12;

/// The test of one feature in one era.
pub struct Feature<'d, 'r> {
    pub driver: &'d mut Driver<'r>,
    pub era: &'r Era,
    /// Calls that work, with the set-up that they need.
    pub calls: &'d [WorkingCall],
    name: &'static str,
    tests: usize,
}

type Test = fn(&mut Feature) -> SessionResult;

const FEATURES: [(&str, Test); 8] = [
    ("templates", templates::test),
    ("prompts", prompts::test),
    ("completion", completion::test),
    ("logging", logging::test),
    ("subscriptions", subscriptions::test),
    ("tasks", tasks::test),
    ("input", input::test),
    ("_meta", requires_meta),
];

impl Feature<'_, '_> {
    /// As [`Driver::test`]. A replay goes by the feature's name, which each finding has as a place.
    pub fn test<T>(
        &mut self,
        interaction: impl Fn(&mut Session) -> SessionResult<T>,
    ) -> SessionResult<Option<T>> {
        if self.driver.should_stop() {
            return Ok(None);
        }
        let name = self.name;
        self.tests += 1;
        self.driver.test(|session| {
            session.current.doing = Some(name);
            let value = interaction(session)?;
            for fault in &mut session.current.faults {
                fault.places.insert(name.into());
            }
            Ok(value)
        })
    }

    /// The working calls of this era's tools that `keeps`.
    pub fn calls(&self, keeps: impl Fn(&Tool, &WorkingCall) -> bool) -> Vec<WorkingCall> {
        let is_due = |working: &&WorkingCall| {
            let tool = self.driver.run.tool(&working.call.tool);
            tool.is_some_and(|tool| tool.is_free_to_call(self.era.revision) && keeps(tool, working))
        };
        self.calls.iter().filter(is_due).take(SAMPLE).cloned().collect()
    }
}

/// Sends a valid request, which may be refused for its arguments, but not mishandled.
pub fn ask(request: Request, session: &mut Session) -> SessionResult<Reply> {
    let (method, reply) = (request.method.clone(), session.ask(request)?);
    let fault =
        match answers::mishandling(&reply, &Value::Null, &format!("a valid {method}")) {
            _ if reply.is_silence() => Some(
                Fault::new(&REQUEST_UNANSWERED, format!("a valid {method} gets no answer")).timed(),
            ),
            _ if reply.error_code() == Some(-32601) && method != "tools/call" => Some(reply.fault(
                &DECLARED_NOT_SERVED,
                format!("{method} is declared, and {}", reply.summary()),
            )),
            // SDKs give that code to a handler's own refusal, and our arguments are guesses.
            fault => fault.filter(|fault| {
                *fault.rule != WRONG_ERROR_CODE
                    && (*fault.rule == STACK_TRACE
                        || crate::checks::exceptions::reads_like_a_mistake(&reply.prose()))
            }),
        };
    session.current.faults.extend(fault.map(|fault| fault.about(method)));
    Ok(reply)
}

fn check(driver: &mut Driver) -> Concluded {
    let tried = try_features(driver, &driver.run.reachability().working_calls)?;
    if tried.is_empty() {
        return not_applicable("the server declares nothing beside tools and listed resources");
    }
    ran(tried.join(", "))
}

/// Returns how often each was tried.
fn try_features(driver: &mut Driver, calls: &[WorkingCall]) -> SessionResult<Vec<String>> {
    let (run, mut tried) = (driver.run, FEATURES.map(|(name, _)| (name, 0)));
    for era in &run.survey.eras {
        if driver
            .replayed()
            .is_some_and(|finding| finding.revision.as_deref() != Some(era.revision.name()))
        {
            continue;
        }
        driver.use_revision(era.revision)?;
        for ((name, test), (_, times)) in FEATURES.into_iter().zip(&mut tried) {
            if driver.tries(name) {
                let mut feature = Feature { driver, era, calls, name, tests: 0 };
                test(&mut feature)?;
                *times += feature.tests;
            }
        }
    }
    let tried = tried.into_iter().filter(|(_, times)| *times > 0);
    Ok(tried.map(|(name, times)| format!("{} of {name}", count(times, "test"))).collect())
}

fn requires_meta(feature: &mut Feature) -> SessionResult {
    let Some(kind) = feature.era.kinds().next().filter(|_| feature.era.revision.is_modern()) else {
        return Ok(());
    };
    let interaction = |session: &mut Session| {
        let reply = session
            .ask(Request::new(kind.method, json!({"_meta": {CAPABILITIES: null}})).optional())?;
        if reply.result().is_some() {
            session.report(reply.fault(
                &META_NOT_REQUIRED,
                "a request without the client's capabilities is served",
            ));
        }
        Ok(())
    };
    feature.test(interaction).map(drop)
}

pub fn replay(driver: &mut Driver, _: Option<&Tool>, messages: &[Message]) -> SessionResult<bool> {
    let calls = replay::calls(messages);
    let is_of_a_tool = driver.replayed().is_some_and(|own| {
        own.places.iter().any(|it| is_among("tasks input logging subscriptions", it))
    });
    let (setup, last) = calls.split_at(calls.len().saturating_sub(is_of_a_tool.into()));
    let (_, ids) = state::play_anew(driver, setup)?;
    let working = |call: &Call| WorkingCall::of(ids.in_call(driver.run, call), &[]);
    let calls = Vec::from_iter(last.iter().map(working));
    Ok(!try_features(driver, &calls)?.is_empty())
}
