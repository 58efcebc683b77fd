//! How a run is getting on, on stderr: a bar on a terminal, and elsewhere a line now and then.

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use hallmark_battery::Event;
use hallmark_battery::report::{FoundSoFar, in_a_line};
use hallmark_benchkit::{Finding, Severity};
use hallmark_core::text::printable;
use indicatif::{ProgressBar, ProgressStyle};

use crate::exit::tell;
use crate::log::Log;

/// Between two lines of progress in a log.
const INTERVAL: Duration = Duration::from_secs(5);

/// What becomes of findings while the run goes on.
#[derive(Clone, Copy, PartialEq)]
pub enum Findings {
    Printed,
    Unsaid,
}

pub struct Progress {
    state: Arc<Mutex<State>>,
    /// The thread that writes the lines, which ends when the sender is dropped.
    lines: Option<(Sender<()>, JoinHandle<()>)>,
}

struct State {
    bar: ProgressBar,
    findings: Findings,
    /// What each of the checks in progress is doing.
    running: BTreeMap<String, &'static str>,
    found: Vec<FoundSoFar>,
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Progress {
    pub fn start(log: &Log, findings: Findings) -> Self {
        let bar = if log.verbose > 0 { ProgressBar::hidden() } else { ProgressBar::no_length() }
            .with_style(style("{spinner} {elapsed:>3} {wide_msg}"))
            .with_message("starting the server and reading its lists");
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        let lines = (log.verbose == 0 && !std::io::stderr().is_terminal())
            .then(|| write_lines(bar.clone()));
        let state = State { bar, findings, running: BTreeMap::new(), found: Vec::new() };
        Self { state: Arc::new(Mutex::new(state)), lines }
    }

    pub fn listener(&self) -> impl Fn(Event) + Send + Sync + 'static {
        let state = self.state.clone();
        move |event| lock(&state).note(event)
    }

    /// Writes a line on stderr, above the bar.
    pub fn tell(&self, line: &str) {
        lock(&self.state).bar.suspend(|| tell(line));
    }

    /// Returns all that was found.
    pub fn finish(self) -> Vec<FoundSoFar> {
        if let Some((sender, thread)) = self.lines {
            drop(sender);
            thread.join().ok();
        }
        let mut state = lock(&self.state);
        state.bar.finish_and_clear();
        std::mem::take(&mut state.found)
    }
}

fn write_lines(bar: ProgressBar) -> (Sender<()>, JoinHandle<()>) {
    let ((sender, ended), began) = (mpsc::channel(), Instant::now());
    let write = move || {
        while ended.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
            let done =
                bar.length().map(|all| format!("{} of {all} checks done; now ", bar.position()));
            tell(&format!(
                "{} s: {}{}",
                began.elapsed().as_secs(),
                done.unwrap_or_default(),
                bar.message()
            ));
        }
    };
    (sender, std::thread::spawn(write))
}

impl State {
    fn note(&mut self, event: Event) {
        match event {
            Event::Fetching => return self.bar.set_message("fetching the server's package"),
            Event::Found(id, finding) => return self.keep(id, finding, true),
            Event::Suspected(id, finding) => return self.keep(id, finding, false),
            Event::Planned(checks) => {
                self.bar.set_length(checks as u64);
                self.bar.set_position(0);
                self.bar.set_style(style("{spinner} {elapsed:>3} {bar:24} {pos}/{len} {wide_msg}"));
            }
            Event::Started(id) => _ = self.running.insert(id.to_owned(), ""),
            Event::Investigating(id) => {
                _ = self.running.insert(id.to_owned(), " (confirming a finding)")
            }
            Event::Paused(id) => _ = self.running.remove(id),
            Event::Finished(id) => {
                self.running.remove(id);
                self.bar.inc(1);
            }
            _ => {}
        }
        let running = self.running.iter().map(|(id, doing)| printable(id) + doing);
        self.bar.set_message(running.collect::<Vec<_>>().join(", "));
    }

    /// An error is printed once for each check, and a warning once for the run.
    fn keep(&mut self, id: &str, finding: &Finding, is_confirmed: bool) {
        let was_printed = self.found.iter().any(|known| {
            known.is_confirmed
                && known.finding.rule == finding.rule
                && (known.check == id || finding.severity == Severity::Warning)
        });
        if is_confirmed && !was_printed && self.findings == Findings::Printed {
            self.bar.suspend(|| tell(&in_a_line(id, finding, console::colors_enabled_stderr())));
        }
        let news = FoundSoFar { check: id.to_owned(), finding: finding.clone(), is_confirmed };
        match self
            .found
            .iter_mut()
            .find(|known| known.check == id && known.finding.rule == finding.rule)
        {
            Some(known) if is_confirmed => *known = news,
            Some(_) => {}
            None => self.found.push(news),
        }
    }
}
