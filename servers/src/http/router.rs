//! Serves each admitted request with its token's engine, through the guard and rmcp.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hallmark_evidence::Digest;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::http::request::Parts;
use hyper::{Method, Request, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::{Value, json};
use tokio::sync::{Mutex, Semaphore};
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::admission::{self, AllowList, ENDPOINT, METADATA, refusal};
use super::listener::{self, Response, header, with};
use super::sessions::{self, Sessions};
use super::{Endpoint, Grant, Tokens};
use crate::guard::intake::{self, Item};
use crate::guard::lines::{LINE_LIMIT, Line};
use crate::guard::{Handler, ToolServer};

const VERSION: &str = "mcp-protocol-version";

/// Of one token. Each holds its body, and perhaps a thread.
const IN_FLIGHT: u32 = 32;

/// How often the engines of tokens that have ended are let go.
const SWEEP: Duration = Duration::from_secs(1);

/// How long the calls under way get at a stop.
const GRACE: Duration = Duration::from_secs(5);

type Open<P> = dyn Fn(&Grant) -> Option<Result<P, String>> + Send + Sync;

struct Router<P> {
    allowed: AllowList,
    tokens: Tokens,
    open: Box<Open<P>>,
    connections: Mutex<BTreeMap<Digest, Arc<Connection<P>>>>,
}

struct Connection<P> {
    grant: Grant,
    service: StreamableHttpService<Handler<P>, NeverSessionManager>,
    sessions: Sessions,
    room: Semaphore,
    client_gone: Arc<AtomicBool>,
}

/// `open` gives each token's grant an engine, or `None` if the grant is another product's. Its
/// error is for the owner's eyes.
pub fn serve<P: ToolServer>(
    Endpoint { listener, hosts, origins, tokens, stop }: Endpoint,
    open: impl Fn(&Grant) -> Option<Result<P, String>> + Send + Sync + 'static,
) -> io::Result<()> {
    let allowed = AllowList { hosts, origins };
    let router =
        Arc::new(Router { allowed, tokens, open: Box::new(open), connections: Mutex::default() });
    listener::runtime()?.block_on(async {
        let (answering, sweeping) = (router.clone(), router.clone());
        tokio::spawn(async move {
            loop {
                sleep(SWEEP).await;
                sweeping.sweep().await;
            }
        });
        // In a task of its own, a call holds its place until it ends, though its client has gone.
        let answer = move |request| {
            let task = tokio::spawn(answering.clone().answer(request));
            let broken = |_| refusal(StatusCode::INTERNAL_SERVER_ERROR, "the server has a defect");
            async move { task.await.unwrap_or_else(broken) }
        };
        listener::accept(listener, &stop, answer).await?;
        let connections = router.connections.lock().await;
        connections.values().for_each(|connection| connection.mark_client_gone());
        let drained = async {
            for connection in connections.values() {
                connection.room.acquire_many(IN_FLIGHT).await.ok();
                connection.room.close();
            }
        };
        timeout(GRACE, drained).await.ok();
        Ok(())
    })
}

/// The cause may name the owner's files, so the client is not told it.
fn unavailable(cause: impl std::fmt::Display) -> Response {
    writeln!(io::stderr(), "error: {}", cause.to_string().escape_debug()).ok();
    let why = "the server cannot serve this token now; its stderr says why";
    refusal(StatusCode::SERVICE_UNAVAILABLE, why)
}

impl<P: ToolServer> Router<P> {
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Response {
        let (head, body) = request.into_parts();
        let address = match self.allowed.admit(&head.headers) {
            Ok(address) => address,
            Err(why) => return refusal(StatusCode::FORBIDDEN, why),
        };
        match head.uri.path().trim_end_matches('/') {
            ENDPOINT => {}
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
        let connection = match self.connection(digest).await {
            Ok(Some(connection)) => connection,
            Ok(None) => return address.challenge(true),
            Err(cause) => return unavailable(cause),
        };
        let (session, ends) =
            (header(&head.headers, sessions::HEADER), head.method == Method::DELETE);
        // The modern era has no sessions, and its servers pass over the header.
        let session = session.filter(|_| {
            header(&head.headers, VERSION).is_none_or(|version| version < "2026-07-28")
        });
        match session.map(|id| connection.sessions.visit(id, ends)) {
            Some(false) => {
                let why = "the session has ended; send initialize again";
                return refusal(StatusCode::NOT_FOUND, why);
            }
            Some(true) if ends => return listener::response(StatusCode::NO_CONTENT, ""),
            _ if head.method != Method::POST => {
                let why = "this server sends nothing of its own accord";
                return with(refusal(StatusCode::METHOD_NOT_ALLOWED, why), "allow", "POST");
            }
            _ => {}
        }
        let Ok(_place) = connection.room.try_acquire() else {
            let why = format!("LIMIT_EXCEEDED: a token may have {IN_FLIGHT} requests in flight");
            return with(refusal(StatusCode::TOO_MANY_REQUESTS, &why), "retry-after", "1");
        };
        let why = "LIMIT_EXCEEDED: a message must come whole and soon";
        match listener::read(body, LINE_LIMIT).await {
            Ok(body) => connection.answer(&head, body).await,
            Err(status) => {
                refusal(status, &format!("{why}, and may be {LINE_LIMIT} bytes long at most"))
            }
        }
    }

    fn grant(&self, digest: Digest) -> Result<Option<Grant>, String> {
        let issued = self.tokens.read(digest).map_err(|cause| cause.to_string())?;
        Ok(issued.filter(|issued| !issued.has_expired()).map(|issued| issued.grant))
    }

    async fn connection(
        self: &Arc<Self>,
        digest: Digest,
    ) -> Result<Option<Arc<Connection<P>>>, String> {
        let Some(grant) = self.grant(digest)? else { return Ok(None) };
        let mut connections = self.connections.lock().await;
        if let Some(known) = connections.get(&digest).filter(|known| known.grant == grant) {
            return Ok(Some(known.clone()));
        }
        let (router, asked) = (self.clone(), grant.clone());
        let opened = spawn_blocking(move || (router.open)(&asked))
            .await
            .map_err(|cause| cause.to_string())?;
        let Some(server) = opened.transpose()? else { return Ok(None) };
        let (client_gone, handler) = (server.client_gone(), Handler::new(server, None));
        // The host and the origin have been checked.
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true);
        let config = config.disable_allowed_hosts().with_max_request_body_bytes(usize::MAX);
        let service =
            StreamableHttpService::new(move || Ok(handler.clone()), Arc::default(), config);
        let (sessions, room) = (Sessions::default(), Semaphore::new(IN_FLIGHT as usize));
        let connection = Arc::new(Connection { grant, service, sessions, room, client_gone });
        connections.insert(digest, connection.clone());
        Ok(Some(connection))
    }

    /// Dropping an engine ends what its bearer had open, which for a board takes a while.
    async fn sweep(&self) {
        let mut connections = self.connections.lock().await;
        let ended: Vec<_> =
            connections.extract_if(.., |digest, _| self.grant(*digest) == Ok(None)).collect();
        if !ended.is_empty() {
            ended.iter().for_each(|(_, connection)| connection.mark_client_gone());
            spawn_blocking(|| drop(ended));
        }
    }
}

impl<P: ToolServer> Connection<P> {
    fn mark_client_gone(&self) {
        self.client_gone.store(true, Ordering::SeqCst);
    }

    async fn answer(&self, head: &Parts, body: Bytes) -> Response {
        if body.trim_ascii().is_empty() {
            return refusal(StatusCode::BAD_REQUEST, "the request has no body");
        }
        let takes_batches =
            header(&head.headers, VERSION).is_none_or(|version| version == "2025-03-26");
        let intake = intake::sort(Line::Whole(body.into()), takes_batches);
        let mut answers: Vec<Value> = Vec::new();
        for item in intake.items {
            let response = match item {
                Item::Request(request) => self.pass_on(head, &request).await,
                Item::Error(error) => listener::json(StatusCode::BAD_REQUEST, &error),
            };
            if !intake.is_batch {
                return response;
            }
            let (parts, body) = response.into_parts();
            let body = body.collect().await.map(|body| body.to_bytes()).unwrap_or_default();
            match serde_json::from_slice(&body) {
                Ok(answer) => answers.push(answer),
                // It is about the headers, and so about the whole batch.
                Err(_) => return Response::from_parts(parts, Full::new(body)),
            }
        }
        match answers.is_empty() {
            true => listener::response(StatusCode::ACCEPTED, ""),
            false => listener::json(StatusCode::OK, &answers.into()),
        }
    }

    /// Our tools send nothing before their result, so rmcp's answer is one piece.
    async fn pass_on(&self, head: &Parts, request: &ClientJsonRpcMessage) -> Response {
        let mut head = head.clone();
        head.headers.remove("content-length");
        let body = Full::new(Bytes::from(json!(request).to_string()));
        let (parts, body) = self.service.handle(Request::from_parts(head, body)).await.into_parts();
        let opens = matches!(request, ClientJsonRpcMessage::Request(asked) if matches!(asked.request, ClientRequest::InitializeRequest(_)));
        let session = (opens && parts.status.is_success()).then(|| self.sessions.open()).flatten();
        let body = Full::new(body.collect().await.map(|body| body.to_bytes()).unwrap_or_default());
        session.iter().fold(Response::from_parts(parts, body), |response, id| {
            with(response, sessions::HEADER, id)
        })
    }
}
