//! One run of one check, and what it came to.

use hallmark_client::watch::Watch;
use hallmark_client::{Request, Revision};
use hallmark_host::sandbox::Obstacle;
use hallmark_scorecard::{Calls, Portion, VendorCheck};

use crate::{CheckFn, CheckSpec, Conclusion, RecordedFault, Tool};

pub struct Job<'a> {
    pub id: String,
    pub spec: &'static CheckSpec,
    pub tool: Option<&'a Tool>,
    pub vendor_check: Option<&'a VendorCheck>,
    pub product_part: Option<CheckFn>,
    pub seed: u64,
    /// False for one that runs only to make the traffic that another watches.
    pub on_card: bool,
    /// It gets no server that another check has used.
    pub needs_own_servers: bool,
}

/// What one check came to.
pub struct JobResult<'a> {
    pub job: &'a Job<'a>,
    pub conclusion: Conclusion,
    pub recorded: Vec<RecordedFault>,
    /// A call with which its tool succeeded.
    pub success: Option<(Revision, Request)>,
    pub calls: Option<Calls>,
    /// A server would not start for it.
    pub cut_short: bool,
    /// How much of it the budget left time for, if not all.
    pub portion: Option<Portion>,
    /// What the sandbox did that kept it from running in full.
    pub obstacle: Option<Obstacle>,
    /// An exit of the server that it saw, whether or not that is among its findings.
    pub(crate) exit: Option<RecordedFault>,
    pub(crate) lost_an_opening: bool,
    pub(crate) watch: Watch,
}

impl JobResult<'_> {
    /// Whether the budget ran out before it could judge the server.
    pub fn was_stopped(&self) -> bool {
        self.portion.is_some_and(|portion| portion.stopped_after.is_some())
    }

    pub(crate) fn is_untestable(&self) -> bool {
        matches!(self.conclusion, Conclusion::Untestable(_))
    }
}

/// The run so far, for the checks that watch it.
#[derive(Default)]
pub struct Traffic<'a> {
    pub watch: Watch,
    pub done: &'a [JobResult<'a>],
}

impl Traffic<'_> {
    pub fn exercised(&self) -> impl Iterator<Item = &Tool> {
        self.done.iter().filter(|done| done.success.is_some()).filter_map(|done| done.job.tool)
    }
}
