//! Finds answers with which a call succeeds, by changing them as the server's errors suggest.
//!
//! It is a depth-first search. An error that has not been seen before counts as progress, and the
//! search goes on from there. No seed has a part in it, so each run of one server learns the same.

mod code;
mod complaints;
mod edit;
mod moves;

use std::collections::BTreeSet;

use serde_json::Value;

pub use code::Code;
pub use complaints::Complaints;

use crate::answers::route;
use crate::{Answer, Answers, Asked, Exchange, Origin};
use edit::Move;
pub(crate) use edit::nodes;

const MAX_DEPTH: usize = 30;

/// The answers to so many of a call's last requests are changed.
const SUSPECTS: usize = 3;

/// How a call went.
pub struct Outcome {
    /// All that the server said and logged, unless the call succeeded.
    pub failure: Option<String>,
    pub exchanges: Vec<Exchange>,
}

/// What is known beside the errors.
pub struct Hints<'a> {
    /// The call's arguments, as they were sent.
    pub arguments: &'a Value,
    /// A value that fits the tool's `outputSchema`.
    pub output: Option<Value>,
    pub code: &'a Code,
    /// Each try takes a start of the server. None is then spent on keeping an answer small, and the
    /// API may turn out to be down, since a server has to start without it.
    pub is_start_up: bool,
}

/// Makes the call with these answers. `None` ends the search.
pub type Attempt<'a, E> = &'a mut dyn FnMut(&Answers) -> Result<Option<Outcome>, E>;

struct Search<'a, E> {
    hints: &'a Hints<'a>,
    given: Vec<String>,
    attempt: Attempt<'a, E>,
    is_over: bool,
    seen: BTreeSet<String>,
    /// The routes that have had the plain shapes.
    begun: BTreeSet<String>,
}

fn texts(arguments: &Value) -> Vec<String> {
    let spelt = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    hallmark_core::json::leaves(arguments).into_iter().map(|(.., value)| spelt(value)).collect()
}

/// The answers that a call has had, so that it gets the same whatever is learnt for other tools.
pub fn as_given(exchanges: &[Exchange], arguments: &Value) -> Answers {
    let given = texts(arguments);
    exchanges.iter().fold(Answers::default(), |answers, exchange| {
        let route = route(&exchange.asked, &given);
        match &*exchange.origin {
            Origin::Guessed(_) => answers.with(&route, None),
            Origin::Learnt(answer) => answers.with(&route, Some(answer.clone())),
            _ => answers,
        }
    })
}

/// `first` is a call that has failed.
pub fn learn<E>(hints: &Hints, first: Outcome, attempt: Attempt<E>) -> Result<Option<Answers>, E> {
    let (given, (seen, begun)) = (texts(hints.arguments), Default::default());
    let mut search = Search { hints, given, attempt, is_over: false, seen, begun };
    search.seen.insert(search.signature(&first));
    search.descend(&as_given(&first.exchanges, hints.arguments), &first, &[], 0)
}

impl<E> Search<'_, E> {
    fn signature(&self, outcome: &Outcome) -> String {
        let Some(failure) = &outcome.failure else { return String::new() };
        let routes = outcome.exchanges.iter().map(|exchange| route(&exchange.asked, &self.given));
        format!("{:?} {}", BTreeSet::from_iter(routes), Complaints::read(failure).signature)
    }

    fn play(&mut self, answers: &Answers) -> Result<Option<Outcome>, E> {
        let outcome = if self.is_over { None } else { (self.attempt)(answers)? };
        self.is_over = outcome.is_none();
        // Without a request, the server has gone by an earlier answer that it has kept.
        Ok(outcome.filter(|outcome| !outcome.exchanges.is_empty()))
    }

    /// `changed` names the members that the step before has set.
    fn descend(
        &mut self,
        answers: &Answers,
        outcome: &Outcome,
        changed: &[String],
        depth: usize,
    ) -> Result<Option<Answers>, E> {
        let Some(failure) = &outcome.failure else {
            return Ok(Some(as_given(&outcome.exchanges, self.hints.arguments)));
        };
        let complaints = Complaints::read(failure);
        let mut suspects: Vec<(String, &Answer, &Asked)> = Vec::new();
        for exchange in outcome.exchanges.iter().rev().filter(|_| depth < MAX_DEPTH) {
            let route = route(&exchange.asked, &self.given);
            let is_new =
                suspects.len() < SUSPECTS && suspects.iter().all(|(own, ..)| *own != route);
            let answer = exchange.made_up().filter(|_| is_new);
            suspects.extend(answer.map(|answer| (route, answer, &*exchange.asked)));
        }
        let (mut likely, mut others) = (Vec::new(), Vec::new());
        for (route, answer, asked) in &suspects {
            let with_its_answer = |step| (route, *answer, step);
            let pointed = moves::pointed(&complaints, &answer.body, changed, self.hints);
            likely.extend(pointed.into_iter().map(with_its_answer));
            let is_first = self.begun.insert(route.clone());
            let general = moves::general(&complaints, answer, asked, is_first, self.hints);
            others.extend(general.into_iter().map(with_its_answer));
        }
        for (route, answer, step) in likely.into_iter().chain(others) {
            let tried = step.applied(answer);
            if self.is_over || tried == *answer {
                continue;
            }
            let Some(next) = self.play(&answers.with(route, Some(tried)))? else { continue };
            if self.seen.insert(self.signature(&next)) {
                let (step, next) = self.narrowed(answers, route, answer, step, next)?;
                let answers = answers.with(route, Some(step.applied(answer)));
                if let Some(found) = self.descend(&answers, &next, &step.names(), depth + 1)? {
                    return Ok(Some(found));
                }
            }
        }
        Ok(None)
    }

    /// Halves a move that has tried many members at once, for as long as it gets as far.
    fn narrowed(
        &mut self,
        answers: &Answers,
        route: &str,
        answer: &Answer,
        mut step: Move,
        mut outcome: Outcome,
    ) -> Result<(Move, Outcome), E> {
        let signature = self.signature(&outcome);
        'halving: while !self.hints.is_start_up {
            for part in step.parts() {
                let next = self.play(&answers.with(route, Some(part.applied(answer))))?;
                if let Some(next) = next.filter(|next| self.signature(next) == signature) {
                    (step, outcome) = (part, next);
                    continue 'halving;
                }
            }
            break;
        }
        Ok((step, outcome))
    }
}

#[cfg(test)]
mod tests;
