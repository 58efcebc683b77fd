use super::prelude::*;
use super::{audit, spec};
use crate::checks::product::store::file_holding;

pub const SPEC: CheckSpec = spec(
    "B16",
    "surfaces and the token",
    check,
    "The vendor's five tools and the verifier's five are disjoint, and the other surface's get the same error as nonsense. Each verifier tool refuses a missing or wrong token, and the token is in no journal.",
);

fn check(driver: &mut Driver) -> Concluded {
    Scenarios::new(driver)
        .generated((0..token().len(), "[a-z0-9]{1,4}"), |tester, (length, more)| {
            let start: String = token().chars().take(*length).collect();
            guarded(
                tester,
                &[json!(format!("{start}{more}!")), json!(start), json!(token() + more)],
            )
        })?
        .fixed(|tester| {
            disjoint(tester).and_then(|()| {
                guarded(tester, &[json!(""), json!(token().to_uppercase()), json!(true)])
            })
        })?
        .conclude()
}

fn disjoint(tester: &mut Tester) -> ScenarioResult {
    let ((vendor, verifier), mut shape) = (TOOLS.split_at(VENDOR_TOOLS), None);
    for (server, (name, own, others)) in
        [("vendor", vendor, verifier), ("verifier", verifier, vendor)].into_iter().enumerate()
    {
        tester.env.current = server;
        surface::is_exactly(
            &mut tester.env,
            name,
            own,
            &[&["no_such_tool", "benchkit_checkout"], others].concat(),
            &mut shape,
        )?;
    }
    Ok(())
}

fn guarded(tester: &mut Tester, wrong_tokens: &[Value]) -> ScenarioResult {
    for (tool, arguments) in audit::working(tester)?.into_iter().skip(VENDOR_TOOLS) {
        for token in wrong_tokens.iter().cloned().map(Some).chain([None]) {
            tester.unrecorded(|tester| {
                tester
                    .call_as_given(
                        tool,
                        &edited(&arguments, "/verifier_token", token),
                        &Err(refusal("VERIFIER_TOKEN_REQUIRED")),
                    )
                    .map(drop)
            })?;
        }
        tester.succeeds(tool, &arguments)?;
    }
    match file_holding(&tester.env.path(DATA), &[token().into()], &[])? {
        Some(file) => fail(&SECRET_EXPOSED, format!("the token is in {file}")),
        None => Ok(()),
    }
}
