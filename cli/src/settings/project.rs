//! `hallmark.toml`. A misspelt `deny` must not be passed over, so no key is.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use hallmark_battery::report::rule_names;
use hallmark_benchkit::Override;
use hallmark_core::text::suggestion;

use super::document::{Document, Node, Read};
use super::{Server, Settings, bearer, checks, header, variable};

pub const NAME: &str = "hallmark.toml";

const SERVER: &[&str] = &[
    "command", "url", "bearer", "headers", "rate", "env", "pass_env", "fixture", "upstream",
    "protocol",
];
const RUN: &[&str] =
    &["strict", "cases", "budget", "seed", "jobs", "timeout", "start_timeout", "baseline"];
const TOOLS: &[&str] = &["allow", "deny", "sandbox", "allow_hosts", "allow_paths", "limits"];

/// `chosen` is the server that the command line names, if it names one. If `[server]` names
/// another, none of that table holds, so that no credential goes where it was not meant to.
pub fn read(path: &Path, chosen: Option<&Server>) -> Read<Settings> {
    let (document, directory) = (Document::toml(path)?, path.parent().unwrap_or(Path::new("")));
    let root = table(document.root(), &["server", "run", "tools", "example", "rules", "check"])?;
    let (run, tools) = (table(root.at("run"), RUN)?, table(root.at("tools"), TOOLS)?);
    let own = root.at("server");
    let names_a_server = own.get("command").or(own.get("url")).is_some();
    let chosen = chosen.filter(|_| names_a_server);
    let limit = |named: &Node| Ok((named.name.clone(), named.parse()?));
    Ok(Settings {
        file: Some(path.to_owned()),
        names_a_server,
        is_for_another_server: chosen.is_some_and(|chosen| !is_the_same(&own, directory, chosen)),
        server: if chosen.is_some() { Server::default() } else { server(own, directory)? },
        strict: run.at("strict").parse::<Option<bool>>()?.unwrap_or(false),
        cases: run.at("cases").parse()?,
        budget: run.get("budget").map(seconds).transpose()?,
        seed: run.at("seed").parse()?,
        jobs: run.at("jobs").parse()?,
        timeout: run.get("timeout").map(seconds).transpose()?,
        start_timeout: run.get("start_timeout").map(seconds).transpose()?,
        baseline: run.get("baseline").as_ref().map(Node::path).transpose()?,
        allow_tools: tools.at("allow").words()?,
        deny_tools: tools.at("deny").words()?,
        sandbox: tools.at("sandbox").parse()?,
        allow_hosts: tools.at("allow_hosts").words()?,
        allow_paths: tools.at("allow_paths").items().iter().map(Node::path).collect::<Read<_>>()?,
        limits: tools.at("limits").members()?.iter().map(limit).collect::<Read<_>>()?,
        examples: root.at("example").items().iter().map(checks::example).collect::<Read<_>>()?,
        severities: root.at("rules").members()?.iter().map(severity).collect::<Read<_>>()?,
        checks: root.at("check").items().iter().map(checks::check).collect::<Read<_>>()?,
        are_checks_borrowed: false,
    })
}

/// `table`, if it has no other keys than these.
fn table<'d>(table: Node<'d>, known: &[&str]) -> Read<Node<'d>> {
    let key = |node: &Node| node.name.replace('-', "_");
    let stray = table.members()?.into_iter().find(|node| !known.contains(&key(node).as_str()));
    let Some(stray) = stray else { return Ok(table) };
    let (name, key) = (&stray.name, key(&stray));
    let key = key.strip_suffix("_tool").or(key.strip_suffix("_tools")).unwrap_or(&key);
    let homes = [("server", SERVER), ("run", RUN), ("tools", TOOLS)];
    let home = homes.iter().find(|(_, keys)| keys.contains(&key));
    let (home, _) = home.ok_or_else(|| stray.unknown(known))?;
    Err(stray.error(format!("there is no key `{name}` here; did you mean `{key}` under [{home}]?")))
}

fn seconds(node: Node) -> Read<Duration> {
    Duration::try_from_secs_f64(node.parse()?)
        .map_err(|_| node.fails("must be a number of seconds"))
}

fn command(node: &Node) -> Read<Vec<OsString>> {
    let unclosed = || node.error("`command`: a quote is not closed");
    let words = match node.value.as_str() {
        Some(line) => shlex::split(line).ok_or_else(unclosed)?,
        None => node.words()?,
    };
    Ok(words.into_iter().map(Into::into).collect())
}

/// The same command, in the same directory, with the same URL.
fn is_the_same(table: &Node, directory: &Path, chosen: &Server) -> bool {
    let real = |directory: &Path| Path::new(".").join(directory).canonicalize().ok();
    command(&table.at("command")).is_ok_and(|command| command == chosen.command)
        && table.at("url").value.as_str() == chosen.url.as_deref()
        && chosen.env.is_empty()
        && real(directory) == real(chosen.directory.as_deref().unwrap_or(Path::new("")))
}

fn server(node: Node, directory: &Path) -> Read<Server> {
    let (table, mut headers, mut env) = (table(node, SERVER)?, Vec::new(), Vec::new());
    let failed = |node: &Node, cause: String| node.error(format!("`{}`: {cause}", node.name));
    if let Some(node) = table.get("bearer") {
        headers.push(bearer(node.parse()?).map_err(|cause| failed(&node, cause))?);
    }
    for node in table.at("headers").members()? {
        headers.push(header(&node.name, node.parse()?).map_err(|cause| failed(&node, cause))?);
    }
    for node in table.at("env").members()? {
        env.push((node.name.clone(), node.word()?));
    }
    for node in table.at("pass_env").items() {
        env.push((node.word()?, variable(&node.word()?).map_err(|cause| failed(&node, cause))?));
    }
    let runs_elsewhere = table.get("command").is_some() && directory != "";
    Ok(Server {
        command: command(&table.at("command"))?,
        url: table.at("url").parse()?,
        directory: runs_elsewhere.then(|| directory.to_owned()),
        headers,
        env,
        fixture: table.get("fixture").as_ref().map(Node::path).transpose()?,
        upstream: table.get("upstream").as_ref().map(Node::path).transpose()?,
        rate: table.at("rate").parse()?,
        protocol: table.at("protocol").parse()?,
        files: Vec::new(),
    })
}

fn severity(table: &Node) -> Read<Override> {
    let rule = table.name.clone();
    if !rule_names().any(|known| known == rule) {
        let hint = suggestion(&rule, rule_names());
        return Err(table.error(format!("there is no rule `{rule}`{hint}")));
    }
    let example = r#"{ severity = "warning", reason = "…" }"#;
    let incomplete = || table.fails(format!("needs a severity and a reason, as in {example}"));
    table.members().map_err(|_| incomplete())?;
    checks::only(table, &["severity", "reason"])?;
    let neither =
        r#"must be "error" or "warning"; no rule can be turned off, but a warning fails nothing"#;
    let severity = table.get("severity").ok_or_else(incomplete)?;
    let severity = severity.parse().map_err(|_| severity.fails(neither))?;
    let reason = table.at("reason").parse::<Option<&str>>()?.unwrap_or_default().trim().to_owned();
    if reason.is_empty() { Err(incomplete()) } else { Ok(Override { rule, severity, reason }) }
}
