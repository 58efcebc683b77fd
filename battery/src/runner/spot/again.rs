//! Runs the checks that have findings on a card again, each with its findings' own calls first.

use hallmark_benchkit::{Check, CheckVerdict, Face, Finding};
use serde_json::Value;

use super::super::plan::{self, Job};
use super::super::{Replay, Run, Surfaces, execute, past};
use super::{excuses, plan_of, surveyed};
use crate::Error;
use crate::checks::SEQUENCES;
use crate::options::Options;
use crate::replayed::{Fate, Item, Replayed};
use crate::text::{list, suggestion};

pub fn replay(own: &Options, card: &Face, selector: Option<&str>) -> Result<Replayed, Error> {
    let mut open = card.open.clone().filter(|open| !open.is_declared()).ok_or_else(|| {
        Error::Configuration(
            "the card has none of Hallmark's own checks, so nothing can be replayed".into(),
        )
    })?;
    let is_selected =
        |check: &&Check| selector.is_none_or(|selector| plan::selects(selector, &check.id));
    if let Some(unknown) = selector.filter(|_| !card.checks.iter().any(|check| is_selected(&check)))
    {
        let hint = suggestion(unknown, card.checks.iter().map(|check| check.id.as_str()));
        return Err(Error::Configuration(format!("the card has no check `{unknown}`{hint}")));
    }
    let checks: Vec<&Check> =
        card.checks.iter().filter(is_selected).filter(|check| !check.findings.is_empty()).collect();
    if checks.is_empty() {
        return Ok(Replayed::default());
    }
    let (options, own_calls) = (&mut open.options, past::of_checks(checks.iter().copied(), true));
    options.past_failures =
        past::bounded(own_calls.into_iter().chain(options.past_failures.clone()));
    options.only.clear();

    surveyed(own, &open, |runs, plans| {
        let (run, ours) = (&runs.0, plan_of(&open, runs, &plans)?.1);
        let mut plans = plans.map_err(Error::Configuration)?;
        let is_wanted = |job: &Job| checks.iter().any(|check| check.id == job.id);
        let withheld: Vec<String> = plans
            .iter()
            .flatten()
            .filter(|job| excuses::sees_less(run, job))
            .map(|job| job.id.clone())
            .collect();
        plans.iter_mut().for_each(|jobs| plan::narrow(jobs, is_wanted, false));
        let replay = Replay::new(run.options, run.seed, &run.launch.secrets);
        let entries = execute::surfaces(runs, &plans, &replay)?.entries;
        // A fix shows in any sandbox, unless the finding needed a real host.
        let difference = excuses::difference(&open, &ours, open.options.allowed_hosts);
        let item = |(check, finding): (&Check, &Finding)| {
            let now = entries.iter().map(|entry| &entry.check).find(|now| now.id == check.id);
            let unreached = unreached(runs, check, finding);
            let doubt = withheld.contains(&check.id).then_some(excuses::WITHHELD);
            let doubt = doubt.or(difference.as_deref()).or(unreached.as_deref());
            Item {
                check: check.id.clone(),
                finding: finding.clone(),
                fate: fate(finding, now, doubt),
            }
        };
        let findings = checks
            .iter()
            .flat_map(|check| check.findings.iter().map(move |finding| (*check, finding)));
        Ok(Replayed { items: findings.map(item).collect() })
    })
}

/// U17 passes on whichever tools succeed, and those of `finding` must be among them.
fn unreached(runs: &Surfaces<Run>, check: &Check, finding: &Finding) -> Option<String> {
    let is_reached = |name: &String| {
        let mut routes = super::super::all(runs).flat_map(|run| &run.atlas().routes);
        routes.any(|route| route.call.tool == *name && !route.is_slow)
    };
    let tool = |line: &String| {
        Some(line.parse::<Value>().ok()?.pointer("/params/name")?.as_str()?.to_owned())
    };
    let mut tools = finding.requests.iter().filter(|_| check.id == SEQUENCES).filter_map(tool);
    tools
        .find(|name| !is_reached(name))
        .map(|name| format!("no call of `{name}` succeeds in time now"))
}

/// `doubt` says why its absence would prove nothing.
fn fate(finding: &Finding, now: Option<&Check>, doubt: Option<&str>) -> Fate {
    let Some(now) = now else { return Fate::Unknown("the server has no such check now".into()) };
    let again = now.findings.iter().filter(|again| again.rule == finding.rule);
    let others = now.error_rules();
    match (
        again.min_by_key(|again| {
            (again.subject != finding.subject, again.message != finding.message)
        }),
        doubt,
        now.verdict,
    ) {
        (Some(again), ..) => Fate::Recurs(Box::new(again.clone())),
        (_, _, CheckVerdict::Fail) => Fate::Replaced(list(&Vec::from_iter(others), 4)),
        (_, Some(doubt), _) => Fate::Unknown(doubt.to_owned()),
        (_, _, CheckVerdict::Pass) => Fate::Fixed,
        _ => Fate::Unknown(now.evidence.clone()),
    }
}
