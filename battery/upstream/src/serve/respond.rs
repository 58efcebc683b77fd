//! Answers one request, or fails it as the call's trouble says.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use hallmark_core::text::printable;
use http_body_util::channel::Channel;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE, HOST, LOCATION, RETRY_AFTER};
use hyper::http::request::Parts;
use hyper::http::response::Builder;
use hyper::{Request, Response};
use serde_json::json;
use socket2::SockRef;

use super::Connection;
use crate::{Answer, Asked, ERROR_MESSAGE, Exchange, Failure, MARKER, Origin, Unanswered};

pub type Failed = Box<dyn std::error::Error + Send + Sync>;
pub type Body = BoxBody<Bytes, Failed>;

/// A longer body is not read. Of any body, only the start is kept.
const MAX_BODY: usize = 64 << 20;
const MAX_KEPT: usize = 256 << 10;

/// What a proxy or a login page puts in place of an API's answer.
const PAGE: &str = "<!DOCTYPE html>\n<html><head><title>Sign in</title></head><body><p>Please sign in.</p></body></html>\n";

/// Hyper drops it when the server hangs up.
struct Waiting(Exchange);

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.is_over.store(true, Ordering::Relaxed);
    }
}

fn whole(head: Builder, text: String) -> Result<Response<Body>, Failed> {
    Ok(head.body(Full::from(text).map_err(Failed::from).boxed())?)
}

fn head_of(answer: &Answer) -> Builder {
    Response::builder().status(answer.status).header(CONTENT_TYPE, &answer.media)
}

impl Connection {
    pub(super) async fn respond(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, Failed> {
        self.has_asked.store(true, Ordering::Relaxed);
        let (stand_in, (head, body)) = (&self.stand_in, request.into_parts());
        stand_in.upstream.relay.note_request(&self.to);
        let has = |name: &str, start: &str| {
            head.headers.get(name).is_some_and(|own| own.as_bytes().starts_with(start.as_bytes()))
        };
        if !self.to.is_allowed
            && (has("upgrade", "websocket") || has("content-type", "application/grpc"))
        {
            self.give_up(Unanswered::NoHttp);
            return whole(Response::builder().status(501), String::new());
        }
        let body = Limited::new(body, MAX_BODY).collect().await?.to_bytes();
        let released = stand_in.released.notified();
        let Waiting(exchange) =
            &Waiting(stand_in.admit(self.asked(&head, &body), self.to.is_allowed));
        let (asked, repeats) = (&exchange.asked, stand_in.repeats(&exchange.asked));
        tracing::debug!("upstream: {} to {}", asked.method, printable(&asked.shown_host));
        let usual = || match stand_in.usual(&stand_in.callers(), asked) {
            Origin::Guessed(answer) | Origin::Learnt(answer) | Origin::Document(answer) => answer,
            Origin::Real(_) | Origin::Trouble(_) => Answer::default(),
        };
        let answer = match &*exchange.origin {
            Origin::Guessed(answer) | Origin::Learnt(answer) | Origin::Document(answer) => {
                answer.repeated(repeats).for_request(asked)
            }
            Origin::Real(status) => {
                let relay = &stand_in.upstream.relay;
                let answer = relay.pass_on(&self.to, self.is_tls, head, body).await?;
                status.get_or_init(|| answer.status().as_u16());
                return Ok(answer);
            }
            Origin::Trouble(trouble) => match trouble.failure {
                Failure::Status(status) => return refusal(status, repeats),
                Failure::Reset => {
                    SockRef::from(&self.socket).set_linger(Some(Duration::ZERO))?;
                    return Err("the connection is to be reset".into());
                }
                Failure::Cut => return cut_short(&usual()),
                Failure::Empty => return whole(head_of(&Answer::default()), String::new()),
                Failure::Html => Answer::of("text/html", PAGE),
                Failure::Redirect => {
                    let location = format!("https://{MARKER}.invalid/moved");
                    let head = Response::builder().status(302).header(LOCATION, location);
                    return whole(head, String::new());
                }
                Failure::Stall => {
                    released.await;
                    usual().for_request(asked)
                }
                Failure::Huge if repeats == 0 => usual().inflated().for_request(asked),
                Failure::Huge => usual().repeated(repeats).for_request(asked),
            },
        };
        whole(head_of(&answer), answer.text())
    }

    fn asked(&self, head: &Parts, body: &[u8]) -> Asked {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let named = head.uri.authority().map(|own| own.as_str().to_owned());
        let named = named.or_else(|| head.headers.get(HOST).map(|own| text(own.as_bytes())));
        let host = named.unwrap_or_else(|| self.address()).to_lowercase();
        let host = host.trim_end_matches(":443").trim_end_matches(":80").to_owned();
        let headers = head.headers.iter().filter(|(name, _)| *name != HOST);
        Asked {
            method: head.method.to_string(),
            shown_host: self.stand_in.upstream.shown_host(&host, self.to.is_allowed),
            host,
            target: head.uri.path_and_query().map_or("/", |target| target.as_str()).to_owned(),
            headers: headers
                .map(|(name, value)| (name.to_string(), text(value.as_bytes())))
                .collect(),
            body: text(body.get(..MAX_KEPT).unwrap_or(body)),
        }
    }
}

/// Its body says so in each of the usual ways, since some APIs are judged by the body alone.
fn refusal(status: u16, repeats: usize) -> Result<Response<Body>, Failed> {
    let body = json!({
        "ok": false, "success": false, "status": "error", "code": status,
        "error": ERROR_MESSAGE, "message": ERROR_MESSAGE, "errors": [{"message": ERROR_MESSAGE}],
    });
    let mut head = head_of(&Answer { status, ..Answer::default() });
    if status == 429 {
        head = head.header(RETRY_AFTER, crate::RETRY_AFTER.as_secs() >> repeats.min(1));
    }
    whole(head, body.to_string())
}

fn cut_short(answer: &Answer) -> Result<Response<Body>, Failed> {
    /// Long enough for the first half to be read by itself.
    const PAUSE: Duration = Duration::from_millis(10);
    let (mut sender, body) = Channel::new(1);
    let mut bytes = Bytes::from(format!("{:2}", answer.text()));
    let head = head_of(answer).status(200).header(CONTENT_LENGTH, bytes.len());
    tokio::spawn(async move {
        sender.send_data(bytes.split_to(bytes.len() / 2)).await.ok();
        tokio::time::sleep(PAUSE).await;
        sender.abort("the body is to be cut short".into());
    });
    Ok(head.body(body.boxed())?)
}
