use hallmark_core::Fault;
use hallmark_runner::{Concluded, Driver, Spec};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::calls::{self, Call};
use super::op::{Op, Proof, Root};
use super::plans::Pick;
use super::terms::{Terms, budgets};
use super::{Lab, Trials, spec};
use crate::checks::product::due::refusal;
use crate::checks::product::rig::DATA;
use crate::checks::product::rules::{SECRET_EXPOSED, WRONG_REFUSAL};
use crate::checks::product::signing::digest;
use crate::checks::product::store::file_holding;
use crate::checks::product::trials::Bench;
use crate::checks::product::{Flow, at, edited, pointers};

pub const SPEC: Spec = spec(
    "S17",
    "key material",
    check,
    "Genuine roots, approvals and chains pass the key-material detector, whatever their hashes. A private key or token in any argument is refused, is not repeated in the answer, and is in no file of the data directory.",
);

const KINDS: usize = 4;

fn check(driver: &mut Driver) -> Concluded {
    let plantings = prop::collection::vec((Pick::any(), Pick::any(), 0..KINDS), 1..12);
    Trials::new(driver)
        .generated((Terms::any(), 0..1_000_000_u32, plantings), |lab, (terms, salt, plantings)| {
            lab.quietly(|lab| genuine(lab, terms, *salt))?;
            let calls = calls::working(lab)?;
            plantings.iter().try_for_each(|(call, place, kind)| {
                call.of(&calls).map_or(Ok(()), |call| {
                    planted(
                        lab,
                        call,
                        place.of(&places(call)).map_or("", String::as_str),
                        *kind,
                        *salt,
                    )
                })
            })
        })?
        .fixed(|lab| {
            genuine(lab, &Terms::usual(), 0)?;
            for call in calls::working(lab)? {
                places(&call)
                    .iter()
                    .enumerate()
                    .try_for_each(|(index, place)| planted(lab, &call, place, index % KINDS, 0))?;
            }
            Ok(())
        })?
        .conclude()
}

fn genuine(lab: &mut Lab, terms: &Terms, salt: u32) -> Flow {
    let root =
        lab.register(&Root { number: salt + 1, is_bound: true, ..Root::of(terms) })?.made()?;
    let (child, proof) = (lab.heir(root)?, Proof { nonce: salt, flaw: None });
    for op in [
        Op::Present(child),
        Op::SetBudgets(child, budgets(1, 2, 3), proof),
        Op::Revoke(child, proof),
    ] {
        lab.step(op)?.made()?;
    }
    lab.scrutinise()
}

/// Every string of the call, be it a hash or a signature, and a member that the tool does not know.
fn places((_, arguments): &Call) -> Vec<String> {
    pointers(arguments)
        .into_iter()
        .filter(|pointer| at(arguments, pointer).is_string())
        .chain(["/note".to_owned()])
        .collect()
}

/// A made-up secret of a real shape, and the part of it that must be nowhere.
fn secret(kind: usize, salt: u32) -> (String, String) {
    let body = digest(&json!(salt));
    let part = |length| body.chars().take(length).collect::<String>();
    let armour = |edge| format!("-----{edge} PRIVATE KEY-----");
    let text = match kind {
        0 => format!("{}\nMC4CAQAwBQYDK2VwBCIEI{}\n{}\n", armour("BEGIN"), part(43), armour("END")),
        1 => format!("ghp_{}", part(36)),
        2 => format!("use sk_live_{} for this", part(24)),
        _ => json!({"key": format!("{}\n{body}\n", armour("BEGIN RSA"))}).to_string(),
    };
    (text, part(24))
}

fn planted(lab: &mut Lab, (tool, arguments): &Call, place: &str, kind: usize, salt: u32) -> Flow {
    let (text, body) = secret(kind, salt);
    lab.quietly(|lab| {
        let arguments = edited(arguments, place, Some(Value::from(text)));
        let refusal = lab
            .expect(tool, &arguments, &Err(refusal("KEY_MATERIAL_REFUSED")))?
            .err()
            .unwrap_or_default();
        let stored = file_holding(&lab.rig.path(DATA), &[body.clone().into()], &[])?;
        if let Some(place) =
            stored.or(refusal.to_string().contains(&body).then(|| "its refusal".to_owned()))
        {
            return Err(Fault::new(
                &SECRET_EXPOSED,
                format!("a secret that {tool} was sent is in {place}"),
            )
            .into());
        }
        let member =
            place.rsplit('/').find(|step| step.parse::<usize>().is_err()).unwrap_or_default();
        match at(&refusal, "/path").as_str().filter(|path| path.contains(member)) {
            Some(_) => Ok(()),
            None => Err(Fault::new(
                &WRONG_REFUSAL,
                format!("{tool}: the refusal's path does not name `{member}`"),
            )
            .into()),
        }
    })
}
