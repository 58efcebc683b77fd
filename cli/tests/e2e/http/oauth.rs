//! OAuth and the HTTP+SSE transport, on the fixture and on the official Python SDK.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use hallmark_evidence::Digest;
use serde_json::json;

use super::relay::{Relay, response};
use super::served::{Served, TOKEN, certify, url, with_token};
use crate::bench::{Bench, Ran, repository, words};
use crate::packages::FASTMCP;

const UNATTENDED: &str = "--oauth-client any --oauth-secret TOKEN";

/// All that a run with `--trace trace` has written.
fn output(bench: &Bench, ran: &Ran) -> String {
    let trace = fs::read_to_string(bench.path("trace")).unwrap();
    format!("{}{}{}{trace}", ran.stdout, ran.stderr, ran.card)
}

#[test]
fn client_credentials_get_a_token_which_is_renewed_and_never_shown() {
    let bench = Bench::new();
    let server = Served::fixture(&bench, "");
    let options = format!("{UNATTENDED} --strict --allow-tool * -v --trace trace");
    let ran = certify(&bench, &server.url(), &options).exits(0).says("has been renewed");
    assert!(
        ran.check("U27")["evidence"]
            .as_str()
            .unwrap()
            .ends_with("and that of its authorization server")
    );
    let (output, issued) =
        (output(&bench, &ran), |number| Digest::of_bytes(format!("{TOKEN} {number}").as_bytes()));
    assert!(
        !output.contains(TOKEN)
            && (0..40)
                .all(|number| !output.contains(&format!("{:.24}", issued(number).to_string())))
    );
    let line = format!(
        "spotcheck card.json --out receipt.json --allow-tool * --url {} {UNATTENDED}",
        server.url()
    );
    with_token(&bench, TOKEN, &line).exits(0);
}

#[test]
fn a_renewed_token_that_the_server_repeats_is_a_leak() {
    let bench = Bench::new();
    let server = Served::fixture(&bench, "");
    let second = Digest::of_bytes(format!("{TOKEN} 1").as_bytes()).to_string();
    let leaked = second.clone();
    let leaking = Relay::new(server.port, move |request, _| {
        let result = json!({"resultType": "complete", "content": [{"type": "text", "text": format!("for {leaked}")}]});
        let answer =
            json!({"jsonrpc": "2.0", "id": super::relay::body(request)["id"], "result": result});
        let leaks = request.contains(&leaked) && request.contains("tools/call");
        response(200, "Content-Type: application/json\r\n", &answer.to_string()).filter(|_| leaks)
    });
    let options = format!("{UNATTENDED} --only U4 --protocol 2026-07-28 --trace trace");
    let ran = certify(&bench, &leaking.url(), &options).says("secret-leak");
    let output = output(&bench, &ran);
    assert!(output.contains("for [redacted header authorization]") && !output.contains(&second));
}

#[test]
fn a_token_for_another_server_must_be_refused() {
    let bench = Bench::new();
    let server = Served::fixture(&bench, "--defect foreign-token-accepted");
    let ran = certify(&bench, &server.url(), &format!("{UNATTENDED} --only U27"))
        .exits(3)
        .says(UNATTENDED);
    assert_eq!(
        Vec::from_iter(ran.findings().iter().map(|finding| &finding["rule"])),
        ["foreign-token-accepted"]
    );
}

#[test]
fn a_token_is_forged_where_it_is_needed_though_the_lists_are_public() {
    let bench = Bench::new();
    let server = Served::fixture(&bench, "--defect altered-token-accepted");
    let public = Relay::new(server.port, |request, _| {
        let result = json!({"resultType": "complete", "tools": []});
        let answer =
            json!({"jsonrpc": "2.0", "id": super::relay::body(request)["id"], "result": result});
        let is_open = request.contains("tools/list") && !request.contains(TOKEN);
        response(200, "Content-Type: application/json\r\n", &answer.to_string()).filter(|_| is_open)
    });
    certify(&bench, &public.url(), "--bearer TOKEN --only U27 --protocol 2026-07-28")
        .exits(1)
        .says("altered-token-accepted");
}

#[test]
fn a_secret_that_an_error_repeats_is_not_shown() {
    let bench = Bench::new();
    let server = Served::fixture(&bench, "");
    let repeating = Relay::new(server.port, |request, _| {
        let error = json!({"error": "invalid_client", "error_description": request.lines().last()});
        response(400, "Content-Type: application/json\r\n", &error.to_string())
            .filter(|_| request.starts_with("POST /token"))
    });
    let line = format!("certify --url {} {UNATTENDED}", repeating.url());
    let ran = with_token(&bench, "Zq8~hd72+Kxm3/p0Wv==", &line).exits(2).says("[redacted secret]");
    assert!(!ran.stderr.contains("Kxm3"), "{}", ran.stderr);
}

#[test]
fn a_sign_in_that_cannot_work_is_told_and_the_secret_goes_only_where_it_is_meant_to() {
    let bench = Bench::new();
    let server = Served::fixture(&bench, "");
    let issuer = Relay::new(server.port, |_, _| None);
    let base = issuer.url().replace("/mcp", "");
    let pointing = Relay::new(0, {
        let base = base.clone();
        move |request, _| {
            let host = request.lines().find_map(|line| line.strip_prefix("host: ")).unwrap();
            let metadata =
                json!({"resource": format!("http://{host}/mcp"), "authorization_servers": [base]});
            if request.contains("/.well-known/") {
                response(200, "", &metadata.to_string())
            } else {
                response(401, "", "")
            }
        }
    });
    for (address, options, cause) in [
        (server.url(), "", "sign in with --oauth"),
        (server.url(), "--oauth-client any --oauth-secret PATH", "invalid_client"),
        (server.url(), "--oauth-client any", "--oauth-secret"),
        (server.url(), "--oauth", "--oauth-client names a client"),
        (server.url(), "--oauth --bearer TOKEN", "cannot be used with"),
        (url(1), "--oauth -- true", "a server that is running"),
        (pointing.url(), UNATTENDED, &format!("give --oauth-issuer {base}")),
        (
            pointing.url(),
            &format!("{UNATTENDED} --oauth-issuer http://127.0.0.1:1"),
            "issuer mismatch",
        ),
    ] {
        assert!(!certify(&bench, &address, options).exits(2).says(cause).stderr.contains(TOKEN));
    }
    let was_sent = || issuer.seen().iter().any(|(_, request)| request.contains(TOKEN));
    assert!(!was_sent());
    certify(&bench, &pointing.url(), &format!("{UNATTENDED} --oauth-issuer {base}"))
        .says("refuses the credentials");
    assert!(was_sent());
}

/// FastMCP's package brings the SDK.
fn on_the_sdk(arguments: &str) -> Served {
    let script = repository("cli/tests/clients/sdk_sample.py");
    Served::start(Command::new(FASTMCP.program()).arg(script).args(words(arguments)))
}

#[test]
#[ignore = "needs Chromium, uv and PyPI"]
fn a_server_behind_the_sdks_oauth_is_certified_after_a_sign_in_in_a_browser() {
    let bench = Bench::new();
    let flags = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update --disable-sync";
    let as_root = if rustix::process::geteuid().is_root() { "--no-sandbox" } else { "" };
    let profile = bench.outside("profile");
    // A person takes longer than the 5 s for which the server keeps an idle connection.
    bench.write("browser", format!("#!/bin/sh\nsleep 6\nexec chromium {flags} {as_root} --user-data-dir={profile:?}$$ --dump-dom \"$1\" >/dev/null 2>&1"));
    fs::set_permissions(bench.path("browser"), fs::Permissions::from_mode(0o755)).unwrap();
    for transport in ["http", "sse"] {
        let server = on_the_sdk(&format!("{transport} oauth"));
        let line = format!(
            "certify --out card.json --cases 10 --oauth -v --trace trace --url {}",
            server.url()
        );
        let ran = bench.collect(
            bench.command(&words(&line)).env("BROWSER", bench.path("browser")).output().unwrap(),
        );
        let ran = ran.exits(0).says("CERTIFIED(remote) sample 1.0").says("has been renewed");
        assert!(
            ["U1", "U18", "U27"].iter().all(|id| ran.check(id)["verdict"] == "pass"),
            "{}",
            ran.stdout
        );
        assert!(!output(&bench, &ran).contains("hush"));
    }
}

#[test]
#[ignore = "needs uv and PyPI"]
fn the_sdks_server_on_the_old_transport_is_certified_and_spot_checked() {
    let (bench, server) = (Bench::new(), on_the_sdk("sse open"));
    let ran = certify(&bench, &server.url(), "").exits(0).says("1 of 1 tools").says("HTTP+SSE");
    assert_eq!(ran.card["open"]["protocol_revisions"], json!(["2025-11-25"]));
    bench.line(&format!("spotcheck card.json --out receipt.json --url {}", server.url())).exits(0);
}

#[test]
fn a_token_that_no_request_needs_is_not_tested_and_so_is_no_pass() {
    let bench = Bench::new();
    let open = Served::product(&bench, "serve fixture");
    let ran = certify(&bench, &open.url(), "--bearer TOKEN --only U27").exits(3);
    assert_eq!(ran.says("needs the token").check("U27")["verdict"], "untestable");
}
