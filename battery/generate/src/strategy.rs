//! The random cases, as proptest strategies.

use std::fmt;

use hallmark_evidence::Digest;
use proptest::strategy::{NewTree, Strategy};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::Value;

use crate::draw::{Draw, Mode};
use crate::{ATTEMPTS, Case, CaseTree, Inputs};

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
