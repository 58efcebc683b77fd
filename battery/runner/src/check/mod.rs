//! What the runner knows of a check.

pub mod cases;
pub mod job;

use hallmark_client::SessionResult;
use hallmark_client::watch::Observer;
use hallmark_core::{Error, Rule, Tag, bail, family};
use hallmark_scorecard::VendorCheck;

use crate::replay::Replayer;
use crate::{Begun, CheckFn, Concluded, Driver, Tool, ToolReachability, Traffic};

pub struct CheckSpec {
    pub id: &'static str,
    pub name: &'static str,
    /// Raise it whenever a change makes the check observe something else of the same server.
    pub revision: u32,
    /// What is true of a server that passes, for the reference page.
    pub holds: &'static str,
    /// All that it can report. A fault under another rule is another check's.
    pub rules: &'static [&'static Rule],
    pub tags: &'static [Tag],
    pub method: Method,
}

pub enum Method {
    Server(CheckFn),
    /// It calls tools as the run's [`ToolReachability`] shows how to, and so do the checks of one tool.
    Stateful(for<'r> fn(&mut Driver<'r>) -> SessionResult<Begun<'r>>),
    /// It plays generated scenarios, each on a server of its own.
    Scenarios(CheckFn),
    PerTool(for<'r> fn(&mut Driver<'r>, &'r Tool) -> SessionResult<Begun<'r>>),
    Vendor(fn(&mut Driver, &VendorCheck) -> Concluded),
    /// `observe` sees all traffic as it happens; `conclude` runs when the other checks have ended.
    Watch {
        observe: Observer,
        conclude: fn(&mut Driver, &Traffic) -> Concluded,
    },
}

/// The checks of a run.
pub struct Suite {
    /// In the order of the card.
    pub checks: Vec<&'static CheckSpec>,
    /// Finds out how each tool can be made to succeed.
    pub explore: fn(&mut Driver) -> SessionResult<ToolReachability>,
    /// What a product adds to some of the checks, by their ids. See [`Driver::product_part`].
    pub product_parts: &'static [(&'static str, CheckFn)],
    /// How the checks that generate their requests judge those of one finding, by their ids.
    pub replayers: &'static [(&'static str, Replayer)],
}

impl CheckSpec {
    pub fn has(&self, tag: Tag) -> bool {
        self.tags.contains(&tag)
    }

    pub fn watches(&self) -> bool {
        matches!(self.method, Method::Watch { .. })
    }

    pub fn needs_reachability(&self) -> bool {
        matches!(self.method, Method::Stateful(_) | Method::PerTool(_))
    }
}

/// Whether `selector`, such as `u13` or `U13:search`, names the entry `id`.
pub fn selects(selector: &str, id: &str) -> bool {
    let split =
        |text| str::split_once(text, ':').map_or((text, None), |(check, tool)| (check, Some(tool)));
    let ((wanted, wanted_tool), (check, tool)) = (split(selector), split(id));
    wanted.eq_ignore_ascii_case(check) && wanted_tool.is_none_or(|wanted| Some(wanted) == tool)
}

impl Suite {
    /// What can be told of `--only` before the server has been started.
    pub fn check_selection(&self, only: &[String]) -> Result<(), Error> {
        let ids: Vec<&str> = self.checks.iter().map(|spec| spec.id).collect();
        if let Some(unknown) = only.iter().find(|given| !ids.iter().any(|id| selects(id, given))) {
            bail!("there is no check `{unknown}`; the checks are {}", ids.join(", "));
        }
        Ok(())
    }

    /// The check that an entry of a card is of.
    pub fn find(&self, check_id: &str) -> Option<&'static CheckSpec> {
        self.checks.iter().copied().find(|spec| spec.id == family(check_id))
    }

    pub fn observers(&self) -> Vec<Observer> {
        let observer = |spec: &&CheckSpec| match spec.method {
            Method::Watch { observe, .. } => Some(observe),
            _ => None,
        };
        self.checks.iter().filter_map(observer).collect()
    }
}
