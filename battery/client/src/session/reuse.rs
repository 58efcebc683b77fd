//! Lets one start of the server be used by one check after another. Each such use is a *turn*.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use hallmark_core::regex;
use hallmark_host::process::Process;
use hallmark_host::saved_files::{Restored, SavedFiles};
use hallmark_host::scratch::Scratch;
use regex::Captures;

use super::confined::SandboxDenials;
use super::intake::Intake;
use super::{InteractionLog, Outgoing, Session};
use crate::aliases::Aliases;
use crate::tracker::RequestTracker;
use crate::transport::Transport;
use crate::watch::{History, Watch};
use crate::{Launch, Revision, TimeoutMode};

/// How a server has been used so far.
#[derive(Default)]
pub(super) struct Usage {
    pub turns: usize,
    /// How long its history was when this turn began.
    pub turn_began: usize,
    /// Its writes in the working directory that have been judged.
    pub written: BTreeSet<PathBuf>,
    /// How many ids the earlier turns have taken, beside the opening's.
    earlier_ids: u64,
    saved: Option<SavedFiles>,
    was_restored: bool,
}

/// A session that no check is using. Dropping it ends its server.
pub struct IdleSession {
    // Before `scratch`, so that the server is gone when its directory is removed.
    transport: Box<dyn Transport>,
    scratch: Arc<Scratch>,
    tracker: RequestTracker,
    outgoing: Outgoing,
    intake: Intake,
    denials: SandboxDenials,
    usage: Usage,
    history: History,
    watch: Watch,
}

impl IdleSession {
    pub fn revision(&self) -> Revision {
        self.tracker.revision
    }

    pub fn has_exited(&self) -> bool {
        self.transport.has_exited()
    }

    pub fn resume(self, launch: &Launch) -> Session<'_> {
        let Self { transport, scratch, tracker, outgoing, intake, denials, usage, history, watch } =
            self;
        let (current, timeout_mode) = (InteractionLog::default(), TimeoutMode::Normal);
        Session {
            launch,
            transport,
            scratch,
            tracker,
            outgoing,
            intake,
            denials,
            usage,
            current,
            history,
            watch,
            timeout_mode,
            usable: true,
        }
    }

    /// For one that has been sent nothing yet.
    pub fn resume_in(mut self, launch: &Launch, revision: Revision) -> Session<'_> {
        self.tracker.revision = revision;
        let session = self.resume(launch);
        session.announce_revision();
        session
    }
}

impl Session<'_> {
    pub fn into_idle(self) -> IdleSession {
        let Self {
            transport,
            scratch,
            tracker,
            outgoing,
            intake,
            denials,
            usage,
            history,
            watch,
            ..
        } = self;
        IdleSession {
            transport,
            scratch,
            tracker,
            outgoing,
            intake,
            denials,
            usage,
            history,
            watch,
        }
    }

    /// After a malformed line, an answer with a wrong id could no longer be told from its refusal.
    pub fn is_reusable(&self) -> bool {
        self.usable && !self.tracker.sent_malformed
    }

    /// What it has been sent so far is no part of the next findings.
    pub fn begin_turn(&mut self) {
        (self.usage.turns, self.usage.turn_began) = (self.usage.turns + 1, self.history.total);
        self.outgoing.is_exempt = false;
        self.outgoing.aliases.prune();
        self.usage.earlier_ids = self.tracker.last_id.saturating_sub(1);
    }

    pub fn forget_stderr(&mut self) {
        self.transport.process_mut().map(Process::forget_stderr);
    }

    /// `text` with the ids of this turn's requests as they are on a new server, so that a finding
    /// reads the same whichever checks went before.
    pub(super) fn with_own_ids(&self, text: &str) -> String {
        let (earlier, id_pattern) =
            (self.usage.earlier_ids, regex!(r#"("(?:id|requestId)": ?"?)([0-9]+)"#));
        let own = |found: &Captures| {
            let (whole, [name, id]) = found.extract();
            let id = id.parse().ok().filter(|id| (earlier + 2..=self.tracker.last_id).contains(id));
            id.map_or(whole.to_owned(), |id: u64| format!("{name}{}", id - earlier))
        };
        id_pattern.replace_all(text, own).into_owned()
    }

    pub fn turns(&self) -> usize {
        self.usage.turns
    }

    /// How many of the steps in its history are of earlier turns.
    pub fn turn_began(&self) -> usize {
        self.usage.turn_began
    }

    /// Whether an earlier turn may have left something that a new server would not have.
    pub fn has_leftovers(&self) -> bool {
        self.usage.turn_began > 0
    }

    /// Whether we have changed its files under it, so that a crash may be our doing.
    pub fn was_restored(&self) -> bool {
        self.usage.was_restored
    }

    /// Notes its files, for [`Self::restore_files`].
    pub fn save_files(&mut self) {
        self.check_exposure();
        let scratch = self.scratch_location();
        self.usage.saved = self.transport.process().and_then(|own| SavedFiles::of(&scratch, own));
    }

    pub fn restore_files(&mut self) -> Restored {
        self.check_exposure();
        let restored = match (self.transport.process(), &self.usage.saved) {
            (Some(server), Some(saved)) => saved.restore(server),
            _ => Restored::Failed,
        };
        if restored == Restored::PutBack {
            // Our own writes must not be taken for its reading of the user's files.
            self.transport.process().and_then(Process::instance).map(|own| own.changes());
            self.usage.was_restored = true;
            self.usage.written.clear();
            self.outgoing.aliases = Aliases::default();
        }
        restored
    }
}
