//! Tells a difference that shows a card false from one that the verifier's surroundings explain.
//!
//! A difference that the surroundings could explain never counts as verified, so the most that a
//! liar gains by one is `UNVERIFIABLE`.

use std::collections::{BTreeMap, BTreeSet};

use hallmark_benchkit::{Claim, Plan, Rerun};
use hallmark_core::text::{clip, list};
use hallmark_core::{Recurrence, Tag, family};
use hallmark_evidence::Error;
use hallmark_report::verdict_word;
use hallmark_runner::card::entry::Entry;
use hallmark_runner::{Access, Job, Run};
use hallmark_scorecard::{CheckVerdict, Hook, Open, Package, VendorCall};

use crate::checks::{self, CATALOG};

pub const OUTSIDE: &str = "its tool may reach the outside world, which need not answer alike twice";

pub const WITHHELD: &str = "it covers calls that this run's tool policy does not allow; run it in the sandbox or give the card's --allow-tool, and give no other --deny-tool";

pub const REVISED: &str = "the check has changed since the version of Hallmark that made the card";

fn calls_any_tool(id: &str) -> bool {
    checks::all().any(|spec| spec.id == id && (spec.watches() || spec.has(Tag::CallsAnyTool)))
}

/// A rule that this version does not know is taken to recur.
fn recurrence(rule: &str) -> &'static Recurrence {
    CATALOG.rule(rule).map_or(&Recurrence::Always, |rule| &rule.recurrence)
}

/// Whether the verifier's policy withholds the very calls that `job` is about.
pub fn is_withheld(run: &Run, job: &Job) -> bool {
    job.tool.is_some_and(|tool| tool.is_narrowed)
        || job.vendor_check.is_some_and(|check| !run.may_run(check))
}

/// Whether that policy withholds any call that the card's run could make. A tool's set-up may have
/// been of any tool.
pub fn sees_less(run: &Run, job: &Job) -> bool {
    is_withheld(run, job) || ((job.tool.is_some() || calls_any_tool(&job.id)) && run.is_narrowed())
}

/// How the server or its surroundings here differ from those on the card.
pub fn surroundings(card: &Open, ours: &Open, plan: &Plan) -> Option<String> {
    let other_server = (!plan.is_of(card)).then_some("the card is of another server");
    let other = other_release(card, plan).or(other_server);
    other.map(str::to_owned).or(differing_option(card, ours, true))
}

/// A newer version or another build may differ from the card in any way.
pub fn other_release(card: &Open, plan: &Plan) -> Option<&'static str> {
    let has_another_version = plan.server.name == card.server.name && !plan.is_of(card);
    (has_another_version || plan.other_package(card).is_some())
        .then_some("the card is of another version or build of the server")
}

/// Why an honest signer may have seen other tool definitions. `is_explained` says that they differ
/// only in what a server takes from its machine.
pub fn tools_doubt(card: &Open, ours: &Open, is_explained: bool) -> Option<String> {
    if is_explained {
        return Some(
            "only in spacing, order, paths, dates and the like, which depend on the machine".into(),
        );
    }
    if card.server.name != ours.server.name {
        return None;
    }
    let uncompared = card.options.package.as_ref().filter(|_| ours.options.package.is_none());
    let uncompared = uncompared.map(|Package { name, version, .. }| {
        format!("the card is of the package {name} {version}, and your server came from no launcher, so it may be another")
    });
    uncompared.or(differing_option(card, ours, false))
}

/// What stood between the server and the machine. A product's data is in scratch in any case.
fn confinement(open: &Open) -> &'static str {
    let options = &open.options;
    match options.confinement.as_deref() {
        _ if options.battery.is_some() => "",
        _ if !options.sandbox => "no sandbox (--no-sandbox)",
        _ if options.allowed_hosts => "--allow-host",
        Some("namespaces") => "the full sandbox",
        Some(_) => "the weaker sandbox",
        None => "the sandbox of an earlier version of Hallmark",
    }
}

/// Why the server's tools and revisions may not be those that an honest signer saw. If they are the
/// same all the same, there is no doubt.
pub fn doubt(card: &Open, ours: &Open, run: &Run) -> Option<String> {
    let looks_the_same =
        (card.tools_hash, &card.protocol_revisions) == (ours.tools_hash, &ours.protocol_revisions);
    let is_confined_alike = card.is_declared() || confinement(card) == confinement(ours);
    if !looks_the_same && !is_confined_alike {
        return Some(format!("the card's run had {}", confinement(card)));
    }
    let is_renamed =
        card.options.confinement.is_none() && run.tools.iter().any(|tool| tool.label != tool.name);
    is_renamed.then(|| "an earlier version of Hallmark redacted less of the tools' names".into())
}

/// Where the budget stopped a check, or one that it depends on, the two runs need not have got as far.
pub fn stopped(card: &Open, id: &str) -> Option<&'static str> {
    let watches = checks::all().any(|spec| spec.id == id && spec.watches());
    let matters = |stopped: &str| {
        watches || stopped == id || card.planned_checks.iter().all(|check| check != stopped)
    };
    card.options.stopped().any(matters).then_some("the card's run was stopped by its time budget")
}

/// Whether the claim is of an earlier revision of its check.
pub fn is_revised(claim: &Claim) -> bool {
    let Hook::Battery { check_revision, .. } = claim.hook else { return false };
    checks::all().any(|spec| spec.id == family(&claim.check_id) && spec.revision > check_revision)
}

/// How the surroundings alone differ from those on the card.
pub fn differing_option(card: &Open, ours: &Open, by_confinement: bool) -> Option<String> {
    let names = |open: &Open| open.options.env.iter().cloned().collect::<BTreeSet<String>>();
    let listed = |names: &[String]| if names.is_empty() { "none".into() } else { list(names, 4) };
    let (theirs, own) = (&card.options, &ours.options);
    let differences = [
        (card.environment.transport != ours.environment.transport, "another transport".to_owned()),
        (theirs.headers != own.headers, format!("other headers ({})", listed(&theirs.headers))),
        (theirs.fixture_hash != own.fixture_hash, "another --fixture".to_owned()),
        (theirs.upstream_hash != own.upstream_hash, "another --upstream".to_owned()),
        (theirs.configuration_hash != own.configuration_hash, "other --example calls".to_owned()),
        (by_confinement && confinement(card) != confinement(ours), confinement(card).to_owned()),
        (
            names(card) != names(ours),
            format!(
                "other --env variables than this one: {} then, and {} now",
                listed(&theirs.env),
                listed(&own.env)
            ),
        ),
    ];
    let differing_option =
        differences.into_iter().find(|(differs, _)| *differs && !card.is_declared());
    differing_option.map(|(_, what)| format!("the card's run had {what}"))
}

/// The checks whose answers are not the server's alone, each with why.
pub fn unsteady(run: &Run, plans: &[Vec<Job>]) -> BTreeMap<String, &'static str> {
    let reaches_out = |call: &VendorCall| {
        run.tool(&call.tool)
            .is_some_and(|tool| !tool.is_closed_world() && tool.access < Access::Full)
    };
    let why = |job: &Job| match (job.tool, job.vendor_check) {
        (Some(tool), _) => (tool.access == Access::Limited).then_some(OUTSIDE),
        (_, Some(_)) if run.options.is_remote() => {
            Some("a server that is running has another state at each run")
        }
        (_, check) => check?.calls.iter().any(reaches_out).then_some(OUTSIDE),
    };
    plans.iter().flatten().filter_map(|job| Some((job.id.clone(), why(job)?))).collect()
}

/// `benign_cause` would explain any difference. `is_narrowed` says that some tool got fewer calls here.
pub fn compare(
    claim: &Claim,
    Entry { check, firm_rules, .. }: &Entry,
    benign_cause: Option<&str>,
    is_narrowed: bool,
) -> Result<Rerun, Error> {
    let observed = check.observed_output_hash()?;
    let found = check.error_rules();
    let id = check.id.as_str();
    let claimed: BTreeSet<&str> = claim.rules.iter().map(String::as_str).collect();
    let told = |verdict, rules: &BTreeSet<&str>| {
        let text = format!("{} {}", verdict_word(verdict).1, list(&Vec::from_iter(rules), 4));
        text.trim_end().to_owned()
    };
    let (said, rerun) = (told(claim.verdict, &claimed), told(check.verdict, &found));
    let news = check
        .findings
        .iter()
        .find(|own| found.contains(&*own.rule) && !claimed.contains(&*own.rule));
    let news = news.map_or(String::new(), |news| format!(" ({})", clip(&news.message, 200)));
    let seen = format!("the card says {said}, and the re-run {rerun}{news}");

    let is_hidden = found
        .difference(&claimed)
        .any(|rule| firm_rules.contains(rule) && *recurrence(rule) != Recurrence::BySurroundings);
    let is_invented =
        claimed.difference(&found).any(|rule| *recurrence(rule) == Recurrence::Always);
    let either = |verdict| [claim.verdict, check.verdict].contains(&verdict);
    // A tool's own check may have had a set-up of other tools.
    let saw_less = is_narrowed
        && (!CATALOG.has(id, Tag::AppliesByTransport) || check.verdict != CheckVerdict::Na)
        && (calls_any_tool(id) || (id.contains(':') && observed != claim.observed_output_hash));
    let benign_cause = if saw_less && !is_hidden {
        return Ok(Rerun::Unverifiable(WITHHELD.into()));
    } else if observed == claim.observed_output_hash {
        None
    } else if benign_cause.is_some() {
        benign_cause
    } else if claim.verdict == CheckVerdict::Untestable
        || (check.verdict == CheckVerdict::Untestable && !is_hidden)
    {
        Some("whether it can be run depends on the server's surroundings")
    } else if CATALOG.has(id, Tag::DependsOnPlatform) && either(CheckVerdict::Na) {
        Some("not every machine can observe it")
    } else if found != claimed && !is_hidden && !is_invented && !either(CheckVerdict::Na) {
        Some("that finding depends on timing, or on the machine")
    } else {
        None
    };
    Ok(match benign_cause {
        Some(benign_cause) => Rerun::Unverifiable(format!("{seen}, but {benign_cause}")),
        None => Rerun::Observed(observed, seen),
    })
}

#[cfg(test)]
mod tests {
    use CheckVerdict::{Fail, Na, Pass, Untestable};
    use hallmark_scorecard::Check;
    use serde_json::json;

    use super::*;

    fn check(id: &str, verdict: CheckVerdict, rule: &str) -> Check {
        let findings = Vec::from_iter(
            (!rule.is_empty()).then(|| json!({"rule": rule, "severity": "error", "message": ""})),
        );
        serde_json::from_value(
            json!({"id": id, "name": "", "verdict": verdict, "evidence": "", "findings": findings}),
        )
        .unwrap()
    }

    /// A rule that ends in `?` rested on a timeout, or did not always recur.
    fn judged(
        id: &str,
        card: (CheckVerdict, &str),
        again: (CheckVerdict, &'static str),
        benign_cause: Option<&str>,
        is_narrowed: bool,
    ) -> &'static str {
        let claimed = check(id, card.0, card.1);
        let hook = json!({"kind": "call", "tool": "", "arguments": "", "determinism_class": "seeded", "secrets": []});
        let hash = claimed.observed_output_hash().unwrap();
        let claim = serde_json::from_value(json!({"check_id": id, "verdict": card.0, "rules": claimed.error_rules(), "observed_output_hash": hash, "hook": hook})).unwrap();
        let entry = Entry {
            check: check(id, again.0, again.1.trim_end_matches('?')),
            with_answers: claimed.clone(),
            firm_rules: vec![again.1],
        };
        match compare(&claim, &entry, benign_cause, is_narrowed).unwrap() {
            Rerun::Observed(observed, _) if observed == hash => "match",
            Rerun::Observed(..) => "mismatch",
            Rerun::Unverifiable(_) => "unverifiable",
        }
    }

    #[test]
    fn only_a_firm_difference_is_held_against_a_card() {
        let (noise, crash) = ((Fail, "stdout-noise"), (Fail, "crash-or-freeze"));
        for (id, card, again, due) in [
            ("U9", noise, noise, "match"),
            ("U9", (Pass, ""), noise, "mismatch"),
            ("U9", noise, (Pass, ""), "mismatch"),
            ("U9", (Na, ""), (Pass, ""), "mismatch"),
            ("U13:a", (Pass, ""), crash, "mismatch"),
            ("U13:a", (Pass, ""), (Na, ""), "mismatch"),
            ("U13:a", (Pass, ""), (Fail, "crash-or-freeze?"), "unverifiable"),
            ("U13:a", crash, (Pass, ""), "unverifiable"),
            ("U13:a", (Pass, ""), (Untestable, ""), "unverifiable"),
            ("U13:a", (Untestable, ""), crash, "unverifiable"),
            ("U15", (Pass, ""), (Fail, "crossed-answers"), "mismatch"),
            ("U17", (Na, ""), (Fail, "lost-write"), "mismatch"),
            ("U17", (Pass, ""), (Fail, "lost-write?"), "unverifiable"),
            ("U17", (Fail, "lost-write"), (Pass, ""), "unverifiable"),
            ("U8", (Pass, ""), (Fail, "workdir-changed"), "unverifiable"),
            ("U3", (Na, ""), (Pass, ""), "unverifiable"),
        ] {
            assert_eq!(judged(id, card, again, None, false), due, "{id} {card:?} {again:?}");
        }
        assert_eq!(judged("U9", (Pass, ""), noise, Some("another fixture"), false), "unverifiable");
        assert_eq!(judged("U9", noise, noise, Some("another fixture"), false), "match");
        assert_eq!(judged("U9", (Pass, ""), (Pass, ""), None, true), "unverifiable");
        assert_eq!(judged("U9", (Pass, ""), noise, None, true), "mismatch");
        assert_eq!(judged("U2", (Pass, ""), (Pass, ""), None, true), "match");
    }
}
