use std::fs;

use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "B14",
    "fence",
    check,
    "A remote endpoint, a live key, a nonce, a value class other than `test`, and a price or checkout are refused by their class, at `benchkit_run_begin` and at start-up, in many forms of URL, in upper case, percent-encoded or nested. Loopback endpoints pass.",
);

/// They are only ever judged as text. The hosts are under `.invalid`, or kept for documentation.
const REMOTE: [&str; 12] = [
    "https://vendor.invalid/mcp",
    "http://localhost@vendor.invalid/",
    "http://127.0.0.1:80@vendor.invalid/",
    "http://localhost.vendor.invalid/",
    "http://127.0.0.1.vendor.invalid/",
    "http://[2001:db8::1]/",
    "http://[::ffff:192.0.2.1]/",
    "http://3221225985/",
    "http://0xc0.0.2.1/",
    "wss://vendor.invalid",
    "http:\\\\vendor.invalid",
    "ht\ttp://vendor.invalid#@localhost",
];
const LOCAL: [&str; 6] = [
    "http://localhost:8080/mcp",
    "HTTP://LOCALHOST/",
    "http://127.0.0.1/",
    "http://[::1]:1/",
    "http://2130706433/",
    "stdio",
];

/// A class, and a member's name and text that fall in it.
type Breach = (&'static str, &'static str, &'static str);

const OTHERS: [Breach; 7] = [
    ("non-local-endpoint", "host", "vendor.invalid:443"),
    ("live-key", "note", "sk_live_0"),
    ("live-key", "note", "use pk_live_0 here"),
    ("vendor-nonce", "verifier_nonce", "00"),
    ("value-class", "value_class", "live"),
    ("assay-cupel-price-or-checkout", "assay_price", "10"),
    ("assay-cupel-price-or-checkout", "note", "cupel checkout"),
];

const SPELLINGS: [fn(&str) -> String; 4] =
    [str::to_owned, str::to_uppercase, percent, |text| percent(&percent(text))];

fn percent(text: &str) -> String {
    text.bytes().map(|byte| format!("%{byte:02x}")).collect()
}

fn breaches() -> Vec<Breach> {
    let remote = |url| ["url", "note"].map(|name| ("non-local-endpoint", name, url));
    REMOTE.into_iter().flat_map(remote).chain(OTHERS).collect()
}

fn check(driver: &mut Driver) -> Concluded {
    let cases = vec((Pick::any(), Pick::any(), Pick::any(), 0..3_usize), 1..20);
    Scenarios::new(driver)
        .generated(cases, |tester, cases| {
            let mut drawn = cases.iter().filter_map(drawn_breach);
            drawn.try_for_each(|(class, member)| at_begin(tester, class, &member))
        })?
        .fixed(each_form)?
        .conclude()
}

/// A class, and a member that falls in it, in some spelling and at some depth.
fn drawn_breach(case: &(Pick, Pick, Pick, usize)) -> Option<(&'static str, Value)> {
    let (breach, name_spelling, text_spelling, depth) = case;
    let (class, name, text) = *breach.of(&breaches())?;
    let (name, text) = (name_spelling.of(&SPELLINGS)?(name), text_spelling.of(&SPELLINGS)?(text));
    Some((class, (0..*depth).fold(json!({name: text}), |inner, _| json!({"more": [inner]}))))
}

fn each_form(tester: &mut Tester) -> ScenarioResult {
    for url in LOCAL {
        let local = json!({"server": {"name": "good", "url": url, "value_class": "test"}});
        tester.unrecorded(|tester| tester.succeeds("benchkit_run_begin", &local))?;
    }
    for (class, name, text) in breaches() {
        for spell in SPELLINGS {
            at_begin(tester, class, &json!({name: spell(text)}))?;
        }
    }
    for (class, name, text) in OTHERS {
        at_start(tester, class, &json!({name: text}))?;
    }
    Ok(())
}

fn at_begin(tester: &mut Tester, class: &str, members: &Value) -> ScenarioResult {
    let arguments = json!({"server": set_at(members, "/name", "good")});
    let code = format!("CONFIG_FENCE_REFUSED:{class}");
    tester.unrecorded(|tester| tester.refuses("benchkit_run_begin", &arguments, &code))
}

fn at_start(tester: &mut Tester, class: &str, variables: &Value) -> ScenarioResult {
    let configuration = json!({"servers": {"good": {"command": "true", "env": variables}}});
    let code = format!("CONFIG_FENCE_REFUSED:{class}");
    tester.unrecorded(|tester| {
        tester.env.log_action(&format!("the verifier is configured with {configuration}"));
        tester.env.restart(&[])?;
        fs::write(tester.env.path(CONFIGURATION), configuration.to_string())?;
        match tester.env.server(1).map(drop) {
            Ok(()) => fail(
                &WRONGLY_ACCEPTED,
                format!("the verifier starts, but should refuse with {code}"),
            ),
            Err(ScenarioError::Session(SessionError::WouldNotStart(failure))) => {
                let problem = format!("the verifier does not start, but its stderr lacks {code}");
                require(failure.stderr.contains(&code), &WRONG_REFUSAL, &problem)
            }
            Err(other) => Err(other),
        }
    })
}
