//! Admits each request, holds its token to its bounds, and hands its messages to a [`Backend`].

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use hallmark_evidence::Digest;
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};
use hyper::http::request::Parts;
use hyper::{Method, Request, StatusCode};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::runtime::{Builder, Handle};
use tokio::sync::RwLock;
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

use super::admission::{
    self, AllowList, DOCUMENTATION, ENDPOINT, HOW_TO_GET_A_TOKEN, METADATA, refusal,
};
use super::callers::{Caller, Callers, IN_FLIGHT, Room};
use super::connections::Connection;
use super::listener::{self, Response, SMALL, header, with};
use super::{Endpoint, Grant, Tokens, sessions};
use crate::guard::intake::{self, Item, Message};
use crate::guard::lines::{LINE_LIMIT, Line};
use crate::guard::size::Size;

pub const VERSION: &str = "mcp-protocol-version";

/// How often what is kept for tokens that have ended is let go.
const SWEEP: Duration = Duration::from_secs(1);

/// How long the calls under way get at a stop.
const GRACE: Duration = Duration::from_secs(5);

/// A token that has used up its allowance is kept waiting for up to this long, and else refused.
const THROTTLE: Duration = Duration::from_secs(1);

/// What serves the requests that have been admitted.
pub trait Backend: Send + Sync + 'static {
    /// What it knows a token by.
    type Bearer: Send + Sync + 'static;

    /// Whether a call goes on, and keeps its place, when its client has gone.
    const FINISHES_ABANDONED_CALLS: bool;

    /// `None` if the grant is another product's. The error is for the owner's eyes.
    fn admit(
        &self,
        caller: &Caller,
        grant: Grant,
    ) -> impl Future<Output = Result<Option<Self::Bearer>, String>> + Send;

    fn answer(&self, bearer: &Self::Bearer, asked: Asked) -> impl Future<Output = Response> + Send;

    /// What it shares its connections and its large messages with, if tokens come in groups.
    fn group(&self, _bearer: &Self::Bearer) -> Option<Digest> {
        None
    }

    fn notify(&self, _bearer: &Self::Bearer, _head: &Parts, _notification: &Value) {}

    fn sweep(&self, _tokens: &Tokens) {}

    /// Serving is about to end.
    fn stop(&self) {}
}

pub struct Asked<'a> {
    pub head: &'a Parts,
    pub request: Message,
    /// Its answer must then be one piece.
    pub is_in_a_batch: bool,
    /// To be kept for as long as the request is in memory.
    pub room: Arc<Room>,
}

struct Router<B> {
    backend: B,
    allowed: AllowList,
    tokens: Tokens,
    callers: Callers,
    /// Large messages are served on a thread of their own, so that small ones do not wait for them.
    for_large: Handle,
    /// Each request under way holds it for reading.
    serving: Arc<RwLock<()>>,
}

/// It ends a task when it is dropped.
struct Abort(AbortHandle);

impl Drop for Abort {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Serves until the endpoint is stopped. It needs a runtime from [`listener::runtime`].
pub async fn run(
    Endpoint { listener, hosts, origins, tokens, stop }: Endpoint,
    backend: impl Backend,
) -> io::Result<()> {
    let second = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let (allowed, callers, for_large) =
        (AllowList { hosts, origins }, Callers::new(), second.handle().clone());
    let router =
        Arc::new(Router { backend, allowed, tokens, callers, for_large, serving: Arc::default() });
    let (answering, sweeping) = (router.clone(), router.clone());
    tokio::spawn(async move {
        loop {
            sleep(SWEEP).await;
            sweeping.backend.sweep(&sweeping.tokens);
        }
    });
    let served =
        listener::accept(listener, &stop, move |request| answering.clone().admit(request)).await;
    router.backend.stop();
    let _idle = timeout(GRACE, router.serving.write()).await;
    tokio::task::spawn_blocking(|| drop(second)).await.ok();
    served
}

/// The cause may name the owner's files, so the client is not told it.
fn unavailable(cause: impl std::fmt::Display) -> Response {
    writeln!(io::stderr(), "error: {}", cause.to_string().escape_debug()).ok();
    let why = "the server cannot serve this token now; its stderr says why";
    refusal(StatusCode::SERVICE_UNAVAILABLE, why)
}

fn too_many(why: &str, wait: Duration) -> Response {
    let refused = refusal(StatusCode::TOO_MANY_REQUESTS, &format!("LIMIT_EXCEEDED: {why}"));
    with(refused, "retry-after", &wait.as_secs().max(1).to_string())
}

/// The answer to a request that carries no message.
fn about_its_session(caller: &Caller, head: &Parts) -> Option<Response> {
    let (session, ends) = (header(&head.headers, sessions::HEADER), head.method == Method::DELETE);
    // The modern era has no sessions, and its servers pass over the header.
    let session = session
        .filter(|_| header(&head.headers, VERSION).is_none_or(|version| version < "2026-07-28"));
    Some(match session.map(|id| caller.sessions.visit(id, ends)) {
        Some(false) => {
            refusal(StatusCode::NOT_FOUND, "the session has ended; send initialize again")
        }
        Some(true) if ends => listener::response(StatusCode::NO_CONTENT, ""),
        _ if head.method != Method::POST => {
            let why = "this server sends nothing of its own accord";
            with(refusal(StatusCode::METHOD_NOT_ALLOWED, why), "allow", "POST")
        }
        _ => return None,
    })
}

impl<B: Backend> Router<B> {
    async fn admit(self: Arc<Self>, request: Request<Incoming>) -> Response {
        let (head, body) = request.into_parts();
        let address = match self.allowed.admit(&head.headers) {
            Ok(address) => address,
            Err(why) => return refusal(StatusCode::FORBIDDEN, why),
        };
        match head.uri.path().trim_end_matches('/') {
            ENDPOINT => {}
            DOCUMENTATION => {
                return with(
                    listener::response(StatusCode::OK, HOW_TO_GET_A_TOKEN),
                    "content-type",
                    "text/plain",
                );
            }
            path if matches!(path.strip_prefix(METADATA), Some("" | ENDPOINT))
                && head.method == Method::GET =>
            {
                return address.metadata();
            }
            _ => return refusal(StatusCode::NOT_FOUND, "the endpoint is /mcp"),
        }
        let Some(digest) = admission::bearer(&head.headers) else {
            return address.challenge(false);
        };
        let (caller, grant) = match self.tokens.grant(digest) {
            Ok(Some(grant)) => (self.callers.get(digest), grant),
            Ok(None) => return address.challenge(true),
            Err(cause) => return unavailable(cause),
        };
        let connection = head.extensions.get::<Connection>();
        let busy = connection.map(|connection| connection.serve(digest));
        let bearer = match self.backend.admit(&caller, grant).await {
            Ok(Some(bearer)) => bearer,
            Ok(None) => return address.challenge(true),
            Err(cause) => return unavailable(cause),
        };
        caller.join(|| self.backend.group(&bearer));
        connection.inspect(|connection| connection.count_for(caller.group()));
        match about_its_session(&caller, &head) {
            Some(response) => response,
            None => kept_with(self.read(caller, bearer, head, body).await, busy),
        }
    }

    async fn read(
        self: Arc<Self>,
        caller: Arc<Caller>,
        bearer: B::Bearer,
        head: Parts,
        body: Incoming,
    ) -> Response {
        let Some(place) = caller.place() else {
            return too_many(&format!("a token may have {IN_FLIGHT} requests in flight"), THROTTLE);
        };
        if let Some(wait) = caller.allowance.wait() {
            sleep(wait.min(THROTTLE)).await;
            if wait > THROTTLE {
                return too_many(
                    "too many of this token's calls were refused, or came to nothing",
                    wait,
                );
            }
        }
        let serving = self.serving.clone().read_owned().await;
        let (body, room) =
            match listener::read(body, LINE_LIMIT, self.callers.room_to_read(&caller)).await {
                Ok(read) => read,
                Err(status) => {
                    let why = "LIMIT_EXCEEDED: a message must come whole and soon";
                    return refusal(
                        status,
                        &format!("{why}, and may be {LINE_LIMIT} bytes long at most"),
                    );
                }
            };
        let room = match room {
            None if Size::of(&body).memory() > SMALL => {
                Some(self.callers.room_to_read(&caller).await)
            }
            room => room,
        };
        let runtime = if room.is_some() { self.for_large.clone() } else { Handle::current() };
        let task = runtime.spawn(async move {
            let room = match room {
                Some(room) => self.callers.room_to_parse(room, Size::of(&body)).await,
                None => Room::default(),
            };
            kept_with(self.answer(&caller, &bearer, &head, body, room).await, (place, serving))
        });
        let _abort = (!B::FINISHES_ABANDONED_CALLS).then(|| Abort(task.abort_handle()));
        task.await.unwrap_or_else(|_| {
            refusal(StatusCode::INTERNAL_SERVER_ERROR, "the server has a defect")
        })
    }

    async fn answer(
        &self,
        caller: &Caller,
        bearer: &B::Bearer,
        head: &Parts,
        body: Vec<u8>,
        room: Room,
    ) -> Response {
        if body.trim_ascii().is_empty() {
            return refusal(StatusCode::BAD_REQUEST, "the request has no body");
        }
        let takes_batches =
            header(&head.headers, VERSION).is_none_or(|version| version == "2025-03-26");
        let intake::Intake { items, is_batch } = intake::sort(Line::Whole(body), takes_batches);
        let rooms = std::iter::repeat_n(Arc::new(room), items.len());
        let mut answers: Vec<Box<RawValue>> = Vec::new();
        for (item, room) in items.into_iter().zip(rooms) {
            let response = match item {
                Item::Request(request) => {
                    let opens =
                        request.value.get("method").is_some_and(|method| method == "initialize");
                    let asked = Asked { head, request, is_in_a_batch: is_batch, room };
                    let response = self.backend.answer(bearer, asked).await;
                    let session =
                        (opens && response.status().is_success()).then(|| caller.sessions.open());
                    session
                        .flatten()
                        .iter()
                        .fold(response, |response, id| with(response, sessions::HEADER, id))
                }
                Item::Notification(notification) => {
                    self.backend.notify(bearer, head, &notification);
                    continue;
                }
                Item::Error(error) => listener::json(StatusCode::BAD_REQUEST, &error),
            };
            if !is_batch {
                return response;
            }
            let (parts, body) = response.into_parts();
            let body = body.collect().await.map(|body| body.to_bytes()).unwrap_or_default();
            match serde_json::from_slice(&body) {
                Ok(answer) => answers.push(answer),
                // It is about the headers, and so about the whole batch.
                Err(_) => return Response::from_parts(parts, Full::new(body).boxed_unsync()),
            }
        }
        match answers.is_empty() {
            true => listener::response(StatusCode::ACCEPTED, ""),
            false => with(
                listener::response(
                    StatusCode::OK,
                    serde_json::to_vec(&answers).unwrap_or_default(),
                ),
                "content-type",
                "application/json",
            ),
        }
    }
}

/// A response that is still being made keeps what its request holds, until it ends.
fn kept_with(response: Response, held: impl Send + 'static) -> Response {
    if response.body().size_hint().exact().is_some() {
        return response;
    }
    response.map(|body| {
        let keep = move |frame| {
            let _held = &held;
            frame
        };
        body.map_frame(keep).boxed_unsync()
    })
}
