use super::audit;
use super::prelude::*;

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
            disjoint(tester)?;
            guarded(tester, &[json!(""), json!(token().to_uppercase()), json!(true)])
        })?
        .conclude()
}

fn disjoint(tester: &mut Tester) -> ScenarioResult {
    let ((vendor, verifier), mut shape) = (TOOLS.split_at(VENDOR_TOOLS), None);
    let surfaces = [("vendor", vendor, verifier), ("verifier", verifier, vendor)];
    for (server, (name, own, others)) in surfaces.into_iter().enumerate() {
        tester.env.current = server;
        let absent = [&["no_such_tool", "benchkit_checkout"], others].concat();
        surface::is_exactly(&mut tester.env, name, own, &absent, &mut shape)?;
    }
    Ok(())
}

fn guarded(tester: &mut Tester, wrong_tokens: &[Value]) -> ScenarioResult {
    let expected = Err(refusal("VERIFIER_TOKEN_REQUIRED"));
    for (tool, arguments) in audit::working(tester)?.into_iter().skip(VENDOR_TOOLS) {
        for token in wrong_tokens.iter().cloned().map(Some).chain([None]) {
            let arguments = edited(&arguments, "/verifier_token", token);
            tester.unrecorded(|tester| tester.call_as_given(tool, &arguments, &expected))?;
        }
        tester.succeeds(tool, &arguments)?;
    }
    let file = store::file_holding(&tester.env.path(DATA), &[token().into()], &[])?;
    fail_on(&SECRET_EXPOSED, file.map(|file| format!("the token is in {file}")))
}
