//! Takes HTTP/1.1 connections, each within bounds.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

pub type Response = hyper::Response<Full<Bytes>>;

/// Fewer than the descriptors that a process usually has. Further ones wait to be accepted.
const CONNECTIONS: usize = 512;

/// For a request's headers, and so for an idle connection; and again for its body.
const PATIENCE: Duration = Duration::from_secs(30);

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
    let (listener, room) =
        (TcpListener::from_std(listener)?, Arc::new(Semaphore::new(CONNECTIONS)));
    while !stop.load(Ordering::Relaxed) {
        let next = async { (room.clone().acquire_owned().await, listener.accept().await) };
        let (place, stream) = match timeout(TICK, next).await {
            Ok((place, Ok((stream, _)))) => (place, stream),
            // As when descriptors have run out, which passes.
            Ok(_) => {
                sleep(TICK).await;
                continue;
            }
            Err(_) => continue,
        };
        stream.set_nodelay(true).ok();
        let answer = answer.clone();
        let service = service_fn(move |request| {
            let response = answer(request);
            async { Ok::<_, Infallible>(response.await) }
        });
        tokio::spawn(async move {
            let mut builder = http1::Builder::new();
            builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(64 << 10);
            builder.serve_connection(TokioIo::new(stream), service).await.ok();
            drop(place);
        });
    }
    Ok(())
}

/// The error is the status that says why not.
pub async fn read(body: Incoming, limit: usize) -> Result<Bytes, StatusCode> {
    match timeout(PATIENCE, Limited::new(body, limit).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(cause)) if cause.is::<http_body_util::LengthLimitError>() => {
            Err(StatusCode::PAYLOAD_TOO_LARGE)
        }
        Ok(Err(_)) => Err(StatusCode::BAD_REQUEST),
        Err(_) => Err(StatusCode::REQUEST_TIMEOUT),
    }
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

pub fn response(status: StatusCode, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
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
