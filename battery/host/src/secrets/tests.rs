use super::*;

fn given(passed: &[(&str, &str)]) -> Secrets {
    Secrets::new(1).with_given(passed.iter().copied(), Path::new("/usr"))
}

#[test]
fn secrets_are_redacted_however_they_are_spelt() {
    let passed = [
        ("API_KEY", "s3cr\"et-välue"),
        ("DB", "postgres://app:Xk29fjq7Lm@db.invalid"),
        ("PGPASSWORD", "postgres"),
    ];
    let secrets = given(&passed);
    assert_eq!(secrets.names(), ["API_KEY", "DB", "PGPASSWORD"]);
    assert_eq!(secrets.found_in("postgres", ""), None);
    assert_eq!(
        secrets.redact("as postgres, in postgresql"),
        "as [redacted PGPASSWORD], in postgresql"
    );
    assert_eq!(secrets.redact(r#"{"a":"s3cr\"et-välue"}"#), r#"{"a":"[redacted API_KEY]"}"#);
    assert_eq!(secrets.redact(r#"s3cr\"et-v\u00e4lue"#), "[redacted API_KEY]");
    assert_eq!(
        secrets.redact(&format!(r"x\nghp_{}", "aB3dE6gH9".repeat(4))),
        "x\r[redacted github-token]"
    );
    assert_eq!(secrets.quote("at Xk29fjq7Lm", 8), "at [reda… (8 more bytes)");
    assert_eq!(secrets.redact(r"plain\n\u0041"), r"plain\n\u0041");
}

#[test]
fn a_part_is_a_leak_only_if_it_is_or_looks_like_a_credential() {
    use Privacy::{Credential, Suspect};
    for (name, value, part, due) in [
        ("CONNECTION", "Server=h;Password=correct-horse", "correct-horse", Some(Credential)),
        ("DSN", "app:Cc03zq8X!w@tcp(db:3306)/shop", "Cc03zq8X!w", Some(Credential)),
        ("URL", "https://a.invalid/?api_key=open%2Fsesame1", "open/sesame1", Some(Credential)),
        ("--header", "X-Api-Key: open-sesame", "open-sesame", Some(Credential)),
        ("CONFIG", r#"{"db":{"secret":"open sesame"}}"#, "open sesame", Some(Credential)),
        ("DSN", "postgres://bob:$unshineDragon99@db/x", "$unshineDragon99", Some(Credential)),
        ("--user", "admin:winter-horse", "winter-horse", Some(Credential)),
        ("--password2", "x9z-k2m-q7w", "x9z-k2m-q7w", Some(Credential)),
        (POSITIONAL, "correct-horse-battery", "correct-horse-battery", None),
        ("-c", "swordfish42", "swordfish42", None),
        ("ANYTHING", "Cc03zq8Xw3Lp", "Cc03zq8Xw3Lp", Some(Credential)),
        ("ANYTHING", "qzkxwvbnrtpl", "qzkxwvbnrtpl", Some(Credential)),
        ("API_KEY", "Cc03zq8Xw3Lp", "dXNlcjpDYzAzenE4WHczTHA=", Some(Credential)),
        ("SHEET_ID", "Cc03zq8Xw3Lp", "Cc03zq8Xw3Lp", Some(Suspect)),
        ("TEAM_ID", "T0123456789", "T0123456789", None),
        (
            "BASE_URL",
            "https://acme-4471.example.com/wiki",
            "https://acme-4471.example.com/wiki",
            None,
        ),
        ("DB", "postgres://alice@db.corp/shop", "alice", None),
        ("MODEL", "large-2024-08-06", "large-2024-08-06", None),
        (POSITIONAL, "benchkit", "benchkit", None),
        ("--backend", "elasticsearch", "elasticsearch", None),
        ("THEME", "bundesverfassungsgericht", "bundesverfassungsgericht", None),
        ("APP", "myWebApp2024", "myWebApp2024", None),
        ("--timezone", "Europe/Paris", "Europe/Paris", None),
    ] {
        let (secrets, said) = (given(&[(name, value)]), format!("using {part} now"));
        assert_eq!(secrets.found_in(&said, "").map(|(_, privacy)| privacy), due, "{value}");
        assert!(!secrets.redact_all(&said).contains(part), "{value}");
        assert_eq!(secrets.found_in(&said, &said), None, "an echo of {value}");
    }
}

#[test]
fn what_is_plainly_harmless_stays() {
    for (name, value) in [
        ("LOG_LEVEL", "debug"),
        ("PORT", "8080"),
        ("USE_AUTH", "false"),
        ("DB", "{scratch}/test.db"),
        ("API", "http://127.0.0.1:8000"),
        ("ROOT", "/usr/share"),
        (POSITIONAL, "serve"),
        (POSITIONAL, "--read-only"),
        ("-c", r#"exec "$0" serve fixture --defect stack-trace"#),
    ] {
        assert_eq!(given(&[(name, value)]).redact_all(value), value);
    }
}

#[test]
fn a_piece_of_a_secret_goes_too() {
    let secrets = given(&[("THING", "Cc03zq8Xw3LpUu71")]);
    assert_eq!(secrets.redact("key Cc03zq8X…w3LpUu71"), "key [redacted THING]…[redacted THING]");
}
