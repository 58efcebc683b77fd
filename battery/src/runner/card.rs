//! Writes the results of a run up as a draft card.

use hallmark_benchkit::{
    CardError, Check, CheckVerdict, Coverage, Determinism, Draft, Finding, Hook, Open, PlanOptions,
    Platform, Qualifier, ServerInfo, Severity, TimeoutClass,
};
use hallmark_evidence::{Digest, Time};
use serde_json::Value;

use super::driver::Noted;
use super::execute::Done;
use super::policy::Policy;
use super::{Access, Replay, Run};
use crate::checks::{Conclusion, Method, sdk_notes};
use crate::text::{count, list};
use crate::wire::LIMITED_CALLS;

const MAX_EVIDENCE: usize = 2_000;

pub fn draft(
    run: &Run,
    started_at: Time,
    results: Vec<Done>,
    policy: &Policy,
    replay: &Replay,
) -> Result<Draft, CardError> {
    let tools_exercised = results.iter().filter(|done| done.success.is_some()).count();
    let checks: Vec<Check> = results
        .into_iter()
        .filter(|done| done.job.on_card)
        .map(|done| entry(run, done, replay))
        .collect();
    let mut notes =
        vec![format!("{tools_exercised} of {} exercised", count(run.tools.len(), "tool"))];
    notes.extend(policy_notes(run).into_iter().chain(policy.unmatched(&run.tools)));
    Ok(Draft {
        bench_version: env!("CARGO_PKG_VERSION").to_owned(),
        qualifier: Qualifier::Local,
        open: open(run, started_at, &checks)?,
        checks,
        coverage: Some(Coverage { tools_exercised, tools_total: run.tools.len() }),
        notes,
    })
}

fn open(run: &Run, started_at: Time, checks: &[Check]) -> Result<Open, CardError> {
    let given = run.options;
    let info = |member| {
        run.launch.secrets.quote(
            run.survey.eras.iter().find_map(|era| era.server_info(member)).unwrap_or("unknown"),
            200,
        )
    };
    let mut options = PlanOptions::default();
    options.battery = given.battery.map(|battery| battery.name().to_owned());
    options.cases = given.cases;
    options.strict = given.strict;
    options.timeout_ms = given.timeout.as_millis() as u64;
    options.start_timeout_ms = given.start_timeout.as_millis() as u64;
    options.protocol = given.protocol.clone();
    options.only = given.only.clone();
    options.allow_tools = given.allow_tools.clone();
    options.deny_tools = given.deny_tools.clone();
    options.env = given.env.iter().map(|(name, _)| name.clone()).collect();
    options.fixture_hash = run.fixture_hash;
    let examples: Vec<[String; 2]> = given
        .examples
        .iter()
        .map(|(tool, arguments)| [tool.clone(), sorted_text(arguments)])
        .collect();
    options.configuration_hash =
        (!examples.is_empty()).then(|| Digest::of(&examples)).transpose()?;
    Ok(Open {
        started_at,
        server: ServerInfo { name: info("name"), version: info("version") },
        protocol_revision: run.survey.primary.to_string(),
        protocol_revisions: run.survey.eras.iter().map(|era| era.revision.to_string()).collect(),
        tools_hash: Digest::of(
            &run.tools.iter().map(|tool| sorted_text(&tool.definition)).collect::<Vec<_>>(),
        )?,
        environment: Platform {
            os: std::env::consts::OS.into(),
            arch: std::env::consts::ARCH.into(),
            transport: "stdio".into(),
        },
        seed: run.seed,
        options,
        planned_checks: checks.iter().map(|check| check.id.clone()).collect(),
        supersedes: None,
    })
}

/// Foreign JSON is digested as text, because it may hold integers that canonical JSON would round.
fn sorted_text(value: &Value) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    value.to_string()
}

fn entry(run: &Run, done: Done, replay: &Replay) -> Check {
    let (job, spec) = (done.job, done.job.spec);
    let findings: Vec<Finding> = done
        .noted
        .into_iter()
        .map(|noted| finding(run, noted, replay.for_the_card(&job.id)))
        .collect();
    let errors = || findings.iter().filter(|finding| finding.severity == Severity::Error);
    let (verdict, evidence) = match done.conclusion {
        Conclusion::Ran(evidence) => (CheckVerdict::Pass, evidence),
        Conclusion::NotApplicable(evidence) => (CheckVerdict::Na, evidence),
        Conclusion::Untestable(evidence) => (CheckVerdict::Untestable, evidence),
    };
    let timeout_class = match spec.method {
        Method::Server(_) => TimeoutClass::Short,
        Method::PerTool(_) | Method::Scenarios(_) => TimeoutClass::Cases,
        Method::Watch { .. } => TimeoutClass::WholeRun,
    };
    let determinism_class = match timeout_class {
        _ if errors().any(|finding| {
            finding.reproduced.is_some_and(|tally| tally.times < tally.attempts)
        }) =>
        {
            Determinism::NonDeterministic
        }
        _ if spec.seeded => Determinism::Seeded,
        _ => Determinism::Deterministic,
    };
    Check {
        id: job.id.clone(),
        name: spec.name.to_owned(),
        verdict: if errors().next().is_some() { CheckVerdict::Fail } else { verdict },
        evidence: run.launch.secrets.quote(&evidence, MAX_EVIDENCE),
        findings,
        hook: Some(Hook::Battery {
            check_id: job.id.clone(),
            check_revision: spec.revision,
            seed: job.seed,
            cases: run.options.cases,
            determinism_class,
            timeout_class,
            secrets: run.launch.secrets.names(),
        }),
    }
}

fn finding(run: &Run, noted: Noted, replay: String) -> Finding {
    let mut finding = Finding::default();
    finding.severity = match noted.is_unconfirmed() {
        true => Severity::Warning,
        false if run.options.strict => Severity::Error,
        false => noted.fault.rule.severity,
    };
    let fault = noted.fault;
    finding.note = sdk_notes::about(&fault).map(str::to_owned);
    finding.rule = fault.rule.name.to_owned();
    finding.message = run.launch.secrets.quote(&fault.message, MAX_EVIDENCE);
    finding.revision = Some(noted.revision.to_string());
    finding.clause = Some(fault.rule.clause.to_owned());
    finding.requests = fault.requests;
    finding.answer = fault.answer;
    finding.stderr = Some(fault.stderr).filter(|stderr| !stderr.is_empty());
    finding.reproduced = noted.reproduced;
    finding.replay = Some(replay);
    finding
}

fn policy_notes(run: &Run) -> Vec<String> {
    let limited = format!(
        "may reach the outside world, and got at most {LIMITED_CALLS} plain calls each; --allow-tool GLOB tests a tool in full"
    );
    let groups = [
        (
            Access::NotReadOnly,
            "left out for not declaring readOnlyHint; --allow-tool GLOB includes a tool that is safe to call with any input",
        ),
        (Access::Limited, limited.as_str()),
        (Access::Denied, "left out by --deny-tool"),
    ];
    let note = |(access, what): (Access, &str)| {
        let names: Vec<&str> = run
            .tools
            .iter()
            .filter(|tool| tool.access == access)
            .map(|tool| tool.label.as_str())
            .collect();
        (!names.is_empty())
            .then(|| format!("{} ({}) {what}", count(names.len(), "tool"), list(&names, 6)))
    };
    groups.into_iter().filter_map(note).collect()
}
