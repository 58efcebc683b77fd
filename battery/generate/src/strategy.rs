//! Whole inputs: the plain ones, and the random cases as proptest strategies.

use std::collections::BTreeSet;
use std::fmt;

use hallmark_evidence::Digest;
use proptest::strategy::{NewTree, Strategy};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::Value;

use crate::draw::{Draw, Mode};
use crate::notes::Place;
use crate::{Case, CaseTree, Inputs};

/// How many draws may be rejected before a schema is given up on.
const ATTEMPTS: usize = 200;

/// How many combinations of hinted values the plain pass tries.
const PLAIN_CASES: usize = 24;

pub fn rng(seed: u64) -> TestRng {
    TestRng::from_seed(RngAlgorithm::ChaCha, Digest::of_bytes(&seed.to_le_bytes()).as_bytes())
}

/// A runner whose draws depend on `seed` alone, and that writes no file.
pub fn seeded_runner(seed: u64) -> TestRunner {
    TestRunner::new_with_rng(Config { failure_persistence: None, ..Config::default() }, rng(seed))
}

/// Valid or invalid cases, made afresh or from inputs that have succeeded.
pub struct Cases<'a> {
    inputs: &'a Inputs,
    successes: &'a [Value],
    valid: bool,
}

impl Inputs {
    /// The inputs most likely to succeed, best first. Empty if no valid input was found.
    pub fn plain(&self, rng: &mut TestRng) -> Vec<Value> {
        let root = Place::default();
        let examples = self.notes.whole_examples.iter();
        let whole = examples.filter(|example| self.is_harmless(example, &root)).cloned();
        let hinted = (0..PLAIN_CASES)
            .flat_map(|pick| [false, true].map(|optional| Mode::Plain { pick, optional }));
        let modes = hinted.take(PLAIN_CASES).chain([Mode::Hinted; PLAIN_CASES]);
        let mut draw = Draw::new(self, rng, Mode::Hinted);
        let drawn = modes.filter_map(|mode| draw.in_mode(mode).value(&self.shapes.root, &root));
        let mut seen = BTreeSet::new();
        let mut cases: Vec<Value> = whole
            .chain(drawn)
            .filter(|case| self.is_valid(case) && seen.insert(case.to_string()))
            .take(PLAIN_CASES)
            .collect();
        if cases.is_empty() {
            cases.extend(self.random(rng));
        }
        cases
    }

    fn random(&self, rng: &mut TestRng) -> Option<Value> {
        let mut draw = Draw::new(self, rng, Mode::Random);
        (0..ATTEMPTS)
            .filter_map(|_| draw.value(&self.shapes.root, &Place::default()))
            .find(|case| self.is_valid(case))
    }

    /// Half are new, and half are one of `successes` with one value drawn again.
    pub fn valid<'a>(&'a self, successes: &'a [Value]) -> Cases<'a> {
        Cases { inputs: self, successes, valid: true }
    }

    /// One of `successes` with one flaw.
    pub fn invalid<'a>(&'a self, successes: &'a [Value]) -> Cases<'a> {
        Cases { inputs: self, successes, valid: false }
    }
}

impl Cases<'_> {
    fn mutated(&self, rng: &mut TestRng) -> Option<Case> {
        let inputs = self.inputs;
        let sites = inputs.sites(self.successes.choose(rng)?, rng);
        (0..ATTEMPTS).find_map(|_| {
            let site = sites.choose(rng)?;
            if !self.valid {
                return inputs.randomly_flawed(site, rng);
            }
            let arguments =
                site.with(Draw::new(inputs, rng, Mode::Random).value(site.shape, &site.place)?);
            inputs.is_valid(&arguments).then(|| Case::valid(arguments))
        })
    }
}

impl<'a> Strategy for Cases<'a> {
    type Tree = CaseTree<'a>;
    type Value = Case;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let rng = runner.rng();
        let mutated = if !self.valid || rng.random() { self.mutated(rng) } else { None };
        let case =
            mutated.or_else(|| self.valid.then(|| self.inputs.random(rng).map(Case::valid))?);
        Ok(self.inputs.tree(case.ok_or("no draw met the schema")?))
    }
}

impl fmt::Debug for Cases<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Cases").field("valid", &self.valid).finish_non_exhaustive()
    }
}
