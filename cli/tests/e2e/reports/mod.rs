//! A card in every format.

mod outside;
mod workflow;

use std::fs;

use hallmark_benchkit::{CheckVerdict, Override, Severity};
use serde_json::{Value, json};

use crate::bench::{Bench, HALLMARK, words};
use crate::benchkit::parties::{Vendor, named};

const FORMATS: [&str; 6] = ["text", "markdown", "html", "junit", "sarif", "in-toto"];

/// It would be markup or a command in each of them.
pub const HOSTILE: &str = "::error::<script>document.title='ran'</script><img src=//a.invalid/x onerror=alert(1)>\"']]></details>`` ```\n# [link](http://a.invalid) | {0} &amp; \u{1b}[2J\u{0}\u{9b}\u{202e}\u{ffff}\r##[error]";

/// Its card has a check of each verdict, and a warning. `hostile.json` is the same with [`HOSTILE`] in all its text.
pub fn vendor() -> Vendor {
    let bench = Bench::new();
    let options = words("--cases 3 --example get_item={\"item_id\":\"none\"} --allow-tool echo");
    bench
        .certify_script(&options, r#"echo banner; exec "$0" serve fixture --defect garbled-text"#)
        .exits(1);
    let vendor = Vendor::at(bench);
    let hostile = vendor.doctored(|draft| {
        let text = || HOSTILE.to_owned();
        (draft.open.server.name, draft.open.server.version, draft.bench_version) =
            (text(), text(), text());
        draft.open.options.severities =
            vec![Override { rule: text(), severity: Severity::Warning, reason: text() }];
        (draft.notes, draft.open.protocol_revisions) = (vec![text()], vec![text()]);
        for check in &mut draft.checks {
            (check.id, check.name, check.evidence, check.hook) =
                (check.id.clone() + HOSTILE, text(), text(), None);
            for finding in &mut check.findings {
                (finding.rule, finding.message, finding.subject) = (text(), text(), text());
                (finding.requests, finding.places) = (vec![text()], vec![text(); 2]);
                let optional = [
                    &mut finding.answer,
                    &mut finding.stderr,
                    &mut finding.note,
                    &mut finding.replay,
                    &mut finding.clause,
                    &mut finding.revision,
                ];
                optional.into_iter().for_each(|part| *part = Some(text()));
            }
        }
    });
    vendor.bench.write("hostile.json", hostile);
    vendor
}

#[test]
fn no_format_lets_a_cards_text_command_a_terminal_or_a_runner() {
    let Vendor { bench, .. } = vendor();
    let reports =
        FORMATS.map(|format| format!("report hostile.json --baseline card.json --format {format}"));
    for line in reports.iter().map(String::as_str).chain([
        "diff card.json hostile.json",
        "diff hostile.json card.json",
        "verify hostile.json",
    ]) {
        let shown = bench.line(line).stdout;
        let is_raw = |character: char| {
            (character.is_control() && character != '\n')
                || matches!(character, '\u{202e}' | '\u{ffff}')
        };
        assert!(shown.len() > 200 && !shown.contains(is_raw) && !shown.contains("##["), "{line}");
        assert!(!shown.lines().any(|line| line.trim_start().starts_with("::")), "{line}");
    }
    assert!(
        !bench
            .line("report hostile.json --format html")
            .says("&lt;script&gt;")
            .stdout
            .contains("<script")
    );
}

#[test]
fn an_edited_card_looks_good_in_no_format() {
    let Vendor { bench, card } = vendor();
    bench.write("edited.json", card.replace("\"FAILED\"", "\"CERTIFIED(local)\""));
    let report = |format: &str| bench.line(&format!("report edited.json --format {format}"));
    for format in ["text", "markdown", "html", "junit", "sarif"] {
        report(format)
            .exits(1)
            .says("UNVERIFIED, and claims CERTIFIED(local)")
            .says("SEAL_INVALID");
    }
    report("junit").says(r#"<failure message="SEAL_INVALID"#);
    assert!(report("in-toto").exits(2).says("no statement can be signed").stdout.is_empty());
    bench.line("key new other.pem");
    bench.line("report card.json --format in-toto --key other.pem").exits(2).says("was sealed by");
}

#[test]
fn a_summary_stays_under_a_mebibyte_and_other_definitions_than_the_hashed_are_not_sealed() {
    let vendor = vendor();
    let huge = vendor.doctored(|draft| {
        let check = named(draft, "U9");
        check.findings[0].requests = vec!["ab".repeat(2_000); 40];
        check.findings = vec![check.findings[0].clone(); 50];
        assert_eq!(check.verdict, CheckVerdict::Fail);
    });
    vendor.bench.write("huge.json", huge);
    assert!(
        vendor
            .bench
            .line("report huge.json --format markdown")
            .exits(0)
            .says("more are on the card")
            .stdout
            .len()
            < 1 << 20
    );
    assert!(
        vendor
            .sealed_after(|draft| draft.tools = Some(vec![]))
            .unwrap_err()
            .to_string()
            .contains("`tools` does not agree")
    );
}

#[test]
fn a_run_writes_its_reports_and_a_statement_names_its_artifact() {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let bench = Bench::new();
    bench.write("server.tgz", "abc");
    let reports = FORMATS.map(|format| format!("--report {format}=out/{format}")).join(" ");
    let options = format!("--cases 0 --subject server.tgz --location server.py {reports}");
    bench.certify(&words(&options), &[HALLMARK, "serve", "fixture"]).exits(0);
    for format in FORMATS {
        let printed = bench
            .line(&format!(
                "report card.json --subject server.tgz --location server.py --format {format}"
            ))
            .stdout;
        assert_eq!(fs::read_to_string(bench.path("out").join(format)).unwrap(), printed);
    }
    let statement = || -> Value {
        let envelope: Value = bench
            .line("report card.json --subject server.tgz --format in-toto")
            .stdout
            .parse()
            .unwrap();
        serde_json::from_slice(
            &BASE64_STANDARD.decode(envelope["payload"].as_str().unwrap()).unwrap(),
        )
        .unwrap()
    };
    let digest = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(
        statement()["subject"],
        json!([{"name": "server.tgz", "digest": {"sha256": digest}}])
    );
    assert_eq!(statement()["predicate"]["result"], "PASSED");
    bench.line("certify fixture --only U2 --out card.json").exits(3);
    assert_eq!(statement()["predicate"]["result"], "FAILED");
    bench
        .line("certify fixture --out card.json --report html=card.json")
        .exits(2)
        .says("the card, which would be lost");
}

#[test]
fn bash_completes_a_flag() {
    let bench = Bench::new();
    let script = bench.line("completions bash").exits(0).stdout;
    let script = script
        + r#"COMP_WORDS=(hallmark certify --base); COMP_CWORD=2; _hallmark hallmark --base certify; echo "${COMPREPLY[@]}""#;
    bench.write("try.bash", script);
    assert_eq!(bench.outside_program(&["bash", "try.bash"]).stdout, "--baseline\n");
}
