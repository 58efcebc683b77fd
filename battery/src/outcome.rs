use std::fmt;

use hallmark_benchkit::{Face, Scorecard, Verdict};
use hallmark_evidence::PrivateKey;

use crate::runner::{Finished, Replay, Shortfall};
use crate::{Error, report};

/// A finished run. It displays as the summary that `hallmark certify` prints.
#[derive(Clone, Debug)]
pub struct Outcome {
    json: String,
    card: Scorecard,
    verdict: Verdict,
    replay: Replay,
    shortfall: Shortfall,
    /// The card as it would be with the server's answers, if it is without them.
    with_answers: Option<Face>,
}

impl Outcome {
    pub(crate) fn new(run: Finished, key: &PrivateKey) -> Result<Self, Error> {
        let Finished { draft, replay, shortfall, with_answers } = run;
        let json = draft.seal(key)?;
        let card = Scorecard::parse(json.as_bytes())?;
        let with_answers = with_answers.map(|checks| {
            let mut face = card.face().clone();
            face.checks = checks;
            face
        });
        let verdict = Verdict::of(&draft.checks, draft.qualifier);
        Ok(Self { card, json, verdict, replay, shortfall, with_answers })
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
        report::summary(self.card.face(), &self.shortfall, &self.replay, colour)
    }

    /// The same with what the server answered, even where that may be the user's own data.
    pub fn summary_with_answers(&self, colour: bool) -> String {
        let face = self.with_answers.as_ref().unwrap_or(self.card.face());
        report::summary(face, &self.shortfall, &self.replay, colour)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.summary(false))
    }
}
