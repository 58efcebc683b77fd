//! Takes HTTP/1.1 connections, each within bounds.

use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::select;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use serde_json::Value;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::connections::{Connection, Connections};

pub type Response = hyper::Response<UnsyncBoxBody<Bytes, Infallible>>;

/// Bytes that any request may hold without waiting its turn.
pub const SMALL: usize = 64 << 10;

/// For a request's headers, and so for an idle connection; and again for its body.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// How soon a stop is noticed.
pub const TICK: Duration = Duration::from_millis(100);

pub fn runtime() -> io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}

/// Returns once `stop` is set. The connections that are open go on for as long as the runtime does.
pub async fn accept<F: Future<Output = Response> + Send + 'static>(
    listener: std::net::TcpListener,
    stop: &AtomicBool,
    answer: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static,
) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let (listener, connections) = (TcpListener::from_std(listener)?, Connections::default());
    let mut waiting = None;
    while !stop.load(Ordering::Relaxed) {
        let stream = match waiting.take() {
            Some(stream) => Ok(Ok(stream)),
            None => timeout(TICK, async { Ok::<_, io::Error>(listener.accept().await?.0) }).await,
        };
        match stream {
            Ok(Ok(stream)) => match connections.open() {
                Some((connection, closed)) => {
                    tokio::spawn(serve(stream, connection, closed, answer.clone()));
                    // So that a flood of connections leaves time for the requests on them.
                    tokio::task::yield_now().await;
                }
                None => {
                    waiting = Some(stream);
                    sleep(TICK / 20).await;
                }
            },
            // As when descriptors have run out, which passes.
            Ok(Err(_)) => sleep(TICK).await,
            Err(_) => {}
        }
    }
    Ok(())
}

async fn serve<F: Future<Output = Response> + Send + 'static>(
    stream: TcpStream,
    connection: Connection,
    closed: oneshot::Receiver<()>,
    answer: impl Fn(Request<Incoming>) -> F + Send + 'static,
) {
    stream.set_nodelay(true).ok();
    let own = connection.clone();
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(own.clone());
        let response = answer(request);
        async { Ok::<_, Infallible>(response.await) }
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(64 << 10);
    select(pin!(builder.serve_connection(TokioIo::new(stream), service)), closed).await;
    connection.close();
}

/// The error is the status that says why not. Once more than [`SMALL`] bytes have come, the rest is
/// read only after `room`, whose result is returned with the body.
pub async fn read<R>(
    body: Incoming,
    limit: usize,
    room: impl Future<Output = R>,
) -> Result<(Vec<u8>, Option<R>), StatusCode> {
    let whole = async {
        let (mut body, mut bytes, mut room, mut held) = (body, Vec::new(), Some(room), None);
        while let Some(frame) = body.frame().await {
            let data = frame.map_err(|_| StatusCode::BAD_REQUEST)?.into_data().unwrap_or_default();
            let length = bytes.len() + data.len();
            if length > limit {
                return Err(StatusCode::PAYLOAD_TOO_LARGE);
            } else if let Some(room) = room.take_if(|_| length > SMALL) {
                held = Some(room.await);
            }
            bytes.extend_from_slice(&data);
        }
        Ok((bytes, held))
    };
    timeout(PATIENCE, whole).await.unwrap_or(Err(StatusCode::REQUEST_TIMEOUT))
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

pub fn response(status: StatusCode, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()).boxed_unsync());
    *response.status_mut() = status;
    response
}

pub fn json(status: StatusCode, body: &Value) -> Response {
    with(response(status, body.to_string()), CONTENT_TYPE.as_str(), "application/json")
}

pub fn with(mut response: Response, name: &str, value: &str) -> Response {
    let pair = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
    response.headers_mut().extend(pair);
    response
}
