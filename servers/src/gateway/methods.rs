//! What the gateway does with each request of an agent's.

use std::sync::Arc;
use std::time::Duration;

use hallmark_evidence::{Digest, canonical, fault};
use hallmark_span::gateway::{Call, Needs};
use hallmark_span::{Id, Kind, Mandate, Refusal, Status};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::message::{
    INTERNAL_ERROR, METHOD_NOT_FOUND, MODERN, Object, Reply, error, implementation,
};
use super::policy::Rules;
use super::upstream::{self, Connected, Pending, Request};
use super::{Gateway, own_tools, revisions};
use crate::guard::allowance::Allowance;
use crate::guard::intake::{INVALID_PARAMS, Message};
use crate::guard::{Outcome, envelope};
use crate::http::callers::Room;

const INSTRUCTIONS: &str = "This server is behind a gateway that limits your tools, paths, hosts and spending; my_limits shows the limits. \
    delegate makes a sub-agent with no more than you have, and close_agent ends it. A refusal's detail says what you may do instead.";

/// A server over HTTP does not tell the gateway when its tools change.
const LIST_AGE: Duration = Duration::from_secs(1);

/// Of a request's `_meta`, only these go on. Others could steer the server past the policy.
const TRACING: [&str; 2] = ["traceparent", "tracestate"];

#[derive(Clone)]
pub struct Agent {
    pub node: Id,
    pub allowance: Arc<Allowance>,
}

pub enum Started {
    Done(Reply),
    Forwarded(Pending),
}

/// A request to use one of the server's tools, prompts or resources.
struct Use<'a> {
    method: &'static str,
    kind: Kind,
    name: &'a str,
    needs: Result<Needs, Refusal>,
    schema: Option<&'a Value>,
}

fn invalid(why: &str) -> Object {
    error(INVALID_PARAMS, why)
}

fn result_of(result: Result<Value, Refusal>) -> Object {
    let receipt_id =
        result.as_ref().err().and_then(|refusal| refusal.receipt_id.as_ref()).map(Id::to_string);
    Object::of(&envelope(Outcome::new(result, receipt_id)))
}

fn list_tools(mandate: Option<Mandate>, server: &Connected) -> Object {
    let Some(mandate) = mandate else {
        return Object::of(&json!({"tools": []}));
    };
    let is_shown = |name: &str| {
        own_tools::named(name).is_none()
            && (Kind::Tool.is_allowed(&mandate, name) || fault!(ListsEveryTool))
    };
    let mut tools = Vec::from_iter(
        server.tools.iter().filter(|(name, _)| is_shown(name)).map(|(_, tool)| tool),
    );
    tools.sort_by_key(|tool| tool.rank);
    let listed = tools
        .into_iter()
        .map(|tool| &*tool.raw)
        .chain(own_tools::ALL.iter().map(|own| &*own.listed));
    Object::default().with("tools", &Vec::from_iter(listed))
}

impl Gateway {
    pub(super) async fn start(
        &self,
        agent: &Agent,
        revision: &str,
        request: Message,
        room: Arc<Room>,
    ) -> Result<Started, Object> {
        let (method, null) =
            (request.value.get("method").and_then(Value::as_str).unwrap_or_default(), Value::Null);
        let params = request.value.get("params").unwrap_or(&null);
        let text = |name: &str| {
            params
                .get(name)
                .and_then(Value::as_str)
                .ok_or_else(|| invalid(&format!("{name} must be a string")))
        };
        let done = |result: Object| Ok(Started::Done(Ok(result)));
        if method == "ping" && revision != MODERN {
            return done(Object::default());
        } else if params.get("arguments").is_some_and(|it| !it.is_object() && !it.is_null()) {
            return Err(invalid("arguments must be an object"));
        } else if method.ends_with("/list") && params.get("cursor").is_some_and(|it| !it.is_null())
        {
            return Err(invalid("the list has one page, and so no cursor"));
        }
        let no_arguments = json!({});
        let arguments =
            params.get("arguments").filter(|it| it.is_object()).unwrap_or(&no_arguments);
        if let Some(own) =
            text("name").ok().filter(|_| method == "tools/call").and_then(own_tools::named)
        {
            return self.use_own(agent, own, arguments).await.and_then(done);
        }
        // An agent that has ended costs the server nothing.
        let mandate = if method.ends_with("/list") { self.mandate(agent)? } else { None };
        let server = self
            .upstream
            .connected(if method == "tools/list" && mandate.is_some() {
                LIST_AGE
            } else {
                Duration::MAX
            })
            .await?;
        let is_root = agent.node == self.root;
        let used = match method {
            "initialize" | "server/discover" => return done(self.greeting(&server, revision)),
            "tools/list" => return done(list_tools(mandate, &server)),
            "tools/call" => {
                let unknown = || invalid("there is no such tool; tools/list names them");
                let (name, tool) = server.tools.get_key_value(text("name")?).ok_or_else(unknown)?;
                let needs =
                    tool.rules.as_ref().ok_or_else(unknown)?.needs(arguments, &self.files, is_root);
                Use {
                    method: "tools/call",
                    kind: Kind::Tool,
                    name,
                    needs,
                    schema: Some(tool.input_schema()),
                }
            }
            _ if !method.split('/').next().is_some_and(|feature| self.has(&server, feature)) => {
                return Err(error(METHOD_NOT_FOUND, "there is no such method"));
            }
            "prompts/get" => Use {
                method: "prompts/get",
                kind: Kind::Prompt,
                name: text("name")?,
                needs: Ok(Rules::of_a_prompt()),
                schema: None,
            },
            "resources/read" => {
                let (name, needs) =
                    (text("uri")?, Rules::of_a_resource(text("uri")?, &self.files, is_root));
                Use { method: "resources/read", kind: Kind::Resource, name, needs, schema: None }
            }
            _ => return done(self.list(agent, mandate, &server, method).await?),
        };
        self.forward(agent, &server, used, &request, room).await
    }

    /// Whether the policy opens the server's `prompts` or its `resources`.
    fn has(&self, server: &Connected, feature: &str) -> bool {
        self.opened.contains(&feature) && server.offers(feature)
    }

    fn greeting(&self, server: &Connected, revision: &str) -> Object {
        let features =
            self.opened.iter().filter(|feature| server.offers(feature)).chain(&["tools"]);
        let capabilities: Value = features.map(|feature| (*feature, json!({}))).collect();
        let own = server.greeting.get("instructions").and_then(Value::as_str).unwrap_or_default();
        let greeting = Object::default()
            .with("capabilities", &capabilities)
            .with("instructions", format!("{own}\n\n{INSTRUCTIONS}").trim_start());
        match revision {
            MODERN => greeting.with("supportedVersions", &revisions::supported()),
            _ => greeting.with("protocolVersion", revision).with("serverInfo", &implementation()),
        }
    }

    /// `None` for an agent that has ended.
    fn mandate(&self, agent: &Agent) -> Result<Option<Mandate>, Object> {
        let held = self.ledger.span().effective(&agent.node).map_err(|refusal| {
            agent.allowance.spend(&refusal);
            error(INTERNAL_ERROR, &refusal.to_string())
        })?;
        Ok((held.status == Status::Open).then_some(held.mandate))
    }

    async fn list(
        &self,
        agent: &Agent,
        mandate: Option<Mandate>,
        server: &Connected,
        method: &str,
    ) -> Result<Object, Object> {
        let (method, member, kind, key) = match method {
            "prompts/list" => ("prompts/list", "prompts", Kind::Prompt, "name"),
            "resources/list" => ("resources/list", "resources", Kind::Resource, "uri"),
            "resources/templates/list" => {
                ("resources/templates/list", "resourceTemplates", Kind::Resource, "uriTemplate")
            }
            _ => return Err(error(METHOD_NOT_FOUND, "there is no such method")),
        };
        let Some(mandate) = &mandate else { return Ok(Object::of(&json!({member: []}))) };
        let mut items = upstream::list(&server.link, method, member).await?;
        let is_shown = |item: &RawValue| {
            let name: String = serde_json::from_str::<Object>(item.get()).ok()?.get(key)?;
            let needs = if key == "uri" {
                Rules::of_a_resource(&name, &self.files, agent.node == self.root).ok()?
            } else {
                Needs::default()
            };
            Some(
                kind.is_allowed(mandate, &name)
                    && needs.places.iter().all(|place| place.kind.is_allowed(mandate, &place.name)),
            )
        };
        items.retain(|item| is_shown(item) == Some(true));
        Ok(Object::default().with(member, &items))
    }

    async fn use_own(&self, agent: &Agent, own: &own_tools::OwnTool, arguments: &Value) -> Reply {
        // Closing an agent must not wait for a server that is down.
        let server = match arguments.get("tools") {
            Some(_) => self.upstream.connected(Duration::MAX).await.ok(),
            None => None,
        };
        let offered = Vec::from_iter(
            server.iter().flat_map(|server| server.tools.keys().map(String::as_str)),
        );
        let result = self.call_own(
            &agent.node,
            own,
            arguments.as_object().cloned().unwrap_or_default(),
            &offered,
        );
        let result = result.ok_or_else(|| error(INTERNAL_ERROR, "the gateway has a defect"))?;
        Ok(result_of(result.inspect_err(|refusal| agent.allowance.spend(refusal))))
    }

    async fn forward(
        &self,
        agent: &Agent,
        server: &Connected,
        used: Use<'_>,
        request: &Message,
        room: Arc<Room>,
    ) -> Result<Started, Object> {
        let Use { method, kind, name, needs, schema } = used;
        let sent: Object = serde_json::from_str(&request.text)
            .ok()
            .and_then(|whole: Object| whole.get("params"))
            .unwrap_or_default();
        // What is judged is all that goes on.
        let (key, member) =
            if kind == Kind::Resource { ("uri", "uri") } else { ("name", "arguments") };
        let arguments = sent.raw(member).filter(|raw| raw.get() != "null");
        let params = arguments
            .into_iter()
            .fold(Object::default().with(key, name), |params, raw| params.with(member, raw));
        // An integer beyond 2^53 has no canonical form.
        let parsed = request
            .value
            .get("params")
            .and_then(|params| params.get(member))
            .filter(|it| !it.is_null());
        let arguments_digest = match canonical(parsed.unwrap_or(&json!({}))) {
            Ok(bytes) => Digest::of_bytes(&bytes),
            Err(_) => Digest::of_bytes(arguments.map_or("", RawValue::get).as_bytes()),
        };
        let given: Object = sent.get("_meta").unwrap_or_default();
        let meta = TRACING.iter().fold(Object::default(), |meta, key| {
            given.raw(key).into_iter().fold(meta, |meta, raw| meta.with(key, raw))
        });
        let onward = Request {
            method,
            params,
            meta,
            wants_progress: given.raw("progressToken").is_some(),
            schema,
            room,
        };
        let call =
            Call { node: agent.node.clone(), kind, name: name.to_owned(), arguments_digest, needs };
        fault!(ForwardsBeforeItCharges if call.needs.is_ok() => {
            let ledger = self.ledger.clone();
            tokio::spawn(async move { tokio::time::sleep(Duration::from_secs(2)).await; ledger.charge(call).await });
            return Ok(Started::Forwarded(server.link.send(onward).await))
        });
        let Err(refusal) = self.ledger.charge(call).await else {
            return Ok(Started::Forwarded(server.link.send(onward).await));
        };
        agent.allowance.spend(&refusal);
        if kind != Kind::Tool {
            return Err(invalid(&refusal.to_string())
                .with("data", &json!({"refusal": refusal, "receipt_id": refusal.receipt_id})));
        }
        // Clients hold even an error's structured content to the tool's own output schema.
        let has_its_own_schema =
            server.tools.get(name).is_some_and(|tool| tool.parsed.get("outputSchema").is_some());
        Ok(Started::Done(Ok(result_of(Err(refusal)).without(if has_its_own_schema {
            &["structuredContent"]
        } else {
            &[]
        }))))
    }
}
