//! `hallmark certify`, from its start to its sealed card.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::programs::{
    Client, HAS_PEERS, command, directory, hallmark, output, peak_memory, peer, request,
};
use crate::stopwatch::{Contender, contender, race};
use crate::{Outcome, ensure, trivial};

const CALLS: usize = 20_000;
const MEMORY_CALLS: usize = 10_000;
const ON_MEMORY: &str = "--no-sandbox --allow-tool * --env MEMORY_FILE_PATH={scratch}/m.jsonl";

type Caller<'a> = Box<dyn Fn() -> Outcome + 'a>;

struct Workspace {
    /// The servers' own files go beside the working directory, where U8 does not see them.
    top: TempDir,
    work: TempDir,
    hallmark: String,
}

impl Workspace {
    fn new() -> Outcome<Self> {
        Ok(Self { top: directory()?, work: directory()?, hallmark: hallmark()? })
    }

    fn file(&self, name: &str) -> String {
        self.top.path().join(name).display().to_string()
    }

    fn trivial(&self, tools: usize, delay: u64) -> Outcome<Vec<String>> {
        let own = std::env::current_exe()?.display().to_string();
        Ok(vec![
            own,
            trivial::COMMAND.into(),
            tools.to_string(),
            delay.to_string(),
            self.file("tally"),
        ])
    }

    fn certify(&self, options: &str, server: &[String]) -> Command {
        self.certify_with(&self.hallmark, options, server)
    }

    fn certify_with(&self, hallmark: &str, options: &str, server: &[String]) -> Command {
        let line = format!("% certify --seed 1 --no-past-failures --out % {options} --");
        let mut command = command(self.work.path(), &line, &[hallmark, &self.file("card.json")]);
        command.args(server).env("HALLMARK_HOME", self.file("home"));
        command
    }

    /// How many calls the trivial server has had since this was last asked.
    fn tally(&self) -> Outcome<u64> {
        let calls = fs::metadata(self.file("tally"))?.len();
        Ok(fs::remove_file(self.file("tally")).map(|()| calls)?)
    }

    /// Says how often a run starts the server, and how many calls it makes.
    fn count(&self, name: &str, hallmark: &str, server: &[String]) -> Outcome {
        let trace = self.file("trace");
        self.certify_with(hallmark, &format!("--trace {trace}"), server).output()?;
        let trace = fs::read_to_string(trace)?;
        let [starts, calls] =
            ["opening session", r#""method":"tools/call""#].map(|sign| trace.matches(sign).count());
        let card: Value = fs::read_to_string(self.file("card.json"))?.parse()?;
        let checks = card.get("checks").and_then(Value::as_array).into_iter().flatten();
        let valid: u64 = checks.filter_map(|check| check.pointer("/calls/made")?.as_u64()).sum();
        println!("  {name}: {starts} starts, and {calls} calls, of which {valid} are U13's cases");
        Ok(())
    }

    fn bare_loop(&self, server: &[String], lines: &[String]) -> Outcome {
        let (program, arguments) = server.split_first().ok_or("no server")?;
        let state = directory()?;
        let mut client = Client::start(
            Command::new(program)
                .args(arguments)
                .env("MEMORY_FILE_PATH", state.path().join("m.jsonl")),
        )?;
        lines
            .iter()
            .try_for_each(|line| ensure(client.ask(line)?.contains(r#""result""#), "a call failed"))
    }
}

fn run<'a>(name: impl Into<String>, mut command: Command, codes: &'a [i32]) -> Contender<'a> {
    contender(name, move || output(&mut command, codes).map(drop))
}

/// Whole processes, so the servers' starts and the card count against Hallmark.
pub fn calls() -> Outcome {
    let workspace = Workspace::new()?;
    let (server, options) =
        (workspace.trivial(1, 0)?, format!("--no-sandbox --only U13 --cases {CALLS}"));
    let call = |number| {
        request("tools/call", &json!({"name": "get_double_0", "arguments": {"number": number}}))
    };
    let lines: Vec<String> = (0..CALLS).map(call).collect();
    let mut clients: Vec<(&str, Caller)> = vec![
        (
            "hallmark, on the trivial server",
            Box::new(|| output(&mut workspace.certify(&options, &server), &[3]).map(drop)),
        ),
        ("a bare loop", Box::new(|| workspace.bare_loop(&server, &lines))),
    ];
    if let Some((program, arguments)) = server.split_first().filter(|_| HAS_PEERS) {
        fs::write(
            workspace.file("wallfacer.toml"),
            format!("[target]\nkind = \"stdio\"\ncommand = {program:?}\nargs = {arguments:?}\n"),
        )?;
        let line = format!("% fuzz --seed 1 --mode conform --iterations {CALLS}");
        let top: &Path = workspace.top.path();
        clients.push((
            "mcp-wallfacer",
            Box::new(move || {
                output(&mut command(top, &line, &[&peer("wallfacer")]), &[0]).map(drop)
            }),
        ));
    }
    let times = race(5, clients.iter().map(|(name, client)| contender(*name, client)).collect())?;
    workspace.tally()?;
    for ((name, client), seconds) in clients.iter().zip(times) {
        client()?;
        println!("  {name}: {:.0} calls a second", workspace.tally()? as f64 / seconds);
    }
    if HAS_PEERS { calls_to_memory(&workspace) } else { Ok(()) }
}

/// The bare loop sends the very calls that Hallmark did, to one server.
fn calls_to_memory(workspace: &Workspace) -> Outcome {
    let (server, log) = ([peer("mcp-server-memory")], workspace.file("requests"));
    let options = format!("{ON_MEMORY} --only U13:search_nodes --cases {MEMORY_CALLS}");
    let recorded = ["sh", "-c", r#"tee -a "$0" | "$1""#, &log].map(String::from);
    output(&mut workspace.certify(&options, &[&recorded[..], &server].concat()), &[3])?;
    let log = fs::read_to_string(log)?;
    let lines: Vec<String> = log
        .split_inclusive('\n')
        .filter(|line| line.contains(r#""tools/call""#))
        .map(String::from)
        .collect();
    let contenders = vec![
        run("hallmark, on the memory server", workspace.certify(&options, &server), &[3]),
        contender("a bare loop", || workspace.bare_loop(&server, &lines)),
    ];
    for (name, seconds) in ["hallmark", "a bare loop"].into_iter().zip(race(3, contenders)?) {
        println!("  {name}: {:.0} calls a second", lines.len() as f64 / seconds);
    }
    Ok(())
}

pub fn growth() -> Outcome {
    let workspace = Workspace::new()?;
    for sizes in [[(50, 100), (500, 100)], [(50, 100), (50, 1_000)]] {
        let whole = |(tools, cases)| {
            Outcome::Ok((
                format!("{tools} tools, {cases} cases"),
                workspace.certify(&format!("--cases {cases}"), &workspace.trivial(tools, 0)?),
            ))
        };
        race(
            2,
            sizes
                .into_iter()
                .map(|size| whole(size).map(|(name, command)| run(name, command, &[0])))
                .collect::<Outcome<_>>()?,
        )?;
        for size in sizes {
            let (name, mut command) = whole(size)?;
            println!("  {name}: peak memory {:.0} MB", peak_memory(&mut command)?);
        }
    }
    for tools in [5, 500] {
        workspace.count(
            &format!("{tools} tools"),
            &workspace.hallmark,
            &workspace.trivial(tools, 0)?,
        )?;
    }
    let slow = workspace.trivial(4, 10)?;
    let with = |jobs| {
        run(
            format!("4 tools that take 10 ms, --jobs {jobs}"),
            workspace.certify(&format!("--jobs {jobs}"), &slow),
            &[0],
        )
    };
    race(1, vec![with(2), with(1)]).map(drop)
}

/// With no option, as a user runs it. `HALLMARK_OLD` names another build to compare with.
pub fn whole_run() -> Outcome {
    if !HAS_PEERS {
        println!("  not measured: it needs the servers that benches/compare installs");
        return Ok(());
    }
    let workspace = Workspace::new()?;
    let memory = vec![peer("mcp-server-memory")];
    let through_npx =
        ["npx", "-y", "@modelcontextprotocol/server-memory@2026.8.31"].map(String::from);
    let filesystem = vec![peer("mcp-server-filesystem"), "{scratch}".into()];
    let old = std::env::var("HALLMARK_OLD").ok();
    let builds = [("hallmark", Some(&workspace.hallmark)), ("the old build", old.as_ref())];
    let builds = Vec::from_iter(builds.into_iter().filter_map(|(name, path)| Some((name, path?))));
    for (name, server, code) in [("memory", &memory, &[1]), ("filesystem", &filesystem, &[0])] {
        let mut contenders = Vec::new();
        for (build, hallmark) in &builds {
            let name = format!("{build}, on the {name} server");
            workspace.count(&name, hallmark, server)?;
            contenders.push(run(name, workspace.certify_with(hallmark, "", server), code));
        }
        if *server == memory {
            contenders.push(run(
                "hallmark, through npx",
                workspace.certify("", &through_npx),
                code,
            ));
        }
        race(5, contenders)?;
    }
    let state = format!("MEMORY_FILE_PATH={}", workspace.file("m.jsonl"));
    let line = "% fuzz --examples 100 --seed 1 --include-destructive -- env %";
    let mut toolproof = command(workspace.top.path(), line, &[&peer("toolproof"), &state]);
    toolproof.args(&memory);
    let ours = run("hallmark, on the memory server", workspace.certify("", &memory), &[1]);
    race(1, vec![ours, run("mcp-toolproof: valid and invalid input", toolproof, &[0, 1])]).map(drop)
}
