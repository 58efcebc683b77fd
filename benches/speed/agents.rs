//! Many agents over HTTP, on the gateway and on Span's own server: how many calls they get, and what
//! an honest one notices of another's load.

use std::fs;
use std::io::Read;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::gateway::{call, gateway};
use crate::http::{Connection, Served};
use crate::order::grant;
use crate::programs::{command, directory, hallmark, output, peak_of, request};
use crate::{Outcome, ensure};

const DURATION: Duration = Duration::from_secs(5);
const CLIENTS: usize = 32;
const PASSERS_BY: usize = 10_000;

struct Site {
    server: Served,
    is_a_gateway: bool,
    root: String,
    /// A call that succeeds and is committed.
    call: String,
    directory: TempDir,
}

/// What one thread of a load does, until the flag is set.
type Load = fn(&Site, &str, &AtomicBool) -> Outcome;

fn text(value: &Value, name: &str) -> Outcome<String> {
    Ok(value.get(name).and_then(Value::as_str).ok_or("a member is missing")?.to_owned())
}

impl Site {
    fn new(is_a_gateway: bool) -> Outcome<Self> {
        let (directory, program) = (directory()?, hallmark()?);
        let path = directory.path();
        let root = output(&mut gateway(path, "--renew")?, &[0])?;
        if is_a_gateway {
            let root = root.split_whitespace().last().ok_or("no root")?.into();
            return Ok(Self {
                server: Served::start(&gateway(path, "--http 0")?)?,
                is_a_gateway,
                root,
                call: call(path),
                directory,
            });
        }
        let many = 1_u64 << 41;
        let line = format!(
            "% span root --key data/owner.pem --data-dir data --register --agent a --cap 2000 --tier 1 --expires 2999-01-01T00:00:00Z --depth 1 --max-children {many} --max-subtree {many} --spawn-rate {many}"
        );
        let root = output(&mut command(path, &line, &[&program]), &[0])?.trim().to_owned();
        let call = request(
            "tools/call",
            &json!({"name": "spawn_record", "arguments": {"parent_id": root, "child": grant(0, 0)?}}),
        );
        let server = Served::start(&command(
            path,
            "% serve span --data-dir data --owner data/owner.pem --http 0",
            &[&program],
        ))?;
        Ok(Self { server, is_a_gateway, root, call, directory })
    }

    fn name(&self) -> &'static str {
        if self.is_a_gateway { "gateway" } else { "serve span" }
    }

    fn run(&self, line: &str) -> Outcome<String> {
        output(&mut command(self.directory.path(), line, &[&hallmark()?]), &[0])
    }

    fn root_token(&self) -> Outcome<String> {
        Ok(fs::read_to_string(self.directory.path().join("data/root.token"))?)
    }

    /// A new agent's token.
    fn agent(&self) -> Outcome<String> {
        match self.is_a_gateway {
            true => text(
                &self.server.connect().data(&self.root_token()?, "delegate", &json!({}))?,
                "token",
            ),
            false => {
                Ok(self.run("% token new span --data-dir data --surface agent")?.trim().into())
            }
        }
    }

    fn succeed(&self, connection: &mut Connection, token: &str) -> Outcome {
        let answer = connection.post(token, &self.call)?;
        ensure(answer.contains(r#""double":4"#) || answer.contains(r#""ok":true"#), &answer)
    }

    /// The milliseconds that each call took, with a `pause` after each, until `is_over`.
    fn timed_calls(
        &self,
        token: &str,
        pause: Duration,
        is_over: impl Fn() -> bool,
    ) -> Outcome<Vec<f64>> {
        let (mut connection, mut times) = (self.server.connect(), Vec::new());
        while !is_over() {
            let began = Instant::now();
            self.succeed(&mut connection, token)?;
            times.push(began.elapsed().as_secs_f64() * 1e3);
            if !pause.is_zero() {
                // Each on a new connection, which a load may keep out.
                connection = self.server.connect();
                sleep(pause);
            }
        }
        Ok(times)
    }

    fn megabytes_stored(&self) -> Outcome<f64> {
        Ok(self.directory.path().join("data/span.sqlite").metadata()?.len() as f64 / 1e6)
    }
}

fn percentile_99(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times.get(times.len() * 99 / 100).copied().unwrap_or(f64::NAN)
}

pub fn throughput() -> Outcome {
    for (is_a_gateway, agents) in [(true, 1), (true, CLIENTS), (false, 1), (false, CLIENTS)] {
        let site = Site::new(is_a_gateway)?;
        let tokens: Vec<String> = (0..agents).map(|_| site.agent()).collect::<Outcome<_>>()?;
        let began = Instant::now();
        let calls = |token| {
            site.timed_calls(token, Duration::ZERO, || began.elapsed() > DURATION)
                .map_err(|it| it.to_string())
        };
        let times = scope(|scope| {
            let threads = Vec::from_iter(tokens.iter().map(|token| scope.spawn(|| calls(token))));
            threads
                .into_iter()
                .map(|thread| thread.join().map_err(|_| "a client has panicked")?)
                .collect::<Result<Vec<_>, String>>()
        })?
        .concat();
        let rate = times.len() as f64 / began.elapsed().as_secs_f64();
        println!(
            "  {}, {agents} agents: {rate:.0} calls a second, 99% within {:.1} ms",
            site.name(),
            percentile_99(times)
        );
    }
    Ok(())
}

/// Sends `body` again and again, whatever the answer.
fn flood(site: &Site, token: &str, stop: &AtomicBool, node_id: &Value) -> Outcome {
    let tool = if site.is_a_gateway { "close_agent" } else { "spawn_close" };
    let (mut connection, body) = (
        site.server.connect(),
        request("tools/call", &json!({"name": tool, "arguments": {"node_id": node_id}})),
    );
    while !stop.load(Relaxed) {
        connection.post(token, &body).ok();
    }
    Ok(())
}

fn objects(count: usize) -> Value {
    vec![json!({"": 0}); count].into()
}

/// It holds 512 connections, and opens another for each that is closed.
fn idle_connections(site: &Site, _: &str, stop: &AtomicBool) -> Outcome {
    let dial = || {
        site.server.dial().and_then(|stream| Ok(stream.set_nonblocking(true).map(|()| stream)?))
    };
    let mut streams: Vec<_> = (0..512).map(|_| dial()).collect::<Outcome<_>>()?;
    while !stop.load(Relaxed) {
        for stream in &mut streams {
            if stream.read(&mut [0]).is_ok() {
                *stream = dial()?;
            }
        }
        sleep(Duration::from_millis(1));
    }
    Ok(())
}

/// Each makes one call, on a connection of its own. The load is over when all have.
fn passers_by(site: &Site, _: &str, _: &AtomicBool) -> Outcome {
    let (mut parent, root_token) = (site.server.connect(), site.root_token()?);
    for _ in 0..PASSERS_BY {
        if site.is_a_gateway {
            let made = parent.data(&root_token, "delegate", &json!({}))?;
            site.succeed(&mut site.server.connect(), &text(&made, "token")?)?;
            parent.data(
                &root_token,
                "close_agent",
                &json!({"node_id": text(&made, "node_id")?}),
            )?;
        } else {
            site.succeed(&mut site.server.connect(), &site.agent()?)?;
        }
    }
    Ok(())
}

/// Each with the number of its threads, and of the tokens that they share.
const LOADS: [(&str, Load, usize, usize); 6] = [
    (
        "4 MB bodies of 520,000 objects",
        |site, token, stop| flood(site, token, stop, &objects(520_000)),
        8,
        1,
    ),
    (
        "bodies of 19,000 objects, from 32 tokens",
        |site, token, stop| flood(site, token, stop, &objects(19_000)),
        CLIENTS,
        CLIENTS,
    ),
    ("refused calls", |site, token, stop| flood(site, token, stop, &json!("none")), CLIENTS, 1),
    ("512 connections with no token", idle_connections, 1, 1),
    (
        "32 busy agents",
        |site, token, stop| {
            site.timed_calls(token, Duration::ZERO, || stop.load(Relaxed)).map(drop)
        },
        CLIENTS,
        CLIENTS,
    ),
    ("10,000 agents come and go", passers_by, 1, 1),
];

pub fn loads() -> Outcome {
    for (is_a_gateway, (name, load, threads, tokens)) in
        [true, false].into_iter().flat_map(|kind| LOADS.map(|load| (kind, load)))
    {
        let (site, stop) = (&Site::new(is_a_gateway)?, &AtomicBool::new(false));
        let (honest, tokens) =
            (site.agent()?, (0..tokens).map(|_| site.agent()).collect::<Outcome<Vec<_>>>()?);
        let spare = text(
            &match is_a_gateway {
                true => site.server.connect().data(&site.root_token()?, "delegate", &json!({})),
                false => site.server.connect().data(
                    &honest,
                    "spawn_record",
                    &json!({"parent_id": site.root, "child": grant(0, 0)?}),
                ),
            }?,
            "node_id",
        )?;
        let (times, revoking) = scope(|scope| {
            let work = move |token| {
                scope.spawn(move || load(site, token, stop).map_err(|cause| cause.to_string()))
            };
            let (threads, began) = (
                Vec::from_iter(tokens.iter().map(String::as_str).cycle().take(threads).map(work)),
                Instant::now(),
            );
            let is_over = || {
                if name.contains("come and go") {
                    threads.iter().all(|thread| thread.is_finished())
                } else {
                    began.elapsed() > DURATION
                }
            };
            let (times, began) =
                (site.timed_calls(&honest, Duration::from_millis(5), is_over), Instant::now());
            let revoked = site.run(&format!(
                "% span approve revoke {spare} --key data/owner.pem --data-dir data --apply"
            ));
            let revoking = began.elapsed().as_secs_f64() * 1e3;
            stop.store(true, Relaxed);
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().map_err(|_| "a load has panicked")?)?;
            Outcome::Ok((times?, revoked.map(|_| revoking)?))
        })?;
        let (calls, memory) =
            (times.len(), peak_of(&site.server.process).ok_or("its memory could not be read")?);
        println!(
            "  {}, {name}: 99% of {calls} honest calls within {:.1} ms, {memory:.0} MB of memory, {:.1} MB stored, a revocation in {revoking:.0} ms",
            site.name(),
            percentile_99(times),
            site.megabytes_stored()?
        );
    }
    Ok(())
}
