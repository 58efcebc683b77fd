//! A lost write once more, on two servers: one gets the writes one by one, and the other together.

use hallmark_generate::marker;
use hallmark_runner::replay::{CHANCES, NewIds, calls, resend};
use hallmark_scorecard::Reproduction;

use super::race::{Order, Race, SETTLING, Seen};
use super::writes;
use crate::checks::prelude::*;
use crate::checks::state;
use crate::checks::state::reads::{Read, see_all};

pub fn replay(driver: &mut Driver, _: Option<&Tool>, messages: &[Message]) -> SessionResult<bool> {
    if driver.looks_for(&CRASH_OR_FREEZE) {
        return resend(driver, messages).map(|()| true);
    }
    let (run, step) = (driver.run, Step::of(messages.to_vec()));
    let is_a_write = |request: &&Request| {
        request.as_call().is_some_and(|(name, _)| run.tool(name).is_some_and(writes))
    };
    let requests: Vec<&Request> = step.requests().collect();
    let (written, reads) =
        requests.split_at(requests.iter().rposition(is_a_write).map_or(0, |last| last + 1));
    let written = calls(messages.get(..written.len()).unwrap_or_default());
    let Some((setup, pair)) = written.split_last_chunk::<2>() else { return Ok(false) };
    let (setup, ids) = state::play_anew(driver, setup)?;
    let pair =
        Race { writes: pair.each_ref().map(|write| ids.in_call(run, write)), reads: Vec::new() };
    let reads: Vec<Read> = reads.iter().map(|read| Read::replayed(run, read, &ids)).collect();

    let mut rounds = Vec::new();
    for chance in 0..CHANCES as u32 {
        match one_by_one(driver, &pair, &reads, chance)? {
            Some((race, seen)) if seen.acknowledged == [true; 2] => rounds.push((race, seen)),
            _ => break,
        }
    }
    let Some((race, seen)) = rounds.first() else { return Ok(false) };
    if driver.looks_for(&super::LOST_WRITE) && !race.markers().iter().any(|own| seen.shows_any(own))
    {
        // Without a marker, it takes more servers to tell a loss from what varies by itself.
        return race.investigate(driver, &[&setup]).map(|()| true);
    }
    driver.start_afresh(&setup)?;
    for (attempts, (race, serial)) in (1..).zip(rounds) {
        let ([ones, others], serial) = (race.markers(), [serial.clone(), serial]);
        let bad = driver.query(|session| race.together(&[], &serial, SETTLING, session))?;
        // What has lost the server is for the whole check to judge.
        let Some(bad) = bad else { return Ok(false) };
        let Some((seen, shown)) = bad else { continue };
        // If it shows what the first order does not, it may have taken them in the other.
        let is_of_the_other_order =
            serial.iter().any(|serial| serial.lack(&seen, Some(&(&ones | &others))).is_some());
        if let Some((Fault { rule, message, .. }, _)) =
            race.fault(&seen, &serial).filter(|_| !is_of_the_other_order)
        {
            driver.record(
                Fault { rule, message, ..shown },
                Some(Reproduction { times: 1, attempts }),
            );
            break;
        }
    }
    Ok(true)
}

/// Each `chance` has markers of its own, since the server keeps those of the one before.
fn one_by_one(
    driver: &mut Driver,
    pair: &Race,
    reads: &[Read],
    chance: u32,
) -> SessionResult<Option<(Race, Seen)>> {
    let (run, own) = (driver.run, pair.markers());
    let renumbered = |value: &Value| {
        let renumber =
            |text: String, old: &u32| text.replace(&marker(*old), &marker(old + 100 * chance));
        own.iter()
            .flatten()
            .fold(value.to_string(), renumber)
            .parse()
            .unwrap_or_else(|_| value.clone())
    };
    let writes =
        pair.writes.each_ref().map(|write| Call::new(&write.tool, renumbered(&write.arguments)));
    let mut race = Race { writes, reads: Vec::new() };
    let Some(seen) = driver.query(|session| race.write(Order::Forward, session))? else {
        return Ok(None);
    };
    // A read may ask for the id that either write has given.
    for write in &race.writes {
        let mut ids = NewIds::default();
        ids.learn(write);
        for read in reads {
            let request = Request {
                params: read.request.params.as_ref().map(renumbered),
                ..read.request.clone()
            };
            let read = Read::replayed(run, &request, &ids);
            if race.reads.iter().all(|known| known.request.params != read.request.params) {
                race.reads.push(read);
            }
        }
    }
    let facts = driver.query(|session| see_all(&race.reads, session))?;
    Ok(facts.map(|facts| (race, Seen { facts, ..seen })))
}
