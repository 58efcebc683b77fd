use std::fmt;

use hallmark_benchkit::{Draft, Scorecard, Verdict};
use hallmark_evidence::PrivateKey;

use crate::runner::Replay;
use crate::{Error, report};

/// A finished run. It displays as the summary that `hallmark certify` prints.
#[derive(Clone, Debug)]
pub struct Outcome {
    json: String,
    card: Scorecard,
    verdict: Verdict,
    replay: Replay,
}

impl Outcome {
    pub(crate) fn new(draft: &Draft, key: &PrivateKey, replay: Replay) -> Result<Self, Error> {
        let json = draft.seal(key)?;
        Ok(Self {
            card: Scorecard::parse(json.as_bytes())?,
            json,
            verdict: Verdict::of(&draft.checks, draft.qualifier),
            replay,
        })
    }

    /// Whether no check failed and each one that applies was run.
    pub fn is_certified(&self) -> bool {
        matches!(self.verdict, Verdict::Certified(_))
    }

    /// The card's verdict.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// The card, with its checks and findings.
    pub fn card(&self) -> &Scorecard {
        &self.card
    }

    /// The sealed card, as the text of its file.
    pub fn json(&self) -> &str {
        &self.json
    }

    /// The summary, with colours for a terminal if `colour`.
    pub fn summary(&self, colour: bool) -> String {
        report::summary(self.card.face(), &|check| self.replay.for_its_user(check), colour)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.summary(false))
    }
}
