//! Follows a run's console, types its lines, and decides when enough has been seen.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use memchr::memmem::find;
use serde_json::json;

use super::{Agent, Step};
use crate::AssertionSet;
use crate::bridge::Observation;

const TICK: Duration = Duration::from_millis(5);

/// Firmware is idle when it has printed nothing for so long, and its registers have come back to
/// values that they had before so many times in a row. A loop that counts or waits for a timer's value
/// never does that; one that sleeps or polls does.
const QUIET: Duration = Duration::from_millis(250);
const REPEATS: usize = 8;

/// In place of that, before a line is typed after one that has a digit. That may be a countdown,
/// which takes the first key for itself.
const QUIET_AFTER_A_NUMBER: Duration = Duration::from_millis(1_300);

/// Its registers are read once it has been quiet for so long.
const SAMPLING_AFTER: Duration = Duration::from_millis(100);

/// A line is typed after so long a silence, though the firmware is not idle.
const BUSY_BEFORE_SENDING: Duration = Duration::from_secs(5);

/// How long firmware that is never idle is watched at the end.
const AT_THE_END: Duration = Duration::from_secs(2);

pub struct Follower<'a> {
    agent: &'a Agent,
    set: &'a AssertionSet,
    show: &'a mut dyn FnMut(&[u8]),
    interrupted: &'a AtomicBool,
    deadline: Instant,
    console: Vec<u8>,
    last: Observation,
    quiet_since: Instant,
    /// The registers' values since then, and how many times in a row they were ones seen before.
    states: (HashSet<Vec<(&'static str, u64)>>, usize),
    has_timed_out: bool,
    watched: Option<Duration>,
}

impl<'a> Follower<'a> {
    pub fn new(
        agent: &'a Agent,
        set: &'a AssertionSet,
        show: &'a mut dyn FnMut(&[u8]),
        interrupted: &'a AtomicBool,
        timeout: Duration,
    ) -> Self {
        let (quiet_since, (console, last, states, has_timed_out)) =
            (Instant::now(), Default::default());
        let deadline = quiet_since + timeout;
        Self {
            agent,
            set,
            show,
            interrupted,
            deadline,
            console,
            last,
            quiet_since,
            states,
            has_timed_out,
            watched: None,
        }
    }

    /// Returns the first line that it did not get to send.
    pub fn follow<'s>(
        &mut self,
        steps: &'s [Step],
        watch: Option<Duration>,
        can_exit: bool,
    ) -> Option<&'s str> {
        let (mut goes_on, mut is_prompted, mut since) = (true, false, 0);
        let last_text = steps.iter().rposition(|step| matches!(step, Step::Expect(_)));
        for (index, step) in steps.iter().enumerate() {
            match step {
                Step::Expect(text) => goes_on = goes_on && self.await_text(text, since),
                Step::Send(line) => {
                    // With no text to come, only its waiting shows that the firmware is there to take the line.
                    let goes_at_once = is_prompted && Some(index) < last_text;
                    goes_on = goes_on && (goes_at_once || self.await_turn_to_type(is_prompted));
                    let send = || {
                        self.agent.call("console_write", json!({"text": format!("{line}\n")})).ok()
                    };
                    let next =
                        goes_on.then(send).flatten().and_then(|sent| sent.get("next")?.as_u64());
                    let Some(next) = next else { return Some(line) };
                    since = next as usize;
                    self.note_activity();
                }
            }
            is_prompted = matches!(step, Step::Expect(_));
        }
        let began = Instant::now();
        self.deadline += watch.unwrap_or_default();
        let has_stopped_it = match watch {
            _ if !goes_on => false,
            _ if last_text.is_none() => self.wait(false, |_| false),
            Some(length) => self.wait(false, |_| began.elapsed() >= length),
            // Its status may be yet to come.
            None if can_exit => self.wait(true, |it| it.is_idle_for(QUIET)),
            None => self.wait(true, |it| it.is_idle_for(QUIET) || began.elapsed() >= AT_THE_END),
        };
        self.watched = (has_stopped_it || (goes_on && self.has_timed_out)).then(|| began.elapsed());
        None
    }

    /// After the core has been halted. Returns its exit status, whether the time was up, and
    /// how long it was watched at the end.
    pub fn finish(mut self) -> (Option<i32>, bool, Option<Duration>) {
        self.observe(false);
        (self.last.exit_status, self.has_timed_out, self.watched)
    }

    fn await_text(&mut self, text: &str, since: usize) -> bool {
        let mut searched = 0_usize;
        self.wait(false, |follower| {
            let start =
                std::mem::replace(&mut searched, follower.console.len()).saturating_sub(text.len());
            find(follower.console.get(start.max(since)..).unwrap_or_default(), text.as_bytes())
                .is_some()
        })
    }

    /// Firmware that never stops printing gets the line when half of the time that is left has passed.
    fn await_turn_to_type(&mut self, is_prompted: bool) -> bool {
        let now = Instant::now();
        let latest = now + self.deadline.saturating_duration_since(now) / 2;
        self.wait(true, |follower| {
            let last_line =
                follower.console.trim_ascii_end().iter().rev().take_while(|byte| **byte != b'\n');
            let may_count_down = !is_prompted && last_line.take(80).any(u8::is_ascii_digit);
            follower.is_idle_for(if may_count_down { QUIET_AFTER_A_NUMBER } else { QUIET })
                || follower.quiet_since.elapsed() >= BUSY_BEFORE_SENDING
                || Instant::now() >= latest
        })
    }

    fn is_idle_for(&self, length: Duration) -> bool {
        self.quiet_since.elapsed() >= length && self.states.1 >= REPEATS
    }

    /// Returns false if the run is over first.
    fn wait(&mut self, samples: bool, mut is_done: impl FnMut(&Self) -> bool) -> bool {
        loop {
            self.observe(samples && self.quiet_since.elapsed() >= SAMPLING_AFTER);
            let has_failed = self.last.faults.iter().any(|fault| !self.set.allows(fault));
            if has_failed || !self.last.goes_on || self.interrupted.load(Relaxed) {
                return false;
            }
            if is_done(self) {
                return true;
            }
            if Instant::now() >= self.deadline {
                self.has_timed_out = true;
                return false;
            }
            sleep(TICK);
        }
    }

    fn observe(&mut self, with_registers: bool) {
        let Agent { bridge, session } = self.agent;
        let began = Instant::now();
        self.last = bridge.observe(session, self.console.len(), with_registers).unwrap_or_default();
        if !self.last.console.is_empty() {
            (self.show)(&self.last.console);
            self.console.append(&mut self.last.console);
            self.note_activity();
        } else if let Some(registers) = self.last.registers.take() {
            // The core stood still meanwhile, which on a busy host is most of the time.
            self.quiet_since += began.elapsed();
            let (seen, repeats) = &mut self.states;
            *repeats = if seen.insert(registers) { 0 } else { *repeats + 1 };
        }
    }

    fn note_activity(&mut self) {
        (self.quiet_since, self.states) = (Instant::now(), Default::default());
    }
}
