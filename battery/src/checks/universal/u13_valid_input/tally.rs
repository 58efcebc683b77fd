//! Counts a tool's calls, and writes them up as evidence.

use std::time::Duration;

use hallmark_client::LIMITED_CALLS;
use hallmark_client::aliases::MAX_BYTES_FOR_IDS;
use hallmark_core::candidate::Candidate;
use hallmark_core::scratch::{self, PLACEHOLDER};
use hallmark_host::sandbox::Obstacle;
use hallmark_scorecard::Calls;

use crate::checks::judge::Seen;
use crate::checks::prelude::*;

/// This many successful inputs, none longer than this, are kept to be varied.
const KEPT: usize = 16;
const KEPT_BYTES: usize = 2_048;

#[derive(Default)]
pub struct Tally {
    pub successes: Vec<Value>,
    pub learnt: Vec<Candidate>,
    /// Random cases that could not be drawn.
    pub undrawn: usize,
    calls: usize,
    succeeded: usize,
    latencies: Vec<Duration>,
    /// What the first call that met the sandbox has met.
    obstacle: Option<Obstacle>,
    /// How the plainest call that failed did so.
    first_failure: Option<String>,
    /// Each example that has not succeeded so far, and how it failed.
    failed_examples: Vec<(Value, String)>,
}

impl Tally {
    pub fn record(&mut self, tool: &Tool, arguments: Value, seen: Option<Seen>) {
        self.calls += 1;
        let Some(Seen { reply, succeeded, is_example, took, scratch_path }) = seen else {
            self.first_failure.get_or_insert_with(|| "lost the server".into());
            return;
        };
        self.latencies.extend((!reply.is_silence()).then_some(took));
        if let Some(obstacle) = &reply.obstacle {
            self.obstacle.take_if(|known| known.is_also_met_outside());
            self.obstacle.get_or_insert_with(|| obstacle.clone());
        }
        if !succeeded {
            let failure = || reply.summary().replace(&scratch_path, PLACEHOLDER);
            self.first_failure.get_or_insert_with(failure);
            // Sent a second time it may rightly fail, as when it creates something.
            if is_example && !self.successes.contains(&arguments) {
                self.failed_examples.push((arguments, failure()));
            }
            return;
        }
        self.succeeded += 1;
        self.failed_examples.retain(|(example, _)| *example != arguments);
        let is_worth_keeping = self.successes.len() < KEPT
            && !self.successes.contains(&arguments)
            && arguments.to_string().len() <= KEPT_BYTES;
        if self.successes.is_empty() || is_worth_keeping {
            if let Some(result) = reply.accepted().filter(|_| reply.text.len() <= MAX_BYTES_FOR_IDS)
            {
                let result = scratch::abbreviate(result, &scratch_path);
                self.learnt.extend(candidate::in_result(&tool.name, &result));
            }
            self.successes.push(arguments);
        }
    }

    pub fn has_a_failed_example(&self) -> bool {
        !self.failed_examples.is_empty()
    }

    pub fn conclude(mut self, tool: &Tool, driver: &mut Driver) -> Concluded {
        let mut evidence = format!("{} of {} succeeded", self.succeeded, count(self.calls, "call"));
        if driver.set_up_calls() > 0 {
            evidence += &format!(
                ", after {} to prepare the server's state",
                count(driver.set_up_calls(), "call")
            );
        }
        self.latencies.sort();
        let (median, longest) =
            (self.latencies.get(self.latencies.len() / 2), self.latencies.last());
        let microseconds =
            |time: Option<&Duration>| time.map_or(0, |time| time.as_micros().max(1) as u64);
        driver.calls = Some(Calls {
            made: self.calls as u64,
            succeeded: self.succeeded as u64,
            median_us: microseconds(median),
            longest_us: microseconds(longest),
        });
        if let Some((median, longest)) = median.zip(longest) {
            evidence += &format!("; median latency {median:.1?}, longest {longest:.1?}");
        }
        if tool.access == Access::Limited {
            evidence += &format!(
                "; plain calls only (ordinary input), at most {LIMITED_CALLS}, as the tool may reach the outside world"
            );
        }
        if self.undrawn > 0 {
            evidence += &format!("; {} could not be generated", count(self.undrawn, "random case"));
        }
        if driver.should_stop() {
            evidence += "; stopped early";
        }
        let first_failure = self.first_failure.filter(|_| self.succeeded == 0);
        let first_obstacle = self.obstacle.filter(|_| self.succeeded == 0);
        if let Some(obstacle) = driver.obstacle.clone().or(first_obstacle) {
            evidence += &format!(". {}", obstacle.with_its_remedy());
            evidence.extend(first_failure.map(|how| format!(". The first call {how}")));
            driver.obstacle = Some(obstacle);
            return untestable(evidence);
        }
        if let Some((_, failure)) = self.failed_examples.first() {
            return untestable(format!("{evidence}. Its example should succeed, and {failure}"));
        }
        let Some(failure) = first_failure else { return ran(evidence) };
        let remedy = remedy(&failure, tool, driver.run.options.is_remote());
        untestable(format!("{evidence}. {remedy} The first call {failure}"))
    }
}

fn remedy(failure: &str, tool: &Tool, is_remote: bool) -> String {
    const OF_CREDENTIALS: &str =
        "key token credential unauthorized authentication environment env configured 401";
    const OF_FILES: &str = "file path directory repository enoent";
    let example = format!("--example '{}={{…}}'", tool.label);
    if is_remote {
        format!("Give arguments that work with {example}.")
    } else if mentions(failure, OF_CREDENTIALS) {
        format!("Pass what it needs with --env NAME, or give arguments that work with {example}.")
    } else if mentions(failure, OF_FILES) {
        format!(
            "Point the server at {PLACEHOLDER} and fill that with --fixture DIR, or give arguments that work with {example}."
        )
    } else {
        format!(
            "Give arguments that work with {example}, or pass what it needs with --env or --fixture."
        )
    }
}
