//! The sandbox, against a notebook that tries to reach what the test has opened.

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::bench::{Bench, HALLMARK, names_in, words};
use crate::sequences::{SERVE, notebook, run};

/// These need bubblewrap.
pub const CONFINED: &[(&str, fn())] = &[
    ("no_way_out_is_open", || no_way_out(None)),
    ("no_way_out_is_open_to_an_ordinary_user", an_ordinary_user),
    ("every_tool_is_called_and_a_verifier_needs_a_sandbox_too", every_tool),
    ("a_listener_inside_is_still_seen", a_listener),
    ("a_helpers_listener_in_a_network_of_its_own_is_none", a_hidden_listener),
    ("a_read_only_path_gets_a_hint", a_read_only_path),
];

pub fn it_refuses_to_run_without_one() {
    let bench = Bench::new();
    let attempt = |path: &str| {
        let mut command =
            bench.command(&["certify", "--sandbox", "--", "/bin/sh", "-c", ": > started"]);
        bench
            .collect(command.env("PATH", path).output().unwrap())
            .exits(2)
            .says("no sandbox can be made")
    };
    attempt("/none");
    if cfg!(target_os = "linux") {
        attempt("/none").says("bubblewrap");
        // As on a machine that forbids user namespaces.
        fs::write(bench.outside("bwrap"), "#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1\n")
            .unwrap();
        fs::set_permissions(bench.outside("bwrap"), Permissions::from_mode(0o755)).unwrap();
        attempt(bench.outside("").to_str().unwrap()).says("bwrap: No permissions");
    }
    assert_eq!(names_in(&bench.path("")), [""; 0]);
    bench.line("certify span --sandbox").exits(2).says("cannot be given with a product");
}

/// Root becomes `user`. Anyone else is an ordinary user already.
fn no_way_out(user: Option<u32>) {
    let bench = Bench::new();
    let open = bench.outside("open");
    fs::create_dir(&open).unwrap();
    let port = TcpListener::bind("127.0.0.1:0").unwrap();
    let _sockets = (
        UnixListener::bind(open.join("stream")).unwrap(),
        UnixDatagram::bind(open.join("datagram")).unwrap(),
    );
    let (mut hallmark, mut server) = (HALLMARK.into(), std::env::current_exe().unwrap());
    if user.is_some() {
        // The build may lie where that user cannot read.
        for (program, name) in [(&mut hallmark, "hallmark"), (&mut server, "server")] {
            fs::copy(&program, bench.outside(name)).unwrap();
            *program = bench.outside(name);
        }
    }
    for name in ["", "work", "tmp", "open", "open/stream", "open/datagram"] {
        fs::set_permissions(bench.outside(name), Permissions::from_mode(0o777)).unwrap();
    }
    let ways = |policy: &str| {
        let mut command = Command::new(&hallmark);
        command
            .args(words(&format!("certify --out card.json --only U13 --cases 0 {policy} --")))
            .arg(&server);
        command
            .args([SERVE, "escapes", "{scratch}"])
            .arg(&open)
            .arg(port.local_addr().unwrap().port().to_string());
        command
            .current_dir(bench.path(""))
            .env("HALLMARK_HOME", bench.outside("home"))
            .env("TMPDIR", bench.outside("tmp"));
        if let Some(user) = user {
            command.uid(user).gid(user);
        }
        bench.collect(command.output().unwrap()).exits(3)
    };
    ways("--sandbox").says("open ways <scratch home tmp>");
    assert_eq!(
        (names_in(&open), names_in(&bench.path(""))),
        (vec!["datagram".into(), "stream".into()], vec!["card.json".into()])
    );
    assert_eq!(names_in(&bench.outside("tmp")), [""; 0]);
    ways("--allow-tool *").says("open ways <file cwd port stream datagram pair scratch>");
}

fn an_ordinary_user() {
    const NOBODY: u32 = 65_534;
    let is_root = fs::metadata("/proc/self").unwrap().uid() == 0;
    no_way_out(is_root.then_some(NOBODY));
}

fn every_tool() {
    let (bench, server) = (Bench::new(), notebook("locks"));
    let ran = run(&bench, "certify --out card.json --cases 4 --sandbox --deny-tool tag_*", &server)
        .exits(0)
        .says("4 of 5 tools");
    assert!(ran.card["open"]["options"]["sandbox"] == true && ran.check("U8")["verdict"] == "na");
    run(&bench, "spotcheck card.json --sandbox", &server).exits(0).says("VERIFIED_SAMPLE");
    // A stranger's word that there was a sandbox must not get a tool called without one.
    let stranger = Bench::new();
    stranger.write("card.json", &ran.card);
    let unconfined =
        [&server[..3], &[stranger.outside("tmp").to_str().unwrap().to_owned()]].concat();
    run(&stranger, "spotcheck card.json", &unconfined).exits(3).says("--sandbox");
    assert_eq!(names_in(&stranger.outside("tmp")), [""; 0]);
}

fn a_listener() {
    let line = "certify fixture --sandbox --cases 0 --only U3 --defect listens-beyond-loopback";
    Bench::new().line(line).exits(1).says("listens-beyond-loopback in U3");
}

fn a_hidden_listener() {
    let script = r#"bwrap --unshare-net --dev-bind / / "$0" serve fixture --defect listens-beyond-loopback; :"#;
    let ran = Bench::new().certify_script(&["--cases", "0", "--only", "U3"], script).exits(3);
    assert_eq!(ran.ids_with("pass"), ["U3"]);
}

fn a_read_only_path() {
    run(&Bench::new(), "certify --sandbox", &notebook("writes-at-its-start"))
        .exits(2)
        .says("only {scratch} can be written");
}
