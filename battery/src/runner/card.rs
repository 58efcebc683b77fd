//! Writes the results of a run up as a draft card.

use hallmark_benchkit::{
    CardError, Check, Coverage, Draft, Open, PastFailure, PlanOptions, Platform, Qualifier,
    ServerInfo,
};
use hallmark_evidence::{Digest, Time};
use serde_json::Value;

use super::entry::Entries;
use super::{Access, Run, Surfaces, Survey, notes};
use crate::checks::Contract;
use crate::options::Options;
use crate::wire::Launch;

/// Longer definitions are on the card only as their digest.
const MAX_DEFINITIONS: usize = 4 << 20;

pub fn draft(runs: &Surfaces<Run>, started_at: Time, results: Entries) -> Result<Draft, CardError> {
    let Entries { entries, tools_exercised, .. } = results;
    let checks: Vec<Check> = entries.into_iter().map(|entry| entry.check).collect();
    let tools = || super::all(runs).flat_map(|run| &run.tools);
    let tools_denied = tools().filter(|tool| tool.access == Access::Denied).count();
    let coverage = Coverage { tools_exercised, tools_total: tools_total(runs), tools_denied };
    let redacted = definitions(runs).into_iter().map(|text| runs.0.launch.secrets.redact(&text));
    let tools = Some(redacted.collect::<Vec<_>>())
        .filter(|tools| tools.iter().map(String::len).sum::<usize>() <= MAX_DEFINITIONS);
    Ok(Draft {
        tools,
        bench_version: env!("CARGO_PKG_VERSION").to_owned(),
        qualifier: qualifier(&runs.0),
        open: open(runs, started_at, &checks)?,
        checks,
        coverage: Some(coverage),
        notes: notes::of(runs, coverage, past_failures(runs).count()),
    })
}

pub fn tools_total(runs: &Surfaces<Run>) -> usize {
    super::all(runs).map(|run| run.tools.len()).sum()
}

pub fn qualifier(run: &Run) -> Qualifier {
    match run.options.battery {
        None if run.options.is_remote() => Qualifier::Remote,
        None => Qualifier::Local,
        Some(battery) if run.options.emulators().is_empty() => Contract::of(battery).qualifier,
        Some(_) => Qualifier::Simulator,
    }
}

pub fn server(survey: &Survey, launch: &Launch) -> ServerInfo {
    let info = |member| {
        let own = survey.eras.iter().find_map(|era| era.server_info(member));
        launch.secrets.quote(own.unwrap_or("unknown"), 200)
    };
    ServerInfo { name: info("name"), version: info("version") }
}

/// Those that some surface can play, and that hold nothing private.
fn past_failures<'r>(runs: &'r Surfaces<Run>) -> impl Iterator<Item = &'r PastFailure> {
    let is_public = |call: &String| super::redact::request(&runs.0.launch, call) == *call;
    runs.0.past.iter().filter(move |failure| {
        failure.calls.iter().all(is_public)
            && super::all(runs).any(|run| run.admitted(failure).is_some())
    })
}

pub fn open(
    runs @ (run, _): &Surfaces<Run>,
    started_at: Time,
    checks: &[Check],
) -> Result<Open, CardError> {
    let given = run.options;
    let mut options = PlanOptions::default();
    options.battery = given.battery.map(|battery| battery.name().to_owned());
    options.emulators = given.emulators().iter().map(|emulator| emulator.name().into()).collect();
    options.cases = given.cases;
    options.strict = given.strict;
    options.timeout_ms = given.timeout.as_millis() as u64;
    options.start_timeout_ms = given.start_timeout.as_millis() as u64;
    options.protocol = given.protocol.clone();
    options.only = given.only.clone();
    options.allow_tools = given.allow_tools.clone();
    options.deny_tools = given.deny_tools.clone();
    let confinement = &run.launch.confinement;
    options.sandbox = confinement.sandbox().is_some();
    options.confinement = confinement.name().map(str::to_owned);
    options.allowed_hosts = options.sandbox && !confinement.is_sealed();
    options.package = run.package.clone();
    options.past_failures = past_failures(runs).cloned().collect();
    options.env = given.env.iter().map(|(name, _)| name.clone()).collect();
    options.remote = given.is_remote();
    options.headers = given.headers.iter().map(|(name, _)| name.to_ascii_lowercase()).collect();
    options.headers.sort();
    options.severities = given.severities.clone();
    options.vendor_checks = given.vendor_checks.clone();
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
        server: server(&run.survey, &run.launch),
        protocol_revision: run.survey.primary.to_string(),
        protocol_revisions: run.survey.eras.iter().map(|era| era.revision.to_string()).collect(),
        tools_hash: Digest::of(&definitions(runs))?,
        environment: Platform {
            os: std::env::consts::OS.into(),
            arch: std::env::consts::ARCH.into(),
            transport: transport(given).into(),
        },
        seed: run.seed,
        options,
        planned_checks: checks.iter().map(|check| check.id.clone()).collect(),
        supersedes: None,
    })
}

pub fn transport(options: &Options) -> &'static str {
    if options.url.is_some() { "http" } else { "stdio" }
}

fn definitions(runs: &Surfaces<Run>) -> Vec<String> {
    super::all(runs).flat_map(|run| &run.tools).map(|tool| sorted_text(&tool.definition)).collect()
}

/// Foreign JSON is digested as text, because it may hold integers that canonical JSON would round.
fn sorted_text(value: &Value) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    value.to_string()
}
