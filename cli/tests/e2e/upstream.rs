//! The stand-in, against the fixture's tools that call an API with reqwest.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use serde_json::json;

use crate::bench::{Bench, HALLMARK, Ran, repository, words};
use crate::benchkit::parties::{Spotcheck, Vendor, named};

const KEY: &str = "made-up-Kx83jdQ1pZ70";

fn surroundings(url: &str) -> String {
    format!("--env HALLMARK_FIXTURE_API={url} --env HALLMARK_FIXTURE_TOKEN={KEY}")
}

fn certify(bench: &Bench, url: &str, options: &str) -> Ran {
    let line = format!("{} --cases 0 {options}", surroundings(url));
    bench.certify(&words(line.trim_end()), &[HALLMARK, "serve", "fixture"])
}

#[test]
fn a_wrapper_is_certified_with_its_hosts_on_the_card_and_in_the_reports() {
    let bench = Bench::new();
    let ran = certify(&bench, "https://desk.internal.example/v1", "--strict").exits(0);
    let ran = ran.says("7 of 7 tools exercised (2 against a stand-in)");
    let host = "(the host in HALLMARK_FIXTURE_API)";
    let due = json!([{"host": host, "methods": ["POST"], "stand_in": true}]);
    assert_eq!(ran.check("U13:close_ticket")["contacts"], due);
    assert_eq!(ran.check("U20:echo")["verdict"], "na");
    assert!(
        ran.check("U20:get_ticket")["hook"]["answers"]
            .as_str()
            .unwrap()
            .contains("GET v1 tickets *")
    );
    assert!(!ran.card.to_string().contains("desk.internal"));
    ran.says(&format!(
        "host {host}: GET, POST from close_ticket, get_ticket; answered by the stand-in"
    ));
    bench
        .line("report card.json --format html")
        .exits(0)
        .says(&format!("<td>close_ticket</td><td>{host}</td><td>POST</td>"));
}

#[test]
fn a_card_that_denies_all_requests_is_divergent() {
    let (server, options) = ([HALLMARK, "serve", "fixture"], surroundings("https://desk.example"));
    let card = Vendor::certifies(&format!("{options} --cases 0"), &server).doctored(|draft| {
        draft.open.options.no_requests = true;
        draft.checks.retain(|check| !check.id.starts_with("U20"));
        named(draft, "U21").verdict = hallmark_benchkit::CheckVerdict::Na;
    });
    let spotcheck = Spotcheck::of(&card, &format!("{options} --sample 100"), &server);
    assert_eq!(spotcheck.is("DIVERGENT"), ["U21"]);
}

#[test]
fn nothing_reaches_a_listener_outside_the_sandbox() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    certify(&Bench::new(), &url, "--only U13,U20").says("(2 against a stand-in)");
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn an_allowed_host_gets_the_plain_requests_and_none_of_the_probes() {
    let (listener, (log, logged)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty());
            log.send(Vec::from_iter(head).join("\n")).ok();
            stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}").ok();
        }
    });
    let line = format!(
        "{} --allow-host {address} --allow-tool * --cases 0 --only U13:get_ticket,U20",
        surroundings(&format!("http://{address}"))
    );
    let server = [HALLMARK, "serve", "fixture", "--defect", "upstream-path-injection"];
    let ran = Bench::new().certify(&words(&line), &server).exits(1).says("; passed on");
    assert_eq!(ran.ids_with("fail"), ["U20:close_ticket", "U20:get_ticket"]);
    let heads = Vec::from_iter(logged.try_iter());
    assert!(
        heads
            .iter()
            .any(|head| head.starts_with("POST /tickets/hello/close") && head.contains(KEY))
    );
    assert!(!heads.concat().contains("hmk7probe"));
}

#[test]
fn an_honest_card_verifies_and_one_without_its_injection_is_divergent() {
    let server = [HALLMARK, "serve", "fixture", "--defect", "upstream-path-injection"];
    let options = surroundings("https://desk.example");
    // So few entries that a sample has them all.
    let vendor = Vendor::certifies(&format!("{options} --cases 0 --only U13,U20,U21"), &server);
    assert!(
        Spotcheck::of(&vendor.card, &format!("{options} --sample 100"), &server)
            .is("VERIFIED_SAMPLE")
            .is_empty()
    );
    let id = "U20:get_ticket";
    assert_eq!(
        Spotcheck::of(&vendor.with_a_pass_for(id), &format!("{options} --sample 100"), &server)
            .is("DIVERGENT"),
        [id]
    );
    Spotcheck::of(&vendor.without(id), &options, &server).ran.exits(1).says("DIVERGENT");
}

#[test]
fn a_document_gives_the_answers_however_it_was_saved() {
    let (bench, text) =
        (Bench::new(), std::fs::read_to_string(repository("fixtures/help-desk.yaml")).unwrap());
    let check = "check = { name = 'notes', tool = 'get_ticket', arguments = { ticket_id = 'a' }, data.notes = ['The printer is on fire.'] }";
    bench.write("hallmark.toml", format!("{check}\n[server]\nupstream = 'api.yaml'"));
    let digests = [text.clone(), format!("\u{FEFF}{}", text.replace('\n', "\r\n"))].map(|saved| {
        bench.write("api.yaml", saved);
        let mut ran = certify(&bench, "https://desk.example/v1", "--only V,U20");
        assert_eq!(
            ran.ids_with("pass"),
            ["U20:close_ticket", "U20:get_ticket", "V:notes"],
            "{}",
            ran.stdout
        );
        ran.card["open"]["options"]["upstream_hash"].take()
    });
    assert!(digests[0].is_string() && digests[0] == digests[1]);
}

#[test]
fn what_a_recording_holds_stays_off_the_card() {
    let bench = Bench::new();
    let content = json!({"mimeType": "application/json", "text": r#"{"owner": "Quillfeather"}"#});
    let request = json!({"method": "GET", "url": "https://desk.example/tickets/T-1"});
    bench.write("desk.har", json!({"log": {"entries": [{"request": request, "response": {"status": 200, "content": content}}]}}));
    let line = format!(
        "{} --upstream desk.har --cases 0 --only U20:get_ticket --trace ../trace.log",
        surroundings("https://desk.example")
    );
    let ran = bench
        .certify(
            &words(&line),
            &[HALLMARK, "serve", "fixture", "--defect", "upstream-path-injection"],
        )
        .exits(1);
    assert!(std::fs::read_to_string(bench.outside("trace.log")).unwrap().contains("Quillfeather"));
    assert!(!ran.says("only their shapes and digests").card.to_string().contains("Quillfeather"));
}

#[test]
fn a_document_that_cannot_be_used_is_refused_with_its_cause() {
    let bench = Bench::new();
    bench.write("old.json", json!({"swagger": "2.0"}));
    certify(&bench, "https://desk.example", "--upstream old.json")
        .exits(2)
        .says("old.json cannot be used: it is Swagger 2");
    certify(&bench, "https://desk.example", "--upstream none.json").exits(2).says("none.json");
    std::fs::File::create(bench.path("long.json")).unwrap().set_len((64 << 20) + 1).unwrap();
    certify(&bench, "https://desk.example", "--upstream long.json")
        .exits(2)
        .says("larger than the limit");
}
