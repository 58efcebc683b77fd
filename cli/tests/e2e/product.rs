//! One run of a product's battery, which its tests share. The card stays in `target/tmp`.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::bench::{Bench, Ran, repository};

pub struct Certified {
    pub ran: Ran,
    product: &'static str,
    /// The card's name.
    name: &'static str,
}

/// A test for each check on the card in `RUN`, and their ids as `NAMED`.
macro_rules! checks {
    ($($test:ident $id:literal,)*) => {
        $(#[test] fn $test() { RUN.passes($id); })*
        const NAMED: &[&str] = &[$($id),*];
    };
}
pub(crate) use checks;

fn ids(card: &Value) -> Vec<&str> {
    card["checks"].as_array().unwrap().iter().map(|check| check["id"].as_str().unwrap()).collect()
}

impl Certified {
    pub fn run(product: &'static str, options: &str) -> Self {
        Self::run_as(product, product, options)
    }

    pub fn run_as(name: &'static str, product: &'static str, options: &str) -> Self {
        let bench = Bench::new();
        let run = Self {
            ran: bench.line(&format!("certify {product} --out card.json --seed 1 {options}")),
            product,
            name,
        };
        std::fs::copy(bench.path("card.json"), run.kept()).unwrap();
        run
    }

    pub fn kept(&self) -> PathBuf {
        PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("{}.json", self.name))
    }

    /// On generated scenarios too.
    pub fn passes(&self, id: &str) {
        let check = self.ran.check(id);
        let generated = check["evidence"]
            .as_str()
            .unwrap()
            .split_once(" generated")
            .and_then(|(count, _)| count.parse::<u32>().ok());
        assert!(check["verdict"] == "pass" && generated > Some(0), "{check:#}");
    }

    /// `named` are the product's checks, and `summary` is what `verify` must say.
    pub fn is_strict_and_sealed(
        &self,
        named: &[&str],
        not_applicable: &[&str],
        summary: [&str; 2],
    ) {
        let ran = &self.ran;
        assert!(
            ran.code == 0 && ran.findings().is_empty() && ran.ids_with("na") == not_applicable,
            "{}",
            ran.stdout
        );
        let options = &ran.card["open"]["options"];
        assert_eq!((&options["strict"], &options["battery"]), (&json!(true), &json!(self.product)));
        assert!(
            ids(&ran.card)
                .iter()
                .all(|id| id.starts_with('U') || named.contains(id) || not_applicable.contains(id))
        );
        Bench::new()
            .run(&["verify", self.kept().to_str().unwrap()])
            .exits(0)
            .says(summary[0])
            .says(summary[1]);
    }

    /// It is sealed again only for a release, so it may have fewer checks than the battery now has.
    pub fn is_as_committed(&self, verdict: &str) {
        let path = repository(&format!("results/{}.json", self.product));
        Bench::new()
            .run(&["verify", path.to_str().unwrap()])
            .exits(0)
            .says(&format!("{verdict} for hallmark-{}", self.product));
    }
}
