//! Benchkit's parts of the U checks: working calls, U7 and U4.

use std::fs;

use hallmark_core::Fault;
use hallmark_runner::{Concluded, Conclusion, Driver, Examples};
use serde_json::{Value, json};

use super::lab::{Lab, SURFACES, recording, result_hash};
use super::life::{self, Nonce, Op};
use super::sheet::{Item, Kind, Sheet};
use super::{TOOLS, Trials, VENDOR_TOOLS, token};
use crate::checks::product::due::difference;
use crate::checks::product::rig::{DATA, Rig};
use crate::checks::product::rules::{JOURNAL_INCOMPLETE, JOURNAL_RULES, SECRET_EXPOSED};
use crate::checks::product::trials::Bench;
use crate::checks::product::{Flow, Stop, at, edited, only, store};

/// A call of each tool, without the token. Each succeeds whichever of the others went before it.
pub fn working(lab: &mut Lab) -> Flow<Vec<(&'static str, Value)>> {
    let (sheet, item) = (Sheet::passing(2), Item::product(9, 9, false, Kind::Honest));
    let ((open, _), (to_seal, _), (card, receipt)) =
        (lab.record(&sheet)?, lab.record(&Sheet::passing(1))?, lab.through(&sheet)?);
    let unrun = lab.succeeds("spotcheck_request", &card.request())?;
    let arguments = [
        json!({"server": {"name": "good", "version": "1"}}),
        recording(&open, &item, &result_hash(&item.expected)),
        json!({"scorecard_id": to_seal}),
        json!({"scorecard_id": card.id}),
        json!({"scorecard_id": card.id, "receipts": [receipt]}),
        card.request(),
        json!({"sample_manifest_id": at(&unrun, "/sample_manifest_id")}),
        json!({"sample_manifest_id": at(&receipt, "/manifest/sample_manifest_id")}),
        json!({"receipt": receipt, "scorecard": card.json}),
        json!({}),
    ];
    Ok(TOOLS.into_iter().zip(arguments).collect())
}

pub fn set_up(rig: Rig) -> Flow<Examples> {
    let mut lab = Lab::on(rig);
    let calls = working(&mut lab)?.into_iter().enumerate();
    lab.rig.stop()?;
    Ok(calls
        .map(|(index, (tool, arguments))| {
            (
                tool.to_owned(),
                edited(
                    &arguments,
                    "/verifier_token",
                    (index >= VENDOR_TOOLS).then(|| token().into()),
                ),
            )
        })
        .collect())
}

pub fn completeness(driver: &mut Driver) -> Concluded {
    let every_kind = vec![
        Op::Seal(0),
        Op::Begin,
        Op::Record(0, 0, Kind::Fabricated, None),
        Op::Seal(0),
        Op::Request(0, Nonce::None),
        Op::Run(0),
        Op::Run(0),
        Op::Export(0, true),
    ];
    let audited = |lab: &mut Lab, ops: &Vec<Op>| {
        only(
            &JOURNAL_RULES,
            ops.iter().try_for_each(|op| lab.play(op)).and_then(|()| recompute(lab)),
        )
    };
    Trials::new(driver)
        .fixed(|lab| audited(lab, &every_kind))?
        .generated(life::walks(), audited)?
        .conclude()
}

fn recompute(lab: &mut Lab) -> Flow {
    lab.succeeds("anomaly_queue_read", &json!({}))?;
    let ([vendors, verifiers], mut receipts) = (lab.life.ledgers.clone(), Vec::new());
    let mut flaw = None;
    for (surface, kinds) in
        SURFACES.into_iter().zip([vendors, [vec!["seed_committed"], verifiers].concat()])
    {
        let [ledger, own] = lab.store(surface).ok_or(Stop::NoJournal)?.chains()?;
        let kinds: Value =
            kinds.iter().map(|kind| json!({"type": "benchkit.ledger/1", "kind": kind})).collect();
        flaw = flaw.or(difference(&kinds, &ledger.into(), &format!("the {surface}'s ledger")));
        receipts.extend(own.iter().map(|receipt| {
            (at(receipt, "/receipt_id").clone(), at(receipt, "/refusal/code").clone())
        }));
    }
    let is_whole = receipts.len() == lab.rig.refusals.len()
        && lab.rig.refusals.iter().all(|refusal| receipts.contains(refusal));
    let flaw = flaw.or((!is_whole).then(|| "the receipts are not one for each refusal".to_owned()));
    flaw.map_or(Ok(()), |flaw| Err(Fault::new(&JOURNAL_INCOMPLETE, flaw).into()))
}

pub fn keys_stay_private(driver: &mut Driver) -> Concluded {
    Ok(match Trials::new(driver).fixed(|lab| only(&[&SECRET_EXPOSED], search(lab)))?.conclude()? {
        Conclusion::Ran(_) => Conclusion::Ran("the private keys, the verifier's seed and its token searched for in both journals' files and in an answer of each tool".into()),
        other => other,
    })
}

fn search(lab: &mut Lab) -> Flow {
    for (tool, arguments) in working(lab)? {
        lab.succeeds(tool, &arguments)?;
        lab.refuses(tool, &edited(&arguments, "/unknown", Some(json!(true))), "INPUT_INVALID")?;
    }
    lab.store("verifier").ok_or(Stop::NoJournal)?;
    let seed = fs::read_to_string(lab.rig.path(DATA).join("verifier/seed"))?;
    store::keys_are_private(&mut lab.rig, &SURFACES, vec![seed.trim().into(), token().into()])
}
