//! Reads a paginated list to its end.

use std::collections::BTreeSet;

use hallmark_core::text::untrusted;
use hallmark_core::{schema, scratch};
use serde_json::{Value, json};

use crate::{Reply, Request, Session, SessionResult};

const MAX_PAGES: usize = 1_000;
const MAX_ITEMS: usize = 10_000;
const MAX_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ListKind {
    pub method: &'static str,
    /// The result's member that holds the items.
    pub member: &'static str,
    /// The item's member that identifies it.
    pub key: &'static str,
    pub capability: &'static str,
}

pub const TOOLS: ListKind =
    ListKind { method: "tools/list", member: "tools", key: "name", capability: "tools" };
pub const RESOURCES: ListKind =
    ListKind { method: "resources/list", member: "resources", key: "uri", capability: "resources" };
pub const TEMPLATES: ListKind = ListKind {
    method: "resources/templates/list",
    member: "resourceTemplates",
    key: "uriTemplate",
    capability: "resources",
};
pub const PROMPTS: ListKind =
    ListKind { method: "prompts/list", member: "prompts", key: "name", capability: "prompts" };
pub const KINDS: [ListKind; 4] = [TOOLS, RESOURCES, TEMPLATES, PROMPTS];

#[derive(Clone, Debug)]
pub enum End {
    Complete,
    /// A page's request got this in place of a list.
    Refused(Reply),
    /// A cursor or an item came again, as the text says.
    Repeats(String),
    PastLimit,
}

#[derive(Clone, Debug)]
pub struct Listing {
    /// As they compare across starts: with `{scratch}` for that directory, and sets in order.
    pub items: Vec<Value>,
    pub pages: usize,
    pub end: End,
}

impl ListKind {
    pub fn key_of<'a>(&self, item: &'a Value) -> Option<&'a str> {
        item.get(self.key)?.as_str()
    }
}

pub fn limits() -> String {
    format!("{MAX_PAGES} pages, {MAX_ITEMS} items or {} MiB", MAX_BYTES >> 20)
}

pub fn list(session: &mut Session, kind: ListKind) -> SessionResult<Listing> {
    list_pages(session, kind, |_, _| {})
}

/// As [`list`], showing each page that has a result to `each`.
pub fn list_pages(
    session: &mut Session,
    kind: ListKind,
    each: impl Fn(&mut Session, &Reply),
) -> SessionResult<Listing> {
    let (mut items, mut pages, mut bytes) = (Vec::new(), 0, 0);
    let (mut params, mut cursors, mut keys) = (json!({}), BTreeSet::new(), BTreeSet::new());
    let end = loop {
        let reply = session.ask(Request::new(kind.method, params))?;
        let Some(result) = reply.result() else { break End::Refused(reply) };
        each(session, &reply);
        let Some(Value::Array(page)) = result.get(kind.member) else { break End::Refused(reply) };
        (pages, bytes) = (pages + 1, bytes + reply.text.len());
        let page_keys: Vec<String> =
            page.iter().filter_map(|item| kind.key_of(item)).map(str::to_owned).collect();
        if let Some(again) = page_keys.iter().find(|key| keys.contains(*key)) {
            break End::Repeats(format!("`{}` comes again on page {pages}", untrusted(again)));
        }
        keys.extend(page_keys);
        items.extend(page.iter().map(|item| {
            schema::with_sorted_sets(&scratch::abbreviate(item, session.scratch_path()))
        }));
        // Before 2026-07-28 an empty cursor commonly stood for none.
        let next = result.get("nextCursor").and_then(Value::as_str);
        let next = next.filter(|cursor| session.revision().is_modern() || !cursor.is_empty());
        params = match next {
            _ if items.len() > MAX_ITEMS || bytes > MAX_BYTES => break End::PastLimit,
            None => break End::Complete,
            Some(cursor) if !cursors.insert(cursor.to_owned()) => {
                let cursor = untrusted(format!("{cursor:?}"));
                break End::Repeats(format!("the cursor {cursor} comes again on page {pages}"));
            }
            Some(_) if pages >= MAX_PAGES => break End::PastLimit,
            Some(cursor) => json!({"cursor": cursor}),
        };
    };
    items.truncate(MAX_ITEMS);
    Ok(Listing { items, pages, end })
}
