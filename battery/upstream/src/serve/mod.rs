//! Serves one connection: finds out what it speaks, and ends any TLS.

mod authority;
mod relay;
mod respond;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hallmark_core::regex;
use hallmark_evidence::locked;
use hallmark_sandbox::Destination;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use rustls::server::Acceptor;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::LazyConfigAcceptor;
use tokio_util::io::InspectReader;

pub use authority::Authority;
pub use relay::Relay;

use crate::{StandIn, Unanswered};

/// The first byte of a TLS handshake.
const HANDSHAKE: char = '\x16';

#[expect(
    deprecated,
    reason = "ring has no post-quantum exchange, but builds in seconds, where aws-lc takes minutes"
)]
pub fn cryptography() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

struct Connection {
    stand_in: Arc<StandIn>,
    to: Destination,
    is_tls: bool,
    has_asked: AtomicBool,
    /// For resetting it.
    socket: std::net::TcpStream,
}

pub async fn connection(
    stand_in: Arc<StandIn>,
    mut to: Destination,
    socket: std::net::TcpStream,
) -> io::Result<()> {
    socket.set_nonblocking(true).and_then(|()| socket.set_nodelay(true))?;
    let mut stream = TcpStream::from_std(socket.try_clone()?)?;
    let relay = &stand_in.upstream.relay;
    let mut opening = peek(&stream, relay, &to).await?;
    // The weaker sandbox also names us as a proxy.
    let connect_pattern = regex!(r"(?s)^CONNECT ([!-~]+):([0-9]+) HTTP/1.*?\r\n\r\n");
    if let Some(found) = connect_pattern.captures(&opening).filter(|_| !to.is_allowed) {
        let (head, [host, port]) = found.extract();
        (to.host, to.port) = (host.to_lowercase(), port.parse().unwrap_or_default());
        stream.read_exact(&mut vec![0; head.len()]).await?;
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        opening = peek(&stream, relay, &to).await?;
    }
    let is_tls = opening.starts_with(HANDSHAKE);
    let is_ours = match (to.is_allowed, is_tls) {
        (true, true) => relay.can_watch(&to, &opening).await,
        // Another form is for a proxy of the user's.
        (true, false) => regex!("^[A-Z]+ /").is_match(&opening),
        (false, _) => is_tls || regex!(r"^[A-Z]+ (?:/|\* HTTP|https?://)").is_match(&opening),
    };
    let own = Arc::new(Connection { stand_in, to, is_tls, has_asked: false.into(), socket });
    if !is_ours && own.to.is_allowed {
        return relay::tunnel(stream, &own.to).await;
    } else if !is_ours {
        own.give_up(Unanswered::NoHttp);
    } else if is_tls {
        own.tls(stream).await;
    } else {
        own.http(stream).await;
    }
    Ok(())
}

/// The first bytes, as text. There are none if the client stays silent.
async fn peek(stream: &TcpStream, relay: &Relay, to: &Destination) -> io::Result<String> {
    let mut bytes = vec![0; 4096];
    match timeout(relay.patience(to), stream.peek(&mut bytes)).await {
        Ok(Ok(0)) => return Err(io::ErrorKind::UnexpectedEof.into()),
        Ok(length) => bytes.truncate(length?),
        Err(_) => {
            relay.note_silence(to);
            bytes.clear();
        }
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

impl Connection {
    fn address(&self) -> String {
        format!("{}:{}", self.to.host, self.to.port)
    }

    fn give_up(&self, why: fn(String) -> Unanswered) {
        const MAX_KEPT: usize = 64;
        let unanswered = &mut locked(&self.stand_in.state).unanswered;
        unanswered.extend((unanswered.len() < MAX_KEPT).then(|| why(self.address())));
    }

    async fn tls(self: Arc<Self>, stream: TcpStream) {
        let upstream = &self.stand_in.upstream;
        // Once a host has been trusted, a handshake that comes to nothing was only given up.
        let is_in_doubt = || !upstream.relay.has_been_asked(&self.to);
        if is_in_doubt() {
            locked(&self.stand_in.state).handshakes.push(self.address());
        }
        let accept = async {
            let begun = LazyConfigAcceptor::new(Acceptor::default(), stream).await?;
            let name = begun.client_hello().server_name().unwrap_or(&self.to.host).to_owned();
            begun.into_stream(upstream.authority.config_for(&name).map_err(io::Error::other)?).await
        };
        let mut why: fn(String) -> Unanswered = Unanswered::Untrusted;
        if let Ok(stream) = accept.await
            && self.clone().http(stream).await
        {
            why = Unanswered::NoHttp;
        }
        if !self.has_asked.load(Ordering::Relaxed) && is_in_doubt() {
            upstream.relay.stop_watching(&self.to);
            self.give_up(why);
        }
    }

    /// Returns whether it ended on something that is not HTTP.
    async fn http(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> bool {
        let stand_in = self.stand_in.clone();
        let stream = InspectReader::new(stream, move |bytes: &[u8]| {
            locked(&stand_in.state).has_unread_request |= !bytes.is_empty();
        });
        let service = service_fn(move |request| self.clone().respond(request));
        let builder = Builder::new(TokioExecutor::new());
        let served = builder.serve_connection_with_upgrades(TokioIo::new(stream), service).await;
        served.is_err_and(|cause| cause.downcast_ref().is_some_and(hyper::Error::is_parse))
    }
}
