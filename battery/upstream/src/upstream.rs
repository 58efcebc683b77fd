//! What the stand-ins of all of a server's starts share.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Mutex, OnceLock};

use hallmark_evidence::locked;
use hallmark_scorecard::Contact;
use tokio::runtime::{Builder, Runtime};

use crate::answers::values::LINK;
use crate::contacts::Contacts;
use crate::serve::{Authority, Relay};
use crate::{Answer, Answers, Asked, Document};

/// In place of a tool's name, for the requests that come before any call.
pub const START_UP: &str = "";

pub struct Upstream {
    pub document: Option<Document>,
    pub(crate) authority: Authority,
    pub(crate) relay: Relay,
    pub(crate) contacts: Mutex<Contacts>,
    /// By the tool's name.
    learnt: Mutex<BTreeMap<String, Answers>>,
    /// Each value that the user gave the server, in lower case, after the words for where it stands.
    given: Vec<(String, String)>,
}

/// It is never ended, so that its tasks may hold an `Upstream`.
pub(crate) fn runtime() -> io::Result<&'static Runtime> {
    static RUNTIME: OnceLock<io::Result<Runtime>> = OnceLock::new();
    let build = || Builder::new_multi_thread().worker_threads(2).enable_all().build();
    RUNTIME.get_or_init(build).as_ref().map_err(|cause| io::Error::other(cause.to_string()))
}

impl Upstream {
    pub fn new(document: Option<Document>, given: Vec<(String, String)>) -> io::Result<Self> {
        let authority = Authority::new().map_err(io::Error::other)?;
        let (relay, contacts, learnt) = Default::default();
        Ok(Self { document, authority, relay, contacts, learnt, given })
    }

    /// That of the authority which the server has to trust, as PEM.
    pub fn certificate(&self) -> String {
        self.authority.certificate()
    }

    pub fn learnt(&self, caller: &str) -> Answers {
        locked(&self.learnt).get(caller).cloned().unwrap_or_default()
    }

    pub fn set_learnt(&self, caller: &str, answers: Answers) {
        locked(&self.learnt).insert(caller.to_owned(), answers);
    }

    /// What was learnt for one of `callers`, or else for any other.
    pub(crate) fn learnt_for(&self, callers: &[String], asked: &Asked) -> Option<Answer> {
        let learnt = locked(&self.learnt);
        let own = callers.iter().filter_map(|caller| learnt.get(caller));
        own.chain(learnt.values()).find_map(|answers| answers.find(asked))?.cloned()
    }

    pub fn contacts(&self, caller: &str) -> Vec<Contact> {
        locked(&self.contacts).of(caller)
    }

    /// Whether some TLS to an allowed host is passed on unread, so that a probe could reach that host.
    pub fn has_unwatched_hosts(&self) -> bool {
        self.relay.has_unwatched_hosts()
    }

    /// Where the user has named `host`, if anywhere.
    pub fn source_of(&self, host: &str) -> Option<&str> {
        let is_apart =
            |next: Option<char>| !next.is_some_and(|next| next.is_alphanumeric() || next == '.');
        let names_it = |value: &str| {
            value.split(host).zip(value.split(host).skip(1)).any(|(before, after)| {
                is_apart(before.chars().next_back()) && is_apart(after.chars().next())
            })
        };
        self.given.iter().find(|(_, value)| names_it(value)).map(|(place, _)| place.as_str())
    }

    /// The names of the user's own hosts stay off a card.
    pub(crate) fn shown_host(&self, host: &str, is_allowed: bool) -> String {
        match self.source_of(host) {
            Some(place) => format!("(the host in {place})"),
            None if LINK.split('/').nth(2) == Some(host) => "(a link in an answer)".into(),
            None if is_allowed => "(an allowed host)".into(),
            None => host.to_owned(),
        }
    }
}
