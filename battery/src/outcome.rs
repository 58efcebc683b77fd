use std::fmt;

use hallmark_core::Error;
use hallmark_evidence::PrivateKey;
use hallmark_report::NextSteps;
use hallmark_runner::{CoverageGaps, Finished, Replay};
use hallmark_scorecard::{Face, Scorecard, Verdict};

use crate::checks::CATALOG;

/// A finished run. It displays as the summary that `hallmark certify` prints.
#[derive(Clone, Debug)]
pub struct Outcome {
    json: String,
    card: Scorecard,
    verdict: Verdict,
    replay: Replay,
    gaps: CoverageGaps,
    /// The card as it would be with the server's answers, if it is without them.
    with_answers: Option<Face>,
}

impl Outcome {
    pub(crate) fn new(run: Finished, key: &PrivateKey) -> Result<Self, Error> {
        let Finished { draft, replay, gaps, with_answers } = run;
        let json = draft.seal(key)?;
        let card = Scorecard::parse(json.as_bytes())?;
        let with_answers = with_answers.map(|checks| {
            let mut face = card.face().clone();
            face.checks = checks;
            face
        });
        let verdict = Verdict::of(&draft.checks, draft.qualifier);
        Ok(Self { card, json, verdict, replay, gaps, with_answers })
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
        self.summary_of(self.card.face(), colour)
    }

    /// The same with what the server answered, even where that may be the user's own data.
    pub fn summary_with_answers(&self, colour: bool) -> String {
        self.summary_of(self.with_answers.as_ref().unwrap_or(self.card.face()), colour)
    }

    fn summary_of(&self, face: &Face, colour: bool) -> String {
        let CoverageGaps { reasons, options, has_real_effects } = &self.gaps;
        let is_narrowed = face.open.iter().any(|open| !open.options.only.is_empty());
        let options = if is_narrowed { &[][..] } else { options };
        let next = NextSteps {
            reasons,
            to_finish: (is_narrowed || !options.is_empty())
                .then(|| self.replay.whole_run_with(options)),
            has_real_effects: *has_real_effects && !is_narrowed,
            replay: &|check| self.replay.for_its_user(check),
        };
        hallmark_report::summary(&CATALOG, face, &next, colour)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.summary(false))
    }
}
