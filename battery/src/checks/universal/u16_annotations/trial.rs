//! One tool's call between two looks at the server, and the controls that make a change its doing.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use hallmark_runner::{drop_steps, play_all, replay};
use hallmark_scorecard::Reproduction;

use super::{NOT_IDEMPOTENT, READ_ONLY_WRITES, UNDECLARED_TRACE};
use crate::checks::answers::is_acknowledged;
use crate::checks::prelude::*;
use crate::checks::state::changes::{self, Changes, Look, Source};
use crate::checks::state::reads::{Read, Readers, see_all};
use crate::checks::state::{self, files};

/// A read, a file or a place with one of these words in its name holds bookkeeping.
const BOOKKEEPING: &str = "usage stat statistic metric log audit history journal receipt cache";

/// So does a member with one of these, unless it gains what the call gave.
const COUNTERS: &str = "access hit view call request version revision etag seq recent last";

/// The looks before and after a call: to suspect a change, and to be sure of it.
const FEW_LOOKS: usize = 2;
const MANY_LOOKS: usize = 5;
const CONFIRMATIONS: u32 = 2;

/// A clock that counts in seconds has ticked after this long.
const TICK: Duration = Duration::from_millis(1_100);

#[derive(Clone)]
pub struct Trial {
    is_read_only: bool,
    /// It ends with the first call of an idempotent tool.
    setup: Vec<Call>,
    calls: Vec<Call>,
    reads: Vec<Read>,
}

/// Where a trial is played.
#[derive(Clone, Copy, PartialEq)]
pub enum Server {
    Shared,
    New,
    /// In a replay, the one that has had the set-up.
    InHand,
}

struct Seen {
    changes: Changes,
    /// Where any two of its looks differ.
    unsteady: BTreeSet<(Source, String)>,
    /// One of the user's files had changed before the call.
    was_modified: bool,
    took: Duration,
    /// The requests that led to it.
    shown: Fault,
}

impl Trial {
    pub fn of(
        driver: &Driver,
        tool: &Tool,
        working: &WorkingCall,
        setup: &[Call],
        readers: &Readers,
    ) -> Self {
        let (mut setup, mut calls) = (setup.to_vec(), vec![working.call.clone()]);
        if !tool.is_read_only() {
            setup.push(working.call.clone());
        } else if let Ok(inputs) = driver.run.inputs(tool) {
            // If it stores what it is given, that must be something new.
            let mut sites = inputs.markable(&working.call.arguments);
            sites.retain(|site| !site.is_identifier);
            let marked = inputs.marked(&working.call.arguments, &sites, &mut 900_000);
            calls.extend(
                (!sites.is_empty() && !working.is_slow).then(|| Call::new(&tool.name, marked)),
            );
        }
        // A handle that a read-only call gives cannot be asked about before it.
        let subject = |call: &Call| match tool.is_read_only() {
            true => Call::new(&call.tool, call.arguments.clone()),
            false => call.clone(),
        };
        let subjects: Vec<Call> = calls.iter().map(subject).collect();
        let reads = readers.about(&subjects.iter().collect::<Vec<_>>());
        Self { is_read_only: tool.is_read_only(), setup, calls, reads }
    }

    /// From a finding's requests, which are a set-up, reads, the calls, and the reads again. It
    /// plays that set-up.
    pub fn replayed(
        driver: &mut Driver,
        tool: &Tool,
        messages: &[Message],
    ) -> SessionResult<Option<Self>> {
        let is_its_call = |message: &Message| matches!(message, Message::Request(request) if request.as_call().is_some_and(|(name, _)| name == tool.name));
        let Some(last) = messages.iter().rposition(is_its_call) else { return Ok(None) };
        let (sent, reads) = messages.split_at(last + 1);
        let repeats = if tool.is_read_only() {
            sent.iter().rev().take_while(|sent| is_its_call(sent)).count()
        } else {
            1
        };
        let (before, calls) = sent.split_at(sent.len() - repeats);
        let first_call = usize::from(!tool.is_read_only());
        let Some(setup) =
            before.len().checked_sub(reads.len() + first_call).and_then(|end| before.get(..end))
        else {
            return Ok(None);
        };
        let (run, (mut setup, ids)) =
            (driver.run, state::play_anew(driver, &replay::calls(setup))?);
        let calls: Vec<Call> =
            replay::calls(calls).iter().map(|call| ids.in_call(run, call)).collect();
        setup.extend(calls.iter().take(first_call).cloned());
        let reads = Step::of(reads.to_vec())
            .requests()
            .map(|read| Read::replayed(run, read, &ids))
            .collect();
        Ok(Some(Self { is_read_only: tool.is_read_only(), setup, calls, reads }))
    }

    /// Whether the tool succeeded, so that it could be judged.
    pub fn judge(
        mut self,
        driver: &mut Driver,
        tool: &Tool,
        server: Server,
    ) -> SessionResult<bool> {
        let is_a_replay = server == Server::InHand;
        let looks = if is_a_replay { MANY_LOOKS } else { FEW_LOOKS };
        let Some(first) = self.play_on(driver, server, looks, None)? else { return Ok(false) };
        if first.changes.is_empty() && first.was_modified && !self.reads.is_empty() && !is_a_replay
        {
            // A read may have done to the user's file what the call would do.
            return Self { reads: Vec::new(), ..self }.judge(driver, tool, Server::New);
        }
        let mut changes = first.changes;
        let by_any_call = &driver.run.reachability().changed_by_any_call;
        changes::without(&mut changes, &changes::in_files(by_any_call));
        for _ in 0..CONFIRMATIONS {
            if !changes.is_empty() && !is_a_replay {
                driver.begin_investigation();
                let again = self.play(driver, MANY_LOOKS, None)?;
                let again = again.map(|seen| seen.changes).unwrap_or_default();
                changes.retain(|place, _| again.contains_key(place));
            }
        }
        if changes.is_empty() {
            return Ok(true);
        }
        let pause = (2 * first.took).max(TICK);
        let control = match self.play(driver, FEW_LOOKS, Some((Some(tool), pause)))? {
            None => self.play(driver, FEW_LOOKS, Some((None, pause)))?,
            seen => seen,
        };
        let Some(control) = control else { return Ok(false) };
        changes::without(&mut changes, &control.unsteady);
        let weight = |(place, how): &((Source, String), String)| {
            (self.is_bookkeeping(place, how), place.1 != files::USERS)
        };
        let worst = changes.into_iter().min_by_key(weight);
        let Some((place, how)) = worst else { return Ok(true) };

        let mut is_trace = self.is_bookkeeping(&place, &how);
        let is_first_call = self.setup.is_empty() && self.reads.is_empty();
        if is_a_replay {
            is_trace |= driver.looks_for(&UNDECLARED_TRACE);
        } else if self.is_read_only && is_first_call && place.1 != files::USERS {
            // The first call of all may make the server's own files.
            let warmed = Self { setup: self.calls.clone(), ..self.clone() };
            is_trace |= warmed.shows(driver, &place.0)?.is_none();
        }
        let shrunk = match (!is_a_replay).then(|| self.shrink(driver, place.0.clone())) {
            None | Some(Err(SessionError::OutOfTime)) => None,
            Some(shrunk) => shrunk?,
        };
        let shown = shrunk.unwrap_or(first.shown);
        let (rule, call) = match self.is_read_only {
            true => (&READ_ONLY_WRITES, "declares readOnlyHint, and a call"),
            false => (&NOT_IDEMPOTENT, "declares idempotentHint, and the same call a second time"),
        };
        let message = format!("`{}` {call} changes {how}", tool.label);
        let fault =
            Fault { rule: if is_trace { &UNDECLARED_TRACE } else { rule }, message, ..shown };
        let tally = Reproduction { times: CONFIRMATIONS, attempts: CONFIRMATIONS };
        driver.record(fault.about(&tool.label), Some(tally));
        Ok(true)
    }

    fn is_bookkeeping(&self, (source, place): &(Source, String), how: &str) -> bool {
        let given = || self.calls.iter().flat_map(|call| strings(&call.arguments));
        let name = match source {
            Source::File(file) if given().any(|text| text.ends_with(file)) => "",
            Source::File(_) if place == files::BYTES => return true,
            Source::File(file) if file.starts_with('/') => file.rsplit('/').next().unwrap_or(file),
            Source::File(file) => file,
            Source::Read(number) => self.reads.get(*number).map_or("", |read| &read.source),
        };
        let member = place.rsplit('/').next().unwrap_or_default();
        mentions(&format!("{name} {place}"), BOOKKEEPING)
            || (mentions(member, COUNTERS)
                && !given().any(|text| how.ends_with(&format!("`{}`", untrusted(text)))))
    }

    /// Drops the reads and the calls that a change at `source` does not need.
    fn shrink(&mut self, driver: &mut Driver, mut source: Source) -> SessionResult<Option<Fault>> {
        if let Source::Read(number) = source {
            self.reads = self.reads.get(number).cloned().into_iter().collect();
            source = Source::Read(0);
        } else {
            self.reads.clear();
        }
        let (mut shown, mut limit) = (self.shows(driver, &source)?, driver.shrink_limit());
        let kept = usize::from(!self.is_read_only);
        if let [first, _, ..] = &self.calls[..] {
            let trial = Self { calls: vec![first.clone()], ..self.clone() };
            if let Some(fault) = trial.shows(driver, &source)? {
                (*self, shown) = (trial, Some(fault));
            }
        }
        let (before, first_call) = self.setup.split_at(self.setup.len() - kept);
        drop_steps(before.to_vec(), &mut limit, |shorter| {
            let trial = Self { setup: [&shorter, first_call].concat(), ..self.clone() };
            Ok(trial.shows(driver, &source)?.map(|fault| shown = Some(fault)).map(|()| shorter))
        })?;
        Ok(shown)
    }

    fn shows(&self, driver: &mut Driver, source: &Source) -> SessionResult<Option<Fault>> {
        let seen = self.play(driver, FEW_LOOKS, None)?;
        let is_there = |seen: &Seen| seen.changes.keys().any(|(changed, _)| changed == source);
        Ok(seen.filter(is_there).map(|seen| seen.shown))
    }

    fn play(
        &self,
        driver: &mut Driver,
        looks: usize,
        control: Option<(Option<&Tool>, Duration)>,
    ) -> SessionResult<Option<Seen>> {
        self.play_on(driver, Server::New, looks, control)
    }

    /// A `control` has refused calls and a pause in place of the calls. `None` if the tool did not
    /// succeed, or if it did in a control.
    fn play_on(
        &self,
        driver: &mut Driver,
        server: Server,
        looks: usize,
        control: Option<(Option<&Tool>, Duration)>,
    ) -> SessionResult<Option<Seen>> {
        match server {
            Server::Shared => driver.start_over(&[])?,
            Server::New => driver.start_afresh(&[])?,
            Server::InHand => {}
        }
        let interaction = |session: &mut Session| {
            let (first_call, before) =
                self.setup.split_last().filter(|_| !self.is_read_only).unzip();
            if server != Server::InHand {
                play_all(before.unwrap_or(&self.setup), session)?;
            }
            let mut succeeded = match first_call {
                Some(call) => is_acknowledged(call, &call.play(session)?),
                None => control.is_some(),
            };
            // No read comes between the looks at the files, since it may write them too.
            let mut before = self.read(session, looks)?;
            self.add_files(&mut before, session);
            let began = Instant::now();
            if let Some((tool, pause)) = control {
                session.ask(Request::call("hallmark_no_such_tool", &json!({})))?;
                if let Some(tool) = tool
                    && schema::required(tool.input_schema()).next().is_some()
                    && session.ask(Request::call(&tool.name, &json!({})))?.accepted().is_some()
                {
                    return Ok(None);
                }
                session.pause(pause)?;
            }
            for call in self.calls.iter().filter(|_| control.is_none()) {
                succeeded |= call.play(session)?.accepted().is_some() && self.is_read_only;
            }
            let (took, mut after) = (began.elapsed(), vec![Look::new(); looks]);
            // An answer may come just before the write.
            session.unrecorded(Session::barrier)?;
            self.add_files(&mut after, session);
            for (look, reads) in after.iter_mut().zip(self.read(session, looks)?) {
                look.extend(reads);
            }
            let script = session.history.since(session.turn_began());
            let shown = session.with_evidence(Fault::new(&READ_ONLY_WRITES, ""), &script);
            Ok(succeeded.then(|| Seen {
                changes: changes::between(&self.reads, &before, &after),
                was_modified: before
                    .iter()
                    .flat_map(Look::values)
                    .any(|file| file.has(files::USERS)),
                unsteady: changes::unsteady(&[before, after].concat()),
                took,
                shown,
            }))
        };
        Ok(driver.query(interaction)?.flatten())
    }

    /// Only the first is among a finding's requests.
    fn read(&self, session: &mut Session, times: usize) -> SessionResult<Vec<Look>> {
        let look = |session: &mut Session| {
            Ok((0..).map(Source::Read).zip(see_all(&self.reads, session)?).collect())
        };
        (0..times)
            .map(|time| if time == 0 { look(session) } else { session.unrecorded(look) })
            .collect()
    }

    fn add_files(&self, looks: &mut [Look], session: &mut Session) {
        for look in looks {
            let files = files::look(session, self.is_read_only);
            look.extend(files.into_iter().map(|(name, facts)| (Source::File(name), facts)));
        }
    }
}
