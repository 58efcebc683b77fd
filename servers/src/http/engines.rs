//! A product behind the router. Each token has an engine of its own, which sees only what it grants.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hallmark_evidence::{Digest, locked};
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::{Request, StatusCode};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore};
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::callers::Caller;
use super::listener::{self, PATIENCE, Response};
use super::router::{Asked, Backend};
use super::{Grant, Tokens};
use crate::guard::{Handler, ToolServer, intake};

/// Each has two descriptors or so. An idle one is closed to make room, and opened again on demand.
const OPEN: usize = 128;

type Open<P> = dyn Fn(&Grant) -> Option<Result<P, String>> + Send + Sync;

/// With the time of its last request.
type Used<P> = (Arc<Slot<P>>, Instant);

pub struct Engines<P> {
    open: Arc<Open<P>>,
    slots: Mutex<BTreeMap<Digest, Used<P>>>,
    room: Arc<Semaphore>,
}

pub struct Slot<P> {
    grant: Grant,
    /// `None` for another product's grant.
    engine: OnceCell<Option<Engine<P>>>,
}

struct Engine<P> {
    handler: Handler<P>,
    service: StreamableHttpService<Handler<P>, NeverSessionManager>,
    client_gone: Arc<AtomicBool>,
    _place: OwnedSemaphorePermit,
}

impl<P> Slot<P> {
    fn engine(&self) -> Option<&Engine<P>> {
        self.engine.get()?.as_ref()
    }

    fn mark_client_gone(&self) {
        self.engine().inspect(|engine| engine.client_gone.store(true, Ordering::SeqCst));
    }
}

impl<P: ToolServer> Engines<P> {
    pub fn new(open: impl Fn(&Grant) -> Option<Result<P, String>> + Send + Sync + 'static) -> Self {
        Self { open: Arc::new(open), slots: Mutex::default(), room: Arc::new(Semaphore::new(OPEN)) }
    }

    fn take_the_idlest(&self) -> Option<Arc<Slot<P>>> {
        let mut slots = locked(&self.slots);
        let idle = slots.iter().filter(|(_, (slot, _))| {
            Arc::strong_count(slot) == 1
                && slot.engine().is_some_and(|engine| !engine.handler.has_open_sessions())
        });
        let digest = *idle.min_by_key(|(_, (_, used))| *used)?.0;
        slots.remove(&digest).map(|(slot, _)| slot)
    }

    async fn place(&self) -> Result<OwnedSemaphorePermit, String> {
        let began = Instant::now();
        while began.elapsed() < PATIENCE {
            if let Ok(place) = self.room.clone().try_acquire_owned() {
                return Ok(place);
            }
            match self.take_the_idlest() {
                Some(slot) => drop(spawn_blocking(|| drop(slot)).await),
                None => sleep(Duration::from_millis(5)).await,
            }
        }
        Err(format!("{OPEN} other tokens have calls under way or sessions open"))
    }

    async fn engine(&self, caller: &Caller, grant: Grant) -> Result<Option<Engine<P>>, String> {
        let (open, _place) = (self.open.clone(), self.place().await?);
        let opened =
            spawn_blocking(move || open(&grant)).await.map_err(|cause| cause.to_string())?;
        let Some(server) = opened.transpose()? else { return Ok(None) };
        let (client_gone, handler) =
            (server.client_gone(), Handler::new(server, None, caller.allowance.clone()));
        // The host and the origin have been checked.
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true);
        let config = config.disable_allowed_hosts().with_max_request_body_bytes(usize::MAX);
        let shared = handler.clone();
        let service =
            StreamableHttpService::new(move || Ok(shared.clone()), Arc::default(), config);
        Ok(Some(Engine { handler, service, client_gone, _place }))
    }
}

impl<P: ToolServer> Backend for Engines<P> {
    type Bearer = Arc<Slot<P>>;

    const FINISHES_ABANDONED_CALLS: bool = true;

    async fn admit(&self, caller: &Caller, grant: Grant) -> Result<Option<Self::Bearer>, String> {
        let slot = {
            let mut slots = locked(&self.slots);
            let known = slots.get(&caller.digest).map(|(slot, _)| slot.clone());
            let new = || Arc::new(Slot { grant: grant.clone(), engine: OnceCell::new() });
            let slot = known.filter(|known| known.grant == grant).unwrap_or_else(new);
            slots.insert(caller.digest, (slot.clone(), Instant::now()));
            slot
        };
        let is_ours = slot.engine.get_or_try_init(|| self.engine(caller, grant)).await?.is_some();
        Ok(is_ours.then_some(slot))
    }

    /// Our tools send nothing before their result, so rmcp's answer is one piece.
    async fn answer(
        &self,
        slot: &Self::Bearer,
        Asked { head, request, room: _room, .. }: Asked<'_>,
    ) -> Response {
        let Some(engine) = slot.engine() else {
            return listener::response(StatusCode::UNAUTHORIZED, "");
        };
        if let Err(error) = intake::typed(request.value) {
            return listener::json(StatusCode::BAD_REQUEST, &error);
        }
        let mut head = head.clone();
        head.headers.remove("content-length");
        let request = Request::from_parts(head, Full::new(Bytes::from(request.text)));
        let (parts, body) = engine.service.handle(request).await.into_parts();
        let body = Full::new(body.collect().await.map(|body| body.to_bytes()).unwrap_or_default());
        Response::from_parts(parts, body.boxed_unsync())
    }

    /// Dropping an engine ends what its bearer had open, which for a board takes a while.
    fn sweep(&self, tokens: &Tokens) {
        let has_ended = |digest: &Digest, (slot, _): &mut Used<P>| match slot.engine() {
            Some(_) => tokens.grant(*digest) == Ok(None),
            None => Arc::strong_count(slot) == 1,
        };
        let ended: Vec<_> = locked(&self.slots).extract_if(.., has_ended).collect();
        if !ended.is_empty() {
            ended.iter().for_each(|(_, (slot, _))| slot.mark_client_gone());
            spawn_blocking(|| drop(ended));
        }
    }

    fn stop(&self) {
        locked(&self.slots).values().for_each(|(slot, _)| slot.mark_client_gone());
    }
}
