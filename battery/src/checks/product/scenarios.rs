//! Plays a check's scenarios, each on a fresh server, and shrinks the first that fails.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::Arc;

use hallmark_runner::{Options, drop_steps, simplify};
use hallmark_scorecard::Reproduction;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use super::env::ScenarioEnv;
use super::rules::SECRET_EXPOSED;
use super::{ScenarioError, ScenarioResult, only};
use crate::checks::prelude::*;

/// How often a fault that did not recur at once is tried in all.
const RETRIES: u32 = 3;

/// A product's server beside its model.
pub trait ProductTester<'a> {
    /// A step that the model can judge whatever went before, so that any can be left out.
    type Op: Clone;

    fn on(env: ScenarioEnv<'a>) -> Self;
    fn play(&mut self, op: &Self::Op) -> ScenarioResult;
    fn env(&mut self) -> &mut ScenarioEnv<'a>;

    fn play_all(&mut self, ops: &[Self::Op]) -> ScenarioResult {
        ops.iter().try_for_each(|op| self.play(op))
    }

    /// For a probe that leaves no trace if all is well: a later finding then does not show it.
    fn unrecorded<T>(
        &mut self,
        probe: impl FnOnce(&mut Self) -> ScenarioResult<T>,
    ) -> ScenarioResult<T> {
        let mark = self.env().mark();
        probe(self).inspect(|_| self.env().forget_since(mark))
    }

    /// With the steps that were played.
    fn into_parts(self) -> (ScenarioEnv<'a>, Vec<Self::Op>);
}

type Scenario<'s, B> = &'s dyn Fn(&mut B) -> ScenarioResult;

struct Failure<Op> {
    fault: Fault,
    ops: Vec<Op>,
}

pub struct Scenarios<'d, 'r, B> {
    driver: &'d mut Driver<'r>,
    runner: TestRunner,
    /// Scenarios that held: generated ones, and fixed ones.
    passed: (usize, usize),
    tally: BTreeMap<String, usize>,
    /// Once it is set, nothing more is played.
    ended: Option<Conclusion>,
    tester: PhantomData<B>,
}

impl<'d, 'r, B: ProductTester<'r>> Scenarios<'d, 'r, B> {
    pub fn new(driver: &'d mut Driver<'r>) -> Self {
        Self {
            runner: seeded_runner(driver.seed),
            driver,
            passed: (0, 0),
            tally: BTreeMap::new(),
            ended: None,
            tester: PhantomData,
        }
    }

    pub fn options(&self) -> &'r Options {
        self.driver.run.options
    }

    pub fn generated<S: Strategy>(
        self,
        cases: S,
        scenario: impl Fn(&mut B, &S::Value) -> ScenarioResult,
    ) -> SessionResult<Self> {
        let run = self.driver.run;
        let cases_each = run.product_fixture.as_ref().map(|fixture| fixture.product.cases_each);
        let times = cases_each.map_or(0, |each| run.options.cases().div_ceil(each));
        self.generated_times(times, cases, scenario)
    }

    pub fn generated_times<S: Strategy>(
        mut self,
        times: u32,
        cases: S,
        scenario: impl Fn(&mut B, &S::Value) -> ScenarioResult,
    ) -> SessionResult<Self> {
        for _ in 0..times {
            if self.ended.is_some() {
                break;
            }
            let mut before_the_draw = self.runner.clone();
            let Ok(tree) = cases.new_tree(&mut self.runner) else { continue };
            let case = tree.current();
            let Some((mut failure, tally)) = self.confirmed(&|tester| scenario(tester, &case))?
            else {
                self.passed.0 += 1;
                continue;
            };
            if tally.times == tally.attempts && !failure.fault.timed {
                // Most faults show in the simplest case of all, which saves the long way there.
                let shortcut = match cases.new_tree(&mut before_the_draw).map(simplest) {
                    Ok(case) => {
                        self.recurrence(&failure.fault, &|tester| scenario(tester, &case))?
                    }
                    Err(_) => None,
                };
                failure = shortcut.map_or_else(|| self.shrink(failure, tree, &scenario), Ok)?;
            }
            self.report(failure, tally)?;
        }
        Ok(self)
    }

    pub fn fixed(mut self, scenario: impl Fn(&mut B) -> ScenarioResult) -> SessionResult<Self> {
        match self.confirmed(&scenario)? {
            Some((failure, tally)) => self.report(failure, tally)?,
            None => self.passed.1 += usize::from(self.ended.is_none()),
        }
        Ok(self)
    }

    /// One fixed scenario for each of `cases`.
    pub fn fixed_each<C: Copy>(
        self,
        cases: &[C],
        scenario: impl Fn(&mut B, C) -> ScenarioResult,
    ) -> SessionResult<Self> {
        cases.iter().try_fold(self, |played, case| played.fixed(|tester| scenario(tester, *case)))
    }

    /// A product's part of U4: `search` alone, with `evidence` if it finds nothing.
    pub fn search_for_keys(
        self,
        search: fn(&mut B) -> ScenarioResult,
        evidence: &str,
    ) -> Concluded {
        match self.fixed(|tester| only(&[&SECRET_EXPOSED], search(tester)))?.conclude()? {
            Conclusion::Ran(_) => ran(evidence),
            other => Ok(other),
        }
    }

    pub fn conclude(self) -> Concluded {
        let answers: Vec<String> =
            self.tally.iter().map(|(code, times)| format!("{code} {times}")).collect();
        let calls = count(self.tally.values().sum(), "call");
        let passed = format!(
            "{} generated and {} passed",
            self.passed.0,
            count(self.passed.1, "fixed scenario")
        );
        Ok(match self.ended {
            Some(Conclusion::Ran(ending)) => Conclusion::Ran(format!("{passed}, and {ending}")),
            Some(other) => other,
            None if self.passed == (0, 0) => {
                Conclusion::Untestable("no scenario was played".into())
            }
            None => Conclusion::Ran(format!("{passed}; {calls} answered: {}", answers.join(", "))),
        })
    }

    fn attempt(&mut self, scenario: Scenario<B>) -> SessionResult<Option<Failure<B::Op>>> {
        let run = self.driver.run;
        let Some(fixture) = run.product_fixture.as_ref().filter(|_| self.ended.is_none()) else {
            return Ok(None);
        };
        let scratch = Arc::new(fixture.blank.create().map_err(SessionError::no_scratch)?);
        let env = ScenarioEnv::new(fixture.product, &run.launch, self.driver.revision(), scratch);
        let mut tester = B::on(env);
        let outcome = scenario(&mut tester);
        let (mut env, ops) = tester.into_parts();
        let mut failure = None;
        match outcome {
            Ok(()) => {
                for (code, times) in &env.answer_counts {
                    *self.tally.entry(code.clone()).or_default() += times;
                }
            }
            Err(ScenarioError::Fault(fault)) => {
                failure = Some(Failure { fault: env.with_evidence(*fault), ops })
            }
            Err(ScenarioError::Session(error)) => return Err(error),
            Err(ScenarioError::NoJournal) => {
                let why = "the server keeps no journal in Hallmark's schema";
                self.ended = Some(Conclusion::NotApplicable(why.into()));
            }
            Err(ScenarioError::CannotSetUp(why)) => {
                let why = format!("a scenario could not be prepared: {why}");
                self.ended = Some(Conclusion::Untestable(why));
            }
        }
        self.driver.merge(env.into_watch()?);
        Ok(failure)
    }

    fn recurrence(
        &mut self,
        fault: &Fault,
        scenario: Scenario<B>,
    ) -> SessionResult<Option<Failure<B::Op>>> {
        let again = self
            .attempt(scenario)?
            .filter(|again| again.fault.same_cause(fault) && again.fault.timed == fault.timed);
        // A smaller scenario that cannot be set up takes nothing from the one that failed.
        self.ended = None;
        Ok(again)
    }

    /// A wrong answer is proof though it never recurs, as in a race, and it too came from a fresh
    /// server. A timeout is nothing until it recurs.
    fn confirmed(
        &mut self,
        scenario: Scenario<B>,
    ) -> SessionResult<Option<(Failure<B::Op>, Reproduction)>> {
        let Some(mut failure) = self.attempt(scenario)? else { return Ok(None) };
        self.driver.begin_investigation();
        if failure.fault.timed {
            let Some(again) = self.attempt(scenario)? else { return Ok(None) };
            failure = again;
        }
        if failure.fault.timed || self.recurrence(&failure.fault, scenario)?.is_some() {
            return Ok(Some((failure, Reproduction { times: 1, attempts: 1 })));
        }
        let mut tally = Reproduction { times: 1, attempts: 1 + RETRIES };
        for _ in 1..RETRIES {
            tally.times += u32::from(self.recurrence(&failure.fault, scenario)?.is_some());
        }
        Ok(Some((failure, tally)))
    }

    fn shrink<T: ValueTree>(
        &mut self,
        failure: Failure<B::Op>,
        tree: T,
        scenario: &impl Fn(&mut B, &T::Value) -> ScenarioResult,
    ) -> SessionResult<Failure<B::Op>> {
        let simplest = simplify(tree, &mut self.driver.shrink_limit(), |case| {
            self.recurrence(&failure.fault, &|tester| scenario(tester, &case))
        })?;
        Ok(simplest.unwrap_or(failure))
    }

    /// Leaves out ever smaller runs of steps, if the steps alone show the fault.
    fn drop_needless_steps(&mut self, failure: Failure<B::Op>) -> SessionResult<Failure<B::Op>> {
        let replay = |scenarios: &mut Self, ops: &[B::Op]| {
            scenarios.recurrence(&failure.fault, &|tester| tester.play_all(ops))
        };
        let Some(mut smallest) = replay(self, &failure.ops)? else { return Ok(failure) };
        // The last step is the one that fails.
        let before_the_last = |ops: &[B::Op]| ops.split_last().map(|(_, rest)| rest.to_vec());
        let steps = before_the_last(&smallest.ops).unwrap_or_default();
        drop_steps(steps, &mut self.driver.shrink_limit(), |mut fewer| {
            fewer.extend(smallest.ops.last().cloned());
            let Some(again) = replay(self, &fewer)? else { return Ok(None) };
            smallest = again;
            Ok(before_the_last(&smallest.ops))
        })?;
        Ok(smallest)
    }

    fn report(&mut self, mut failure: Failure<B::Op>, tally: Reproduction) -> SessionResult {
        if tally.times == tally.attempts && !failure.fault.timed {
            failure = self.drop_needless_steps(failure)?;
        }
        self.driver.record(failure.fault, Some(tally));
        self.ended = Some(Conclusion::Ran("the next failed".into()));
        Ok(())
    }
}

fn simplest<T: ValueTree>(mut tree: T) -> T::Value {
    while tree.simplify() {}
    tree.current()
}

/// A choice among however many there turn out to be. It shrinks towards the first.
#[derive(Clone, Copy, Debug)]
pub struct Pick(pub usize);

impl Pick {
    pub fn any() -> impl Strategy<Value = Self> {
        (0..5_040_usize).prop_map(Self)
    }

    pub fn of<T>(self, options: &[T]) -> Option<&T> {
        options.get(self.0.checked_rem(options.len())?)
    }
}
