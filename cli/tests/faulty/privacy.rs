//! Nothing that the user gave, and none of their data, is in any output. Nothing of theirs is overwritten.

use std::fs::{self, File};

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::json;

use crate::bench::{Ran, words};
use crate::machine::{Machine, User};

pub const TESTS: &[(&str, fn())] = &[
    ("a_secret_in_any_form_is_in_no_output", any_form),
    ("a_setting_that_a_server_repeats_is_no_leak", settings),
    ("the_users_files_are_on_the_card_by_shape_and_digest_only", files),
    ("a_policy_holds_only_for_its_own_server", policy),
    ("an_output_may_not_be_an_input", outputs),
    ("a_stream_is_appended_to", streams),
    ("a_value_in_an_env_file_arrives_as_written", env_file),
];

const FORMATS: [&str; 6] = ["text", "markdown", "html", "junit", "sarif", "in-toto"];

/// A run with every report. Returns it with all that it has written anywhere.
fn with_all_output(user: &User, options: &[&str], manner: &[&str]) -> (Ran, String) {
    let reports = FORMATS.map(|format| format!("--report={format}=../{format}.report"));
    let reports = reports.iter().map(String::as_str);
    let line = words("certify --out ../card.json --seed 1 --cases 0 -vv --trace ../trace")
        .into_iter()
        .chain(reports);
    let mut ran =
        user.run(&[line.collect(), options.to_vec(), vec!["--"], user.server(manner)].concat());
    let kept = fs::read_dir(user.bench.outside("home/failures")).into_iter().flatten();
    let kept = kept.map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
    let written =
        FORMATS.map(|format| user.read(&format!("{format}.report"))).into_iter().chain(kept);
    ran.card = user.read("card.json").parse().unwrap();
    let all =
        written.chain([ran.stdout.clone(), ran.stderr.clone(), ran.card.to_string()]).collect();
    (ran, all)
}

/// In each, `%` stands for the secret. Those of the second list need a secret that looks like one.
const NAMED_FORMS: [&str; 11] = [
    "Server=h;Password=%;Pooling=true",
    "host=db user=app password=% dbname=shop",
    "postgres://app:%@db.example:5432/shop",
    "app:%@tcp(db.example:3306)/shop",
    "https://api.example/v1?limit=5&api_key=%",
    "jdbc:sqlserver://db;user=app;pwd={%}",
    r#"{"nested":{"clientSecret":"%"}}"#,
    "X-API-Key: %",
    "Authorization: Bearer %",
    "API_KEY=%",
    "tool --token % --verbose",
];
const BARE_FORMS: [&str; 5] = ["%", "sid=%; theme=dark", "first,%,last", r#"["%"]"#, "tenant %"];

/// A secret, and the words that give it to the server: one variable, or some arguments.
fn planted() -> impl Strategy<Value = (String, Vec<String>)> {
    let random = prop_oneof![
        "[A-Z][0-9][a-z][0-9][A-Za-z0-9]{8,30}",
        "[a-f][0-9][a-f][0-9a-f]{29}",
        "[zqxj]{2}[a-z]{10}"
    ];
    let spoken = prop_oneof![
        "(correct|purple|winter)-(horse|monkey)-(battery|staple)",
        "(Summer|Hunter)20[0-9]{2}!"
    ];
    let named = (prop_oneof![random.clone(), spoken], select(&NAMED_FORMS[..]));
    let name = prop_oneof!["MY_(CONNECTION_STRING|DSN|COOKIE|JWT|CONFIG|OPTIONS)", "MY_[A-Z]{5}"];
    let value = prop_oneof![2 => named, 1 => (random, select(&BARE_FORMS[..]))];
    (value, name, 0..5).prop_map(|((secret, form), name, way)| {
        let (value, flag) =
            (form.replace('%', &secret), format!("--{}", name.to_lowercase().replace('_', "-")));
        let given = match way {
            0 => vec![format!("--env={name}={value}")],
            1 => vec![format!("{flag}={value}")],
            2 => vec![flag, value],
            3 => vec!["-e".into(), value],
            _ => vec!["--".into(), value],
        };
        (secret, given)
    })
}

/// A run takes a second, so each has many secrets.
fn any_form() {
    let mut runner = TestRunner::deterministic();
    for _ in 0..6 {
        let mut all =
            proptest::collection::vec(planted(), 25).new_tree(&mut runner).unwrap().current();
        for (number, (_, given)) in all.iter_mut().enumerate() {
            // Or a later variable would replace an earlier one.
            given[0] = given[0].replacen("=MY_", &format!("=MY_{number}_"), 1);
        }
        let given = all.iter().flat_map(|(_, given)| given).map(String::as_str);
        let (options, args): (Vec<&str>, Vec<&str>) =
            given.partition(|word| word.starts_with("--env="));
        let user = User::on(Machine::AsItIs);
        let (ran, output) = with_all_output(&user, &options, &[vec!["tells"], args].concat());
        let trace = user.read("trace");
        assert!(trace.contains("configured with"));
        let output = output + &trace;
        let ran = ran.exits(1).says("secret-leak in U4").says("starting with").says("replay ");
        assert!(
            ran.check("U4")["findings"][0]["answer"].as_str().unwrap().contains("configured with")
        );
        for (secret, given) in &all {
            assert!(!output.contains(secret), "{given:?}\n{}", ran.stdout);
        }
    }
    // Each alone is a leak, whatever else is.
    for _ in 0..6 {
        let (_, given) = planted().new_tree(&mut runner).unwrap().current();
        let (options, args): (Vec<&str>, Vec<&str>) =
            given.iter().map(String::as_str).partition(|word| word.starts_with("--env="));
        let (ran, _) =
            with_all_output(&User::on(Machine::AsItIs), &options, &[vec!["tells"], args].concat());
        assert_eq!(ran.check("U4")["verdict"], "fail", "{given:?}");
    }
}

fn settings() {
    let options = [
        "--env=MY_URL=https://wiki.acme.example/spaces",
        "--env=MY_TEAM_ID=T0123456789",
        "--env=MY_LEVEL=debug",
    ];
    let (ran, output) =
        with_all_output(&User::on(Machine::AsItIs), &options, &["tells", "--zone", "Europe/Paris"]);
    assert_eq!(ran.says("--env 'MY_LEVEL=debug'").check("U4")["findings"], json!([]));
    assert!(!output.contains("acme") && !output.contains("T0123456789"));
}

fn files() {
    let private = ["Quarterly", "salaries", "Bergmann", "918273"];
    for (directory, is_named, options) in
        [("data", true, &[][..]), ("work", false, &[]), ("data", true, &["--no-sandbox"])]
    {
        let user = User::on(Machine::AsItIs);
        user.file(&format!("{directory}/salaries.txt"), "Quarterly pay of Bergmann: 918273");
        let named = user.bench.outside(directory);
        let manner = ["reads", if is_named { named.to_str().unwrap() } else { "" }];
        // The second run has the first one's failures to try.
        for _ in 0..2 {
            let (ran, output) = with_all_output(&user, options, &manner);
            let ran = ran.exits(1).says("output-schema-mismatch in U13:read_file");
            let answer = ran.check("U13:read_file")["findings"][0]["answer"].as_str().unwrap();
            assert!(
                answer.contains("sha256")
                    && answer.contains("structuredContent: {text: string(33)}"),
                "{answer}"
            );
            assert!(!private.iter().any(|word| output.contains(word)), "{}", ran.stdout);
        }
        let (shown, _) = with_all_output(&user, &[options, &["--show-answers"]].concat(), &manner);
        assert!(!shown.says("Bergmann").card.to_string().contains("Bergmann"));
    }
    // A server that leaves the files beside it alone keeps its words.
    for machine in [Machine::AsItIs, Machine::WithoutNamespaces] {
        let user = User::on(machine);
        user.file("work/salaries.txt", "");
        assert!(
            with_all_output(&user, &[], &["tells"]).0.card.to_string().contains("starting with")
        );
        assert!(!with_all_output(&user, &[], &["reads", ""]).1.contains("salaries"));
    }
}

fn policy() {
    let user = User::on(Machine::AsItIs);
    let path = user.file("notes.txt", "kept");
    let server = user.server(&["empties", &path]);
    let entry = json!({"mcpServers": {"other": {"command": server[0], "args": server[1..]}}});
    user.file("work/mcp.json", &entry.to_string());
    let allowing = "[tools]\nallow = ['*']\nsandbox = false\n[[check]]\nname = 'c'\ntool = 'delete_all'\narguments = { text = 'a' }\n";
    let run = |options: &str, is_typed: bool| {
        let line = format!("certify --cases 0 --out card.json{options}");
        let named = if is_typed {
            [&["--"], &server[..]].concat()
        } else {
            words("--client-config mcp.json")
        };
        user.run(&[words(&line), named].concat())
    };
    for own in ["", "[server]\ncommand = 'another'\n"] {
        user.file("work/hallmark.toml", &format!("{own}{allowing}"));
        for is_typed in [true, false] {
            assert_eq!(run("", is_typed).exits(0).card["open"]["options"]["sandbox"], true);
            run(" --no-sandbox", is_typed).exits(3).says("not hold");
            assert_eq!(user.read("notes.txt"), "kept");
        }
    }
    for (own, options) in [
        (format!("[server]\ncommand = {}\n", json!(server)), ""),
        (String::new(), " --config hallmark.toml"),
    ] {
        user.file("notes.txt", "kept");
        user.file("work/hallmark.toml", &format!("{own}{allowing}"));
        run(options, true).exits(0);
        assert_eq!(user.read("notes.txt"), "");
    }
}

fn outputs() {
    let user = User::on(Machine::AsItIs);
    let entry =
        json!({"servers": {"s": {"command": "sh", "args": ["server.py"], "envFile": "vars"}}})
            .to_string();
    let files =
        ["server.py", "pkg/main.py", "data.db", "fixture/a.txt", "vars", "mcp.json", "wheel"];
    let text = |name: &str| if name == "mcp.json" { entry.as_str() } else { "A=kept" };
    files.iter().for_each(|name| drop(user.file(&format!("work/{name}"), text(name))));
    std::os::unix::fs::symlink("server.py", user.bench.path("link")).unwrap();
    user.run(&["key"]).exits(0);
    for line in [
        "certify --out server.py -- sh server.py",
        "certify --out link -- sh ./server.py",
        "certify --out server.py -- ./server.py",
        "certify --report html=server.py -- sh server.py",
        "certify --out pkg/main.py -- python -m pkg.main",
        "certify --out pkg/main.py -- uv --directory pkg run main.py",
        "certify --out fixture/a.txt -- sh server.py fixture",
        "certify --out data.db -- sh --db=data.db",
        "certify --out data.db --env DB=sqlite:///data.db -- sh",
        "certify --out fixture/a.txt --fixture fixture -- sh",
        "certify --out mcp.json --client-config mcp.json",
        "certify --out vars --client-config mcp.json",
        "certify --out server.py --client-config mcp.json",
        "certify --report in-toto=wheel --subject wheel -- sh",
        "certify --key wheel --out ../home/key.pem -- sh",
        "spotcheck wheel --out server.py -- sh server.py",
    ] {
        user.run(&words(line)).exits(2).says("which would be lost");
    }
    assert!(files.iter().all(|name| user.read(&format!("work/{name}")) == text(name)));
    // What an earlier run wrote may be replaced, even in a directory that the server is given.
    let reports = FORMATS.map(|format| format!(" --report {format}=fixture/{format}")).concat();
    (0..2)
        .for_each(|_| drop(user.certify(&format!("--only U1{reports}"), &["plain", "."]).exits(3)));
}

fn streams() {
    let user = User::on(Machine::AsItIs);
    for (target, appends) in [
        ("/dev/stdout", true),
        ("/dev/stdout", false),
        ("/dev/fd/1", true),
        ("../ci.log", true),
        ("/dev/stderr", true),
    ] {
        let mut log = File::options()
            .write(true)
            .append(appends)
            .open(user.file("ci.log", "earlier\n"))
            .unwrap();
        std::io::Seek::seek(&mut log, std::io::SeekFrom::End(0)).unwrap();
        let line = format!("certify fixture --only U1 --out card.json --report junit={target}");
        user.command(&words(&line)).stdout(log.try_clone().unwrap()).stderr(log).status().unwrap();
        let log = user.read("ci.log");
        assert!(
            log.starts_with("earlier\nINCOMPLETE") && log.contains("</testsuites>\nThe report is "),
            "{log}"
        );
    }
}

fn env_file() {
    let user = User::on(Machine::AsItIs);
    user.file("work/vars", "\u{feff}PW=pa$word123\r\nDIR=C:\\new\r\n");
    let script = r#"test "$PW $DIR" = 'pa$word123 C:\new' && exec "$0" "$@""#;
    let args = [vec!["-c", script], user.server(&["plain"])].concat();
    user.file(
        "work/mcp.json",
        &json!({"servers": {"s": {"command": "sh", "args": args, "envFile": "vars"}}}).to_string(),
    );
    user.run(&words("certify --cases 0 --client-config mcp.json")).exits(0);
}
