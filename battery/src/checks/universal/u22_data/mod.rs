mod case;
mod deletes;
mod duplicates;
mod filters;
mod model;
mod overwrites;
mod pages;
mod read_back;
mod reading;
mod rows;
mod rules;
mod search;
mod texts;
mod updates;

use hallmark_runner::replay;

use crate::checks::effect::{ToolEffect, is_said_to_read};
use crate::checks::prelude::*;
use crate::checks::state::{self, things::Things};
use case::{Case, Tester};
use model::Kind;
use rules::*;

pub use search::has_a_syntax;

pub const SPEC: CheckSpec = CheckSpec {
    id: "U22",
    name: "right data",
    revision: 1,
    holds: "What one tool writes, another reads back. An update changes the fields that it names and keeps the rest, and what is deleted is gone. Limits, filters, pages and searches return the rows that they should. The evidence says which tools Hallmark found to create, read, change and delete the same kind of item. The check does not apply if no reading tool shows what was written, and none returns rows.",
    rules: &[
        &WRITE_NOT_READ_BACK,
        &UPDATE_NOT_APPLIED,
        &DELETED_STILL_THERE,
        &EXISTING_OVERWRITTEN,
        &LIMIT_IGNORED,
        &PAGING_LOSES_ROWS,
        &CRASH_OR_FREEZE,
        &UPDATE_LOSES_FIELDS,
        &NOTHING_DELETED,
        &DUPLICATE_IN_ONE_WRITE,
        &STORED_TEXT_NOT_FOUND,
        &SEARCH_TAKES_WILDCARDS,
        &WRONG_TOTAL,
        &FILTER_IGNORED,
    ],
    tags: &[
        Tag::SinceEdition2,
        Tag::TestsLaws,
        Tag::CallsAnyTool,
        Tag::UsesReachedTools,
        Tag::ConfirmsWarnings,
    ],
    method: Method::Stateful(begin),
};

const FIRST_MARKER: u32 = 810_000;

/// So many tools that write are looked at, and so many that read.
const MAX_WRITERS: usize = 24;
const MAX_READERS: usize = 40;

struct Laws<'r> {
    tester: Tester<'r>,
    /// The tools that are yet to be tried, the next one last.
    writers: Vec<&'r WorkingCall>,
    readers: Vec<&'r WorkingCall>,
    kinds: Vec<Kind>,
    /// The readers whose rows have been judged.
    listed: Vec<&'r str>,
}

/// The quick tools with such an effect, but for those that ask the stand-in, which keeps nothing.
fn tools<'r>(driver: &Driver<'r>, effects: &[ToolEffect]) -> Vec<&'r WorkingCall> {
    let (run, is_real) = (driver.run, !driver.run.launch.confinement.is_sealed());
    let is_local = |tool: &Tool| is_real || !run.reachability().calls_out.contains_key(&tool.name);
    let effect = |tool| if is_said_to_read(tool) { ToolEffect::Reader } else { effect_of(tool) };
    let due = state::reached(driver).filter(|(tool, _)| effects.contains(&effect(tool)));
    due.filter(|(tool, _)| is_local(tool)).map(|(_, working)| working).collect()
}

fn begin<'r>(driver: &mut Driver<'r>) -> SessionResult<Begun<'r>> {
    let tester = Tester::new(Things::new(driver, FIRST_MARKER));
    let mut readers = tools(driver, &[ToolEffect::Reader]);
    let mut writers = tools(driver, &[ToolEffect::Creator, ToolEffect::Writer]);
    let can_be_read = !readers.is_empty() && !driver.run.reachability().shows_no_write;
    writers.retain(|working| can_be_read && !model::is_an_update(&working.call.tool));
    readers.retain(|working| reading::has_parameters(&tester.things, &working.call));
    writers.truncate(MAX_WRITERS);
    readers.truncate(MAX_READERS);
    writers.reverse();
    let laws = Laws { tester, writers, readers, kinds: Vec::new(), listed: Vec::new() };
    Ok(Begun::Cases(Box::new(laws)))
}

impl<'r> Cases<'r> for Laws<'r> {
    /// It takes one turn, since it needs a server that no other check has filled.
    fn play_fixed(&mut self, driver: &mut Driver<'r>) -> SessionResult<bool> {
        if self.writers.is_empty() && self.readers.is_empty() {
            return Ok(true);
        }
        let reachability = driver.run.reachability();
        match reachability.shows_no_write {
            true => driver.start_over(&reachability.shared_setup)?,
            false => driver.start_clean(&reachability.shared_setup)?,
        }
        // The lists are still short, so each shows a new thing.
        while let Some(writer) = self.writers.pop() {
            self.kinds.extend(Kind::infer(driver, &self.tester.things, writer)?);
        }
        for law in [
            deletes::test,
            updates::test,
            overwrites::test,
            duplicates::test,
            read_back::test,
            search::test,
        ] {
            self.kinds.iter().try_for_each(|kind| law(driver, &self.tester, kind))?;
        }
        for reader in std::mem::take(&mut self.readers) {
            if reading::test(driver, &self.tester, &self.kinds, &reader.call)? {
                self.listed.extend(driver.run.tool(&reader.call.tool).map(|tool| &*tool.label));
            }
        }
        Ok(true)
    }

    fn conclude(self: Box<Self>, driver: &mut Driver<'r>) -> Concluded {
        let mut told = Vec::from_iter(self.kinds.iter().map(|kind| kind.describe(driver.run)));
        if !self.listed.is_empty() {
            told.push(format!("the rows that {} returned were checked", list(&self.listed, 8)));
        }
        match self.tester.judged() {
            0 => not_applicable(
                "Hallmark found no tool that lists what another has written or reads it by its id, and none that returns rows to limit, page or filter",
            ),
            judged => ran(format!("{} checked; {}", count(judged, "case"), told.join("; "))),
        }
    }
}

pub fn replay(driver: &mut Driver, _: Option<&Tool>, messages: &[Message]) -> SessionResult<bool> {
    if driver.looks_for(&CRASH_OR_FREEZE) {
        return replay::resend(driver, messages).map(|()| true);
    }
    let calls = replay::calls(messages);
    let Some((before, case)) = driver.replayed().and_then(|finding| Case::of(finding, &calls))
    else {
        return Ok(false);
    };
    state::play_anew(driver, before)?;
    Tester::new(Things::new(driver, FIRST_MARKER)).test(driver, &case)
}
