//! A server's entry in the file of an MCP client.

use std::path::{Path, PathBuf};

use hallmark_core::text::suggestion;
use hallmark_host::env_file::read_env_file;

use super::Server;
use super::document::{Document, Node, Read};

const LISTS: [&str; 2] = ["mcpServers", "servers"];
const KEYS: [&str; 9] =
    ["command", "args", "env", "envFile", "cwd", "url", "serverUrl", "httpUrl", "headers"];

/// Clients have keys of their own. These are close to ours, and no misspelling.
const THEIRS: [&str; 5] = ["dev", "comment", "headersHelper", "env_vars", "tags"];

/// Without a `name`, the file must have one server.
pub fn read(path: &Path, name: Option<&str>) -> Read<Server> {
    let document = Document::json(path)?;
    let (root, mut entries) = (document.root(), Vec::new());
    // An editor's settings have them under `mcp`.
    for list in [&root, &root.at("mcp")].iter().flat_map(|holder| LISTS.map(|it| holder.at(it))) {
        list.refuse_duplicates()?;
        entries.extend(list.members()?);
    }
    let names = || entries.iter().map(|entry| entry.name.as_str());
    let choice = format!("--server takes {}", names().collect::<Vec<_>>().join(", "));
    let entry = match (name, entries.as_slice()) {
        (_, []) => {
            let close = root.members()?.into_iter().find(|node| is_misspelt(node, &LISTS));
            let none = || root.error("the file has no server under `mcpServers` or `servers`");
            return Err(close.map_or_else(none, |node| node.unknown(&LISTS)));
        }
        (None, [only]) => only,
        (None, _) => return Err(root.error(format!("the file has several servers; {choice}"))),
        (Some(name), _) => entries.iter().find(|entry| entry.name == name).ok_or_else(|| {
            let hint = Some(suggestion(name, names())).filter(|hint| !hint.is_empty());
            let hint = hint.unwrap_or(format!("; {choice}"));
            root.error(format!("the file has no server `{name}`{hint}"))
        })?,
    };
    Entry { workspace: workspace(path) }.server(entry)
}

fn is_misspelt(node: &Node, known: &[&str]) -> bool {
    let name = node.name.as_str();
    let is_longer_form = ["arguments", "environment"].contains(&name);
    !known.contains(&name)
        && !THEIRS.contains(&name)
        && (is_longer_form || !suggestion(name, known.iter().copied()).is_empty())
}

/// The project that the file belongs to: `.vscode/mcp.json` lies one level down in it.
fn workspace(file: &Path) -> PathBuf {
    let directory = std::path::absolute(file).unwrap_or_default().with_file_name("");
    let is_hidden =
        directory.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    directory.parent().filter(|_| is_hidden).unwrap_or(&directory).components().collect()
}

struct Entry {
    workspace: PathBuf,
}

impl Entry {
    fn server(&self, entry: &Node) -> Read<Server> {
        entry.refuse_duplicates()?;
        let (members, mut server) = (entry.members()?, Server::default());
        if let Some(node) = members.iter().find(|node| is_misspelt(node, &KEYS)) {
            return Err(node.unknown(&KEYS));
        }
        let url = ["url", "serverUrl", "httpUrl"].into_iter().find_map(|key| entry.get(key));
        server.url = url.map(|node| self.text(&node)).transpose()?;
        server.headers = self.headers(&entry.at("headers"))?;
        server.command = entry.get("command").map_or(Ok(Vec::new()), |node| self.command(&node))?;
        match (server.command.is_empty(), &server.url) {
            (true, None) => return Err(entry.fails("has neither a `command` nor a `url`")),
            (true, Some(_)) => return Ok(server),
            (false, _) => {}
        }
        for arg in entry.at("args").items() {
            server.command.push(self.text(&arg)?.into());
        }
        if let Some(node) = entry.get("envFile") {
            let path = self.workspace.join(self.text(&node)?);
            server.env = read_env_file(&path).map_err(|cause| node.error(cause))?;
            server.files.push(path);
        }
        server.env.extend(self.pairs(&entry.at("env"))?);
        let directory = entry.get("cwd").map(|node| self.text(&node)).transpose()?;
        Ok(Server { directory: directory.map(|it| self.workspace.join(it)), ..server })
    }

    fn pairs(&self, table: &Node) -> Read<Vec<(String, String)>> {
        table.members()?.iter().map(|node| Ok((node.name.clone(), self.text(node)?))).collect()
    }

    fn headers(&self, table: &Node) -> Read<Vec<(String, String)>> {
        let mut headers = self.pairs(table)?;
        // Some clients need to be told what the protocol asks for anyway.
        headers.retain(|(name, _)| !["accept", "content-type"].contains(&&*name.to_lowercase()));
        let empty = headers.iter().find(|(_, value)| ["", "Bearer"].contains(&value.trim()));
        let Some((name, _)) = empty else { return Ok(headers) };
        Err(table.error(format!("the header `{name}` is empty, or its variable is")))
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
            let failed = |cause| node.error(format!("`{}`: {cause}", node.name));
            filled += before;
            filled += &self.value(inside).map_err(failed)?;
            rest = after;
        }
        Ok(filled + rest)
    }

    fn value(&self, inside: &str) -> Result<String, String> {
        let (name, default) =
            inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        let name = match (name, name.strip_prefix("input:")) {
            ("workspaceFolder" | "workspaceRoot", _) => {
                return Ok(self.workspace.display().to_string());
            }
            ("workspaceFolderBasename", _) => {
                return Ok(self.workspace.file_name().unwrap_or_default().display().to_string());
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
