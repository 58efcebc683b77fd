//! A breach of a rule, as a check has seen it. Once it is confirmed, it goes on the card as a finding.

use std::collections::BTreeSet;

use hallmark_scorecard::UpstreamExchange;

use crate::Rule;

#[derive(Clone, Debug)]
pub struct Fault {
    pub rule: &'static Rule,
    /// Tells apart two causes under one rule. Faults with equal rule and subject merge.
    pub subject: String,
    /// The tools or secrets that it is about, where one fault covers several. A baseline goes by them.
    pub places: BTreeSet<String>,
    pub message: String,
    pub requests: Vec<String>,
    /// What the server asked of other hosts meanwhile.
    pub upstream: Vec<UpstreamExchange>,
    pub answer: Option<String>,
    pub stderr: String,
    /// It rests on a timeout, so a slow machine could have caused it.
    pub timed: bool,
    /// It rests on a refusal, so another start of the server holding a lock could have caused it.
    pub is_refusal: bool,
    /// The server's process was seen to end. That needs no confirming.
    pub is_exit: bool,
}

impl Fault {
    pub fn new(rule: &'static Rule, message: impl Into<String>) -> Self {
        Self {
            rule,
            subject: String::new(),
            places: BTreeSet::new(),
            message: message.into(),
            requests: Vec::new(),
            upstream: Vec::new(),
            answer: None,
            stderr: String::new(),
            timed: false,
            is_refusal: false,
            is_exit: false,
        }
    }

    pub fn about(self, subject: impl Into<String>) -> Self {
        Self { subject: subject.into(), ..self }
    }

    pub fn at<'a>(self, places: impl IntoIterator<Item = &'a str>) -> Self {
        Self { places: places.into_iter().map(str::to_owned).collect(), ..self }
    }

    pub fn answered(self, answer: &str) -> Self {
        Self { answer: Some(answer.to_owned()).filter(|answer| !answer.is_empty()), ..self }
    }

    pub fn timed(self) -> Self {
        Self { timed: true, ..self }
    }

    pub fn same_cause(&self, other: &Self) -> bool {
        self.rule.name == other.rule.name && self.subject == other.subject
    }
}
