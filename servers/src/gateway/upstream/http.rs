//! A server that the gateway reaches over Streamable HTTP.

use std::error::Error;
use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::StreamExt;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, StatusCode, redirect};
use serde_json::{Value, json};
use sse_stream::SseStream;
use url::Url;

use super::link::{Link, MESSAGE_LIMIT};
use crate::gateway::headers;
use crate::gateway::message::{MODERN, Outgoing, line};
use crate::http::callers::Room;
use crate::http::listener::header;
use crate::http::router::VERSION;
use crate::http::sessions;

pub struct Remote {
    client: Client,
    url: Url,
    session: OnceLock<HeaderValue>,
}

/// Without the URL, which may hold a key.
fn innermost(cause: reqwest::Error) -> String {
    let cause = cause.without_url();
    let causes = std::iter::successors(Some::<&dyn Error>(&cause), |cause| (*cause).source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

impl Remote {
    pub fn new(url: &Url, given: &[(String, String)]) -> Result<Self, String> {
        #[expect(deprecated, reason = "ring builds in seconds, where aws-lc takes minutes")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let pair = |(name, value): &(String, String)| {
            let pair = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            pair.ok_or_else(|| format!("the header {name} cannot be sent with its value"))
        };
        let headers: HeaderMap = given.iter().map(pair).collect::<Result<_, _>>()?;
        // A redirect would take the headers elsewhere.
        let builder = Client::builder().default_headers(headers).redirect(redirect::Policy::none());
        let builder = if super::is_loopback(url) { builder.no_proxy() } else { builder };
        let client = builder.connect_timeout(Duration::from_secs(30)).build().map_err(innermost)?;
        Ok(Self { client, url: url.clone(), session: OnceLock::new() })
    }

    fn request(&self, method: Method) -> RequestBuilder {
        let request = self.client.request(method, self.url.clone());
        self.session
            .get()
            .into_iter()
            .fold(request, |request, id| request.header(sessions::HEADER, id))
    }

    /// Sends `message`, and hands `link` all that comes back.
    pub async fn exchange(
        &self,
        link: &Arc<Link>,
        message: &Outgoing,
        schema: Option<&Value>,
        room: Arc<Room>,
    ) {
        let request = self.request(Method::POST).header("content-type", "application/json");
        let mut request =
            request.header("accept", "application/json, text/event-stream").body(line(message));
        if let Some(revision) = link.revision() {
            request = request.header(VERSION, revision);
        }
        if link.revision() == Some(MODERN) {
            for (name, text) in headers::of(&json!(message), schema) {
                request = text
                    .into_iter()
                    .fold(request, |request, text| request.header(&name, headers::encoded(&text)));
            }
        }
        drop(room);
        let id = message.method.and(message.id.as_ref()).and_then(Value::as_u64);
        let what =
            self.read(link, request, id).await.err().unwrap_or_else(|| "gave no answer".into());
        // It does nothing to a request that has had its answer.
        if let Some(id) = id {
            link.fail(id, &what);
        }
    }

    async fn read(
        &self,
        link: &Arc<Link>,
        request: RequestBuilder,
        id: Option<u64>,
    ) -> Result<(), String> {
        let had_a_session = self.session.get().is_some();
        let response = request
            .send()
            .await
            .map_err(|cause| format!("cannot be reached: {}", innermost(cause)))?;
        let status = response.status();
        response.headers().get(sessions::HEADER).map(|id| self.session.get_or_init(|| id.clone()));
        let is_a_stream = header(response.headers(), "content-type")
            .is_some_and(|kind| kind.starts_with("text/event-stream"));
        let mut length = 0;
        let mut chunks = response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(|cause| io::Error::other(innermost(cause)))?;
            length += chunk.len();
            if length > MESSAGE_LIMIT {
                Err(io::Error::other(format!("it is longer than {MESSAGE_LIMIT} bytes")))
            } else {
                Ok(chunk)
            }
        });
        let broken = |cause: &dyn Error| format!("gave an answer that cannot be read: {cause}");
        if is_a_stream {
            let mut events = SseStream::from_bytes_stream(chunks);
            while let Some(event) = events.next().await {
                link.receive(
                    event.map_err(|cause| broken(&cause))?.data.unwrap_or_default().as_bytes(),
                );
            }
        } else {
            let mut body = Vec::new();
            while let Some(chunk) = chunks.next().await {
                body.extend_from_slice(&chunk.map_err(|cause| broken(&cause))?);
            }
            link.receive(&body);
        }
        // The specification has 404 for it, and many servers give 400 with no answer.
        let is_unanswered = id.is_some_and(|id| link.awaits(id));
        if had_a_session
            && (status == StatusCode::NOT_FOUND
                || (status == StatusCode::BAD_REQUEST && is_unanswered))
        {
            link.retire();
            return Err(format!(
                "answered {status}, and may have ended its session; the next call opens another"
            ));
        }
        match status {
            StatusCode::UNAUTHORIZED => Err(format!(
                "answered {status}; the gateway's owner gives it a credential with --bearer or --header"
            )),
            _ if status.is_success() => Ok(()),
            _ => Err(format!("answered {status}")),
        }
    }

    pub async fn end_session(&self) {
        if self.session.get().is_some() {
            self.request(Method::DELETE).timeout(Duration::from_secs(2)).send().await.ok();
        }
    }
}
