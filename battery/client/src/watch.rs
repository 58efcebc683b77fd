//! What is seen on every connection, for the checks that watch the whole run.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use hallmark_core::Fault;
use hallmark_host::Socket;
use hallmark_host::secrets::Secrets;
use serde_json::Value;

use crate::agreement::Breach;
use crate::step::Message;
use crate::{Anomaly, Revision, Step};

/// How much of a connection's past is kept for playing it again.
const HISTORY_STEPS: usize = 2_000;
const HISTORY_BYTES: usize = 4 << 20;

/// A server cannot grow the card without bound by varying a fault's subject.
const MAX_OBSERVED: usize = 64;

pub enum Observation<'a> {
    Anomaly(&'a Anomaly),
    Breach(&'a Breach),
    /// `answers` is the method of its request, if it has one; `sent` the latest lines we wrote.
    Message {
        message: &'a Value,
        answers: Option<&'a str>,
        sent: &'a str,
        /// The credentials in it that its tool is declared to hand out.
        issued: &'a [&'a str],
    },
    /// Output that is not parsed JSON.
    UnparsedOutput(&'a str),
    Socket(&'a Socket),
    /// In the sandbox, it has tried to reach this host.
    HostAsked(&'a str),
    /// In the sandbox, it has written these in its working directory without being asked to.
    Written(&'a [PathBuf]),
    /// The text completes "the tool list …".
    ToolListChange(&'a str),
    /// It gave its tool list once, and died or froze on a later request for it.
    LostOnToolList(&'a str),
}

pub type Observer = fn(&Observation, &Secrets) -> Option<Fault>;

/// A step, and its text as it was sent.
#[derive(Debug)]
pub struct SentStep {
    pub step: Step,
    pub text: String,
}

pub type SentSteps = Vec<Arc<SentStep>>;

#[derive(Default)]
pub struct History {
    steps: VecDeque<Arc<SentStep>>,
    bytes: usize,
    /// How many were ever sent.
    pub total: usize,
}

impl History {
    pub fn push(&mut self, played: SentStep) {
        self.bytes += played.text.len();
        self.total += 1;
        self.steps.push_back(Arc::new(played));
        while self.steps.len() > HISTORY_STEPS || self.bytes > HISTORY_BYTES {
            self.bytes -= self.steps.pop_front().map_or(0, |dropped| dropped.text.len());
        }
    }

    pub(crate) fn latest(&self) -> Option<&Arc<SentStep>> {
        self.steps.back()
    }

    /// The steps since the point at which `total` was `mark`.
    pub fn since(&self, mark: usize) -> SentSteps {
        self.steps.range(self.position(mark)..).cloned().collect()
    }

    /// The steps before that point.
    pub fn before(&self, mark: usize) -> SentSteps {
        self.steps.range(..self.position(mark)).cloned().collect()
    }

    /// Whether the server has been asked for nothing but its lists, and so is as good as new.
    pub fn has_only_lists(&self) -> bool {
        let is_a_list = |message: &Message| matches!(message, Message::Request(request) if request.method.ends_with("/list"));
        self.total == self.steps.len()
            && self.steps.iter().all(|sent| sent.step.messages.iter().all(is_a_list))
    }

    pub fn between(&self, mark: usize, later: usize) -> SentSteps {
        self.steps.range(self.position(mark.min(later))..self.position(later)).cloned().collect()
    }

    pub fn forget_since(&mut self, mark: usize) {
        let forgotten = self.steps.drain(self.position(mark)..);
        self.bytes -= forgotten.map(|played| played.text.len()).sum::<usize>();
        self.total = mark;
    }

    fn position(&self, mark: usize) -> usize {
        self.steps.len().saturating_sub(self.total.saturating_sub(mark))
    }
}

#[derive(Clone, Debug)]
pub struct ObservedFault {
    pub fault: Fault,
    pub revision: Revision,
    /// What other checks had sent to that server.
    pub earlier: SentSteps,
    /// What the check that met it had sent by then.
    pub script: SentSteps,
    /// How often it was seen, counting once for each start of the server or each check on it.
    pub starts: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Watch {
    pub observed_faults: Vec<ObservedFault>,
    pub starts: u32,
    pub lines: usize,
    pub answers: usize,
    /// Messages past a limit, which no check could judge.
    pub unread: usize,
    pub socket_samples: usize,
    pub tool_lists_compared: usize,
}

impl Watch {
    pub fn is_new(&self, fault: &Fault) -> bool {
        self.observed_faults.len() < MAX_OBSERVED
            && !self.observed_faults.iter().any(|seen| seen.fault.same_cause(fault))
    }

    /// Of two observed faults of one cause, the one that took fewer steps stays.
    pub fn merge(&mut self, other: Self) {
        for mut observed in other.observed_faults {
            let is_new = self.is_new(&observed.fault);
            let mut known = self.observed_faults.iter_mut();
            let Some(seen) = known.find(|seen| seen.fault.same_cause(&observed.fault)) else {
                self.observed_faults.extend(is_new.then_some(observed));
                continue;
            };
            seen.fault.places.append(&mut observed.fault.places);
            seen.starts += observed.starts;
            if (observed.script.len(), observed.earlier.len())
                < (seen.script.len(), seen.earlier.len())
            {
                observed.fault.places.append(&mut seen.fault.places);
                *seen = ObservedFault { starts: seen.starts, ..observed };
            }
        }
        self.starts += other.starts;
        self.lines += other.lines;
        self.answers += other.answers;
        self.unread += other.unread;
        self.socket_samples += other.socket_samples;
        self.tool_lists_compared += other.tool_lists_compared;
    }
}
