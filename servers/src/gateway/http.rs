//! The gateway over Streamable HTTP, where a token says which agent asks.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use hallmark_evidence::Digest;
use http_body_util::{BodyExt, StreamBody};
use hyper::StatusCode;
use hyper::body::{Bytes, Frame};
use hyper::http::request::Parts;
use serde_json::Value;

use super::exchange::{Exchange, UnderWay};
use super::message::{
    HANDSHAKE, METHOD_NOT_FOUND, MODERN, Object, Outgoing, error, line, response,
};
use super::methods::Agent;
use super::{Gateway, headers, own_tools, revisions};
use crate::http::admission::refusal;
use crate::http::callers::Caller;
use crate::http::listener::{self, Response, header, with};
use crate::http::router::{Asked, Backend, VERSION};
use crate::http::{Grant, sessions};

const HEADER_MISMATCH: i32 = -32020;

pub struct Served {
    pub gateway: Arc<Gateway>,
    pub under_way: UnderWay,
}

/// Ids are unique only within one client's session.
fn connection(agent: &Agent, head: &Parts) -> String {
    format!("{} {}", agent.node, header(&head.headers, sessions::HEADER).unwrap_or_default())
}

fn whole(status: StatusCode, message: &Outgoing) -> Response {
    with(listener::response(status, line(message)), "content-type", "application/json")
}

/// `first`, and then the rest of `exchange`. If the client leaves, that is dropped, and so cancelled.
fn streamed(first: Option<Outgoing>, exchange: Exchange) -> Response {
    let rest =
        stream::unfold(exchange, |mut exchange| async { Some((exchange.next().await?, exchange)) });
    let event = |message: Outgoing| {
        Ok::<_, Infallible>(Frame::data(Bytes::from(
            [b"event: message\ndata: ", &*line(&message), b"\n"].concat(),
        )))
    };
    let body = BodyExt::boxed_unsync(StreamBody::new(stream::iter(first).chain(rest).map(event)));
    with(with(Response::new(body), "content-type", "text/event-stream"), "x-accel-buffering", "no")
}

fn unfit_media_types(head: &Parts) -> Option<Response> {
    let has = |name, kind| {
        header(&head.headers, name).is_some_and(|it| it.to_ascii_lowercase().contains(kind))
    };
    if !(has("accept", "application/json") && has("accept", "text/event-stream")
        || has("accept", "*/*"))
    {
        return Some(refusal(
            StatusCode::NOT_ACCEPTABLE,
            "Accept must name application/json and text/event-stream",
        ));
    }
    (!has("content-type", "application/json")).then(|| {
        refusal(StatusCode::UNSUPPORTED_MEDIA_TYPE, "Content-Type must be application/json")
    })
}

impl Served {
    async fn revision(&self, head: &Parts, request: &Value) -> Result<&'static str, Object> {
        let stated = header(&head.headers, VERSION);
        let mismatch = |name: &str| {
            error(HEADER_MISMATCH, &format!("the header {name} must repeat what the body has"))
        };
        if revisions::named_in(request).is_some_and(|named| named.as_str() != stated) {
            return Err(mismatch(VERSION));
        }
        let agreed = HANDSHAKE.into_iter().find(|known| *known == stated.unwrap_or("2025-03-26"));
        let opens = request.get("method").is_some_and(|method| method == "initialize");
        if let Some(unknown) =
            stated.filter(|stated| agreed.is_none() && *stated != MODERN && !opens)
        {
            return Err(revisions::unsupported(unknown));
        }
        let revision = revisions::of(request, agreed)?;
        if revision == MODERN {
            let name = request
                .pointer("/params/name")
                .and_then(Value::as_str)
                .filter(|_| request.get("method").is_some_and(|it| it == "tools/call"));
            // Closing an agent must not wait for a server that is down.
            let server = match name.filter(|name| own_tools::named(name).is_none()) {
                Some(_) => self.gateway.upstream.connected(Duration::MAX).await.ok(),
                None => None,
            };
            let tool = server.as_ref().zip(name).and_then(|(server, name)| server.tools.get(name));
            for (name, due) in headers::of(request, tool.map(|tool| tool.input_schema())) {
                if header(&head.headers, &name).map(headers::decoded) != due.map(Some) {
                    return Err(mismatch(&name));
                }
            }
        }
        Ok(revision)
    }
}

impl Backend for Served {
    type Bearer = Agent;

    const FINISHES_ABANDONED_CALLS: bool = false;

    async fn admit(&self, caller: &Caller, grant: Grant) -> Result<Option<Agent>, String> {
        let Grant::Gateway { node } = grant else { return Ok(None) };
        Ok(Some(Agent { node: node.into(), allowance: caller.allowance.clone() }))
    }

    async fn answer(
        &self,
        agent: &Agent,
        Asked { head, request, is_in_a_batch, room }: Asked<'_>,
    ) -> Response {
        if let Some(refusal) = unfit_media_types(head) {
            return refusal;
        }
        let cancellable = self.under_way.enter(&connection(agent, head), &request.value);
        let id = request.value.get("id").cloned().unwrap_or_default();
        let revision = match self.revision(head, &request.value).await {
            Ok(revision) => revision,
            Err(error) => return whole(StatusCode::BAD_REQUEST, &response(id, Err(error))),
        };
        let mut exchange =
            Exchange::begin(&self.gateway, agent, revision, request, room, cancellable).await;
        if is_in_a_batch {
            exchange.forgo_progress();
        }
        match exchange.next().await {
            Some(answer) if answer.id.is_some() => {
                let code = answer.error.as_ref().and_then(|error| error.get::<i32>("code"));
                let is_unknown = revision == MODERN && code == Some(METHOD_NOT_FOUND);
                whole(if is_unknown { StatusCode::NOT_FOUND } else { StatusCode::OK }, &answer)
            }
            None if is_in_a_batch => {
                whole(StatusCode::OK, &response(id, Err(error(-32800, "it was cancelled"))))
            }
            first => streamed(first, exchange),
        }
    }

    /// An agent can make tokens, so all beneath one child of the root count as one.
    fn group(&self, agent: &Agent) -> Option<Digest> {
        let path = self.gateway.ledger.span().effective(&agent.node).ok()?.path;
        path.get(1).map(|branch| Digest::of_bytes(branch.as_str().as_bytes()))
    }

    fn notify(&self, agent: &Agent, head: &Parts, notification: &Value) {
        self.under_way.notify(&connection(agent, head), notification);
    }
}
