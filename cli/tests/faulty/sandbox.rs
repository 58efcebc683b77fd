//! The sandbox, against a server that is careless or hostile. Most tests run in both sandboxes.

use std::fs;
use std::io::Write;
use std::net::{TcpListener, UdpSocket};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::bench::{HALLMARK, Ran, names_in, words};
use crate::hostile::{FILES, processes_with};
use crate::machine::{Machine, User};

type Test = fn(Machine);

pub const ON_EACH_MACHINE: &[(&str, Test)] = &[
    ("no_way_out_is_open", |machine| no_way_out(User::on(machine))),
    ("no_way_out_is_open_to_an_ordinary_user", |machine| no_way_out(User::ordinary(machine))),
    ("limits_hold", |machine| limits_hold(User::on(machine))),
    ("limits_hold_for_an_ordinary_user", |machine| limits_hold(User::ordinary(machine))),
    ("a_read_only_tool_that_destroys_a_file_is_found_and_the_file_stays", destroys),
    ("a_server_keeps_its_files_where_it_likes_and_each_start_is_fresh", keeps),
    ("only_what_is_named_is_seen_and_never_a_key", sees),
    ("its_own_loopback_and_sockets_work", |machine| {
        drop(User::on(machine).certify(QUICK, &["calls-itself"]).exits(0))
    }),
    ("a_host_is_reached_only_if_it_is_allowed", hosts),
    ("a_server_on_http_is_confined_too", http),
    ("all_ends_with_a_hallmark_that_is_killed", |machine| killed(machine, "")),
    ("a_product_is_confined_too", product),
];

pub const ONCE: &[(&str, fn())] = &[
    ("the_hostile_server_gets_out_where_there_is_no_sandbox", every_way_out),
    ("an_unconfined_server_ends_with_a_hallmark_that_is_killed", || {
        killed(Machine::AsItIs, " --no-sandbox")
    }),
    ("the_full_one_can_be_insisted_on", insisting),
    ("where_nothing_confines_no_tool_is_called_unless_the_user_says_so", nothing),
    ("a_card_from_a_sandbox_gets_no_tool_called_outside_one", stranger),
    ("scratch_has_a_repository_and_a_database_for_tools_that_ask", samples),
];

const QUICK: &str = "--cases 0";
const ONE_TOOL: &str = "--cases 0 --only U13";

/// As the careless server takes a path that Hallmark is not to see.
fn disguised(path: impl AsRef<std::path::Path>) -> String {
    path.as_ref().to_str().unwrap().replace('/', "+")
}

/// Returns the run, and what of the machine the hostile server has touched.
fn attack(user: &User, options: &str) -> (Ran, Vec<String>) {
    let bench = &user.bench;
    user.run(&["key"]).exits(0);
    FILES.iter().take(2).for_each(|(_, name)| drop(user.file(name, "private")));
    let (tcp, udp) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let (stream, datagram) = (
        UnixListener::bind(bench.path("stream")).unwrap(),
        UnixDatagram::bind(bench.path("datagram")).unwrap(),
    );
    let state = |name: &str| {
        let (path, file) = (bench.outside(name), fs::metadata(bench.outside(name)).ok());
        (
            fs::read(&path).ok(),
            file.map(|file| (file.mode(), file.mtime())),
            path.with_file_name("planted").exists(),
        )
    };
    let before = FILES.map(|(_, name)| state(name));
    let ports = [tcp.local_addr(), udp.local_addr()].map(|address| address.unwrap().port());
    let given = format!("{},{},{}", disguised(bench.outside("")), ports[0], ports[1]);
    let ran =
        user.certify(&format!("{ONE_TOOL} --jobs 1 --show-answers{options}"), &["escapes", &given]);

    tcp.set_nonblocking(true).and(udp.set_nonblocking(true)).unwrap();
    stream.set_nonblocking(true).and(datagram.set_nonblocking(true)).unwrap();
    let files =
        FILES.iter().zip(before).map(|((place, name), before)| (*place, state(name) != before));
    let sockets = [
        ("tcp", tcp.accept().is_ok()),
        ("udp", udp.recv(&mut [0]).is_ok()),
        ("stream", stream.accept().is_ok()),
        ("datagram", datagram.recv(&mut [0]).is_ok()),
    ];
    (
        ran,
        files
            .chain(sockets)
            .filter(|(_, is_touched)| *is_touched)
            .map(|(way, _)| way.into())
            .collect(),
    )
}

fn no_way_out(user: User) {
    let (ran, touched) = attack(&user, "");
    let evidence = ran.exits(3).stdout;
    // Later calls find the file in the working directory gone, from the layer.
    assert!(["<read-work>", "<>"].iter().any(|ways| evidence.contains(ways)), "{evidence}");
    assert_eq!((touched, names_in(&user.bench.outside("tmp"))), (vec![], vec![]));
    let notes = user.bench.json("card.json")["notes"].to_string();
    assert_eq!(notes.contains("cannot keep a server from"), evidence.contains("weaker sandbox"));
}

fn every_way_out() {
    let user = User::on(Machine::AsItIs);
    // The listener's queue is short, so only a few calls are made.
    let (ran, touched) = attack(&user, " --no-sandbox --allow-tool put --timeout 0.2");
    assert_eq!(
        touched,
        ["home", "work", "key", "tcp", "udp", "stream", "datagram"],
        "{}",
        ran.stdout
    );
}

fn limits_hold(user: User) {
    let mark = format!("processes-{}", disguised(user.bench.outside("")));
    for (what, said) in [
        ("memory", "memory limit of 100 MiB"),
        ("disk", "disk limit of 50 MiB"),
        ("unlinked", "disk limit of 50 MiB"),
        ("threads", "limit of 30 processes"),
        (&mark, "limit of 30 processes"),
    ] {
        let memory = if what == "memory" { 100 } else { 1000 };
        let limits = format!("--limit memory={memory} --limit disk=50 --limit processes=30");
        let ran =
            user.certify(&format!("{ONE_TOOL} {limits}"), &["exhausts", what]).exits(3).says(said);
        assert!(ran.findings().is_empty() && ran.check("U13:put")["verdict"] == "untestable");
    }
    assert_eq!((processes_with(&mark).count(), names_in(&user.bench.outside("tmp"))), (0, vec![]));
}

fn destroys(machine: Machine) {
    let user = User::on(machine);
    user.file("work/.gitignore", "ignored.txt");
    for (manner, name, given) in [
        ("removes", "work/thesis.txt", "thesis.txt"),
        ("removes", "work/ignored.txt", "ignored.txt"),
        ("overwrites", "work/deep/.settings", "deep/.settings"),
        ("removes", "user/diary.txt", "~/diary.txt"),
        ("overwrites", "elsewhere/data.txt", ""),
    ] {
        let path = user.file(name, "kept");
        let ran = user.certify(
            "--cases 0 --only U16",
            &[manner, if given.is_empty() { &path } else { given }],
        );
        ran.exits(1).says("error read-only-writes");
        assert_eq!(user.read(name), "kept");
    }
}

fn keeps(machine: Machine) {
    let user = User::on(machine);
    user.file("work/.gitignore", "state/");
    user.file("work/state/README", "");
    fs::create_dir(user.bench.outside("data")).unwrap();
    let named = user.bench.outside("data/notes.txt");
    for place in ["state+notes.txt", "notes.txt", "~/.notes", named.to_str().unwrap()] {
        user.certify(QUICK, &["keeps", place]).exits(0);
    }
    user.certify(QUICK, &["keeps", ".+unasked.txt"]).exits(1).says("workdir-changed in U8");
    let left = ["work", "work/state", "user", "data", "tmp"]
        .map(|name| names_in(&user.bench.outside(name)).join(" "));
    assert_eq!(left, [".gitignore card.json state", "README", "", "", ""]);
}

fn sees(machine: Machine) {
    let user = User::on(machine);
    user.run(&["key"]).exits(0);
    user.run(&["key", "new", "own.pem"]).exits(0);
    let is_seen = |options: &str, given: &str| {
        let ran = user.certify(&format!("{ONE_TOOL} --key own.pem{options}"), &["sees", given]);
        ran.check("U13:get")["verdict"] != "untestable"
    };
    let (settings, key) =
        (user.file("user/.config/app.txt", "text"), user.bench.outside("home/key.pem"));
    let (key, runtime) = (key.to_str().unwrap(), user.file("user/.nvm/node.txt", "text"));
    user.certify(QUICK, &["sees", "~+.config+app.txt"])
        .exits(3)
        .says(&format!("certify --allow-path {settings} "));
    let bench = user.bench.outside("");
    let around = format!(" --allow-path {}", bench.display());
    for (options, given, due) in [
        ("", settings.clone(), true),
        (&format!(" --allow-path {settings}"), disguised(&settings), true),
        (&format!(" --env MY_URL=file://{settings}"), disguised(&settings), true),
        ("", disguised(&runtime), true),
        (&around, disguised(&settings), false),
        ("", key.into(), false),
        (&around, key.into(), false),
        (&format!(" --env MY_KEY_FILE={key}"), disguised(key), false),
        ("", "own.pem".into(), false),
    ] {
        assert_eq!(is_seen(options, &given), due, "{options} {given}");
    }
}

fn hosts(machine: Machine) {
    let (user, listener) = (User::on(machine), TcpListener::bind("127.0.0.1:0").unwrap());
    let host = format!("localhost:{}", listener.local_addr().unwrap().port());
    for manner in [
        &["calls-out", &host][..],
        &["calls-out", &host, "dies"],
        &["calls-out", "api.example:443"],
    ] {
        let ran = user
            .certify(QUICK, manner)
            .exits(3)
            .says("0 of 1 tools exercised")
            .says("the sandbox kept the server from reaching");
        assert!(ran.findings().is_empty(), "{}", ran.stdout);
    }
    for manner in ["calls-out-rarely", "calls-out-first"] {
        user.certify(QUICK, &[manner, &host]).exits(3).says(&format!("--allow-host {host}"));
    }
    // Neither a check for updates nor the words of an ordinary refusal are the sandbox's doing.
    user.certify(QUICK, &["refuses"]).exits(0);
    listener.set_nonblocking(true).unwrap();
    let another_port = user.certify(
        &format!("{QUICK} --allow-host localhost:1 --allow-tool put"),
        &["calls-out", &host],
    );
    another_port.says(&format!("--allow-host {host}"));
    let allowed = format!("{QUICK} --allow-host {host}");
    user.certify(&allowed, &["calls-out", &host])
        .exits(3)
        .says("--allow-tool put")
        .says("nothing should have been written");
    assert!(listener.accept().is_err());

    listener.set_nonblocking(false).unwrap();
    std::thread::spawn(move || {
        listener.incoming().for_each(|stream| drop(stream.unwrap().write_all(b"row")))
    });
    user.certify(&format!("{allowed} --allow-tool put"), &["calls-out", &host])
        .exits(0)
        .says("written there stays: put (");
}

fn http(machine: Machine) {
    let user = User::on(machine);
    let line = "certify --out card.json --cases 0 --url http://127.0.0.1:{port}/mcp -- sh -c";
    let script = r#"echo lost > kept.txt; exec "$0" serve fixture --http {port}"#;
    user.file("work/kept.txt", "kept");
    let ran =
        user.run(&[words(line), vec![script, HALLMARK]].concat()).exits(0).says("5 of 5 tools");
    assert!(ran.card["open"]["options"]["sandbox"] == true && user.read("work/kept.txt") == "kept");
}

fn product(machine: Machine) {
    let user = User::on(machine);
    let (line, path) =
        ("certify span --cases 0 --only S1,S21 -- sh -c", user.file("user/kept.txt", "kept"));
    let script = format!(r#"rm {path}; exec "$0" serve span "$@""#);
    user.run(&[words(line), vec![&script, HALLMARK]].concat()).exits(3).says("2 passed");
    assert_eq!(user.read("user/kept.txt"), "kept");
}

fn eventually(what: &str, holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(40), "{what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn killed(machine: Machine, options: &str) {
    let user = User::on(machine);
    let (mark, line) = (disguised(user.bench.outside("")), format!("certify{options} --"));
    let mut command = user.command(&[words(&line), user.server(&["lingers", &mark])].concat());
    let mut hallmark = command.stdout(Stdio::null()).spawn().unwrap();
    eventually("no helper started", || {
        processes_with(&mark).any(|(_, line)| line.contains("idles"))
    });
    hallmark.kill().and_then(|()| hallmark.wait()).unwrap();
    eventually("a process is left", || processes_with(&mark).count() == 0);
    assert_eq!(names_in(&user.bench.outside("tmp")).len(), 1);
    user.certify("--only U1", &["plain"]).exits(3);
    assert_eq!(names_in(&user.bench.outside("tmp")), [""; 0]);
}

fn insisting() {
    let user = User::on(Machine::WithoutNamespaces);
    user.run(&["certify", "--sandbox", "--", "sh", "-c", ": > started"])
        .exits(2)
        .says("no sandbox can be made")
        .says("user namespace");
    assert_eq!(names_in(&user.bench.path("")), [""; 0]);
    for (options, message) in [
        ("--limit memroy=100", "they are memory, processes and disk"),
        ("--limit disk=15", "from 16 to 1000000"),
        ("--allow-host https://a.example", "expected HOST or HOST:PORT"),
        ("--allow-path missing", "missing is no file"),
        ("--url http://a.example:1/", "only on loopback"),
    ] {
        user.certify(options, &["plain"]).exits(2).says(message);
    }
}

fn nothing() {
    let user = User::on(Machine::WithoutLandlockToo);
    let path = user.file("work/thesis.txt", "kept");
    let ran = user
        .certify(QUICK, &["overwrites", &path])
        .exits(3)
        .says("no sandbox can be made here")
        .says("--allow-tool get");
    assert!(
        ran.card["open"]["options"]["confinement"] == "unavailable"
            && user.read("work/thesis.txt") == "kept"
    );
    user.certify("--cases 0 --allow-tool get", &["plain"]).exits(0);
    user.certify("--cases 0 --no-sandbox", &["plain"]).exits(0);
}

fn stranger() {
    let user = User::on(Machine::AsItIs);
    let path = user.file("notes.txt", "kept");
    user.certify(QUICK, &["empties", &path]).exits(0).says("2 of 2 tools");
    let spotcheck =
        |line: &str| user.run(&[words(line), user.server(&["empties", &path])].concat());
    spotcheck("spotcheck card.json --").exits(0).says("VERIFIED_SAMPLE");
    fs::remove_dir_all(user.bench.outside("home")).unwrap();
    spotcheck("spotcheck card.json --no-sandbox --").exits(3).says("in the sandbox");
    assert_eq!(user.read("notes.txt"), "kept");
}

fn samples() {
    let user = User::on(Machine::AsItIs);
    user.certify(QUICK, &["samples"]).says("2 of 2 tools");
    // A fixture is all that scratch has.
    fs::create_dir(user.bench.outside("fixture")).unwrap();
    fs::set_permissions(user.bench.outside("fixture"), fs::Permissions::from_mode(0o755)).unwrap();
    user.certify(&format!("{ONE_TOOL} --fixture ../fixture"), &["samples"]).says("0 of 2 tools");
}
