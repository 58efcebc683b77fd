use super::calls::Call;
use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "S17",
    "key material",
    check,
    "Genuine roots, approvals and chains pass the key-material detector, whatever their hashes. A private key or token in any argument is refused, is not repeated in the answer, and is in no file of the data directory.",
);

const KINDS: usize = 4;

fn check(driver: &mut Driver) -> Concluded {
    let plantings = vec((Pick::any(), Pick::any(), 0..KINDS), 1..12);
    let cases = (Terms::any(), 0..1_000_000_u32, plantings);
    Scenarios::new(driver)
        .generated(cases, |tester, (terms, salt, plantings)| {
            tester.unrecorded(|tester| genuine(tester, terms, *salt))?;
            let calls = calls::working(tester)?;
            for (call, place, kind) in plantings {
                let Some(call) = call.of(&calls) else { continue };
                let place = place.of(&places(call)).cloned().unwrap_or_default();
                planted(tester, call, &place, *kind, *salt)?;
            }
            Ok(())
        })?
        .fixed(|tester| {
            genuine(tester, &Terms::usual(), 0)?;
            for call in calls::working(tester)? {
                places(&call).iter().enumerate().try_for_each(|(index, place)| {
                    planted(tester, &call, place, index % KINDS, 0)
                })?;
            }
            Ok(())
        })?
        .conclude()
}

fn genuine(tester: &mut Tester, terms: &Terms, salt: u32) -> ScenarioResult {
    let root =
        tester.register(&Root { number: salt + 1, is_bound: true, ..Root::of(terms) })?.made()?;
    let (child, approval) = (tester.spawn_widest(root)?, Approval { nonce: salt, flaw: None });
    for op in [
        Op::Present(child),
        Op::SetBudgets(child, budgets(1, 2, 3), approval),
        Op::Revoke(child, approval),
    ] {
        tester.step(op)?.made()?;
    }
    tester.watch_refusals()
}

/// Every string of the call, be it a hash or a signature, and a member that the tool does not know.
fn places((_, arguments): &Call) -> Vec<String> {
    let strings =
        pointers(arguments).into_iter().filter(|pointer| at(arguments, pointer).is_string());
    strings.chain(["/note".to_owned()]).collect()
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

fn planted(
    tester: &mut Tester,
    (tool, arguments): &Call,
    place: &str,
    kind: usize,
    salt: u32,
) -> ScenarioResult {
    let (text, body) = secret(kind, salt);
    tester.unrecorded(|tester| {
        let arguments = set_at(arguments, place, text);
        let refusal = tester.refuses(tool, &arguments, &["KEY_MATERIAL_REFUSED"])?;
        let stored = store::file_holding(&tester.env.path(DATA), &[body.clone().into()], &[])?;
        let repeated = refusal.to_string().contains(&body).then(|| "its refusal".to_owned());
        if let Some(place) = stored.or(repeated) {
            return fail(&SECRET_EXPOSED, format!("a secret that {tool} was sent is in {place}"));
        }
        require_path(tool, &refusal, place)
    })
}
