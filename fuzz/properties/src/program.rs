//! `hallmark serve`, on a thread in place of a process.

use std::error::Error;
use std::path::Path;

use hallmark_battery::Certifier;
use hallmark_battery::fuzz::{Input, MAIN, Output};
use hallmark_benchkit::{Token, Vendor, Verifier};
use hallmark_evidence::{Clock, PrivateKey, PublicKey};
use hallmark_proving::{Bench, Bridge};
use hallmark_servers::benchkit::Benches;
use hallmark_servers::fuzz::Server;
use hallmark_span::Span;
use serde_json::Value;

use crate::tampering;

/// From now on, the battery starts no process.
pub fn install() {
    MAIN.get_or_init(|| main);
}

pub fn main(args: &[String], input: Input, output: Output) {
    let output = match args.last_chunk() {
        Some([flag, script]) if flag == tampering::FLAG => tampering::before(output, script),
        _ => output,
    };
    // It fails only when its stdout does.
    server(args).unwrap().serve(input, output).ok();
}

fn server(args: &[String]) -> Result<Server, Box<dyn Error>> {
    let all = |name: &'static str| {
        args.array_windows().filter(move |[flag, _]| flag == name).map(|[_, value]| value.as_str())
    };
    let path = |name| all(name).next().map(Path::new).ok_or(name);
    let clock = all("--test-clock").next().map_or(Clock::System, |file| Clock::Test(file.into()));
    Ok(match (args[1].as_str(), all("--surface").next()) {
        ("span", _) => {
            let key = |given: &str| given.parse().or_else(|_| PublicKey::load(given.as_ref()));
            let span = Span::open(
                path("--data-dir")?,
                &all("--owner").map(key).collect::<Result<Vec<_>, _>>()?,
                clock,
            )?;
            Server::Span(all("--node").try_fold(span, |span, node| span.confined_to(node.into()))?)
        }
        ("benchkit", Some("vendor")) => Server::Vendor(Vendor::open(
            &path("--data-dir")?.join("vendor"),
            PrivateKey::load(path("--key")?)?,
            clock,
        )?),
        ("benchkit", _) => {
            let (directory, mut benches) = (path("--data-dir")?, Benches::new());
            let configuration: Value = std::fs::read_to_string(path("--config")?)?.parse()?;
            for (name, server) in configuration["servers"].as_object().into_iter().flatten() {
                let args: Vec<String> = serde_json::from_value(server["args"].clone())?;
                let run = Certifier::new("hallmark")
                    .args(args)
                    .directory(directory)
                    .own_output(directory);
                benches.insert(name.clone(), Box::new(run.max_cases(5)));
            }
            let verifier = Verifier::open(&directory.join("verifier"), None, clock)?;
            Server::Verifier(verifier, benches, Token::load_or_create(path("--token-file")?, None)?)
        }
        ("proving", _) => {
            let (bench, agent) =
                (Bench::at(path("--data-dir")?, clock)?, PrivateKey::load(path("--agent-key")?)?);
            Server::Proving(Bridge::open(bench, agent.public(), "hallmark".into())?)
        }
        _ => Server::Fixture(all("--vendor").next().map(str::parse).transpose()?),
    })
}
