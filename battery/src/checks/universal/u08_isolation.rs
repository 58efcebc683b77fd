use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use hallmark_host::workdir::Snapshot;
use hallmark_runner::execute;
use hallmark_scorecard::Reproduction;

use crate::checks::prelude::*;

pub const SPEC: CheckSpec = CheckSpec {
    id: "U8",
    name: "bench isolation",
    revision: 2,
    holds: "The server changes nothing in its working directory. The scratch directory, Hallmark's results, `.git` and ignored files do not count. In the sandbox, neither do dependencies or the paths that the server was given. A change is an error only if a fresh server makes it again. Without the sandbox it must also not happen while no server runs, and the check does not apply to a directory that is too large to compare. Nor does it apply to a server that Hallmark did not start.",
    rules: &[&WORKDIR_CHANGED],
    tags: &[Tag::Seeded, Tag::DependsOnPlatform],
    method: Method::Watch { observe, conclude },
};

const WORKDIR_CHANGED: Rule = Rule {
    name: "workdir-changed",
    clause: "Hallmark: a server leaves no file in the directory that a client starts it in",
    what: "The server writes in its working directory, which can be any directory that a client starts it in.",
    fix: "If a variable or an argument sets this path, point it at the scratch directory, as in `--env DATA_FILE={scratch}/data.json`. If none does, add one. If the file is meant to be there, list it in `.gitignore`.",
    recurrence: Recurrence::BySurroundings,
    ..Rule::ERROR
};

/// The longest that the directory is watched with no server running.
const MAX_IDLE: Duration = Duration::from_secs(5);

fn observe(observation: &Observation, _: &Secrets) -> Option<Fault> {
    let Observation::Written(paths) = observation else { return None };
    Some(Fault::new(&WORKDIR_CHANGED, writes(*paths)))
}

fn conclude(driver: &mut Driver, traffic: &Traffic) -> Concluded {
    let run = driver.run;
    if run.launch.confinement.sandbox().is_some() {
        driver.confirm_observed(&traffic.watch, |_| true)?;
        let starts = count(traffic.watch.starts as usize, "start");
        return ran(format!(
            "checked the files that the sandbox saw the server write, over {starts}"
        ));
    }
    let (before, after) =
        match run.workdir.as_ref().map(|was| (was, Snapshot::take(&run.options.server))) {
            Ok((before, Ok(after))) => (before, after),
            Ok((_, Err(why))) => {
                return untestable(format!("it was recorded before the run, and now {why}"));
            }
            Err(why) => return not_applicable(why),
        };
    let changed = after.changed_since(before);
    if !changed.is_empty() {
        let culprit = culprit(driver, traffic, &changed)?;
        let tally = Reproduction { times: culprit.is_some().into(), attempts: 1 };
        let doubt =
            format!("{} changed during the run, perhaps by another program", named(&changed));
        driver.record(culprit.unwrap_or(Fault::new(&WORKDIR_CHANGED, doubt)), Some(tally));
    }
    let paths = count(before.len(), "path");
    ran(format!("compared {paths} before and after the run; {} changed", changed.len()))
}

/// Tries a bare start, then one call of each tool, then each check's whole traffic.
fn culprit(
    driver: &mut Driver,
    traffic: &Traffic,
    changed: &BTreeSet<PathBuf>,
) -> SessionResult<Option<Fault>> {
    let run = driver.run;
    let successes = traffic.done.iter().filter_map(|done| done.success.clone());
    let calls = successes.map(|(revision, request)| (revision, Some(request)));
    for (revision, request) in [(run.survey.primary, None::<Request>)].into_iter().chain(calls) {
        let mut shown = None;
        let touched = touched_by(run, changed, || {
            driver.use_revision(revision)?;
            shown = driver.query(|session: &mut Session| {
                request.iter().try_for_each(|request| session.ask(request.clone()).map(drop))?;
                Ok(session
                    .with_evidence(Fault::new(&WORKDIR_CHANGED, ""), &session.history.since(0)))
            })?;
            driver.finish_session()
        })?;
        if let Some(fault) = shown.filter(|_| !touched.is_empty()) {
            return Ok(Some(Fault { message: writes(&touched), ..fault }));
        }
    }
    for done in traffic.done {
        let touched = touched_by(run, changed, || execute::repeat(run, done, traffic))?;
        if !touched.is_empty() {
            let message = format!("under {} {}", done.job.id, writes(&touched));
            return Ok(Some(Fault::new(&WORKDIR_CHANGED, message)));
        }
    }
    Ok(None)
}

/// What `action` touches among or beside `changed`, unless that also happens with no server running.
fn touched_by(
    run: &Run,
    changed: &BTreeSet<PathBuf>,
    action: impl FnOnce() -> SessionResult,
) -> SessionResult<BTreeSet<PathBuf>> {
    let snapshot = || Snapshot::take(&run.options.server).ok();
    let touched = |before: &Option<Snapshot>, after: &Option<Snapshot>| -> BTreeSet<PathBuf> {
        let Some((before, after)) = before.as_ref().zip(after.as_ref()) else {
            return BTreeSet::new();
        };
        // A name with a time or a process id in it is new each time.
        let related = |path: &PathBuf| {
            changed.contains(path)
                || (!before.holds(path)
                    && changed.iter().any(|known| known.parent() == path.parent()))
        };
        after.touched_since(before).into_iter().filter(related).collect()
    };
    let (before, began) = (snapshot(), Instant::now());
    action()?;
    let (took, after) = (began.elapsed(), snapshot());
    let by_action = touched(&before, &after);
    if by_action.is_empty() {
        return Ok(by_action);
    }
    std::thread::sleep((took * 3).clamp(MAX_IDLE / 5, MAX_IDLE));
    let by_others = touched(&after, &snapshot());
    let is_new = |path: &PathBuf| !changed.contains(path);
    let is_by_others = |path: &PathBuf| {
        by_others.iter().any(|other| other == path || (is_new(path) && is_new(other)))
    };
    Ok(by_action.into_iter().filter(|path| !is_by_others(path)).collect())
}

fn writes<'p>(paths: impl IntoIterator<Item = &'p PathBuf>) -> String {
    format!("the server writes {} in the working directory", named(paths))
}

fn named<'p>(paths: impl IntoIterator<Item = &'p PathBuf>) -> String {
    let quoted = paths.into_iter().map(|path| format!("`{}`", untrusted(path.display())));
    list(&Vec::from_iter(quoted), 4)
}
