use hallmark_core::Error;
use hallmark_evidence::PrivateKey;
use hallmark_runner::{Finished, certify};
use hallmark_scorecard::CardError;

use super::DEFECTS;
use super::forging::resealed;
use super::prelude::*;
use crate::checks::universal;

pub const SPEC: CheckSpec = spec(
    "B19",
    "re-sealed cards",
    check,
    "Hallmark takes a card of the U checks, leaves out or relabels its failing check or removes that check's hook, and seals it again as the vendor. The result is `DIVERGENT`, and names that check. A false hook gains `UNVERIFIABLE` at most. The original card verifies.",
);

#[derive(Clone, Copy, Debug, PartialEq, VariantArray)]
enum Forgery {
    Relabelled,
    LeftOut,
    Unhooked,
    NotApplicable,
    OtherSeed,
    CalledFlaky,
    OtherRevision,
    None,
}

fn check(driver: &mut Driver) -> Concluded {
    let cases = (select(&DEFECTS), select(Forgery::VARIANTS));
    Scenarios::new(driver)
        .generated(cases, |tester, (defect, forgery)| is_caught(tester, defect, &[*forgery]))?
        .fixed(|tester| is_caught(tester, "stdout-noise", Forgery::VARIANTS))?
        .conclude()
}

fn forged(check: &Value, forgery: Forgery) -> Option<Value> {
    let passing = with(check, &[("/findings", json!([])), ("/verdict", json!("pass"))]);
    let but = |pointer, value: Value| Some(set_at(&passing, pointer, value));
    match forgery {
        Forgery::Relabelled => Some(passing),
        Forgery::LeftOut => None,
        Forgery::Unhooked => but("/hook", Value::Null),
        Forgery::NotApplicable => but("/verdict", json!("na")),
        Forgery::OtherSeed => Some(set_at(check, "/hook/seed", 1)),
        Forgery::CalledFlaky => but("/hook/determinism_class", json!("non-deterministic")),
        Forgery::OtherRevision => but("/hook/check_revision", json!(999)),
        Forgery::None => Some(check.clone()),
    }
}

fn is_caught(tester: &mut Tester, defect: &str, forgeries: &[Forgery]) -> ScenarioResult {
    let mut options = tester.fixture(defect)?;
    (options.test.cases, options.test.seed) = (Some(1), Some(1));
    let seal =
        |run: Finished| Ok(run.draft.seal(&PrivateKey::generate().map_err(CardError::from)?)?);
    let honest: Value = match certify(&options, &universal::suite()).and_then(seal) {
        Ok(card) => card.parse().unwrap_or_default(),
        Err(Error::Cancelled) => return Err(ScenarioError::Session(SessionError::Cancelled)),
        Err(cause) => {
            return cannot_set_up(format!("the fixture server was not certified: {cause}"));
        }
    };
    let checks = items(&honest, "/checks");
    let failing = checks.iter().filter(|check| at(check, "/verdict") == "fail");
    let failing: Vec<&str> = failing.map(|check| text_at(check, "/id")).collect();
    let [failing] = failing[..] else {
        return cannot_set_up(format!("the fixture server with {defect} fails {failing:?}"));
    };
    for &forgery in forgeries {
        let each = |check: &Value| {
            let is_the_failing = text_at(check, "/id") == failing;
            if is_the_failing { forged(check, forgery) } else { Some(check.clone()) }
        };
        let json = resealed(&honest, &Vec::from_iter(checks.iter().filter_map(each)));
        let card = Card { id: Value::Null, json, server: defect.to_owned() };
        let expected = match forgery {
            Forgery::None => json!({"verdict": "VERIFIED_SAMPLE"}),
            Forgery::CalledFlaky | Forgery::OtherRevision => {
                json!({"verdict": "UNVERIFIABLE", "unverifiable_check_ids": [failing]})
            }
            _ => json!({"verdict": "DIVERGENT", "mismatched_check_ids": [failing]}),
        };
        tester.unrecorded(|tester| {
            tester.env.log_action(&format!("the card's {failing} is doctored: {forgery:?}"));
            let all = population(&card.json).len();
            let drawn = tester.draw(&card.request_with("/sample_size", all))?;
            require_match(&expected, &tester.run(&card, &drawn, all)?, "receipt")
        })?;
    }
    Ok(())
}
