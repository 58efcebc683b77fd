//! All that a run is told, in groups by the layer that reads them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use hallmark_client::http::HttpOptions;
use hallmark_client::{Launch, Preparation, Revision, SessionResult, Timeouts};
use hallmark_core::Rule;
use hallmark_host::scratch::Scratch;
use hallmark_host::{SandboxOptions, ServerOptions};
use hallmark_scorecard::{
    DEFAULT_CASES, Finding, Override, PastFailure, PlanOptions, Portion, Qualifier, Severity,
    VendorCheck,
};
use serde_json::Value;

const DEFAULT_BUDGET: Duration = Duration::from_secs(120);

/// Each is a tool's name, and arguments with which it succeeds.
pub type Examples = Vec<(String, Value)>;

#[derive(Clone, Default)]
pub struct Options {
    pub server: ServerOptions,
    pub sandbox: SandboxOptions,
    pub http: HttpOptions,
    pub timeouts: Timeouts,
    pub policy: PolicyOptions,
    pub test: TestOptions,
    pub severities: Severities,
    pub product: Option<ProductOptions>,
    pub caller: Caller,
}

/// Which tools may be called.
#[derive(Clone, Default)]
pub struct PolicyOptions {
    pub allow_tools: Vec<String>,
    pub deny_tools: Vec<String>,
    /// The declared checks that the user has written. They are not the run's when it follows a card.
    pub own_checks: Vec<VendorCheck>,
    /// In a spot-check or a replay the tool policy is a stranger's, and holds only within our own.
    pub card_policy: Option<PlanOptions>,
}

/// It goes up when checks are added that an older card could not have had.
const EDITION: u32 = 2;

/// What is tested, and how much.
#[derive(Clone)]
pub struct TestOptions {
    pub seed: Option<u64>,
    pub cases: Option<u32>,
    /// Zero stands for none.
    pub budget: Option<Duration>,
    /// In a spot-check, the part of each check that the card's run had time for.
    pub portions: BTreeMap<String, Portion>,
    /// In a spot-check, that of the card.
    pub edition: Option<u32>,
    pub jobs: usize,
    pub only: Vec<String>,
    pub protocol: Option<String>,
    pub examples: Examples,
    pub vendor_checks: Vec<VendorCheck>,
    pub past: Past,
}

/// Where a run finds the failures that it tries first.
#[derive(Clone)]
pub enum Past {
    KeptIn(PathBuf),
    Given(Vec<PastFailure>),
}

#[derive(Clone, Default)]
pub struct Severities {
    pub strict: bool,
    pub overrides: Vec<Override>,
}

#[derive(Clone)]
pub struct ProductOptions {
    pub spec: &'static Product,
    /// Those that its checks use. `None` for a product that has no use for any.
    pub emulators: Option<Vec<&'static str>>,
    /// What its flags need to find in scratch.
    pub files: Vec<(&'static str, String)>,
}

/// How to start a server that is held to a product's contract.
pub struct Product {
    pub name: &'static str,
    /// They keep all their state in scratch, and so may always be called.
    pub tools: &'static [&'static str],
    /// What is appended to the server's command.
    pub flags: fn() -> Vec<String>,
    /// Further flags, for each of the servers that its tools are spread over.
    pub surfaces: &'static [&'static [&'static str]],
    /// If it has a gateway: two words of the server's command, and those that start that instead.
    pub gateway: Option<[[&'static str; 2]; 2]>,
    pub qualifier: Qualifier,
    /// A check draws one scenario for this many of `--cases`.
    pub cases_each: u32,
    /// Brings a new server to a state in which each tool can succeed, and returns such calls.
    pub set_up: fn(&Self, &Launch, Revision, Arc<Scratch>) -> SessionResult<Examples>,
    /// For examples that need something that lasts only as long as the server does.
    pub preparation: Option<Preparation>,
}

/// How a run deals with the program that has asked for it.
#[derive(Clone, Default)]
pub struct Caller {
    pub cancel: Arc<AtomicBool>,
    pub listener: Option<Arc<Listener>>,
    /// How that program names the server, for the commands that run a check again.
    pub replay_args: Option<Vec<String>>,
}

pub type Listener = dyn Fn(Event) + Send + Sync;

/// How a run is getting on. Events come from several threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A launcher's package is being downloaded.
    Fetching,
    /// The server has been looked over, and this many checks will run. Exploring its tools counts as one.
    Planned(usize),
    /// The check with this id has begun, or goes on.
    Started(&'a str),
    /// It has made way for others, and will go on later.
    Paused(&'a str),
    /// It has seen something, and is confirming and shrinking it.
    Investigating(&'a str),
    /// It has found this. The same may be told again, once it has been shrunk.
    Found(&'a str, &'a Finding),
    /// This has been seen for the check with this id, which confirms it at the end of the run.
    Suspected(&'a str, &'a Finding),
    /// It has ended.
    Finished(&'a str),
}

impl Default for TestOptions {
    fn default() -> Self {
        Self {
            seed: None,
            cases: None,
            budget: None,
            portions: BTreeMap::new(),
            edition: Some(EDITION),
            jobs: std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4)),
            only: Vec::new(),
            protocol: None,
            examples: Vec::new(),
            vendor_checks: Vec::new(),
            past: Past::Given(Vec::new()),
        }
    }
}

impl Options {
    /// Whether all sessions are with one server, which we can neither start nor watch.
    pub fn is_remote(&self) -> bool {
        self.server.program.is_none()
    }

    pub fn cases(&self) -> u32 {
        self.test.cases.unwrap_or(DEFAULT_CASES)
    }

    /// Whoever asks for so many cases, or for a product's contract, wants all of that run.
    pub fn budget(&self) -> Option<Duration> {
        let default =
            (self.test.cases.is_none() && self.product.is_none()).then_some(DEFAULT_BUDGET);
        self.test.budget.or(default).filter(|budget| !budget.is_zero())
    }

    pub(crate) fn product_spec(&self) -> Option<&'static Product> {
        self.product.as_ref().map(|product| product.spec)
    }

    pub fn emulators(&self) -> &[&'static str] {
        self.product.as_ref().and_then(|product| product.emulators.as_deref()).unwrap_or_default()
    }

    /// That of a confirmed finding under `rule`.
    pub fn severity(&self, rule: &Rule) -> Severity {
        let Severities { strict, overrides } = &self.severities;
        let set = overrides.iter().find(|set| set.rule == rule.name);
        set.map_or(if *strict { Severity::Error } else { rule.severity }, |set| set.severity)
    }

    pub fn announce(&self, event: Event) {
        match event {
            Event::Fetching => tracing::info!("fetching the server's package"),
            Event::Planned(steps) => tracing::info!("{steps} checks are planned"),
            Event::Investigating(_) => tracing::info!("confirming and shrinking a fault"),
            _ => {}
        }
        self.caller.listener.iter().for_each(|listener| listener(event));
    }
}
