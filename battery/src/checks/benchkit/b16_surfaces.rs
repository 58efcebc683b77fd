use hallmark_core::Fault;
use hallmark_runner::{Concluded, Driver, Spec};
use serde_json::{Value, json};

use super::{Lab, TOOLS, Trials, VENDOR_TOOLS, audit, spec, token};
use crate::checks::product::due::refusal;
use crate::checks::product::rig::DATA;
use crate::checks::product::rules::SECRET_EXPOSED;
use crate::checks::product::store::file_holding;
use crate::checks::product::trials::Bench;
use crate::checks::product::{Flow, edited, surface};

pub const SPEC: Spec = spec(
    "B16",
    "surfaces and the token",
    check,
    "The vendor's five tools and the verifier's five are disjoint, and the other surface's get the same error as nonsense. Each verifier tool refuses a missing or wrong token, and the token is in no journal.",
);

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .generated((0..token().len(), "[a-z0-9]{1,4}"), |lab, (length, more)| {
            let start: String = token().chars().take(*length).collect();
            guarded(lab, &[json!(format!("{start}{more}!")), json!(start), json!(token() + more)])
        })?
        .fixed(|lab| {
            disjoint(lab).and_then(|()| {
                guarded(lab, &[json!(""), json!(token().to_uppercase()), json!(true)])
            })
        })?
        .conclude()
}

fn disjoint(lab: &mut Lab) -> Flow {
    let ((vendor, verifier), mut shape) = (TOOLS.split_at(VENDOR_TOOLS), None);
    for (server, (name, own, others)) in
        [("vendor", vendor, verifier), ("verifier", verifier, vendor)].into_iter().enumerate()
    {
        lab.rig.current = server;
        surface::is_exactly(
            &mut lab.rig,
            name,
            own,
            &[&["no_such_tool", "benchkit_checkout"], others].concat(),
            &mut shape,
        )?;
    }
    Ok(())
}

fn guarded(lab: &mut Lab, wrong_tokens: &[Value]) -> Flow {
    for (tool, arguments) in audit::working(lab)?.into_iter().skip(VENDOR_TOOLS) {
        for token in wrong_tokens.iter().cloned().map(Some).chain([None]) {
            lab.quietly(|lab| {
                lab.call_as_given(
                    tool,
                    &edited(&arguments, "/verifier_token", token),
                    &Err(refusal("VERIFIER_TOKEN_REQUIRED")),
                )
                .map(drop)
            })?;
        }
        lab.succeeds(tool, &arguments)?;
    }
    match file_holding(&lab.rig.path(DATA), &[token().into()], &[])? {
        Some(file) => Err(Fault::new(&SECRET_EXPOSED, format!("the token is in {file}")).into()),
        None => Ok(()),
    }
}
