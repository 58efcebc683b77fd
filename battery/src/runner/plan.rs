//! Which checks go on the card, and which must run for them.

use hallmark_evidence::{Digest, MAX_SAFE_INTEGER};

use super::{Run, Tool};
use crate::Error;
use crate::certifier::Options;
use crate::checks::{self, Method, Spec};
use crate::text::{list, suggestion};

pub struct Job<'a> {
    pub id: String,
    pub spec: &'static Spec,
    pub tool: Option<&'a Tool>,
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

fn selects(selector: &str, id: &str) -> bool {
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

pub fn make<'a>(run: &'a Run) -> Result<Vec<Job<'a>>, Error> {
    let only = &run.options.only;
    let mut jobs = Vec::new();
    for spec in checks::of(run.options.battery) {
        let tools: Vec<Option<&Tool>> = if matches!(spec.method, Method::PerTool(_)) {
            run.tools.iter().map(Some).collect()
        } else {
            vec![None]
        };
        for tool in tools {
            let id = tool.map_or(spec.id.to_owned(), |tool| format!("{}:{}", spec.id, tool.label));
            let seed = run.seed_of(&id);
            jobs.push(Job {
                on_card: only.is_empty() || only.iter().any(|selector| selects(selector, &id)),
                id,
                spec,
                tool,
                seed,
            });
        }
    }
    if let Some(unknown) = only.iter().find(|selector| {
        selector.contains(':') && !jobs.iter().any(|job| selects(selector, &job.id))
    }) {
        let hint = suggestion(unknown, jobs.iter().map(|job| job.id.as_str()));
        return Err(Error::Configuration(format!("this server has no check `{unknown}`{hint}")));
    }
    let watched = jobs.iter().any(|job| job.on_card && job.spec.watches());
    for job in &mut jobs {
        // A narrowed run must say so on its card.
        job.on_card |= job.spec.id == checks::COVERAGE;
    }
    jobs.retain(|job| job.on_card || (watched && !job.spec.watches()));
    Ok(jobs)
}
