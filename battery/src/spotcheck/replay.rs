//! Tries a card's findings again. Each gets only its own requests, unless those are not enough to
//! judge it. Then its whole check runs, with the finding's calls first.

use std::collections::BTreeSet;

use hallmark_core::text::{list, suggestion};
use hallmark_core::{Error, Tag, bail};
use hallmark_report::replayed::{Item, ReplayResult, Replayed};
use hallmark_runner::{Job, Runs, execute, past, plan, replay, selects};
use hallmark_scorecard::{Check, CheckVerdict, Face, Finding, Hook, Open};
use serde_json::Value;

use super::{differences, plan_of, surveyed};
use crate::checks::{CATALOG, suite};
use crate::config::Config;

const NO_SUCH_CHECK: &str = "the server has no such check now";

pub fn replay(own: &Config, card: &Face, selector: Option<&str>) -> Result<Replayed, Error> {
    let Some(mut open) = card.open.clone().filter(|open| !open.is_declared()) else {
        bail!("the card has none of Hallmark's own checks, so nothing can be replayed");
    };
    let mut own = own.clone();
    own.options.sandbox.learnt = card.checks.iter().filter_map(learnt).collect();
    let own = &own;
    let is_selected = |check: &&Check| selector.is_none_or(|selector| selects(selector, &check.id));
    let mut checks: Vec<&Check> = card.checks.iter().filter(is_selected).collect();
    if let Some(unknown) = selector.filter(|_| checks.is_empty()) {
        let hint = suggestion(unknown, card.checks.iter().map(|check| check.id.as_str()));
        bail!("the card has no check `{unknown}`{hint}");
    }
    checks.retain(|check| !check.findings.is_empty());
    open.options.only.clear();
    open.options.cut_short.clear();
    let item = |check: &Check, finding: &Finding| Item {
        check: check.id.clone(),
        finding: finding.clone(),
        result: ReplayResult::Unknown(String::new()),
    };
    let findings =
        checks.iter().flat_map(|check| check.findings.iter().map(|finding| item(check, finding)));
    let mut items: Vec<Item> = findings.collect();
    let mut results = vec![None; items.len()];
    let revisions: BTreeSet<&String> =
        items.iter().filter_map(|item| item.finding.revision.as_ref()).collect();
    for revision in revisions.into_iter().filter(|_| own.battery.is_none()) {
        match by_requests(own, &open, revision, &items) {
            Ok(judged) => results
                .iter_mut()
                .zip(judged)
                .for_each(|(result, now)| *result = now.or(result.take())),
            // The finding may be of an era that the server does not speak.
            Err(Error::WouldNotStart { .. } | Error::Unreachable(_)) => {}
            Err(error) => return Err(error),
        }
    }
    let is_open = |id: &str| {
        items.iter().zip(&results).any(|(item, result)| item.check == id && result.is_none())
    };
    checks.retain(|check| is_open(&check.id));
    let whole = if checks.is_empty() { Vec::new() } else { by_checks(own, open, &checks)? };
    for (item, result) in items.iter_mut().zip(results) {
        let of_its_check = || {
            whole
                .iter()
                .find(|other| (&other.check, &other.finding) == (&item.check, &item.finding))
        };
        let result = result.or_else(|| Some(of_its_check()?.result.clone()));
        item.result = result.unwrap_or(ReplayResult::Unknown(NO_SUCH_CHECK.into()));
    }
    Ok(Replayed { catalog: &CATALOG, items })
}

/// What the stand-in had learnt for a check's tool, or for the start-up, under that name.
fn learnt(check: &Check) -> Option<(String, String)> {
    let Some(Hook::Battery { answers, .. }) = &check.hook else { return None };
    Some((check.id.split_once(':').unwrap_or_default().1.to_owned(), answers.clone()?))
}

/// A result for each of `items` that is of `revision`, and that its own requests are enough for.
fn by_requests(
    own: &Config,
    card: &Open,
    revision: &str,
    items: &[Item],
) -> Result<Vec<Option<ReplayResult>>, Error> {
    let mut open = card.clone();
    open.options.protocol = Some(revision.to_owned());
    surveyed(own, &open, |runs, plans| {
        let (run, ours) = (&runs.first, plan_of(&open, runs, &plans)?.1);
        let plans = plans.map_err(Error::Configuration)?;
        // A fix shows in any sandbox, unless the finding needed a real host.
        let difference = differences::differing_option(&open, &ours, open.options.allowed_hosts);
        let judged = |Item { check, finding, .. }: &Item| {
            let Some(job) = plans.iter().flatten().find(|job| job.id == *check) else {
                return Ok(Some(ReplayResult::Unknown(NO_SUCH_CHECK.into())));
            };
            if finding.revision.as_deref() != Some(revision) || differences::is_withheld(run, job) {
                return Ok(None);
            }
            let now = replay::finding(run, runs.suite, job, finding)?;
            Ok(now.map(|now| result(finding, Some(&now), difference.as_deref())))
        };
        items.iter().map(judged).collect()
    })
}

fn by_checks(own: &Config, mut open: Open, checks: &[&Check]) -> Result<Vec<Item>, Error> {
    let mut failures = past::of_checks(&suite(None), checks.iter().copied(), true);
    failures.append(&mut open.options.past_failures);
    open.options.past_failures = past::bounded(failures);
    surveyed(own, &open, |runs, plans| {
        let (run, ours) = (&runs.first, plan_of(&open, runs, &plans)?.1);
        let mut plans = plans.map_err(Error::Configuration)?;
        let is_wanted = |job: &Job| checks.iter().any(|check| check.id == job.id);
        let withheld = plans.iter().flatten().filter(|job| differences::sees_less(run, job));
        let withheld: Vec<String> = withheld.map(|job| job.id.clone()).collect();
        plans.iter_mut().for_each(|jobs| plan::narrow(jobs, is_wanted, false));
        let entries = execute::surfaces(runs, &plans)?.entries;
        let difference = differences::differing_option(&open, &ours, open.options.allowed_hosts);
        let mut items = Vec::new();
        for check in checks {
            let now = entries.iter().map(|entry| &entry.check).find(|now| now.id == check.id);
            for finding in &check.findings {
                let unreached = unreached(runs, check, finding);
                let doubt = withheld.contains(&check.id).then_some(differences::WITHHELD);
                let doubt = doubt.or(difference.as_deref()).or(unreached.as_deref());
                let result = result(finding, now, doubt);
                items.push(Item { check: check.id.clone(), finding: finding.clone(), result });
            }
        }
        Ok(items)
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
    if CATALOG.has(&check.id, Tag::ReportsOtherExits) {
        let name = finding.requests.iter().find_map(tool)?;
        return Some(format!(
            "its calls of `{name}` cannot be sent as they were; run `hallmark certify`"
        ));
    }
    let name = finding.requests.iter().filter_map(tool).find(|name| !is_reached(name))?;
    let matters = CATALOG.has(&check.id, Tag::UsesReachedTools);
    matters.then(|| format!("no call of `{name}` succeeds in time now"))
}

/// `doubt` says why its absence would prove nothing.
fn result(finding: &Finding, now: Option<&Check>, doubt: Option<&str>) -> ReplayResult {
    let Some(now) = now else {
        return ReplayResult::Unknown(NO_SUCH_CHECK.into());
    };
    let again = now.findings.iter().filter(|again| again.rule == finding.rule);
    let unlike =
        |again: &&Finding| (again.subject != finding.subject, again.message != finding.message);
    let others = now.error_rules();
    match (again.min_by_key(unlike), doubt, now.verdict) {
        (Some(again), ..) => ReplayResult::Recurs(Box::new(again.clone())),
        (_, _, CheckVerdict::Fail) => ReplayResult::Replaced(list(&Vec::from_iter(others), 4)),
        (_, Some(doubt), _) => ReplayResult::Unknown(doubt.to_owned()),
        (_, _, CheckVerdict::Pass) => ReplayResult::Fixed,
        _ => ReplayResult::Unknown(now.evidence.clone()),
    }
}
