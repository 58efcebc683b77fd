//! The first look at a server: which eras it speaks, and what it offers in each.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use hallmark_client::listing::{self, End, KINDS, ListKind, Listing, TOOLS};
use hallmark_client::watch::{Observation, Watch};
use hallmark_client::{
    Launch, Reply, Request, Revision, Session, SessionError, SessionResult, TimeoutMode,
};
use hallmark_core::json::child_pointer;
use hallmark_scorecard::ServerInfo;
use serde_json::Value;

/// How long a server is given to exit by itself before it is signalled.
pub const EXIT_GRACE: Duration = Duration::from_secs(1);

/// The server as it shows itself in the newest revision that it speaks of one era.
pub struct Era {
    pub revision: Revision,
    /// The result of the opening exchange.
    pub greeting: Value,
    /// By method. A list is absent if it is not declared, or if the server was lost on it.
    lists: BTreeMap<&'static str, Listing>,
    /// It said that its tool list changed, so there is no one list to hold it to.
    list_varies: bool,
}

pub struct Survey {
    /// One or two, the newest first.
    pub eras: Vec<Era>,
    pub primary: Revision,
    pub watch: Watch,
    /// The revisions whose opening on stdio it did not accept. What it said to them is in `watch`.
    pub declined: Vec<Revision>,
    /// The revision whose opening it died on. A client of that era sends it first to any server.
    pub died_on: Option<Revision>,
    /// How long an opening may take where silence is a legal answer.
    pub probe_timeout: Duration,
}

impl Era {
    pub fn declares(&self, capability: &str) -> bool {
        let declared = self.greeting.get("capabilities").and_then(|all| all.get(capability));
        declared.is_some_and(|declared| !declared.is_null())
    }

    /// The lists that it declares, or serves without declaring.
    pub fn kinds(&self) -> impl Iterator<Item = ListKind> {
        let has = |kind: &ListKind| self.declares(kind.capability) || !self.items(*kind).is_empty();
        KINDS.into_iter().filter(has)
    }

    pub fn listing(&self, kind: ListKind) -> Option<&Listing> {
        self.lists.get(kind.method)
    }

    pub fn items(&self, kind: ListKind) -> &[Value] {
        self.listing(kind).map_or(&[], |listing| &listing.items)
    }

    /// Whether every tool that it has is known.
    pub fn lists_its_tools(&self) -> bool {
        !self.kinds().any(|kind| kind == TOOLS)
            || self.listing(TOOLS).is_some_and(|listing| matches!(listing.end, End::Complete))
    }

    fn server_info(&self, member: &str) -> Option<&str> {
        let in_meta = || self.greeting.get("_meta")?.get("io.modelcontextprotocol/serverInfo");
        self.greeting.get("serverInfo").or_else(in_meta)?.get(member)?.as_str()
    }
}

impl Survey {
    pub fn take(launch: &Launch, pinned: Option<Revision>) -> SessionResult<Self> {
        let start = warm_up(launch, pinned)?;
        let probe_timeout = (launch.timeouts.call + 2 * start).min(launch.timeouts.start);
        let mut watch = Watch::default();
        let (mut eras, mut declined) = (Vec::new(), Vec::new());
        let (mut died_on, mut refusal) = (None, None);
        let revisions = pinned.map_or(vec![Revision::Jul2026, Revision::Nov2025], |one| vec![one]);
        for revision in revisions {
            let mut session = Session::start(launch, revision)?;
            let may_be_silent = pinned.is_none() && (revision.is_modern() || !eras.is_empty());
            let limit = if may_be_silent { probe_timeout } else { launch.timeouts.start };
            let greeting = session.send_opening(revision.name(), limit);
            if let Err(SessionError::ServerLost { .. }) = greeting {
                died_on.get_or_insert(revision);
            }
            // A server that answers every unknown method with `{}` does not thereby speak 2026-07-28.
            let spoken = |result: &&Value| {
                let sign = result.get("supportedVersions").or(result.get("capabilities"));
                !revision.is_modern() || sign.is_some()
            };
            let offered = session.revision();
            match greeting.as_ref().ok().and_then(Reply::result).filter(spoken).cloned() {
                Some(_) if pinned.is_some_and(|pinned| pinned != offered) => {
                    let reason = format!("it does not speak {revision}, and offers {offered}");
                    return Err(SessionError::would_not_start(reason));
                }
                Some(greeting) => eras.push(survey_era(launch, session, greeting, &mut watch)?),
                None => {
                    refusal = Some(session.start_failure(greeting));
                    // Over HTTP, the body with which the other era is refused may be anything.
                    if launch.endpoint.is_none() {
                        session.close(EXIT_GRACE)?;
                        declined.push((revision, session.watch));
                    }
                }
            }
        }
        launch.check_cancelled()?;
        let primary = eras.first().ok_or(refusal.unwrap_or(SessionError::Cancelled))?.revision;
        // Last, so that what also shows in an era that it speaks is reported for that one.
        let (declined, seen): (_, Vec<Watch>) = declined.into_iter().unzip();
        seen.into_iter().for_each(|seen| watch.merge(seen));
        Ok(Self { eras, primary, watch, declined, died_on, probe_timeout })
    }

    pub fn server(&self, launch: &Launch) -> ServerInfo {
        let info = |member| {
            let own = self.eras.iter().find_map(|era| era.server_info(member));
            launch.secrets.quote(own.unwrap_or("unknown"), 200)
        };
        ServerInfo { name: info("name"), version: info("version") }
    }

    pub fn era(&self, revision: Revision) -> Option<&Era> {
        self.eras.iter().find(|era| era.revision == revision)
    }

    /// Lists the tools again, and shows the watching checks any difference that was not announced.
    pub fn compare_tools(&self, session: &mut Session) -> SessionResult {
        let era = self.era(session.revision()).filter(|era| {
            era.lists_its_tools() && !era.list_varies && !era.items(TOOLS).is_empty()
        });
        let Some(era) = era else { return Ok(()) };
        session.timeout_mode = TimeoutMode::Patient;
        let mark = session.history.total;
        let now = listing::list(session, TOOLS).inspect_err(|error| {
            if let SessionError::ServerLost { how, .. } = error {
                // Confirming plays the history and then lists, so this request must not be in both.
                session.history.forget_since(mark);
                session.observe(&Observation::LostOnToolList(how), "");
            }
        })?;
        if let End::Refused(reply) = &now.end {
            let how = format!("was given at the first start, and later {}", reply.summary());
            session.observe(&Observation::ToolListChange(&how), &reply.text);
            return Ok(());
        }
        session.watch.tool_lists_compared += 1;
        let by_name = |items| -> BTreeMap<Option<&str>, &Value> {
            <[Value]>::iter(items).map(|item| (TOOLS.key_of(item), item)).collect()
        };
        let (before, after) = (by_name(era.items(TOOLS)), by_name(&now.items));
        let names: BTreeSet<&str> = before.keys().chain(after.keys()).flatten().copied().collect();
        let is_changed = |name: &&str| before.get(&Some(*name)) != after.get(&Some(*name));
        let mut changed = names.into_iter().filter(is_changed);
        let Some(first) = changed.next() else { return Ok(()) };
        // The announcement may be on its way.
        session.barrier()?;
        if !session.intake.announced_change {
            let [was, is] =
                [&before, &after].map(|tools| *tools.get(&Some(first)).unwrap_or(&&Value::Null));
            let others = match changed.count() {
                0 => String::new(),
                more => format!(", and in {more} more"),
            };
            let place = difference(was, is, String::new());
            let how = format!("differs from that of the first start in `{first}`{others}{place}");
            session.observe(&Observation::ToolListChange(&how), &is.to_string());
        }
        Ok(())
    }
}

/// The first place at which two definitions differ, as the end of a sentence.
fn difference(was: &Value, is: &Value, pointer: String) -> String {
    let inner = was.as_object().zip(is.as_object()).and_then(|(was, is)| {
        was.keys().chain(is.keys()).find(|name| was.get(*name) != is.get(*name))
    });
    match inner {
        Some(name) => {
            let [was, is] = [was, is].map(|side| side.get(name).unwrap_or(&Value::Null));
            difference(was, is, child_pointer(&pointer, name))
        }
        None if pointer.is_empty() && is.is_null() => ": it is gone".into(),
        None if pointer.is_empty() => ": it is new".into(),
        None => format!(": `{pointer}` is {is}, and was {was}"),
    }
}

/// Returns how long the start took. Nothing in it is observed, since a launcher may be installing.
fn warm_up(launch: &Launch, pinned: Option<Revision>) -> SessionResult<Duration> {
    let attempt = |revision| {
        let (began, mut session) = (Instant::now(), Session::start(launch, revision)?);
        let outcome = session.warm_up().map(|()| began.elapsed());
        let died = !session.usable;
        session.close(EXIT_GRACE)?;
        Ok((outcome, died))
    };
    match attempt(pinned.unwrap_or(Revision::Nov2025))? {
        // A server of the modern era alone that exits on `initialize` can still be tested.
        (Err(first), true) if pinned.is_none() => attempt(Revision::Jul2026)?.0.map_err(|_| first),
        (outcome, _) => outcome,
    }
}

fn survey_era<'a>(
    launch: &'a Launch,
    mut session: Session<'a>,
    greeting: Value,
    watch: &mut Watch,
) -> SessionResult<Era> {
    let revision = session.revision();
    let mut era = Era { revision, greeting, lists: BTreeMap::new(), list_varies: false };
    let mut close_session = |mut session: Session| {
        session.close(EXIT_GRACE)?;
        watch.merge(session.watch);
        Ok(())
    };
    for kind in KINDS {
        let declared = era.declares(kind.capability);
        if !declared && kind != TOOLS {
            continue;
        }
        if !session.usable {
            close_session(session)?;
            session = Session::open(launch, revision)?;
        }
        session.timeout_mode = if declared { TimeoutMode::Patient } else { TimeoutMode::Brief };
        match listing::list(&mut session, kind) {
            Ok(listing) => drop(era.lists.insert(kind.method, listing)),
            Err(SessionError::ServerLost { .. }) => {}
            Err(error) => return Err(error),
        }
    }
    // A server that ignores `ping` must not look frozen for it.
    let lists_tools = era.listing(TOOLS).is_some_and(|listing| listing.pages > 0);
    if !revision.is_modern() && session.usable && lists_tools {
        session.timeout_mode = TimeoutMode::Normal;
        if session.ask(Request::new("ping", serde_json::json!({}))).is_err() {
            launch.barrier.get_or_init(|| TOOLS.method);
        }
    }
    era.list_varies = session.intake.announced_change;
    close_session(session)?;
    Ok(era)
}
