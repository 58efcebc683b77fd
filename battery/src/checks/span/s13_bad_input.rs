use super::calls::Call;
use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "S13",
    "bad input",
    check,
    "An argument of any tool that is missing, unknown, mistyped, too large, out of range or a time without an offset gets a named refusal, and changes nothing; so does an unknown node. Odd envelopes get -32602, -32600 or a refusal. Integers spelt `\"5\"` or `5.0` are accepted.",
);

/// A call with one flaw: at this pointer, this value or none.
type Flaw<'a> = (&'a Call, String, Option<Value>);

fn check(driver: &mut Driver) -> Concluded {
    Scenarios::new(driver)
        .generated(vec((Pick::any(), Pick::any()), 1..30), |tester, picks| {
            let calls = calls::working(tester)?;
            tester.watch_refusals()?;
            picks
                .iter()
                .filter_map(|(call, flaw)| flaw.of(&flaws(call.of(&calls)?)).cloned())
                .try_for_each(|flaw| refused(tester, flaw))
        })?
        .fixed(|tester| {
            let calls = calls::working(tester)?;
            tester.watch_refusals()?;
            let is_typed = |(_, pointer, _): &Flaw| {
                pointer.matches('/').count() == 1
                    || pointer.starts_with("/child")
                    || pointer.starts_with("/chain/links/0") && pointer.ends_with('0')
            };
            calls.iter().flat_map(flaws).filter(is_typed).try_for_each(|flaw| refused(tester, flaw))
        })?
        .fixed(odd_envelopes_and_unknown_nodes)?
        .conclude()
}

fn flaws(call @ (_, arguments): &Call) -> Vec<Flaw<'_>> {
    let mut flaws = vec![(call, "/unknown".to_owned(), Some(json!(1)))];
    for pointer in pointers(arguments) {
        let own = at(arguments, &pointer);
        let mut junk = vec![
            json!(null),
            json!(true),
            json!(5.5),
            json!(-1),
            json!([[]]),
            json!({"nested": {}}),
        ];
        junk.extend(match own {
            Value::Number(_) => vec![json!("five"), json!("5.5"), json!(1_u64 << 53), json!(1e300)],
            Value::String(time) if pointer.ends_with("/exp") => vec![
                json!(time.trim_end_matches('Z')),
                json!("2027-01-01"),
                json!("2027-02-30T00:00:00Z"),
            ],
            Value::String(_) => vec![json!(7)],
            _ => vec![json!("text")],
        });
        // A chain needs no head, and its members are judged by what they add up to.
        if pointer == "/chain/head" {
            junk.retain(|junk| !junk.is_null());
        } else if !pointer.ends_with(|last: char| last.is_ascii_digit()) {
            flaws.push((call, pointer.clone(), None));
        }
        if own.is_object() && pointer != "/chain" {
            flaws.push((call, format!("{pointer}/unknown"), Some(json!(1))));
        }
        flaws.extend(junk.into_iter().map(|junk| (call, pointer.clone(), Some(junk))));
    }
    flaws
}

fn refused(tester: &mut Tester, ((tool, arguments), pointer, junk): Flaw) -> ScenarioResult {
    let arguments = edited(arguments, &pointer, junk.clone());
    let own_codes: &[&str] = match pointer.split('/').nth(1) {
        Some("artifact") => &["ROOT_NOT_OWNER_SIGNED", "OWNER_APPROVAL_REQUIRED"],
        Some("owner_approval" | "owner_approval_ref") => {
            &["OWNER_APPROVAL_INVALID", "OWNER_APPROVAL_REQUIRED"]
        }
        Some("chain") => return is_not_verified(tester, &arguments),
        _ => &[],
    };
    // Null may be taken for absent.
    let is_absent = junk.as_ref().is_none_or(Value::is_null);
    let may_be_missing = is_absent || junk.as_ref().is_some_and(Value::is_object);
    let mut codes = Vec::from_iter(may_be_missing.then_some("INPUT_REQUIRED"));
    codes.extend(junk.is_some().then_some("INPUT_INVALID"));
    codes.extend(own_codes);
    tester.unrecorded(|tester| {
        let refusal = tester.refuses(tool, &arguments, &codes)?;
        if at(&refusal, "/code") == "INPUT_INVALID" {
            require_path(tool, &refusal, &pointer)?;
        }
        Ok(())
    })
}

/// A bad chain may be refused, or given a verdict against it.
fn is_not_verified(tester: &mut Tester, arguments: &Value) -> ScenarioResult {
    tester.unrecorded(|tester| {
        let before = tester.snapshot()?;
        let data = tester.env.data("chain_verify", arguments)?;
        if text_at(&data, "/verdict").starts_with("VERIFIED") {
            return fail(&WRONGLY_ACCEPTED, "chain_verify: a malformed chain is verified");
        }
        tester.require_unchanged("chain_verify", &before)
    })
}

fn odd_envelopes_and_unknown_nodes(tester: &mut Tester) -> ScenarioResult {
    let root = tester.root(&Terms::usual())?;
    tester.watch_refusals()?;
    let before = tester.snapshot()?;
    let odd = || [json!([]), json!({}), json!(7), json!(null)].into_iter();
    let odd_names = odd().map(|name| json!({"name": name, "arguments": {}}));
    let odd_arguments = [json!([]), json!(7), json!("text")]
        .map(|arguments| json!({"name": "subtree", "arguments": arguments}));
    for params in odd_names.chain(odd_arguments).chain([json!([]), json!(7), json!("text")]) {
        let reply = tester.env.ask(Request::new("tools/call", params))?;
        if reply.error_code().map_or(!reply.is_refusal(), |code| ![-32602, -32600].contains(&code))
        {
            return fail(&WRONG_REFUSAL, format!("a call in an odd envelope {}", reply.summary()));
        }
    }
    tester.require_unchanged("tools/call", &before)?;

    let approval = tester.approval(None);
    for op in [
        Op::Ancestry(UNKNOWN),
        Op::Subtree(UNKNOWN),
        Op::Close(UNKNOWN),
        Op::SetBudgets(UNKNOWN, budgets(1, 1, 1), approval),
        Op::Revoke(UNKNOWN, approval),
    ] {
        tester.step(op)?.is("NODE_NOT_FOUND")?;
    }
    for op in [Op::Effective(UNKNOWN), Op::Verify(UNKNOWN)] {
        tester.step(op)?.is("CHAIN_UNVERIFIED")?;
    }
    tester.cannot_spawn(UNKNOWN, "CHAIN_UNVERIFIED")?;
    tester.refuses("root_register", &json!({}), &["OWNER_APPROVAL_REQUIRED"])?;
    // The walk to the parent's root comes before the child's fields.
    for (parent, code) in [(UNKNOWN, "CHAIN_UNVERIFIED"), (root, "INPUT_REQUIRED")] {
        let arguments = json!({"parent_id": tester.id(parent), "child": {}});
        tester.refuses("spawn_check", &arguments, &[code])?;
    }
    let child = Terms::usual().child();
    let names: Vec<String> = (0..257).map(|number| number.to_string()).collect();
    for (member, large) in [
        ("/mandate/caps", json!(names)),
        ("/mandate/allow", json!(["a".repeat(257)])),
        ("/agent", json!("a".repeat(257))),
    ] {
        let child = set_at(&child.json(), member, large);
        let arguments = json!({"parent_id": tester.id(root), "child": child});
        tester.refuses("spawn_record", &arguments, &["LIMIT_EXCEEDED"])?;
    }
    let expected =
        json!({"verdict": "PASS", "comparison": super::model::comparison(&Terms::usual(), &child)});
    for depth in [json!("5"), json!(5.0)] {
        let spellings = [("/mandate/depth", depth), ("/budgets/max_subtree", json!("40"))];
        let arguments =
            json!({"parent_id": tester.id(root), "child": with(&child.json(), &spellings)});
        tester.gives("spawn_check", &arguments, expected.clone())?;
    }
    Ok(())
}
