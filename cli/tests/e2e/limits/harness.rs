use std::fs;
use std::io::Write;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::{padded, sparse};
use crate::bench::{Bench, HALLMARK, Ran, names_in, words};
use crate::proving::site::eventually;
use crate::stored::sample::Sample;

/// A run that goes ahead is incomplete, and one that is refused exits with 2.
fn briefly(bench: &Bench, options: &str) -> Ran {
    bench.line(format!("certify fixture --out ../card.json --only U11 {options}").trim_end())
}

#[test]
fn options() {
    let bench = Bench::new();
    briefly(
        &bench,
        "--cases 1000000 --jobs 64 --timeout 86400 --start-timeout 86400 --seed 9007199254740991",
    )
    .exits(3);
    for (option, cause) in [
        ("--jobs 65", "1 to 64"),
        ("--timeout 86401", "timeout"),
        ("--start-timeout 86401", "timeout"),
    ] {
        briefly(&bench, option).exits(2).says(cause);
    }
}

#[test]
fn a_fixture() {
    let bench = Bench::new();
    let [large, many] = ["large", "many"].map(|name| bench.outside(name));
    [&large, &many].iter().for_each(|directory| fs::create_dir(directory).unwrap());
    sparse(&large.join("file"), (256 << 20) + 1);
    (0..10_001).for_each(|number| sparse(&many.join(number.to_string()), 0));
    for name in ["large", "many"] {
        briefly(&bench, &format!("--fixture ../{name}")).exits(2).says("10000 entries or 256 MiB");
    }
}

#[test]
fn the_working_directory() {
    let bench = Bench::new();
    (0..20_001).for_each(|number| sparse(&bench.path(&number.to_string()), 0));
    bench.line("certify fixture --out ../card.json --only U8 --cases 0 --no-sandbox").exits(3);
    bench.line("report ../card.json").exits(0).says("past the bound of 20000 entries");
}

#[test]
fn settings() {
    let bench = Bench::new();
    let check = |name: &str, text: &str| {
        format!("[[check]]\nname = '{name}'\ntool = 'echo'\narguments = {{ text = '{text}' }}\n")
    };
    let checks =
        |count| (0..count).map(|number| check(&format!("c{number}"), "")).collect::<String>();
    let calls = |count| {
        format!("[[check]]\nname = 'c'\n{}", "[[check.call]]\ntool = 'list_items'\n".repeat(count))
    };
    let reason = |length| {
        format!(
            "[rules]\nold-dialect = {{ severity = 'error', reason = '{}' }}",
            "a".repeat(length)
        )
    };
    for (within, past, cause) in [
        (checks(256), checks(257), "at most 256"),
        (calls(32), calls(33), "1 to 32 calls"),
        (check("c", &"a".repeat(65_400)), check("c", &"a".repeat(65_536)), "64 KiB"),
        (check(&"c".repeat(100), ""), check(&"c".repeat(101), ""), "1 to 100 bytes"),
        (reason(500), reason(501), "500 bytes"),
        (
            check("c", "") + r"matches = '\w{10}'",
            check("c", "") + r"matches = '\w{30}'",
            "1048576 bytes",
        ),
        (String::new(), padded("", (16 << 20) + 1), "limit"),
    ] {
        bench.write("hallmark.toml", within);
        briefly(&bench, "--config hallmark.toml").exits(3);
        bench.write("hallmark.toml", past);
        briefly(&bench, "--config hallmark.toml").exits(2).says(cause);
    }
    bench.line("certify --client-config hallmark.toml --server s").exits(2).says("limit");
}

#[test]
fn a_key_file() {
    let bench = Bench::new();
    bench.line("key new key.pem").exits(0);
    let key = fs::read_to_string(bench.path("key.pem")).unwrap();
    for (length, code) in [(16 << 10, 0), ((16 << 10) + 1, 2)] {
        bench.write("key.pem", padded(&key, length));
        bench.line("key show key.pem").exits(code);
    }
}

#[test]
fn a_clients_variables() {
    let bench = Bench::new();
    bench.write("client.json", json!({"servers": {"s": {"command": HALLMARK, "args": ["serve", "fixture"], "envFile": "vars"}}}));
    for (length, code) in [(1 << 20, 3), ((1 << 20) + 1, 2)] {
        bench.write("vars", padded("A=b\n#", length));
        bench.line("certify --client-config client.json --out ../card.json --only U11").exits(code);
    }
}

#[test]
fn a_saved_value() {
    let bench = Bench::new();
    for (length, code) in [(4 << 10, 3), ((4 << 10) + 1, 1)] {
        let text = format!(r#"{{"v": "{}"}}"#, "a".repeat(length - 2));
        bench.write("hallmark.toml", format!("[[check]]\nname = 'c'\ntool = 'echo'\narguments = {{ text = '{text}' }}\nsave = {{ v = '/v' }}"));
        bench
            .line("certify fixture --config hallmark.toml --out ../card.json --only V")
            .exits(code);
    }
}

#[test]
fn a_file_of_past_failures() {
    let sample = Sample::new();
    let file = format!("../home/failures/{}", names_in(&sample.path("../home/failures"))[0]);
    let text = sample.text(&file);
    for (length, code, said) in [(8 << 20, 3, "INCOMPLETE"), ((8 << 20) + 1, 2, "remove the file")]
    {
        sample.write(&file, padded(&text, length));
        sample.does("certify --only U11").exits(code).says(said);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_wait_for_an_interrupted_run() {
    // It is stuck on a stdout that is full.
    let (bench, (_reader, mut writer)) = (Bench::new(), std::io::pipe().unwrap());
    writer.write_all(&vec![0; rustix::pipe::fcntl_getpipe_size(&writer).unwrap()]).unwrap();
    let mut command = bench.command(&words("certify fixture --only U11 --out card.json"));
    let child = command.stdout(writer).stderr(Stdio::piped()).spawn().unwrap();
    eventually(|| bench.path("card.json").exists());
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    bench.collect(child.wait_with_output().unwrap()).exits(130).says("a server may be left");
}
