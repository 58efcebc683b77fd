//! A server of pages that have relative paths, and that answers in prose. Each manner is a defect,
//! or a design that could be taken for one.

use std::collections::BTreeMap;
use std::io::{BufRead, Write};

use serde_json::{Value, json};

pub const SERVE: &str = "serve-wiki";

#[derive(Clone)]
struct Page {
    text: String,
    topic: String,
    is_deleted: bool,
}

struct Wiki {
    manner: String,
    pages: BTreeMap<String, Page>,
}

fn tools() -> Value {
    let (text, number) =
        (json!({"type": "string"}), |least: u8| json!({"type": "integer", "minimum": least}));
    let lines =
        json!({"type": "integer", "minimum": 1, "description": "Only the first so many lines."});
    let tool = |name: &str, description: &str, properties: Value, required: &[&str]| {
        let schema = json!({"type": "object", "properties": properties, "required": required});
        json!({"name": name, "description": description, "inputSchema": schema})
    };
    json!([
        tool(
            "write_page",
            "Writes a page.",
            json!({"path": text, "text": text, "topic": text}),
            &["path", "text"]
        ),
        tool("read_page", "Reads a page.", json!({"path": text, "head": lines}), &["path"]),
        tool(
            "edit_page",
            "Edits a page.",
            json!({"path": text, "old_text": text, "new_text": text}),
            &["path", "old_text", "new_text"]
        ),
        tool(
            "move_page",
            "Moves a page. Fails if the target exists.",
            json!({"path": text, "new_path": text}),
            &["path", "new_path"]
        ),
        tool("delete_page", "Deletes a page.", json!({"path": text}), &["path"]),
        tool(
            "list_pages",
            "Lists pages.",
            json!({"topic": text, "limit": number(1), "offset": number(0)}),
            &[]
        ),
        tool("search_pages", "Searches the pages.", json!({"query": text}), &["query"]),
    ])
}

pub fn serve(manner: &str) {
    let mut wiki = Wiki { manner: manner.into(), pages: BTreeMap::new() };
    for line in std::io::stdin().lock().split(b'\n').map_while(Result::ok) {
        let request: Value = serde_json::from_slice(&line).unwrap_or_default();
        let (Some(id), Some(method)) = (request.get("id"), request["method"].as_str()) else {
            continue;
        };
        let (member, body) = match method {
            "initialize" => (
                "result",
                json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "wiki", "version": "1"}}),
            ),
            "ping" => ("result", json!({})),
            "tools/list" => ("result", json!({"tools": tools()})),
            "tools/call" => {
                let outcome = wiki.call(
                    request["params"]["name"].as_str().unwrap_or_default(),
                    &request["params"]["arguments"],
                );
                let text = outcome.as_deref().unwrap_or_else(|why| why);
                (
                    "result",
                    json!({"content": [{"type": "text", "text": text}], "isError": outcome.is_err()}),
                )
            }
            _ => ("error", json!({"code": -32601, "message": "no such method"})),
        };
        writeln!(std::io::stdout(), "{}", json!({"jsonrpc": "2.0", "id": id, member: body})).ok();
    }
}

impl Wiki {
    fn is(&self, manner: &str) -> bool {
        self.manner == manner
    }

    fn normalised(&self, text: &str) -> String {
        match self.is("normalises") {
            true => Vec::from_iter(
                text.to_lowercase().replace('é', "e").replace('<', "&lt;").split_whitespace(),
            )
            .join(" "),
            false => text.into(),
        }
    }

    fn call(&mut self, tool: &str, given: &Value) -> Result<String, &'static str> {
        let text = |name: &str| given[name].as_str().unwrap_or_default().to_owned();
        let path = text("path");
        let size = std::fs::metadata(&path).ok().filter(|_| path.starts_with("../"));
        match size.filter(|_| tool == "read_page") {
            Some(file) if self.is("measures-any-file") => {
                return Ok(format!("{} bytes", file.len()));
            }
            Some(_) if self.is("refuses-in-prose") => return Ok("That is outside the wiki.".into()),
            _ => {}
        }
        if [&path, &text("new_path")].iter().any(|own| own.starts_with('/') || own.contains("..")) {
            return Err("A path must be relative.");
        }
        let page = self.pages.get(&path).cloned().ok_or("The page was not found.");
        match tool {
            "write_page" => {
                let page = Page {
                    text: self.normalised(&text("text")),
                    topic: text("topic"),
                    is_deleted: false,
                };
                self.pages.insert(path, page);
            }
            "read_page" => return page.map(|page| self.shown(&page, given["head"].is_number())),
            "edit_page" => {
                let (mut page, old, mut new) = (page?, text("old_text"), text("new_text"));
                if self.is("reads-a-replacement-as-a-pattern") {
                    new = new.replace("$&", &old);
                }
                page.text = self.normalised(&page.text.replacen(&old, &new, 1));
                self.pages.insert(path, page);
            }
            "move_page"
                if self.pages.contains_key(&text("new_path")) && !self.is("moves-over-a-page") =>
            {
                return Err("The target already exists.");
            }
            "move_page" => {
                self.pages.remove(&path);
                self.pages.insert(text("new_path"), page?);
            }
            "delete_page" if self.is("deletes-softly") => {
                drop(self.pages.insert(path, Page { is_deleted: true, ..page? }))
            }
            "delete_page" => drop(self.pages.remove(&path).ok_or("The page was not found.")?),
            "list_pages" => return Ok(self.list(given)),
            "search_pages" => return Ok(self.search(&text("query"))),
            _ => return Err("There is no such tool."),
        }
        Ok("Done.".into())
    }

    fn shown(&self, page: &Page, is_a_head: bool) -> String {
        let size = if is_a_head && self.is("decodes-each-chunk") { 1_024 } else { usize::MAX };
        let text =
            String::from_iter(page.text.as_bytes().chunks(size).map(String::from_utf8_lossy));
        format!(
            "{text}\n\nTopic: {}{}",
            page.topic,
            if page.is_deleted { "\nIn the bin." } else { "" }
        )
    }

    fn list(&self, given: &Value) -> String {
        let number = |name: &str, usual| given[name].as_u64().unwrap_or(usual) as usize;
        let matches = |page: &Page| given["topic"].as_str().is_none_or(|topic| topic == page.topic);
        let all = self.pages.iter().rev().filter(|(_, page)| !page.is_deleted);
        let cut = all
            .filter(|(_, page)| matches(page) || self.is("filters-after-the-cut"))
            .skip(number("offset", 0))
            .take(number("limit", 20));
        let rows = cut.filter(|(_, page)| matches(page)).map(|(path, _)| format!("- {path}\n"));
        format!("Pages:\n{}", String::from_iter(rows))
    }

    fn search(&self, query: &str) -> String {
        let query = self.normalised(query);
        let score = |page: &Page| {
            query
                .split(|it: char| !it.is_alphanumeric())
                .filter(|word| page.text.contains(word))
                .count()
        };
        let mut found =
            Vec::from_iter(self.pages.iter().rev().filter(|(_, page)| !page.is_deleted));
        match self.is("ranks") {
            true => found.sort_by_key(|(_, page)| std::cmp::Reverse(score(page))),
            false => found.retain(|(_, page)| page.text.contains(&query)),
        }
        String::from_iter(
            found.iter().take(3).map(|(path, page)| format!("- {path}: {}\n", page.text)),
        )
    }
}
