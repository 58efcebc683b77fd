//! Chooses pairs of writes, and plays many on one server to see which deserve servers of their own.

use std::collections::{BTreeMap, BTreeSet};

use hallmark_generate::{Markable, says_not_found};
use proptest::collection::vec;
use proptest::prelude::{Strategy, any};
use proptest::sample::Index;
use proptest::strategy::ValueTree;

use super::race::{Order, Race, Seen};
use super::{CROSSED_ANSWERS, LOST_WRITE, SPEC};
use crate::checks::answers::is_acknowledged;
use crate::checks::effect::ToolEffect;
use crate::checks::prelude::*;
use crate::checks::state;
use crate::checks::state::facts::Facts;
use crate::checks::state::reads::{Read, Readers};

/// One random pair for so many of `--cases`, and so many pairs on one server.
const CASES_EACH: u32 = 4;
const PAIRS_EACH_SERVER: usize = 50;

#[derive(Default)]
pub struct Raced {
    pub pairs: usize,
    /// Those of which some read showed an effect.
    pub readable: usize,
}

struct Writer<'r> {
    working: &'r WorkingCall,
    kind: ToolEffect,
    inputs: Inputs,
    /// The strings with which it still succeeds when they are new.
    sites: Vec<Markable>,
}

impl Writer<'_> {
    /// With new identifiers it writes to a new thing, and without to the one that is there.
    fn call(&self, has_new_identifiers: bool, last: &mut u32) -> Call {
        let sites = self.sites.iter().filter(|site| has_new_identifiers || !site.is_identifier);
        let Call { tool, arguments, .. } = &self.working.call;
        Call::new(tool, self.inputs.marked(arguments, sites, last))
    }

    fn learn_sites(&mut self, driver: &mut Driver, last: &mut u32) -> SessionResult {
        let (call, all) = (&self.working.call, self.inputs.markable(&self.working.call.arguments));
        let mut succeeds = |sites: &[Markable]| {
            let call = Call::new(&call.tool, self.inputs.marked(&call.arguments, sites, last));
            let reply = driver.test(|session| call.play(session))?;
            let is_conclusive =
                |reply| is_acknowledged(&call, &reply) && !says_not_found(&reply.prose());
            Ok::<bool, SessionError>(reply.is_some_and(is_conclusive))
        };
        if all.is_empty() || succeeds(&all)? {
            self.sites = all;
            return Ok(());
        }
        // Twice, since one may succeed only once another is new.
        for site in all.iter().chain(&all).filter(|_| all.len() > 1) {
            let more = [&self.sites, std::slice::from_ref(site)].concat();
            if self.sites.iter().all(|known| known.pointer != site.pointer) && succeeds(&more)? {
                self.sites = more;
            }
        }
        Ok(())
    }
}

pub fn race_writes(driver: &mut Driver, readers: &Readers) -> SessionResult<Raced> {
    let (run, mut last, mut raced) = (driver.run, 100_000, Raced::default());
    for calls in run.past_calls(&SPEC, None, |rule| rule != CRASH_OR_FREEZE.name) {
        race_again(driver, readers, calls)?;
    }
    let writer = |(tool, working)| {
        let inputs = run.inputs(tool).ok()?;
        Some(Writer { working, kind: ToolEffect::of(tool), inputs, sites: Vec::new() })
    };
    let mut writers: Vec<Writer> = state::reached(driver).filter_map(writer).collect();
    writers.retain(|writer| writer.kind != ToolEffect::Reader);
    writers.sort_by_key(|writer| writer.kind);
    driver.start_over(&run.reachability().shared_setup)?;
    for writer in writers.iter_mut().filter(|writer| writer.kind != ToolEffect::Destroyer) {
        writer.learn_sites(driver, &mut last)?;
    }

    // Each with itself, and whatever removes beside the first that makes something.
    let mut fixed = Vec::new();
    for writer in &writers {
        let partner =
            writers.first().filter(|_| writer.kind == ToolEffect::Destroyer).unwrap_or(writer);
        let has =
            |is_identifier| writer.sites.iter().any(|site| site.is_identifier == is_identifier);
        for is_new in [true, false].into_iter().take(1 + usize::from(has(true) && has(false))) {
            fixed.push([writer, partner].map(|writer| writer.call(is_new, &mut last)));
        }
    }
    let count = if writers.is_empty() { 0 } else { (run.options.test.cases / CASES_EACH) as usize };
    let drawn = vec(any::<[(Index, bool); 2]>(), count).new_tree(&mut seeded_runner(driver.seed));
    let mut drawn = drawn.map(|tree| tree.current()).unwrap_or_default();
    drawn.sort_by_key(|pair| {
        pair.iter().any(|(index, _)| index.get(&writers).kind == ToolEffect::Destroyer)
    });
    let random: Vec<[Call; 2]> = drawn
        .into_iter()
        .map(|pair| pair.map(|(index, is_new)| index.get(&writers).call(is_new, &mut last)))
        .collect();
    for pairs in fixed.chunks(PAIRS_EACH_SERVER).chain(random.chunks(PAIRS_EACH_SERVER)) {
        if !has_found(driver) {
            screen(driver, readers, pairs, &mut raced)?;
        }
    }
    Ok(raced)
}

/// One cause, such as a missing lock, loses the writes of many tools.
fn has_found(driver: &Driver) -> bool {
    driver.has_recorded(&LOST_WRITE)
        || driver.has_recorded(&CROSSED_ANSWERS)
        || driver.should_stop()
}

/// The calls of an earlier finding: its set-up, two writes, and reads.
fn race_again(driver: &mut Driver, readers: &Readers, mut calls: Vec<Call>) -> SessionResult {
    let is_read = |call: &mut Call| {
        driver.run.tool(&call.tool).is_some_and(|tool| ToolEffect::of(tool) == ToolEffect::Reader)
    };
    let reads = std::iter::from_fn(|| calls.pop_if(is_read));
    let mut reads: Vec<Read> =
        reads.map(|call| Read { source: call.tool, request: call.request }).collect();
    let Some((setup, writes)) = calls.split_last_chunk::<2>().filter(|_| !has_found(driver)) else {
        return Ok(());
    };
    reads.extend(readers.about(&writes.each_ref()));
    Race { writes: writes.clone(), reads }.investigate(driver, &[setup])
}

/// Each is an interaction of its own, so that a crash is shown with one read. `None` after a crash.
fn test_each(driver: &mut Driver, reads: &[Read]) -> SessionResult<Option<Vec<Facts>>> {
    let mut seen = Vec::new();
    for read in reads {
        let Some(facts) = driver.test(|session| read.see(session))? else { return Ok(None) };
        seen.push(facts);
    }
    Ok(Some(seen))
}

fn test_race(driver: &mut Driver, race: &Race, order: Order) -> SessionResult<Option<Seen>> {
    let Some(seen) = driver.test(|session| race.write(order, session))? else { return Ok(None) };
    Ok(test_each(driver, &race.reads)?.map(|facts| Seen { facts, ..seen }))
}

fn screen(
    driver: &mut Driver,
    readers: &Readers,
    pairs: &[[Call; 2]],
    raced: &mut Raced,
) -> SessionResult {
    let base = &driver.run.reachability().shared_setup;
    // The reads are chosen after the writes, since they ask for the ids that those gave.
    let (mut races, mut serial) = (Vec::new(), Vec::new());
    driver.start_over(base)?;
    let plain = readers.about(&[]);
    let at_first = test_each(driver, &plain)?.unwrap_or_default();
    for writes in pairs {
        let mut race = Race { writes: writes.clone(), reads: Vec::new() };
        let Some(seen) = driver.test(|session| race.write(Order::Forward, session))? else {
            return Ok(());
        };
        race.reads = readers.about(&writes.each_ref());
        let Some(facts) = test_each(driver, &race.reads)? else { return Ok(()) };
        races.push(race);
        serial.push(Seen { facts, ..seen });
    }
    let mut together = Vec::new();
    driver.start_over(base)?;
    for race in &races {
        let Some(seen) = test_race(driver, race, Order::Together)? else { return Ok(()) };
        together.push(seen);
    }
    let is_marked = |race: &Race, seen: &Seen| race.markers().iter().any(|own| seen.shows_any(own));
    if !races.iter().zip(&serial).all(|(race, seen)| is_marked(race, seen)) {
        driver.start_over(base)?;
        for (race, seen) in races.iter().zip(&mut serial) {
            let again = test_race(driver, race, Order::Forward)?.unwrap_or_default();
            *seen = std::mem::take(seen).shared_with(&again);
        }
    }

    let key = |read: &Read| format!("{:?}", read.request.params);
    let mut earlier: BTreeMap<String, _> = plain.iter().map(key).zip(&at_first).collect();
    let mut before = base.clone();
    for ((race, serial), together) in races.iter().zip(&serial).zip(&together) {
        let (mut is_readable, mut is_suspect) = (false, together.is_crossed);
        if is_marked(race, serial) {
            let (expected, got) = (shown(race, serial), shown(race, together));
            is_readable = true;
            is_suspect |= expected.iter().any(|(source, expected)| {
                got.get(source).map_or(0, BTreeSet::len) < expected.len()
            });
        }
        for ((read, expected), got) in race.reads.iter().zip(&serial.facts).zip(&together.facts) {
            let was = earlier.insert(key(read), expected);
            let Some(was) = was.filter(|_| !is_marked(race, serial)) else { continue };
            let gained: Vec<_> =
                expected.beyond(was).filter(|fact| markers(&fact.word).next().is_none()).collect();
            is_readable |= !gained.is_empty() && serial.acknowledged == [true; 2];
            is_suspect |= together.acknowledged == [true; 2]
                && expected.beyond(got).any(|fact| gained.contains(&fact));
        }
        raced.pairs += 1;
        raced.readable += usize::from(is_readable);
        if is_suspect && together.acknowledged != [false; 2] && !has_found(driver) {
            race.investigate(driver, &[&[], base, &before])?;
        }
        before.extend(race.writes.iter().cloned());
    }
    Ok(())
}

/// For each tool or resource, the writes of which it shows a marker.
fn shown<'a>(race: &'a Race, seen: &Seen) -> BTreeMap<&'a str, BTreeSet<usize>> {
    let (mut shown, markers) = (BTreeMap::<&str, BTreeSet<usize>>::new(), race.markers());
    for (read, facts) in race.reads.iter().zip(&seen.facts) {
        let found = facts.markers();
        let writes = markers.iter().enumerate().filter(|(_, own)| !own.is_disjoint(&found));
        shown.entry(&read.source).or_default().extend(writes.map(|(number, _)| number));
    }
    shown
}
