//! The server behind the gateway. All agents share one connection to it, which is made again if it
//! is lost.

mod http;
mod link;
mod process;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hallmark_evidence::locked;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::message::{HANDSHAKE, INTERNAL_ERROR, Object, error, implementation};
use super::policy::{Policy, Rules};
pub use link::{Event, Link, Pending, Request};

/// For the opening, which may include a download, and for a whole list.
const PATIENCE: Duration = Duration::from_secs(120);
const PAGE_LIMIT: usize = 1_000;

/// How to reach the server.
pub enum Target {
    Command(Vec<OsString>),
    /// With the headers to send.
    Url(url::Url, Vec<(String, String)>),
}

pub struct Upstream {
    target: Target,
    policy: Option<Policy>,
    current: Mutex<Option<Arc<Connected>>>,
    renewing: Arc<tokio::sync::Mutex<()>>,
}

/// A server that has answered its opening.
pub struct Connected {
    pub link: Arc<Link>,
    /// That answer.
    pub greeting: Value,
    pub tools: BTreeMap<String, Tool>,
    listed_at: Instant,
    /// How often it had said by then that its tools changed.
    changes: u64,
}

pub struct Tool {
    /// Its place in the server's list.
    pub rank: usize,
    pub raw: Box<RawValue>,
    pub parsed: Value,
    /// `None` while a policy is drafted.
    pub rules: Option<Rules>,
}

impl Target {
    /// Those that its command names.
    pub fn directories(&self) -> Vec<String> {
        let Self::Command(command) = self else { return Vec::new() };
        let named = command.iter().skip(1).map(Path::new).filter(|path| path.is_dir());
        named
            .filter_map(|path| std::path::absolute(path).ok()?.into_os_string().into_string().ok())
            .collect()
    }

    pub fn is_on_this_machine(&self) -> bool {
        !matches!(self, Self::Url(url, _) if !is_loopback(url))
    }
}

fn is_loopback(url: &url::Url) -> bool {
    match url.host() {
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        name => name == Some(url::Host::Domain("localhost")),
    }
}

impl Tool {
    pub fn input_schema(&self) -> &Value {
        self.parsed.get("inputSchema").unwrap_or(&Value::Null)
    }
}

impl Connected {
    pub fn offers(&self, capability: &str) -> bool {
        self.greeting.get("capabilities").is_some_and(|all| all.get(capability).is_some())
    }
}

impl Upstream {
    pub fn new(target: Target, policy: Option<Policy>) -> Arc<Self> {
        Arc::new(Self { target, policy, current: Mutex::default(), renewing: Arc::default() })
    }

    fn alive(&self) -> Option<Arc<Connected>> {
        locked(&self.current).clone().filter(|known| known.link.is_alive())
    }

    /// Its tools are read again if it has said that they changed, or they are older than `max_age`.
    pub async fn connected(self: &Arc<Self>, max_age: Duration) -> Result<Arc<Connected>, Object> {
        let is_fresh = |known: &Arc<Connected>| {
            known.changes == known.link.changes_of_tools() && known.listed_at.elapsed() < max_age
        };
        if let Some(known) = self.alive().filter(is_fresh) {
            return Ok(known);
        }
        let (turn, upstream) = (self.renewing.clone().lock_owned().await, self.clone());
        if let Some(known) = self.alive().filter(is_fresh) {
            return Ok(known);
        }
        // In a task of its own, a slow start goes on though the agent that asked has given up.
        let renewed = tokio::spawn(async move { (upstream.renew().await, turn).0 }).await;
        renewed.unwrap_or_else(|_| Err(error(INTERNAL_ERROR, "the gateway is stopping")))
    }

    async fn renew(&self) -> Result<Arc<Connected>, Object> {
        let (link, greeting) = match self.alive() {
            Some(known) => (known.link.clone(), known.greeting.clone()),
            None => in_time(self.open()).await?,
        };
        let (changes, listed_at) = (link.changes_of_tools(), Instant::now());
        let mut connected =
            Connected { link, greeting, tools: BTreeMap::new(), listed_at, changes };
        if connected.offers("tools") {
            let listed =
                list(&connected.link, "tools/list", "tools").await?.into_iter().enumerate();
            connected.tools = listed.filter_map(|(rank, raw)| self.tool(rank, raw)).collect();
        }
        Ok(locked(&self.current).insert(Arc::new(connected)).clone())
    }

    /// One that runs only as a task is left out, since the gateway has no tasks.
    fn tool(&self, rank: usize, raw: Box<RawValue>) -> Option<(String, Tool)> {
        let parsed: Value = serde_json::from_str(raw.get()).ok()?;
        let needs_a_task =
            parsed.pointer("/execution/taskSupport").is_some_and(|it| it == "required");
        let name = parsed.get("name")?.as_str().filter(|_| !needs_a_task)?.to_owned();
        let mut tool = Tool { rank, raw, parsed, rules: None };
        tool.rules = self.policy.as_ref().map(|policy| policy.rules(&name, tool.input_schema()));
        Some((name, tool))
    }

    /// It declares no capability: an agent's roots would let it move the server's own bounds.
    async fn open(&self) -> Result<(Arc<Link>, Value), Object> {
        let link = Link::open(&self.target).map_err(|why| error(INTERNAL_ERROR, &why))?;
        let params = json!({"protocolVersion": HANDSHAKE[0], "capabilities": {}, "clientInfo": implementation()});
        let greeting = match link.ask("initialize", Object::of(&params)).await {
            Ok(greeting) => {
                link.confirm_handshake(greeting.get("protocolVersion").unwrap_or_default()).await;
                greeting
            }
            Err(refusal) => {
                link.use_the_modern_era();
                link.ask("server/discover", Object::default()).await.map_err(|_| refusal)?
            }
        };
        Ok((link, json!(greeting)))
    }

    pub async fn close(&self) {
        if let Some(connected) = self.alive() {
            connected.link.close().await;
        }
    }
}

async fn in_time<T>(work: impl Future<Output = Result<T, Object>>) -> Result<T, Object> {
    let late =
        format!("the server behind the gateway has not answered in {} s", PATIENCE.as_secs());
    timeout(PATIENCE, work).await.unwrap_or_else(|_| Err(error(INTERNAL_ERROR, &late)))
}

/// The items under `member` on all pages of a list.
pub async fn list(
    link: &Arc<Link>,
    method: &'static str,
    member: &str,
) -> Result<Vec<Box<RawValue>>, Object> {
    in_time(async {
        let (mut items, mut params) = (Vec::new(), Object::default());
        for _ in 0..PAGE_LIMIT {
            let page = link.ask(method, params).await?;
            items.extend(page.get::<Vec<Box<RawValue>>>(member).unwrap_or_default());
            let Some(cursor) = page.get::<String>("nextCursor") else { return Ok(items) };
            params = Object::default().with("cursor", &cursor);
        }
        Err(error(
            INTERNAL_ERROR,
            &format!("the server's {method} has more than {PAGE_LIMIT} pages"),
        ))
    })
    .await
}
