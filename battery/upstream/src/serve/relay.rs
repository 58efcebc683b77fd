//! Passes requests on to the hosts that the user has allowed, and remembers which can be watched.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use hallmark_evidence::locked;
use hallmark_sandbox::Destination;
use http_body_util::BodyExt;
use hyper::body::Bytes;
use hyper::header::TRANSFER_ENCODING;
use hyper::http::request::Parts;
use hyper::upgrade::OnUpgrade;
use hyper::{Response, StatusCode, Version};
use hyper_util::rt::TokioIo;
use rustls::client::ResolvesClientCert;
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, RootCertStore, SignatureScheme};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::io::copy_bidirectional;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::respond::{Body, Failed};

const MAX_KEPT: usize = 1024;

#[derive(Default)]
pub struct Relay {
    /// The hosts and ports that have got a request.
    asked: Mutex<BTreeSet<(String, u16)>>,
    /// Those to which a client has connected, and said nothing.
    silent: Mutex<BTreeSet<(String, u16)>>,
    /// For each allowed one that has been spoken to in TLS, whether we read that.
    watched: Mutex<BTreeMap<(String, u16), bool>>,
    client: OnceLock<Option<reqwest::Client>>,
}

fn key(to: &Destination) -> (String, u16) {
    (to.host.clone(), to.port)
}

/// Notes that a host wants a certificate, which only the server under test has.
#[derive(Debug, Default)]
struct NoCertificate(AtomicBool);

impl ResolvesClientCert for NoCertificate {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.0.store(true, Ordering::Relaxed);
        None
    }

    fn has_certs(&self) -> bool {
        true
    }
}

fn tls(certificate: Arc<NoCertificate>) -> Result<ClientConfig, rustls::Error> {
    let builder = ClientConfig::builder_with_provider(super::cryptography())
        .with_safe_default_protocol_versions()?;
    // A machine with no authorities can still pass plain HTTP on.
    let verifying = builder.clone().with_platform_verifier();
    let builder =
        verifying.unwrap_or_else(|_| builder.with_root_certificates(RootCertStore::empty()));
    Ok(builder.with_client_cert_resolver(certificate))
}

impl Relay {
    pub fn note_request(&self, to: &Destination) {
        let mut asked = locked(&self.asked);
        if asked.len() < MAX_KEPT {
            asked.insert(key(to));
        }
    }

    pub fn has_been_asked(&self, to: &Destination) -> bool {
        locked(&self.asked).contains(&key(to))
    }

    pub fn note_silence(&self, to: &Destination) {
        let mut silent = locked(&self.silent);
        if silent.len() < MAX_KEPT {
            silent.insert(key(to));
        }
    }

    /// A client that says nothing for so long is waiting for a greeting, which HTTP does not have.
    pub fn patience(&self, to: &Destination) -> Duration {
        match to.port {
            _ if self.has_been_asked(to) => Duration::MAX,
            _ if locked(&self.silent).contains(&key(to)) => Duration::from_millis(20),
            80 | 443 => Duration::from_secs(3),
            _ => Duration::from_millis(500),
        }
    }

    /// Whether we can end the TLS that begins with `hello`, and speak to the host in the server's place.
    pub async fn can_watch(&self, to: &Destination, hello: &str) -> bool {
        let is_http =
            hello.contains("\x08http/1.1") || (to.port == 443 && !hello.contains("\x02h2"));
        if let Some(known) = locked(&self.watched).get(&key(to)) {
            return *known && is_http;
        }
        let shake_hands = async {
            let certificate = Arc::new(NoCertificate::default());
            let connector = TlsConnector::from(Arc::new(tls(certificate.clone()).ok()?));
            let stream = TcpStream::connect((to.host.as_str(), to.port)).await.ok()?;
            connector.connect(to.host.clone().try_into().ok()?, stream).await.ok()?;
            Some(!certificate.0.load(Ordering::Relaxed))
        };
        let can_watch = is_http && shake_hands.await == Some(true);
        *locked(&self.watched).entry(key(to)).or_insert(can_watch)
    }

    /// The server does not trust us, so its later connections go through unread.
    pub fn stop_watching(&self, to: &Destination) {
        locked(&self.watched).entry(key(to)).and_modify(|is_watched| *is_watched = false);
    }

    pub fn has_unwatched_hosts(&self) -> bool {
        locked(&self.watched).values().any(|is_watched| !is_watched)
    }

    /// To the host that the sandbox has allowed, whichever one the request names.
    pub async fn pass_on(
        &self,
        to: &Destination,
        is_tls: bool,
        mut head: Parts,
        body: Bytes,
    ) -> Result<Response<Body>, Failed> {
        let build = || {
            let builder = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0);
            let builder = builder.redirect(reqwest::redirect::Policy::none());
            builder.tls_backend_preconfigured(tls(Arc::default()).ok()?).build().ok()
        };
        let client = self.client.get_or_init(build).as_ref().ok_or("there is no HTTP client")?;
        let target = head.uri.path_and_query().map_or("", |target| target.as_str());
        let (scheme, target) =
            (if is_tls { "https" } else { "http" }, target.trim_start_matches('/'));
        let url = format!("{scheme}://{}:{}/{target}", to.host, to.port);
        head.headers.remove(TRANSFER_ENCODING);
        let request = client.request(head.method, url).headers(head.headers).body(body);
        let answer = request.send().await?;
        let near = head.extensions.remove::<OnUpgrade>();
        let Some(near) = near.filter(|_| answer.status() == StatusCode::SWITCHING_PROTOCOLS) else {
            let mut answer = Response::from(answer).map(|body| body.map_err(Failed::from).boxed());
            *answer.version_mut() = Version::default();
            return Ok(answer);
        };
        let mut switched = Response::new(Body::default());
        (*switched.status_mut(), *switched.headers_mut()) =
            (answer.status(), answer.headers().clone());
        tokio::spawn(async move {
            let (near, mut far) = (near.await.ok()?, answer.upgrade().await.ok()?);
            copy_bidirectional(&mut TokioIo::new(near), &mut far).await.ok()
        });
        Ok(switched)
    }
}

/// Passes the bytes on, unread.
pub async fn tunnel(mut near: TcpStream, to: &Destination) -> io::Result<()> {
    let mut far = TcpStream::connect((to.host.as_str(), to.port)).await?;
    far.set_nodelay(true)?;
    copy_bidirectional(&mut near, &mut far).await.map(drop)
}
