//! `hallmark.toml`. A misspelt `deny` must not be passed over, so no key is.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use hallmark_battery::report::{rule_names, suggestion};
use hallmark_benchkit::{Override, Severity};

use super::document::{Node, Read, Source};
use super::{Server, Settings, bearer, checks, header, variable};

pub const NAME: &str = "hallmark.toml";

/// `chosen` is the server that the command line names, if it names one. If `[server]` names
/// another, none of that table holds, so that no credential goes where it was not meant to.
pub fn read(path: &Path, chosen: Option<&Server>) -> Read<Settings> {
    let source = Source::read(path)?;
    let (root, mut settings) =
        (source.toml()?, Settings { file: Some(path.to_owned()), ..Settings::default() });
    for part in root.members()? {
        match part.name.as_str() {
            "server" => {
                settings.names_a_server = part.get("command").or(part.get("url")).is_some();
                match chosen.filter(|_| settings.names_a_server) {
                    Some(chosen) => {
                        settings.is_for_another_server =
                            !is_the_same(part, source.directory(), chosen)
                    }
                    None => settings.server = server(part, source.directory())?,
                }
            }
            "run" => run(part, &mut settings)?,
            "tools" => tools(part, &mut settings)?,
            "example" => {
                settings.examples = part.items().iter().map(checks::example).collect::<Read<_>>()?
            }
            "rules" => {
                settings.severities = part.members()?.iter().map(severity).collect::<Read<_>>()?
            }
            "check" => {
                settings.checks = part.items().iter().map(checks::check).collect::<Read<_>>()?
            }
            _ => {
                return Err(misplaced(
                    part,
                    &["server", "run", "tools", "example", "rules", "check"],
                ));
            }
        }
    }
    Ok(settings)
}

const SERVER: &[&str] =
    &["command", "url", "bearer", "headers", "rate", "env", "pass_env", "fixture", "protocol"];
const RUN: &[&str] = &["strict", "cases", "seed", "jobs", "timeout", "start_timeout", "baseline"];
const TOOLS: &[&str] = &["allow", "deny", "sandbox", "allow_hosts", "allow_paths", "limits"];

/// A flag's spelling does as well.
fn key(node: &Node) -> String {
    node.name.replace('-', "_")
}

fn misplaced(node: &Node, known: &[&str]) -> crate::exit::Failure {
    let tables = [("server", SERVER), ("run", RUN), ("tools", TOOLS)];
    let key = key(node);
    let key = key.strip_suffix("_tool").or(key.strip_suffix("_tools")).unwrap_or(&key);
    match tables.iter().find(|(_, keys)| keys.contains(&key)) {
        Some((table, _)) => node.error(format!(
            "there is no key `{}` here; did you mean `{key}` under [{table}]?",
            node.name
        )),
        None => node.unknown(known),
    }
}

fn command(node: &Node) -> Read<Vec<OsString>> {
    let unclosed = || node.error(format!("`{}`: a quote is not closed", node.name));
    let words = match node.text() {
        Ok(line) => shlex::split(line).ok_or_else(unclosed)?,
        Err(_) => node.words()?,
    };
    Ok(words.into_iter().map(Into::into).collect())
}

/// The same command, in the same directory, with the same URL.
fn is_the_same(table: &Node, directory: &Path, chosen: &Server) -> bool {
    let real = |directory: &Path| Path::new(".").join(directory).canonicalize().ok();
    table.get("command").map_or(Some(Vec::new()), |node| command(node).ok()).as_ref()
        == Some(&chosen.command)
        && table.get("url").and_then(|node| node.text().ok()) == chosen.url.as_deref()
        && chosen.env.is_empty()
        && real(directory) == real(chosen.directory.as_deref().unwrap_or(Path::new("")))
}

fn server(table: &Node, directory: &Path) -> Read<Server> {
    let mut server = Server::default();
    for node in table.members()? {
        let failed = |cause: String| node.error(format!("`{}`: {cause}", node.name));
        match key(node).as_str() {
            "command" => {
                server.command = command(node)?;
                server.directory = Some(directory.to_owned())
                    .filter(|directory| !directory.as_os_str().is_empty());
            }
            "url" => server.url = Some(node.text()?.to_owned()),
            "bearer" => server.headers.push(bearer(node.text()?).map_err(failed)?),
            "headers" => {
                for named in node.members()? {
                    server.headers.push(
                        header(&named.name, named.text()?)
                            .map_err(|cause| named.error(format!("`{}`: {cause}", named.name)))?,
                    );
                }
            }
            "rate" => server.rate = Some(node.number()?),
            "env" => {
                for named in node.members()? {
                    server.env.push((named.name.clone(), named.word()?));
                }
            }
            "pass_env" => {
                for name in node.words()? {
                    server.env.push((name.clone(), variable(&name).map_err(failed)?));
                }
            }
            "fixture" => server.fixture = Some(node.path()?),
            "protocol" => server.protocol = Some(node.text()?.to_owned()),
            _ => return Err(misplaced(node, SERVER)),
        }
    }
    Ok(server)
}

fn run(table: &Node, settings: &mut Settings) -> Read<()> {
    for node in table.members()? {
        let seconds = || {
            Duration::try_from_secs_f64(node.number()?)
                .map_err(|_| node.error(format!("`{}` must be a number of seconds", node.name)))
        };
        match key(node).as_str() {
            "strict" => settings.strict = node.truth()?,
            "cases" => settings.cases = Some(node.count()?),
            "seed" => settings.seed = Some(node.count()?),
            "jobs" => settings.jobs = Some(node.count()?),
            "timeout" => settings.timeout = Some(seconds()?),
            "start_timeout" => settings.start_timeout = Some(seconds()?),
            "baseline" => settings.baseline = Some(node.path()?),
            _ => return Err(misplaced(node, RUN)),
        }
    }
    Ok(())
}

fn tools(table: &Node, settings: &mut Settings) -> Read<()> {
    for node in table.members()? {
        match key(node).as_str() {
            "allow" => settings.allow_tools = node.words()?,
            "deny" => settings.deny_tools = node.words()?,
            "sandbox" => settings.sandbox = Some(node.truth()?),
            "allow_hosts" => settings.allow_hosts = node.words()?,
            "allow_paths" => {
                settings.allow_paths = node.items().iter().map(Node::path).collect::<Read<_>>()?
            }
            "limits" => {
                let limit = |named: &Node| Ok((named.name.clone(), named.count()?));
                settings.limits = node.members()?.iter().map(limit).collect::<Read<_>>()?
            }
            _ => return Err(misplaced(node, TOOLS)),
        }
    }
    Ok(())
}

fn severity(table: &Node) -> Read<Override> {
    let rule = table.name.clone();
    if !rule_names().any(|known| known == rule) {
        return Err(
            table.error(format!("there is no rule `{rule}`{}", suggestion(&rule, rule_names())))
        );
    }
    let incomplete = || {
        table.error(format!(r#"`{rule}` needs a severity and a reason, as in {{ severity = "warning", reason = "…" }}"#))
    };
    let (mut severity, mut reason) = (None, None);
    for node in table.members().map_err(|_| incomplete())? {
        match (node.name.as_str(), node.text()) {
            ("severity", Ok("error")) => severity = Some(Severity::Error),
            ("severity", Ok("warning")) => severity = Some(Severity::Warning),
            ("severity", _) => return Err(node.error(r#"`severity` must be "error" or "warning"; no rule can be turned off, but a warning fails nothing"#)),
            ("reason", text) => reason = Some(text?.trim().to_owned()).filter(|reason| !reason.is_empty()),
            _ => return Err(node.unknown(&["severity", "reason"])),
        }
    }
    let (severity, reason) = severity.zip(reason).ok_or_else(incomplete)?;
    Ok(Override { rule, severity, reason })
}
