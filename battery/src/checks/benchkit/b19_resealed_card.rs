use hallmark_client::Halt;
use hallmark_core::Error;
use hallmark_evidence::PrivateKey;
use hallmark_runner::{Concluded, Driver, Finished, Spec, certify};
use hallmark_scorecard::CardError;
use proptest::sample::select;
use serde_json::{Value, json};

use super::forging::resealed;
use super::lab::{Card, wrong};
use super::oracle::{population, text};
use super::{DEFECTS, Lab, Trials, spec};
use crate::checks::product::due::difference;
use crate::checks::product::trials::Bench;
use crate::checks::product::{Flow, Stop, at, edited, items};
use crate::checks::universal;

pub const SPEC: Spec = spec(
    "B19",
    "re-sealed cards",
    check,
    "A card of the U battery whose failing check is left out, unhooked or relabelled, and which the vendor then seals again, is `DIVERGENT` and names that check. A false hook gains `UNVERIFIABLE` at most. The card as it was verifies.",
);

#[derive(Clone, Copy, Debug, PartialEq)]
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

const DOCTORINGS: [Doctoring; 8] = [
    Doctoring::Relabelled,
    Doctoring::LeftOut,
    Doctoring::Unhooked,
    Doctoring::NotApplicable,
    Doctoring::OtherSeed,
    Doctoring::CalledFlaky,
    Doctoring::OtherRevision,
    Doctoring::None,
];

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .generated((select(&DEFECTS), select(&DOCTORINGS)), |lab, (defect, doctoring)| {
            is_caught(lab, defect, &[*doctoring])
        })?
        .fixed(|lab| is_caught(lab, "stdout-noise", &DOCTORINGS))?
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

fn is_caught(lab: &mut Lab, defect: &str, doctorings: &[Doctoring]) -> Flow {
    let mut options = lab.fixture(defect)?;
    (options.test.cases, options.test.seed) = (1, Some(1));
    let seal =
        |run: Finished| Ok(run.draft.seal(&PrivateKey::generate().map_err(CardError::from)?)?);
    let honest: Value = match certify(&options, &universal::suite()).and_then(seal) {
        Ok(card) => card.parse().unwrap_or_default(),
        Err(Error::Cancelled) => return Err(Stop::Halt(Halt::Cancelled)),
        Err(cause) => {
            return Err(Stop::Unstaged(format!("the fixture server was not certified: {cause}")));
        }
    };
    let failing: Vec<&str> = items(&honest, "/checks")
        .iter()
        .filter(|check| at(check, "/verdict") == "fail")
        .map(|check| text(check, "/id"))
        .collect();
    let [failing] = failing[..] else {
        return Err(Stop::Unstaged(format!("the fixture server with {defect} fails {failing:?}")));
    };
    for &doctoring in doctorings {
        let each = |check: &Value| {
            if text(check, "/id") == failing {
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
        let due = match doctoring {
            Doctoring::None => json!({"verdict": "VERIFIED_SAMPLE"}),
            Doctoring::CalledFlaky | Doctoring::OtherRevision => {
                json!({"verdict": "UNVERIFIABLE", "unverifiable_check_ids": [failing]})
            }
            _ => json!({"verdict": "DIVERGENT", "mismatched_check_ids": [failing]}),
        };
        lab.quietly(|lab| {
            lab.rig.remark(&format!("the card's {failing} is doctored: {doctoring:?}"));
            let all = population(&card.json).len();
            let drawn =
                lab.succeeds("spotcheck_request", &card.request_with("/sample_size", all))?;
            wrong(difference(&due, &lab.run(&card, &drawn, all)?, "receipt"))
        })?;
    }
    Ok(())
}
