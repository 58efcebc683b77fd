//! A server's entry in the file of an MCP client.

use std::path::{Path, PathBuf};

use hallmark_battery::read_env_file;
use hallmark_battery::report::suggestion;

use super::Server;
use super::document::{Node, Read, Source};

const LISTS: [&str; 2] = ["mcpServers", "servers"];
const KEYS: [&str; 9] =
    ["command", "args", "env", "envFile", "cwd", "url", "serverUrl", "httpUrl", "headers"];

/// Clients have keys of their own. These are close to ours, and no misspelling.
const THEIRS: [&str; 5] = ["dev", "comment", "headersHelper", "env_vars", "tags"];

/// Without a `name`, the file must have one server.
pub fn read(path: &Path, name: Option<&str>) -> Read<Server> {
    let source = Source::read(path)?;
    let root = source.json()?;
    let mut entries: Vec<&Node> = Vec::new();
    // An editor's settings have them under `mcp`.
    for list in [Some(&root), root.get("mcp")]
        .into_iter()
        .flatten()
        .flat_map(|holder| LISTS.map(|list| holder.get(list)))
        .flatten()
    {
        entries.extend(list.members()?);
    }
    let names = || entries.iter().map(|entry| entry.name.as_str());
    let choice = format!("--server takes {}", names().collect::<Vec<_>>().join(", "));
    let entry = match (name, entries.as_slice()) {
        (_, []) => {
            let close = root.members()?.iter().find(|node| is_misspelt(node, &LISTS));
            return Err(close.map_or_else(
                || root.error("the file has no server under `mcpServers` or `servers`"),
                |node| node.unknown(&LISTS),
            ));
        }
        (None, [only]) => *only,
        (None, _) => return Err(root.error(format!("the file has several servers; {choice}"))),
        (Some(name), _) => entries.iter().find(|entry| entry.name == name).ok_or_else(|| {
            let hint = Some(suggestion(name, names())).filter(|hint| !hint.is_empty());
            root.error(format!(
                "the file has no server `{name}`{}",
                hint.unwrap_or(format!("; {choice}"))
            ))
        })?,
    };
    Entry { workspace: workspace(&source) }.server(entry)
}

fn is_misspelt(node: &Node, known: &[&str]) -> bool {
    let name = node.name.as_str();
    let is_longer_form = ["arguments", "environment"].contains(&name);
    !known.contains(&name)
        && !THEIRS.contains(&name)
        && (is_longer_form || !suggestion(name, known.iter().copied()).is_empty())
}

/// The project that the file belongs to: `.vscode/mcp.json` lies one level down in it.
fn workspace(source: &Source) -> PathBuf {
    let directory = std::path::absolute(&source.path).unwrap_or_default().with_file_name("");
    let is_hidden =
        directory.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    directory.parent().filter(|_| is_hidden).unwrap_or(&directory).components().collect()
}

struct Entry {
    workspace: PathBuf,
}

impl Entry {
    fn server(&self, entry: &Node) -> Read<Server> {
        let (mut server, mut args) = (Server::default(), Vec::new());
        for node in entry.members()? {
            let pairs = || {
                node.members()?
                    .iter()
                    .map(|named| Ok((named.name.clone(), self.text(named)?)))
                    .collect::<Read<Vec<_>>>()
            };
            match node.name.as_str() {
                "command" => server.command = self.command(node)?,
                "args" => {
                    args = node
                        .items()
                        .iter()
                        .map(|arg| self.text(arg).map(Into::into))
                        .collect::<Read<_>>()?
                }
                "env" => server.env.extend(pairs()?),
                "envFile" => {
                    let path = self.workspace.join(self.text(node)?);
                    server
                        .env
                        .splice(..0, read_env_file(&path).map_err(|cause| node.error(cause))?);
                    server.files.push(path);
                }
                "cwd" => server.directory = Some(self.workspace.join(self.text(node)?)),
                "url" | "serverUrl" | "httpUrl" => server.url = Some(self.text(node)?),
                "headers" => {
                    server.headers = pairs()?;
                    // Some clients need to be told what the protocol asks for anyway.
                    server.headers.retain(|(name, _)| {
                        !["accept", "content-type"].contains(&name.to_lowercase().as_str())
                    });
                    if let Some((name, _)) = server
                        .headers
                        .iter()
                        .find(|(_, value)| ["", "Bearer"].contains(&value.trim()))
                    {
                        return Err(
                            node.error(format!("the header `{name}` is empty, or its variable is"))
                        );
                    }
                }
                _ if is_misspelt(node, &KEYS) => return Err(node.unknown(&KEYS)),
                _ => {}
            }
        }
        match (server.command.is_empty(), &server.url) {
            (true, None) => {
                Err(entry.error(format!("`{}` has neither a `command` nor a `url`", entry.name)))
            }
            (true, Some(_)) => {
                Ok(Server { url: server.url, headers: server.headers, ..Server::default() })
            }
            (false, _) => Ok(Server { command: [server.command, args].concat(), ..server }),
        }
    }

    /// Some clients take a whole command line, and some a path with spaces in it.
    fn command(&self, node: &Node) -> Read<Vec<std::ffi::OsString>> {
        let text = self.text(node)?;
        let words = shlex::split(&text).filter(|_| {
            !text.contains('\\') && !Path::new(&text).exists() && !Path::new(&text).is_absolute()
        });
        Ok(words.unwrap_or_else(|| vec![text]).into_iter().map(Into::into).collect())
    }

    /// With each `${…}` filled in.
    fn text(&self, node: &Node) -> Read<String> {
        let whole = node.word()?;
        let (mut filled, mut rest) = (String::new(), whole.as_str());
        while let Some((before, (inside, after))) =
            rest.split_once("${").and_then(|(before, tail)| Some((before, tail.split_once('}')?)))
        {
            filled += before;
            filled += &self
                .value(inside)
                .map_err(|cause| node.error(format!("`{}`: {cause}", node.name)))?;
            rest = after;
        }
        Ok(filled + rest)
    }

    fn value(&self, inside: &str) -> Result<String, String> {
        let (name, default) =
            inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        let name = match (name, name.strip_prefix("input:")) {
            ("workspaceFolder" | "workspaceRoot", _) => {
                return Ok(self.workspace.to_string_lossy().into_owned());
            }
            ("workspaceFolderBasename", _) => {
                return Ok(self
                    .workspace
                    .file_name()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into_owned());
            }
            ("pathSeparator" | "/", _) => return Ok("/".into()),
            ("userHome", _) => "HOME".to_owned(),
            // A client would ask its user.
            (_, Some(input)) => {
                input.to_ascii_uppercase().replace(|part: char| !part.is_ascii_alphanumeric(), "_")
            }
            _ => name.trim_start_matches("env:").to_owned(),
        };
        let value =
            std::env::var(&name).ok().filter(|value| !value.is_empty() || default.is_none());
        value
            .or(default.map(str::to_owned))
            .ok_or_else(|| format!("${{{inside}}} needs the variable {name}, which is not set"))
    }
}
