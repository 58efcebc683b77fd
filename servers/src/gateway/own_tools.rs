//! The three tools that the gateway adds to the server's.

use std::sync::LazyLock;

use hallmark_evidence::{MAX_SAFE_INTEGER, seconds_in};
use hallmark_span::gateway::{Delegation, Limits};
use hallmark_span::limits::{SET_ENTRIES, TEXT_CHARACTERS};
use hallmark_span::{Code, Id, Kind, Mandate, Refusal};
use jsonschema::Validator;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};
use strum::{VariantArray, VariantNames};

use super::Gateway;
use super::policy::hosts;
use crate::guard::schema::{self, count, field, list, object, open_object, string, time, with};
use crate::guard::{self, Arguments, Effect, Flaw, Rejection, Tool, Unscreened};
use crate::http::Grant;
use crate::span::refusal_of;

pub struct OwnTool {
    pub tool: Tool,
    /// As `tools/list` has it.
    pub listed: Box<RawValue>,
    validator: Option<Validator>,
}

pub static ALL: LazyLock<[OwnTool; 3]> = LazyLock::new(|| {
    tools().map(|tool| OwnTool {
        listed: to_raw_value(&guard::describe(&tool, Code::VARIANTS)).unwrap_or_default(),
        validator: schema::compile(&tool.input),
        tool,
    })
});

pub fn named(name: &str) -> Option<&'static OwnTool> {
    ALL.iter().find(|own| own.tool.name == name)
}

fn tools() -> [Tool; 3] {
    let text = || with(string(), "maxLength", TEXT_CHARACTERS);
    let names = || with(list(text()), "maxItems", SET_ENTRIES);
    let seconds = json!({"type": "integer", "minimum": 1, "maximum": MAX_SAFE_INTEGER});
    let ttl =
        json!({"anyOf": [{"type": "string", "pattern": "^[1-9][0-9]{0,8}[smhd]?$"}, seconds]});
    let limits = |token: &'static str| {
        open_object([
            ("node_id", string()),
            (token, with(string(), "format", "password")),
            ("tools", list(string())),
            ("paths", list(string())),
            ("hosts", list(string())),
            ("prompts", list(string())),
            ("resources", list(string())),
            ("spend", count()),
            ("spent", count()),
            ("spend_left", count()),
            ("expires", time()),
            ("depth", count()),
        ])
    };
    [
        Tool {
            name: "delegate",
            description: "Make a sub-agent that may do no more than you, and get the bearer token with which it connects to this gateway. It inherits each limit that you leave out. What it spends counts against your budget too.",
            effect: Effect::Adds,
            input: object([
                field(
                    "tools?",
                    names(),
                    "The tools that it may call. * stands for any text, as in read_*.",
                ),
                field(
                    "paths?",
                    names(),
                    "The directories and files that it may use, within yours.",
                ),
                field("hosts?", names(), "The hosts that it may reach, within yours."),
                field("prompts?", names(), "The prompts that it may get."),
                field("resources?", names(), "The URIs of the resources that it may read."),
                field("spend?", count(), "The most that it and its own sub-agents may spend."),
                field("ttl?", ttl, "How long it lasts: seconds, or a span such as 30m or 2h."),
                field("name?", with(text(), "minLength", 1), "What people will know it by."),
            ]),
            data: limits("token"),
        },
        Tool {
            name: "close_agent",
            description: "End a sub-agent of yours, and all the agents beneath it. Their next calls are refused.",
            effect: Effect::Ends,
            input: object([field("node_id", text(), "The sub-agent, as delegate returned it.")]),
            data: open_object([("closed", count())]),
        },
        Tool {
            name: "my_limits",
            description: "Show the tools, paths and hosts that you may use, what is left of your budget, and when your access ends.",
            effect: Effect::Reads,
            input: object([]),
            data: limits("token?"),
        },
    ]
}

fn described(Limits { node_id, mandate, spent, spend_left, .. }: &Limits) -> Map<String, Value> {
    let names =
        Kind::VARIANTS.iter().map(|kind| (format!("{kind}s"), kind.names(mandate).collect()));
    let others = [
        ("node_id", json!(node_id)),
        ("spend", json!(mandate.cap)),
        ("spent", json!(spent)),
        ("spend_left", json!(spend_left)),
        ("expires", json!(mandate.exp)),
        ("depth", json!(mandate.depth)),
    ];
    others.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(names).collect()
}

/// A caller that holds tools by name may still say `read_*`. If it holds each of the `offered` tools
/// that match, the child gets those, and none that the server adds later.
fn within(held: &Mandate, pattern: String, offered: &[&str]) -> Vec<String> {
    let matching = Vec::from_iter(
        offered
            .iter()
            .filter(|name| Kind::Tool.covers(&pattern, name))
            .map(|name| (*name).to_owned()),
    );
    let holds = |name: &String| Kind::Tool.is_allowed(held, name);
    if !holds(&pattern) && !matching.is_empty() && matching.iter().all(holds) {
        matching
    } else {
        vec![pattern]
    }
}

impl Gateway {
    /// A success's `data`. `offered` are the server's tools. `None` is a defect in the tool's schema.
    pub(super) fn call_own(
        &self,
        agent: &Id,
        own: &OwnTool,
        members: Map<String, Value>,
        offered: &[&str],
    ) -> Option<Result<Value, Refusal>> {
        let OwnTool { tool, validator, .. } = own;
        let rejected = |flaw| self.ledger.span().refuse_agent(agent, tool.name, refusal_of(flaw));
        let given = Unscreened { members, schema: &tool.input, validator: validator.as_ref()? }
            .screen()
            .map_err(rejected);
        Some(given.and_then(|given| match tool.name {
            "delegate" => {
                let held = self.ledger.span().effective(agent)?.mandate;
                self.delegate(agent, &self.delegation(&given, &held, offered).map_err(rejected)?)
            }
            "close_agent" => {
                let node: Id = given.get("node_id").map_err(rejected)?;
                Ok(json!({"closed": self.ledger.span().close_agent(agent, &node)?}))
            }
            _ => Ok(described(&self.ledger.span().limits(agent)?).into()),
        }))
    }

    fn delegation(
        &self,
        given: &Arguments,
        held: &Mandate,
        offered: &[&str],
    ) -> Result<Delegation, Rejection> {
        let mut names = Vec::new();
        let base = self
            .files
            .single_directory(&Vec::from_iter(Kind::Path.names(held)))
            .unwrap_or_default();
        for kind in Kind::VARIANTS {
            let Some(asked) = given.get::<Option<Vec<String>>>(&format!("{kind}s"))? else {
                continue;
            };
            let entries = asked.into_iter().enumerate().map(|(index, name)| {
                let entries = match kind {
                    Kind::Path => self.files.granted_by(&name, base),
                    Kind::Host => hosts::granted_by(&name).map(|host| vec![host]),
                    // Every agent has these.
                    Kind::Tool if named(&name).is_some() => Ok(Vec::new()),
                    Kind::Tool => Ok(within(held, name, offered)),
                    _ => Ok(vec![name]),
                };
                entries.map_err(|why| {
                    Rejection::new(Flaw::Invalid, format!("$.{kind}s[{index}]"), why)
                })
            });
            names.push((*kind, entries.collect::<Result<Vec<_>, _>>()?.concat()));
        }
        let ttl = match given.get::<Value>("ttl")? {
            Value::String(span) => seconds_in(&span).or(span.parse().ok()),
            // The schema takes 5.0 for 5.
            seconds => seconds.as_f64().map(|seconds| seconds as u64),
        };
        Ok(Delegation { agent: given.get("name")?, names, spend: given.get("spend")?, ttl })
    }

    fn delegate(&self, parent: &Id, asked: &Delegation) -> Result<Value, Refusal> {
        let child = self.ledger.span().delegate(parent, asked)?;
        let grant = Grant::Gateway { node: child.node_id.to_string() };
        match self.tokens.issue(grant, asked.agent.clone().unwrap_or_default(), None) {
            Ok((token, _)) => {
                Ok(described(&child).into_iter().chain([("token".into(), token.into())]).collect())
            }
            Err(_) => {
                self.ledger.span().close_agent(parent, &child.node_id).ok();
                Err(Refusal::new(Code::StoreUnavailable, "the new agent's token cannot be stored"))
            }
        }
    }
}
