//! A server that stalls everywhere. One check reports that, and the others do not wait to see it again.

use hallmark_core::{Fault, Tag};

use crate::{CheckSpec, Job, Method};

#[derive(Clone, Debug)]
pub struct Stall {
    /// It has been seen on two starts of the server.
    pub fault: Fault,
    /// The tool that it was seen with, if the server answers requests other than calls.
    pub tool: Option<String>,
}

impl Stall {
    pub(crate) fn hinders(&self, spec: &CheckSpec) -> bool {
        let calls_tools = spec.needs_reachability()
            || spec.has(Tag::CallsAnyTool)
            || matches!(spec.method, Method::Vendor(_));
        !spec.watches() && (calls_tools || self.tool.is_none())
    }

    pub(crate) fn is_reported_by(&self, job: &Job) -> bool {
        match &self.tool {
            Some(name) => {
                job.spec.has(Tag::ExercisesTool) && job.tool.is_some_and(|tool| tool.name == *name)
            }
            None => job.spec.has(Tag::ReportsOtherExits),
        }
    }

    pub(crate) fn what(&self) -> &'static str {
        match self.tool {
            Some(_) => "the server answered none of the calls that were tried",
            None => "the server answers nothing after its opening exchange",
        }
    }
}
