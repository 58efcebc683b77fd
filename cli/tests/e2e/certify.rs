//! `hallmark certify`: its options, the server's surroundings, and what it writes.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::bench::{Bench, HALLMARK, names_in};

const SERVE: &str = r#"exec "$0" serve fixture"#;
const QUICK: [&str; 2] = ["--cases", "0"];

#[test]
fn a_default_run_makes_a_key_writes_a_new_card_each_time_and_leaves_nothing_else() {
    let bench = Bench::new();
    for _ in 0..2 {
        let ran = bench
            .run(&["certify", "fixture", "--cases", "0"])
            .exits(0)
            .says("tested with Hallmark");
        let is_progress = |line: &str| line.contains(" checks done");
        assert!(ran.stderr.lines().all(is_progress) && !ran.stdout.contains('\x1b'));
    }
    let (cards, key) = (names_in(&bench.path("results")), bench.run(&["key"]).stdout);
    assert_eq!(
        (cards.len(), names_in(&bench.path("")), names_in(&bench.outside("tmp"))),
        (2, vec!["results".into()], vec![])
    );
    bench
        .run(&["verify", &format!("results/{}", cards[0]), "--signer", key.trim()])
        .exits(0)
        .says("VERIFIED");
}

#[test]
fn one_seed_gives_one_result_whatever_the_jobs() {
    let observed = |jobs| {
        let ran = Bench::new()
            .certify(
                &["--jobs", jobs, "--cases", "30"],
                &[HALLMARK, "serve", "fixture", "--defect", "internal-error"],
            )
            .exits(1);
        ran.checks()
            .iter()
            .map(|check| {
                ["id", "verdict", "findings", "hook", "observed_output_hash"]
                    .map(|name| check[name].clone())
            })
            .collect::<Vec<_>>()
    };
    assert_eq!(observed("1"), observed("4"));
}

#[test]
fn the_replay_command_shows_the_finding_again() {
    let bench = Bench::new();
    let ran = bench
        .certify_script(
            &["--env", "ODD=it's $HOME; \"x\""],
            r#"exec "$0" serve fixture --defect stack-trace"#,
        )
        .exits(1);
    let command =
        ran.stdout.lines().find_map(|line| line.trim().strip_prefix("replay   hallmark")).unwrap();
    let replayed = Command::new("sh")
        .args(["-c", &format!("\"$0\" {command}"), HALLMARK])
        .current_dir(bench.path(""))
        .env("HALLMARK_HOME", bench.outside("home"))
        .env("ODD", "it's $HOME; \"x\"")
        .output();
    bench.collect(replayed.unwrap()).exits(1).says("stack-trace in U13:get_item").says("2 checks");
    assert!(!ran.card.to_string().contains(HALLMARK) && !ran.card.to_string().contains("$HOME"));
}

#[test]
fn each_start_gets_a_fresh_copy_of_the_fixture_and_a_small_environment() {
    let bench = Bench::new();
    let fixture = bench.outside("fixture");
    fs::create_dir_all(fixture.join("sub")).unwrap();
    fs::write(fixture.join("sub/.seed"), "x").unwrap();
    let script = format!(
        r#"test "$D" = {{scratch}} && rm "$D/sub/.seed" && test -z "$UNLISTED" && test "$PASSED" = yes && {SERVE}"#
    );
    let options = [
        "--cases",
        "0",
        "--fixture",
        fixture.to_str().unwrap(),
        "--env",
        "D={scratch}",
        "--env",
        "PASSED",
    ];
    let output = bench
        .certify_command(&options, &["sh", "-c", &script, HALLMARK])
        .env("UNLISTED", "x")
        .env("PASSED", "yes")
        .output();
    let ran = bench.collect(output.unwrap()).exits(0).says("5 of 5 tools");
    assert!(
        fixture.join("sub/.seed").exists()
            && ran.card["open"]["options"]["fixture_hash"].is_string()
    );

    std::os::unix::fs::symlink(bench.path(""), fixture.join("way-out")).unwrap();
    bench.certify_script(&options[..4], SERVE).exits(2).says("way-out is not a file");
}

#[test]
fn secrets_stay_off_the_card_and_the_terminal() {
    let (passed, flag) = ("pa55ed-\"Secret\"-value", "f1ag-Secret-value");
    let script = r#"echo "with $MY_TOKEN $*" >&2; exec "$0" serve fixture --defect secret-leak"#;
    let ran = Bench::new().certify(
        &["--cases", "0", "--env", &format!("MY_TOKEN={passed}")],
        &["sh", "-c", script, HALLMARK, "--api-key", flag],
    );
    let ran = ran.exits(1).says("with [redacted MY_TOKEN] --api-key [redacted --api-key]");
    for text in [&ran.stdout, &ran.card.to_string()] {
        assert!(!text.contains("Secret") && !text.contains("hmk_"), "{text}");
    }
    assert_eq!(ran.check("U4")["hook"]["secrets"], json!(["--api-key", "MY_TOKEN"]));
}

#[test]
fn a_servers_text_cannot_command_the_terminal() {
    let bench = Bench::new();
    let certify = |script: &str| {
        bench.write("server.sh", script.replace("$0", "$1"));
        bench.certify(&QUICK, &["sh", "server.sh", HALLMARK])
    };
    let ran = certify(&format!(r"printf '\033[2Jout\n'; printf '\033]0;err\007\r' >&2; {SERVE}"))
        .exits(1);
    let failed = certify(r"printf '\033[2Jerr' >&2").exits(2);
    for text in [ran.stdout, bench.run(&["report", "card.json"]).stdout, failed.stderr] {
        assert!(text.contains(r"\u{1b}[2J") && !text.contains(['\x1b', '\x07', '\r']), "{text}");
    }
}

#[test]
fn only_the_servers_own_writes_fail_isolation() {
    let verdict = |prepare: fn(&Path), script: &str, is_confined: bool| -> Value {
        let bench = Bench::new();
        prepare(&bench.path(""));
        let log = fs::File::create(bench.path("run.log")).unwrap();
        let options =
            ["--cases", "0", if is_confined { "--no-past-failures" } else { "--no-sandbox" }];
        let output = bench
            .certify_command(&options, &["sh", "-c", &format!("{script}; {SERVE}"), HALLMARK])
            .stdout(log)
            .output();
        bench.collect(output.unwrap()).check("U8")["verdict"].clone()
    };
    for is_confined in [true, false] {
        assert_eq!(verdict(|_| {}, "echo same > state", is_confined), "fail");
        assert_eq!(verdict(|_| {}, "touch dump-$$", is_confined), "fail");
        let ignoring = |work: &Path| fs::write(work.join(".gitignore"), "state\r\n").unwrap();
        assert_eq!(verdict(ignoring, "echo $$ > state", is_confined), "pass");
    }
    assert_eq!(verdict(|_| {}, "dd of=huge bs=1048576 seek=257 count=0", false), "untestable");
    assert_eq!(verdict(|_| {}, "test -e installed || touch installed", false), "pass");
    let huge =
        |work: &Path| fs::File::create(work.join("huge")).unwrap().set_len(257 << 20).unwrap();
    assert_eq!(verdict(huge, "true", false), "na");
}

#[test]
fn a_server_that_cannot_run_twice_at_once_is_still_certified() {
    // The lock names its holder, so that one left by an ended server does not count.
    let script = format!(
        r#"kill -0 "$(cat ../lock)" && {{ echo busy >&2; exit 1; }}; echo $$ > ../lock; {SERVE}"#
    );
    Bench::new()
        .certify_script(
            &["--cases", "20", "--jobs", "4", "--no-sandbox", "--allow-tool", "*"],
            &script,
        )
        .exits(0);
    let locked_out = format!(
        r#"kill -0 "$(cat ../lock)" && {SERVE} --defect internal-error; echo $$ > ../lock; {SERVE}"#
    );
    Bench::new()
        .certify_script(
            &["--cases", "20", "--jobs", "4", "--no-sandbox", "--allow-tool", "*"],
            &locked_out,
        )
        .exits(0);
}

#[test]
fn mistakes_are_named_and_nothing_is_written() {
    let bench = Bench::new();
    bench.run(&["key", "new", "../key.pem"]).exits(0);
    for (args, message) in [
        (&[][..], "name a server"),
        (&["npx"], "put `--` before a command"),
        (&["fixture", "--only", "U99"], "there is no check `U99`"),
        (&["fixture", "--only", "U13:ecoh"], "did you mean `U13:echo`"),
        (&["fixture", "--defect", "stdout-nose"], "stdout-noise"),
        (&["fixture", "--protocol", "2025"], "2025-11-25"),
        (&["fixture", "--seed", "9007199254740992"], "at most 9007199254740991"),
        (&["fixture", "--cases", "1000001"], "at most 1000000"),
        (&["fixture", "--jobs", "0"], "from 1 to 64"),
        (&["fixture", "--timeout", "soon"], "a number of seconds"),
        (&["fixture", "--timeout", "0"], "from a millisecond"),
        (&["fixture", "--allow-tool", "a["], "a["),
        (&["fixture", "--deny-tool", "ehco"], "matches no tool; did you mean `echo`"),
        (&["fixture", "--env", "HALLMARK_UNSET"], "--env HALLMARK_UNSET"),
        (&["fixture", "--fixture", "missing"], "the fixture missing cannot be used"),
        (&["fixture", "--example", "echo={\"text\":1}"], "breaks its input schema"),
        (&["fixture", "--example", "ech={}"], "did you mean `echo`"),
        (&["fixture", "--key", "missing.pem"], "missing.pem"),
        (&["fixture", "--out", "."], "it is a directory"),
        (&["fixture", "--out", "../key.pem/card.json"], "cannot be written"),
        (&["fixture", "--key", "../key.pem", "--out", "../key.pem"], "names the signing key"),
    ] {
        bench.run(&[&["certify"], args].concat()).exits(2).says(message);
        assert_eq!(names_in(&bench.path("")), [""; 0]);
    }
    bench
        .run(&["certify", "fixture", "--cases", "0", "--allow-tool", "remmber"])
        .exits(0)
        .says("matches no tool; did you mean `remember`");
}

#[test]
fn a_leak_is_reported_only_after_all_its_rounds() {
    let bench = Bench::new();
    let ran =
        bench.line("certify fixture --defect handle-leak --only U24 --seed 1 --out card.json");
    ran.exits(1).says("240 such calls");
}

#[test]
fn a_bound_in_the_schema_counts_as_a_fix_in_a_replay() {
    let (bench, crashing) = (Bench::new(), r#""$0" serve fixture --defect crash-or-freeze"#);
    bench.certify_script(&["--only", "U13:echo"], &format!("exec {crashing}")).exits(1);
    let replay =
        |script: &str| bench.run(&["replay", "card.json", "--", "sh", "-c", script, HALLMARK]);
    replay(&format!("exec {crashing}")).exits(1);
    replay(&format!(r#"{crashing} | sed -u 's/"text":{{/&"pattern":"^[a-z]+$",/g'"#))
        .exits(0)
        .says("FIXED");
}
