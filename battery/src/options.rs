//! All that a run is told, with its defaults.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use hallmark_benchkit::{Override, PastFailure, PlanOptions, Severity, VendorCheck};
use serde_json::Value;

use crate::fault::Rule;
use crate::{Battery, Emulator, Event};

pub type Listener = Arc<dyn Fn(Event) + Send + Sync>;

/// Where a run finds the failures that it tries first.
#[derive(Clone)]
pub enum Past {
    KeptIn(PathBuf),
    Given(Vec<PastFailure>),
}

#[derive(Clone)]
pub struct Options {
    /// `None` for a server that is running already.
    pub program: Option<OsString>,
    pub args: Vec<OsString>,
    pub directory: Option<PathBuf>,
    /// `None` on stdio.
    pub url: Option<String>,
    pub headers: Vec<(String, String)>,
    pub rate: Option<f64>,
    pub battery: Option<Battery>,
    /// `None` leaves the choice to what is installed.
    pub emulators: Option<Vec<Emulator>>,
    pub env: Vec<(String, String)>,
    pub fixture: Option<PathBuf>,
    pub examples: Vec<(String, Value)>,
    pub vendor_checks: Vec<VendorCheck>,
    /// Those that the user has written. They are not the run's when it follows a card.
    pub own_checks: Vec<VendorCheck>,
    pub allow_tools: Vec<String>,
    pub deny_tools: Vec<String>,
    pub only: Vec<String>,
    pub protocol: Option<String>,
    pub seed: Option<u64>,
    pub cases: u32,
    pub strict: bool,
    pub severities: Vec<Override>,
    pub timeout: Duration,
    pub start_timeout: Duration,
    pub jobs: usize,
    pub outputs: Vec<PathBuf>,
    pub replay_args: Option<Vec<String>>,
    pub cancel: Arc<AtomicBool>,
    pub listener: Listener,
    pub hallmark: OsString,
    pub max_cases: u32,
    /// `None` takes the best that the machine has, and `Some(true)` insists on the full one.
    pub sandbox: Option<bool>,
    pub allow_hosts: Vec<String>,
    pub allow_paths: Vec<PathBuf>,
    /// Files that no server may see, beside Hallmark's home.
    pub hidden: Vec<PathBuf>,
    /// Each of the sandbox's limits that is changed, by name.
    pub limits: Vec<(String, u64)>,
    pub past: Past,
    /// In a spot-check or a replay the tool policy is a stranger's, and holds only within our own.
    pub card_policy: Option<PlanOptions>,
}

impl Options {
    pub const CASES: u32 = 100;
    pub const TIMEOUT: Duration = Duration::from_secs(10);
    pub const START_TIMEOUT: Duration = Duration::from_secs(120);

    /// Those on which the T checks run beside the fixture.
    pub fn emulators(&self) -> Vec<Emulator> {
        let is_used = |emulator: &Emulator| match &self.emulators {
            _ if self.battery != Some(Battery::Proving) => false,
            Some(chosen) => chosen.contains(emulator),
            None => *emulator == Emulator::Qemu && emulator.is_installed(&self.env),
        };
        Emulator::ALL.into_iter().filter(is_used).collect()
    }

    /// Whether all sessions are with one server, which we can neither start nor watch.
    pub fn is_remote(&self) -> bool {
        self.program.is_none()
    }

    /// That of a confirmed finding under `rule`.
    pub fn severity(&self, rule: &Rule) -> Severity {
        let set = self.severities.iter().find(|set| set.rule == rule.name);
        set.map_or(if self.strict { Severity::Error } else { rule.severity }, |set| set.severity)
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            program: None,
            args: Vec::new(),
            directory: None,
            url: None,
            headers: Vec::new(),
            rate: None,
            battery: None,
            emulators: None,
            env: Vec::new(),
            fixture: None,
            examples: Vec::new(),
            vendor_checks: Vec::new(),
            own_checks: Vec::new(),
            allow_tools: Vec::new(),
            deny_tools: Vec::new(),
            only: Vec::new(),
            protocol: None,
            seed: None,
            cases: Self::CASES,
            strict: false,
            severities: Vec::new(),
            timeout: Self::TIMEOUT,
            start_timeout: Self::START_TIMEOUT,
            jobs: std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4)),
            outputs: Vec::new(),
            replay_args: None,
            cancel: Arc::default(),
            listener: Arc::new(|_| {}),
            hallmark: "hallmark".into(),
            max_cases: 1_000,
            sandbox: None,
            allow_hosts: Vec::new(),
            allow_paths: Vec::new(),
            hidden: Vec::new(),
            limits: Vec::new(),
            past: Past::Given(Vec::new()),
            card_policy: None,
        }
    }
}
