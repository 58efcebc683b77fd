//! A well-sealed card from someone who wants the verifier's machine to do something.

use std::fs;

use hallmark_benchkit::{Check, CheckVerdict, Declared, Determinism, Draft, Hook};
use hallmark_evidence::Digest;
use serde_json::json;

use super::parties::{FIXTURE, Spotcheck, Vendor, again, named};
use crate::bench::{Bench, HALLMARK, names_in};

/// The fixture server, with all that it is sent kept beside the working directory. That takes
/// `--no-sandbox`, under which the tool policy is also all that guards the verifier.
const TAPPED: [&str; 4] = ["sh", "-c", r#"tee -a ../sent | "$0" serve fixture"#, HALLMARK];

fn calls_of(spot: &Spotcheck, tool: &str) -> usize {
    let sent = fs::read(spot.bench.outside("sent")).unwrap();
    String::from_utf8_lossy(&sent).matches(&format!(r#""name":"{tool}""#)).count()
}

fn call(id: &str, tool: &str) -> Check {
    let arguments = json!({"note": "planted"});
    let declared = Declared {
        invocation_hash: Digest::of(&json!({"tool": tool, "arguments": arguments})).unwrap(),
        input_hash: Digest::of(&arguments).unwrap(),
        expected_output_hash: Digest::ZERO,
        observed_output_hash: Digest::ZERO,
        env_fingerprint: None,
    };
    let hook = Hook::Call {
        tool: tool.into(),
        arguments: arguments.to_string(),
        determinism_class: Determinism::Deterministic,
        secrets: vec![],
    };
    Check {
        calls: None,
        contacts: Vec::new(),
        id: id.into(),
        name: id.into(),
        verdict: CheckVerdict::Pass,
        evidence: String::new(),
        findings: vec![],
        hook: Some(hook),
        declared: Some(declared),
    }
}

#[test]
fn its_policy_does_not_widen_the_verifiers() {
    let vendor = Vendor::certifies("--no-sandbox --cases 1 --allow-tool *", &TAPPED);
    let spot = Spotcheck::of(&vendor.card, "--no-sandbox --sample all --deny-tool echo", &TAPPED);
    let unverifiable = spot.is("UNVERIFIABLE");
    assert!(
        ["U13:remember", "U13:echo", "U9"]
            .iter()
            .all(|id| unverifiable.contains(&(*id).to_owned())),
        "{unverifiable:?}"
    );
    assert!(
        calls_of(&spot, "remember") + calls_of(&spot, "echo") == 0 && calls_of(&spot, "add") > 0
    );
    let spot =
        Spotcheck::of(&vendor.card, "--no-sandbox --sample all --allow-tool remember", &TAPPED);
    assert!(spot.is("VERIFIED_SAMPLE").is_empty() && calls_of(&spot, "remember") > 0);
}

#[test]
fn its_own_hooks_reach_no_tool_outside_that_policy() {
    let vendor = Vendor::certifies("--no-sandbox --cases 0 --allow-tool *", &FIXTURE);
    let hooks =
        || vec![call("writes", "remember"), call("unlisted", "wipe"), call("denied", "echo")];
    let beside_the_batterys = vendor.doctored(|draft| draft.checks.extend(hooks()));
    let alone = vendor.doctored(|draft| {
        (draft.checks, draft.open.options.battery) = (hooks(), Some("declared".into()))
    });
    for card in [beside_the_batterys, alone] {
        let spot = Spotcheck::of(&card, "--no-sandbox --deny-tool echo --sample all", &TAPPED);
        let unverifiable = spot.is("UNVERIFIABLE");
        assert!(hooks().iter().all(|check| unverifiable.contains(&check.id)), "{unverifiable:?}");
        assert_eq!(["remember", "wipe", "echo"].map(|tool| calls_of(&spot, tool)), [0; 3]);
    }
}

#[test]
fn its_text_is_never_run_opened_or_let_loose_on_the_terminal() {
    let (vendor, trap) = (Vendor::certifies("--cases 0 --only U2", &FIXTURE), Bench::new());
    // Whoever opened this would wait for good.
    trap.outside_program(&["mkfifo", "fifo"]).exits(0);
    let plants: [fn(&mut Draft, String); 8] = [
        |draft, text| draft.open.server.name = text,
        |draft, text| draft.open.options.env = vec![text, "PATH=/nowhere".into()],
        |draft, text| draft.open.options.protocol = Some(text),
        |draft, text| draft.open.options.only = vec![text],
        |draft, text| draft.open.options.allow_tools = vec![text],
        |draft, text| draft.open.options.battery = Some(text),
        |draft, text| draft.checks.push(call(&text, &text)),
        |draft, text| {
            if let Some(Hook::Battery { secrets, .. }) = &mut named(draft, "U2").hook {
                secrets.push(text);
            }
        },
    ];
    let (fifo, ran) =
        (trap.path("fifo").display().to_string(), trap.path("ran").display().to_string());
    for text in [fifo, format!("\u{1b}[2J'; touch {ran}; $(touch {ran})")] {
        for plant in plants {
            let spot =
                Spotcheck::of(&vendor.doctored(|draft| plant(draft, text.clone())), "", &FIXTURE);
            assert!(!(spot.ran.stdout + &spot.ran.stderr).contains('\u{1b}') && spot.ran.code <= 3);
            assert!(names_in(&spot.bench.path("")).iter().all(|name| name.ends_with(".json")));
        }
    }
    assert_eq!(names_in(&trap.path("")), ["fifo"]);
}

#[test]
fn it_cannot_ask_for_work_without_bound() {
    let vendor = Vendor::certifies("--no-sandbox --cases 0", &FIXTURE);
    let greedy: [fn(&mut Draft); 3] = [
        |draft| draft.open.options.cases = 1_001,
        |draft| draft.open.options.deny_tools = vec!["a".repeat(257)],
        |draft| draft.open.options.allow_tools = vec!["*".into(); 257],
    ];
    for doctor in greedy {
        let spot = Spotcheck::of(&vendor.doctored(doctor), "--no-sandbox", &TAPPED);
        assert!(
            spot.is("UNVERIFIABLE").contains(&"options".to_owned()) && calls_of(&spot, "add") == 0
        );
    }
    // A hook's own count is held against the card, and is not what is run.
    let card = vendor.doctored(|draft| {
        draft.open.options.timeout_ms = u64::from(u32::MAX);
        if let Some(Hook::Battery { cases, .. }) = &mut named(draft, "U13:add").hook {
            *cases = u32::MAX;
        }
    });
    let spot = Spotcheck::of(&card, "--no-sandbox --sample all", &TAPPED);
    assert!(spot.is("DIVERGENT") == ["U13:add"] && calls_of(&spot, "add") < 1_000);
}

#[test]
fn a_card_past_a_limit_is_refused_before_a_server_starts() {
    let vendor = Vendor::certifies("--no-sandbox --cases 0", &FIXTURE);
    let oversized: [fn(&mut Draft); 3] = [
        |draft| {
            draft.checks = (0..4_097)
                .map(|number| Check { hook: None, ..call(&format!("c{number}"), "add") })
                .collect()
        },
        |draft| draft.checks.push(call(&"c".repeat(321), "add")),
        |draft| draft.checks.push(call("c", &"t".repeat(3 << 19))),
    ];
    for doctor in oversized {
        let spot = Spotcheck::of(&vendor.doctored(doctor), "--no-sandbox", &TAPPED);
        assert!(!spot.bench.outside("sent").exists());
        spot.ran.exits(2).says("LIMIT_EXCEEDED");
    }
    // It is sparse, and reading it through would take minutes.
    let bench = Bench::new();
    fs::File::create(bench.path("card.json")).unwrap().set_len(1 << 40).unwrap();
    let output = bench.command(&["spotcheck", "card.json", "fixture"]).output().unwrap();
    assert!(
        output.status.code() == Some(2)
            && String::from_utf8_lossy(&output.stderr).contains("limit")
    );
    fs::remove_file(bench.path("card.json")).unwrap();
    again(&bench, "", &FIXTURE).exits(2).says("card.json");
}
