//! Two writes in flight together, held to the two orders in which they could have come.

use std::collections::BTreeSet;
use std::time::Duration;

use hallmark_runner::{drop_steps, play_all};
use hallmark_scorecard::Reproduction;

use super::{CROSSED_ANSWERS, LOST_WRITE};
use crate::checks::answers::is_acknowledged;
use crate::checks::prelude::*;
use crate::checks::state::facts::{Fact, Facts};
use crate::checks::state::reads::{Read, see_all};

/// A race need not go wrong each time, so it is tried this often.
const CHANCES: u32 = 4;

/// A server may acknowledge a write a little before it can be read.
pub const SETTLING: Duration = Duration::from_millis(400);

#[derive(Clone)]
pub struct Race {
    pub writes: [Call; 2],
    pub reads: Vec<Read>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Forward,
    Backward,
    Together,
    FirstAlone,
    SecondAlone,
}

#[derive(Clone, Default)]
pub struct Seen {
    pub acknowledged: [bool; 2],
    /// Each write's answer has a marker of the other's, and none of its own.
    pub is_crossed: bool,
    /// A read showed something else after a wait.
    pub has_settled_late: bool,
    /// For each read.
    pub facts: Vec<Facts>,
}

/// A race that has gone wrong.
struct Loss {
    /// The reads that show it.
    reads: BTreeSet<usize>,
    fault: Fault,
    tally: Reproduction,
    has_settled_late: bool,
}

impl Seen {
    /// Less whatever `again` does not have too: that varies by itself, as an id or a clock does.
    pub fn shared_with(self, again: &Self) -> Self {
        let facts =
            self.facts.into_iter().zip(&again.facts).map(|(own, other)| own.shared_with(other));
        Self { facts: facts.collect(), is_crossed: self.is_crossed || again.is_crossed, ..self }
    }

    pub fn shows_any(&self, wanted: &BTreeSet<u32>) -> bool {
        self.facts.iter().any(|facts| !facts.markers().is_disjoint(wanted))
    }

    /// The first read that lacks something which it has in `expected`. With `wanted`, only those markers count.
    pub fn lack(&self, expected: &Self, wanted: Option<&BTreeSet<u32>>) -> Option<(usize, String)> {
        self.facts.iter().zip(&expected.facts).enumerate().find_map(|(number, (own, expected))| {
            let word = match wanted {
                Some(wanted) => (&(&expected.markers() & wanted) - &own.markers())
                    .first()
                    .map(|marker| hallmark_generate::marker(*marker)),
                None => expected.beyond(own).next().map(|Fact { word, .. }| word.clone()),
            };
            Some((number, word?))
        })
    }
}

impl Race {
    /// Those of each write that the other does not have.
    pub fn markers(&self) -> [BTreeSet<u32>; 2] {
        let of_write = |write: &Call| BTreeSet::from_iter(markers(&write.arguments.to_string()));
        let [one, other] = self.writes.each_ref().map(of_write);
        [&one - &other, &other - &one]
    }

    /// Plays the writes, and no read.
    pub fn write(&self, order: Order, session: &mut Session) -> SessionResult<Seen> {
        let [one, other] = &self.writes;
        let replies: Vec<Reply> = match order {
            Order::Forward => vec![one.play(session)?, other.play(session)?],
            Order::Backward => {
                [other.play(session)?, one.play(session)?].into_iter().rev().collect()
            }
            Order::Together => session.play(&Step::of(
                [one, other].map(|write| Message::Request(write.request.clone())),
            ))?,
            Order::FirstAlone => vec![one.play(session)?],
            Order::SecondAlone => vec![Reply::default(), other.play(session)?],
        };
        let has_succeeded = |write: &Call, number| {
            replies.get(number).is_some_and(|reply| is_acknowledged(write, reply))
        };
        let has_only = |number: usize, expected: &BTreeSet<u32>, undue: &BTreeSet<u32>| {
            let found: BTreeSet<u32> =
                replies.get(number).iter().flat_map(|reply| markers(&reply.text)).collect();
            !found.is_disjoint(expected) && found.is_disjoint(undue)
        };
        let [ones, others] = self.markers();
        let acknowledged = [has_succeeded(one, 0), has_succeeded(other, 1)];
        let is_crossed =
            acknowledged == [true; 2] && has_only(0, &others, &ones) && has_only(1, &ones, &others);
        Ok(Seen { acknowledged, is_crossed, ..Seen::default() })
    }

    fn play(&self, order: Order, session: &mut Session) -> SessionResult<Seen> {
        let seen = self.write(order, session)?;
        Ok(Seen { facts: see_all(&self.reads, session)?, ..seen })
    }

    /// Reports the race, with as few requests as it takes, if it goes wrong after one of `setups`.
    pub fn investigate(&self, driver: &mut Driver, setups: &[&[Call]]) -> SessionResult {
        driver.begin_investigation();
        let mut lengths = BTreeSet::new();
        for setup in setups.iter().filter(|setup| lengths.insert(setup.len())) {
            let Some(loss) = self.judge(driver, setup, Driver::start_clean, SETTLING)? else {
                continue;
            };
            let confirmed = self.confirm(driver, setup, &loss);
            let unconfirmed = Loss { tally: Reproduction { times: 0, attempts: CHANCES }, ..loss };
            let (last, outcome) = match confirmed {
                Ok(last) => (last.unwrap_or(unconfirmed), Ok(())),
                Err(error) => (unconfirmed, Err(error)),
            };
            driver.record(last.fault, Some(last.tally));
            return outcome;
        }
        Ok(())
    }

    /// Once more and on a new server, so that neither a chance agreement of a few answers nor the
    /// putting back of its files makes an error.
    fn confirm(
        &self,
        driver: &mut Driver,
        setup: &[Call],
        loss: &Loss,
    ) -> SessionResult<Option<Loss>> {
        // If waiting has changed no read, the server needs no time.
        let settling = if loss.has_settled_late { SETTLING } else { Duration::ZERO };
        let reads = loss.reads.iter().filter_map(|number| self.reads.get(*number)).cloned();
        let small = Self { writes: self.writes.clone(), reads: reads.collect() };
        let setup = drop_steps(setup.to_vec(), &mut driver.shrink_limit(), |shorter| {
            Ok(small.judge(driver, &shorter, Driver::start_clean, settling)?.map(|_| shorter))
        })?;
        small.judge(driver, &setup, Driver::start_afresh, settling)
    }

    /// Each order before and after the pipelined runs, which each follow a `restart`.
    fn judge<'r>(
        &self,
        driver: &mut Driver<'r>,
        setup: &[Call],
        restart: fn(&mut Driver<'r>, &[Call]) -> SessionResult,
        settling: Duration,
    ) -> SessionResult<Option<Loss>> {
        let afresh = |driver: &mut Driver, order| {
            driver.start_clean(&[])?;
            let seen = driver.query(|session| {
                play_all(setup, session).and_then(|()| self.play(order, session))
            })?;
            Ok::<Seen, SessionError>(seen.unwrap_or_default())
        };
        let mut serial = [afresh(driver, Order::Forward)?, afresh(driver, Order::Backward)?];
        if serial.iter().all(|seen| seen.acknowledged == [false; 2]) {
            return Ok(None);
        }
        let (mut bad, mut attempts) = (Vec::new(), 0);
        while attempts < CHANCES && bad.is_empty() {
            attempts += 1;
            restart(driver, &[])?;
            bad.extend(
                driver.query(|session| self.together(setup, &serial, settling, session))?.flatten(),
            );
        }
        if bad.is_empty() {
            return Ok(None);
        }
        for (seen, order) in serial.iter_mut().zip([Order::Forward, Order::Backward]) {
            *seen = std::mem::take(seen).shared_with(&afresh(driver, order)?);
        }
        bad.retain(|(seen, _)| self.fault(seen, &serial).is_some());
        let [ones, others] = self.markers();
        if !bad.is_empty() && !serial.iter().any(|seen| seen.shows_any(&(&ones | &others))) {
            // Without a marker, much may differ for good reason. It must look as if one had not come.
            let mut singles = Vec::new();
            for order in [Order::FirstAlone, Order::SecondAlone] {
                singles.push(afresh(driver, order)?.shared_with(&afresh(driver, order)?));
            }
            bad.retain(|(seen, _)| {
                seen.is_crossed || singles.iter().any(|single| seen.lack(single, None).is_none())
            });
        }
        let tally = Reproduction { times: bad.len() as u32, attempts };
        let Some((seen, shown)) = bad.pop() else { return Ok(None) };
        Ok(self.fault(&seen, &serial).map(|(Fault { rule, message, .. }, reads)| Loss {
            reads,
            fault: Fault { rule, message, ..shown },
            tally,
            has_settled_late: seen.has_settled_late,
        }))
    }

    /// What was seen, and the requests, if no order explains it.
    pub fn together(
        &self,
        setup: &[Call],
        serial: &[Seen; 2],
        settling: Duration,
        session: &mut Session,
    ) -> SessionResult<Option<(Seen, Fault)>> {
        play_all(setup, session)?;
        let mut seen = self.play(Order::Together, session)?;
        if self.fault(&seen, serial).is_some() {
            session.pause(settling)?;
            let later = session.unrecorded(|session| see_all(&self.reads, session))?;
            (seen.has_settled_late, seen.facts) = (later != seen.facts, later);
        }
        let Some((_, reads)) = self.fault(&seen, serial) else { return Ok(None) };
        let mut shown = Fault::new(&LOST_WRITE, "");
        if let Some(read) = reads.first().and_then(|number| self.reads.get(*number)) {
            let reply = session.unrecorded(|session| session.ask(read.request.clone()))?;
            shown = shown.answered(&reply.text);
        }
        let script = session.history.since(session.turn_began());
        Ok(Some((seen, session.with_evidence(shown, &script))))
    }

    /// Why neither order explains `seen`, and the reads that show it.
    pub fn fault(&self, seen: &Seen, serial: &[Seen; 2]) -> Option<(Fault, BTreeSet<usize>)> {
        let [one, other] = self.writes.each_ref().map(|write| &write.tool);
        let calls = if one == other {
            format!("calls of `{one}`")
        } else {
            format!("calls, `{one}` and `{other}`,")
        };
        if seen.is_crossed && serial.iter().all(|serial| !serial.is_crossed) {
            let message = format!("two concurrent {calls} each get the other's answer");
            return Some((Fault::new(&CROSSED_ANSWERS, message), BTreeSet::new()));
        }
        let markers = self.markers();
        let is_marked = serial.iter().any(|serial| markers.iter().any(|own| serial.shows_any(own)));
        let of_acknowledged =
            markers.iter().zip(seen.acknowledged).filter(|(_, is_acknowledged)| *is_acknowledged);
        let wanted: BTreeSet<u32> = of_acknowledged.flat_map(|(own, _)| own).copied().collect();
        if !is_marked && seen.acknowledged != [true; 2] {
            return None;
        }
        let [forward, backward] =
            serial.each_ref().map(|expected| seen.lack(expected, is_marked.then_some(&wanted)));
        let ((read, word), (other_read, _)) = forward.zip(backward)?;
        let message = format!(
            "after two concurrent {calls} an acknowledged write is lost: `{}` lacks `{word}`, which it shows when they are sent one by one",
            self.reads.get(read)?.source
        );
        Some((Fault::new(&LOST_WRITE, message), BTreeSet::from([read, other_read])))
    }
}
