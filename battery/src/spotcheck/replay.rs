//! Runs the checks that have findings on a card again, each with its findings' own calls first.

use hallmark_core::text::{list, suggestion};
use hallmark_core::{Error, Tag};
use hallmark_report::replayed::{Item, ReplayResult, Replayed};
use hallmark_runner::{Job, Runs, execute, past, plan, selects};
use hallmark_scorecard::{Check, CheckVerdict, Face, Finding};
use serde_json::Value;

use super::{differences, plan_of, surveyed};
use crate::checks::{CATALOG, suite};
use crate::config::Config;

pub fn replay(own: &Config, card: &Face, selector: Option<&str>) -> Result<Replayed, Error> {
    let mut open = card.open.clone().filter(|open| !open.is_declared()).ok_or_else(|| {
        Error::Configuration(
            "the card has none of Hallmark's own checks, so nothing can be replayed".into(),
        )
    })?;
    let is_selected = |check: &&Check| selector.is_none_or(|selector| selects(selector, &check.id));
    if let Some(unknown) = selector.filter(|_| !card.checks.iter().any(|check| is_selected(&check)))
    {
        let hint = suggestion(unknown, card.checks.iter().map(|check| check.id.as_str()));
        return Err(Error::Configuration(format!("the card has no check `{unknown}`{hint}")));
    }
    let checks: Vec<&Check> =
        card.checks.iter().filter(is_selected).filter(|check| !check.findings.is_empty()).collect();
    if checks.is_empty() {
        return Ok(Replayed { catalog: &CATALOG, items: Vec::new() });
    }
    let (options, own_calls) =
        (&mut open.options, past::of_checks(&suite(None), checks.iter().copied(), true));
    options.past_failures =
        past::bounded(own_calls.into_iter().chain(options.past_failures.clone()));
    options.only.clear();

    surveyed(own, &open, |runs, plans| {
        let (run, ours) = (&runs.first, plan_of(&open, runs, &plans)?.1);
        let mut plans = plans.map_err(Error::Configuration)?;
        let is_wanted = |job: &Job| checks.iter().any(|check| check.id == job.id);
        let withheld: Vec<String> = plans
            .iter()
            .flatten()
            .filter(|job| differences::sees_less(run, job))
            .map(|job| job.id.clone())
            .collect();
        plans.iter_mut().for_each(|jobs| plan::narrow(jobs, is_wanted, false));
        let entries = execute::surfaces(runs, &plans)?.entries;
        // A fix shows in any sandbox, unless the finding needed a real host.
        let difference = differences::difference(&open, &ours, open.options.allowed_hosts);
        let item = |(check, finding): (&Check, &Finding)| {
            let now = entries.iter().map(|entry| &entry.check).find(|now| now.id == check.id);
            let unreached = unreached(runs, check, finding);
            let doubt = withheld.contains(&check.id).then_some(differences::WITHHELD);
            let doubt = doubt.or(difference.as_deref()).or(unreached.as_deref());
            Item {
                check: check.id.clone(),
                finding: finding.clone(),
                result: result(finding, now, doubt),
            }
        };
        let findings = checks
            .iter()
            .flat_map(|check| check.findings.iter().map(move |finding| (*check, finding)));
        Ok(Replayed { catalog: &CATALOG, items: findings.map(item).collect() })
    })
}

/// Some checks pass on whichever tools succeed, and those of `finding` must be among them.
fn unreached(runs: &Runs, check: &Check, finding: &Finding) -> Option<String> {
    let is_reached = |name: &String| {
        let mut working_calls = runs.iter().flat_map(|run| &run.reachability().working_calls);
        working_calls.any(|working| working.call.tool == *name && !working.is_slow)
    };
    let tool = |line: &String| {
        Some(line.parse::<Value>().ok()?.pointer("/params/name")?.as_str()?.to_owned())
    };
    let mut tools = finding
        .requests
        .iter()
        .filter(|_| CATALOG.has(&check.id, Tag::UsesReachedTools))
        .filter_map(tool);
    tools
        .find(|name| !is_reached(name))
        .map(|name| format!("no call of `{name}` succeeds in time now"))
}

/// `doubt` says why its absence would prove nothing.
fn result(finding: &Finding, now: Option<&Check>, doubt: Option<&str>) -> ReplayResult {
    let Some(now) = now else {
        return ReplayResult::Unknown("the server has no such check now".into());
    };
    let again = now.findings.iter().filter(|again| again.rule == finding.rule);
    let others = now.error_rules();
    match (
        again.min_by_key(|again| {
            (again.subject != finding.subject, again.message != finding.message)
        }),
        doubt,
        now.verdict,
    ) {
        (Some(again), ..) => ReplayResult::Recurs(Box::new(again.clone())),
        (_, _, CheckVerdict::Fail) => ReplayResult::Replaced(list(&Vec::from_iter(others), 4)),
        (_, Some(doubt), _) => ReplayResult::Unknown(doubt.to_owned()),
        (_, _, CheckVerdict::Pass) => ReplayResult::Fixed,
        _ => ReplayResult::Unknown(now.evidence.clone()),
    }
}
