//! Errors that the watching checks have seen, and will confirm at the end of the run.

use hallmark_client::watch::Watch;
use hallmark_core::Tag;
use hallmark_scorecard::Severity;

use crate::budget::CHECKS_END_EARLY;
use crate::card::entry;
use crate::driver::confirm::NEVER;
use crate::{Job, RecordedFault, Run};

/// Keeps time for them, and tells the caller, lest an interrupted run keep them to itself. What a
/// check makes of sockets and files depends on the whole run, so those are not told.
pub fn note(run: &Run, watching: &[&Job], watch: &Watch) {
    let errors =
        watch.observed_faults.iter().filter(|seen| seen.fault.rule.severity == Severity::Error);
    for seen in errors {
        for job in watching.iter().filter(|job| job.spec.rules.contains(&seen.fault.rule)) {
            run.launch.set_deadline(run.budget.moment(CHECKS_END_EARLY));
            if !job.spec.has(Tag::DependsOnPlatform) {
                let suspect =
                    RecordedFault::new(seen.fault.clone(), seen.revision, NEVER, Vec::new());
                entry::announce(run, &job.id, &suspect);
            }
        }
    }
}
