use hallmark_core::Error;
use hallmark_evidence::PrivateKey;
use hallmark_runner::{Finished, certify};
use hallmark_scorecard::CardError;

use super::forging::resealed;
use super::prelude::*;
use super::{DEFECTS, spec};
use crate::checks::universal;

pub const SPEC: CheckSpec = spec(
    "B19",
    "re-sealed cards",
    check,
    "A card of the U battery whose failing check is left out, unhooked or relabelled, and which the vendor then seals again, is `DIVERGENT` and names that check. A false hook gains `UNVERIFIABLE` at most. The card as it was verifies.",
);

#[derive(Clone, Copy, Debug, PartialEq, VariantArray)]
enum Doctoring {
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
    Scenarios::new(driver)
        .generated(
            (select(&DEFECTS), select(Doctoring::VARIANTS)),
            |tester, (defect, doctoring)| is_caught(tester, defect, &[*doctoring]),
        )?
        .fixed(|tester| is_caught(tester, "stdout-noise", Doctoring::VARIANTS))?
        .conclude()
}

fn doctored(check: &Value, doctoring: Doctoring) -> Option<Value> {
    let passing =
        edited(&edited(check, "/findings", Some(json!([]))), "/verdict", Some(json!("pass")));
    let but = |pointer, value: Value| Some(edited(&passing, pointer, Some(value)));
    match doctoring {
        Doctoring::Relabelled => Some(passing),
        Doctoring::LeftOut => None,
        Doctoring::Unhooked => but("/hook", Value::Null),
        Doctoring::NotApplicable => but("/verdict", json!("na")),
        Doctoring::OtherSeed => Some(edited(check, "/hook/seed", Some(json!(1)))),
        Doctoring::CalledFlaky => but("/hook/determinism_class", json!("non-deterministic")),
        Doctoring::OtherRevision => but("/hook/check_revision", json!(999)),
        Doctoring::None => Some(check.clone()),
    }
}

fn is_caught(tester: &mut Tester, defect: &str, doctorings: &[Doctoring]) -> ScenarioResult {
    let mut options = tester.fixture(defect)?;
    (options.test.cases, options.test.seed) = (1, Some(1));
    let seal =
        |run: Finished| Ok(run.draft.seal(&PrivateKey::generate().map_err(CardError::from)?)?);
    let honest: Value = match certify(&options, &universal::suite()).and_then(seal) {
        Ok(card) => card.parse().unwrap_or_default(),
        Err(Error::Cancelled) => return Err(ScenarioError::Session(SessionError::Cancelled)),
        Err(cause) => {
            return Err(ScenarioError::CannotSetUp(format!(
                "the fixture server was not certified: {cause}"
            )));
        }
    };
    let failing: Vec<&str> = items(&honest, "/checks")
        .iter()
        .filter(|check| at(check, "/verdict") == "fail")
        .map(|check| text_at(check, "/id"))
        .collect();
    let [failing] = failing[..] else {
        return Err(ScenarioError::CannotSetUp(format!(
            "the fixture server with {defect} fails {failing:?}"
        )));
    };
    for &doctoring in doctorings {
        let each = |check: &Value| {
            if text_at(check, "/id") == failing {
                doctored(check, doctoring)
            } else {
                Some(check.clone())
            }
        };
        let card = Card {
            id: Value::Null,
            json: resealed(
                &honest,
                &items(&honest, "/checks").iter().filter_map(each).collect::<Vec<_>>(),
            ),
            server: defect.to_owned(),
        };
        let expected = match doctoring {
            Doctoring::None => json!({"verdict": "VERIFIED_SAMPLE"}),
            Doctoring::CalledFlaky | Doctoring::OtherRevision => {
                json!({"verdict": "UNVERIFIABLE", "unverifiable_check_ids": [failing]})
            }
            _ => json!({"verdict": "DIVERGENT", "mismatched_check_ids": [failing]}),
        };
        tester.unrecorded(|tester| {
            tester.env.log_action(&format!("the card's {failing} is doctored: {doctoring:?}"));
            let all = population(&card.json).len();
            let drawn =
                tester.succeeds("spotcheck_request", &card.request_with("/sample_size", all))?;
            wrong(difference(&expected, &tester.run(&card, &drawn, all)?, "receipt"))
        })?;
    }
    Ok(())
}
