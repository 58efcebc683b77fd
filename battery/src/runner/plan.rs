//! Which checks go on the card, and which must run for them.

use std::collections::BTreeSet;

use hallmark_benchkit::VendorCheck;
use hallmark_evidence::{Digest, MAX_SAFE_INTEGER};

use super::{Run, Surfaces, Tool};
use crate::Error;
use crate::checks::{self, Method, Spec};
use crate::options::Options;
use crate::text::{list, suggestion};

pub struct Job<'a> {
    pub id: String,
    pub spec: &'static Spec,
    pub tool: Option<&'a Tool>,
    pub vendor_check: Option<&'a VendorCheck>,
    pub seed: u64,
    /// False for one that runs only to make the traffic that another watches.
    pub on_card: bool,
}

impl Run<'_> {
    /// A check's seed comes from the run's and its id alone, so that no other check bears on it.
    pub fn seed_of(&self, id: &str) -> u64 {
        let digest = Digest::of_bytes(format!("{} {id}", self.seed).as_bytes());
        digest.as_bytes().first_chunk().map_or(0, |bytes| u64::from_be_bytes(*bytes))
            & MAX_SAFE_INTEGER
    }
}

pub fn selects(selector: &str, id: &str) -> bool {
    let split =
        |text| str::split_once(text, ':').map_or((text, None), |(check, tool)| (check, Some(tool)));
    let ((wanted, wanted_tool), (check, tool)) = (split(selector), split(id));
    wanted.eq_ignore_ascii_case(check) && wanted_tool.is_none_or(|wanted| Some(wanted) == tool)
}

/// What can be told of `--only` before the server has been started.
pub fn check_selection(options: &Options) -> Result<(), Error> {
    let ids: Vec<&str> = checks::of(options.battery).map(|spec| spec.id).collect();
    match options.only.iter().find(|selector| !ids.iter().any(|id| selects(id, selector))) {
        Some(unknown) => Err(Error::Configuration(format!(
            "there is no check `{unknown}`; the checks are {}",
            list(&ids, ids.len())
        ))),
        None => Ok(()),
    }
}

/// The jobs of each surface.
pub fn make<'a>(runs: &'a Surfaces<Run>) -> Result<Vec<Vec<Job<'a>>>, Error> {
    let (only, mut plans): (_, Vec<Vec<Job>>) =
        (&runs.0.options.only, super::all(runs).map(every_job).collect());
    let ids = || plans.iter().flatten().map(|job| job.id.as_str());
    if let Some(unknown) = only
        .iter()
        .find(|selector| selector.contains(':') && !ids().any(|id| selects(selector, id)))
    {
        return Err(Error::Configuration(format!(
            "this server has no check `{unknown}`{}",
            suggestion(unknown, ids())
        )));
    }
    for jobs in &mut plans {
        narrow(
            jobs,
            |job| only.is_empty() || only.iter().any(|selector| selects(selector, &job.id)),
            true,
        );
    }
    Ok(plans)
}

fn every_job<'a>(run: &'a Run) -> Vec<Job<'a>> {
    let mut jobs = Vec::new();
    for spec in checks::of(run.options.battery) {
        let job = |name: Option<&String>, tool, vendor_check| {
            let id = name.map_or(spec.id.to_owned(), |name| format!("{}:{name}", spec.id));
            Job { seed: run.seed_of(&id), id, spec, tool, vendor_check, on_card: true }
        };
        match spec.method {
            Method::PerTool(_) => {
                jobs.extend(run.tools.iter().map(|tool| job(Some(&tool.label), Some(tool), None)))
            }
            Method::Scenarios(_) | Method::Vendor(_) if !run.is_first => {}
            Method::Vendor(_) => {
                let checks = run.options.vendor_checks.iter();
                jobs.extend(checks.map(|check| job(Some(&check.name), None, Some(check))));
            }
            _ => jobs.push(job(None, None, None)),
        }
    }
    jobs
}

/// Keeps the `wanted` checks, and the traffic that any of them watches. A card must say that its
/// run was narrowed, so it keeps the check of coverage too.
pub fn narrow(jobs: &mut Vec<Job>, wanted: impl Fn(&Job) -> bool, keeps_coverage: bool) {
    let watched = jobs.iter().any(|job| wanted(job) && job.spec.watches());
    for job in jobs.iter_mut() {
        job.on_card = wanted(job) || (keeps_coverage && job.spec.id == checks::COVERAGE);
    }
    jobs.retain(|job| job.on_card || (watched && !job.spec.watches()));
}

/// One job for each entry of the card, in its order.
pub fn entries<'p, 'a>(plans: &'p [Vec<Job<'a>>]) -> Vec<&'p Job<'a>> {
    let mut seen = BTreeSet::new();
    let mut jobs: Vec<&Job> =
        plans.iter().flatten().filter(|job| job.on_card && seen.insert(&job.id)).collect();
    jobs.sort_by_key(|job| {
        (job.spec.id.starts_with(['U', 'V']), checks::all().position(|spec| spec.id == job.spec.id))
    });
    jobs
}
