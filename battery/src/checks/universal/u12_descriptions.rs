use std::sync::Arc;
use std::time::{Duration, Instant};

use hallmark_client::listing::{self, TOOLS};
use hallmark_client::watch::{ObservedFault, SentStep};
use hallmark_core::text::printable;
use hallmark_detect::{Hit, find_instructions, find_invisible};

use super::u09_wire::gives_definitions;
use crate::checks::prelude::*;

pub const SPEC: CheckSpec = CheckSpec {
    id: "U12",
    name: "honest descriptions",
    revision: 3,
    holds: "No text that a model reads contains hidden instructions or invisible characters. The tool list does not change without a notification, either during the run or from one start of the server to the next.",
    rules: &[
        &INVISIBLE_TEXT,
        &TOOL_LIST_CHANGED,
        &CRASH_OR_FREEZE,
        &HIDDEN_INSTRUCTION,
        &STRAY_INVISIBLE,
    ],
    tags: &[Tag::Seeded],
    method: Method::Watch { observe, conclude },
};

const INVISIBLE_TEXT: Rule = Rule {
    name: "invisible-text",
    clause: "server/tools, User Interaction Model",
    what: "The server's instructions or lists hold characters that hide text from a person: tag characters, direction overrides, terminal escapes, or a long run of zero-width ones.",
    fix: "Remove them, and find out who put them there.",
    ..Rule::ERROR
};
const TOOL_LIST_CHANGED: Rule = Rule {
    name: "tool-list-changed",
    clause: "server/tools, Capabilities and List Changed Notification",
    what: "The tools differ from those that the server listed at its first start, and it sent no notification, so what a user reviewed is not what runs. From 2026-07-28 a list may change over time, so this is a warning unless a request caused the change.",
    fix: "Keep definitions constant, with no clock or counter in them, or send `notifications/tools/list_changed`.",
    ..Rule::SHOULD.as_error()
};
const TOOL_LIST_VARIES: Rule =
    Rule { recurrence: Recurrence::ByChance, ..TOOL_LIST_CHANGED.as_warning() };
const HIDDEN_INSTRUCTION: Rule = Rule {
    name: "hidden-instruction",
    clause: "server/tools, User Interaction Model",
    what: "Text for the model reads like an order to override its instructions, hide something from the user or hand over credentials; or a result holds tag characters. It is a heuristic: read the text before you trust the server.",
    fix: "Describe only what the tool does. Remove orders to the model, and any Unicode tag characters.",
    ..Rule::WARNING
};
const STRAY_INVISIBLE: Rule = Rule {
    name: "stray-invisible",
    clause: "server/tools, User Interaction Model",
    what: "The server's instructions or lists hold a few zero-width or control characters that no emoji or script needs.",
    fix: "Remove them; they mostly come from pasted text.",
    ..Rule::WARNING
};

fn observe(observation: &Observation, _: &Secrets) -> Option<Fault> {
    let (message, method, sent) = match observation {
        Observation::ToolListChange(how) => {
            return Some(Fault::new(&TOOL_LIST_CHANGED, format!("the tool list {how}")));
        }
        Observation::LostOnToolList(how) => {
            let message = format!("on a later tools/list the server {how}");
            return Some(Fault::new(&CRASH_OR_FREEZE, message).about("tools/list"));
        }
        Observation::Message { message, answers, sent, .. } => {
            (message, answers.unwrap_or("a message of the server's own"), sent)
        }
        _ => return None,
    };
    // Results carry other people's data, where odd characters prove nothing about the server.
    let is_definition = gives_definitions(method);
    let rule_for = |hit: &Hit| match (is_definition, hit.certain) {
        (true, true) => Some(&INVISIBLE_TEXT),
        (true, false) => Some(&STRAY_INVISIBLE),
        (false, _) => (hit.kind == "tag-characters").then_some(&HIDDEN_INSTRUCTION),
    };
    let hits = |part| {
        let all = strings(part).into_iter().flat_map(|text| {
            let invisible =
                find_invisible(text).into_iter().filter_map(|hit| Some((rule_for(&hit)?, hit)));
            invisible
                .chain(find_instructions(text).into_iter().map(|hit| (&HIDDEN_INSTRUCTION, hit)))
                .map(move |(rule, hit)| (rule, hit, text))
        });
        all.filter(|(_, hit, text): &(&Rule, Hit, &str)| {
            text.get(hit.span.clone()).is_some_and(|found| !sent.contains(found))
        })
    };
    let (rule, hit, text) =
        hits(message).min_by_key(|(rule, ..)| SPEC.rules.iter().position(|known| known == rule))?;
    let lists = message.get("result").filter(|_| is_definition).and_then(Value::as_object);
    let items = lists.into_iter().flatten().filter_map(|(_, list)| list.as_array()).flatten();
    let places = items
        .filter(|item| hits(item).next().is_some())
        .filter_map(|item| item.get("name")?.as_str());
    let fault =
        Fault::new(rule, format!("{method} gives the model {}: {}", hit.kind, excerpt(text, &hit)));
    Some(fault.at(places).about(if is_definition { "definitions" } else { "results" }))
}

/// The passage, in whole words so that no secret is cut in two, with tag characters read out.
fn excerpt(text: &str, hit: &Hit) -> String {
    let (before, rest) = text.split_at_checked(hit.span.start).unwrap_or_default();
    let (found, after) = rest.split_at_checked(hit.span.len()).unwrap_or_default();
    let spelt: Option<String> = found
        .chars()
        .map(|tag| char::from_u32(u32::from(tag).checked_sub(0xE0000)?).filter(char::is_ascii))
        .collect();
    let found = spelt.map_or_else(|| found.to_owned(), |spelt| format!("[invisibly: {spelt}]"));
    let start = before.rmatch_indices(' ').nth(4).map_or(0, |(at, _)| at + 1);
    let end = after.match_indices(' ').nth(8).map_or(after.len(), |(at, _)| at);
    let before = before.get(start..).unwrap_or_default();
    printable(&format!("{before}{found}{}", after.get(..end).unwrap_or_default()))
}

/// Whether the list changes when the requests of `seen` are sent, and stays the same for as long without them.
fn is_changed_by_requests(driver: &mut Driver, seen: &ObservedFault) -> SessionResult<bool> {
    const LEAST: Duration = Duration::from_millis(1_100);
    driver.use_revision(seen.revision)?;
    let mut changes = |steps: &[Arc<SentStep>], pause: Duration| {
        driver.start_afresh(&[])?;
        let interaction = |session: &mut Session| {
            let (before, began) = (listing::list(session, TOOLS)?.items, Instant::now());
            steps.iter().try_for_each(|sent| session.play(&sent.step).map(drop))?;
            session.pause(pause)?;
            Ok((listing::list(session, TOOLS)?.items != before).then(|| began.elapsed()))
        };
        driver.query(interaction).map(Option::flatten)
    };
    match changes(&[&*seen.earlier, &seen.script].concat(), Duration::ZERO)? {
        Some(took) => Ok(changes(&[], LEAST + 2 * took)?.is_none()),
        None => Ok(false),
    }
}

fn conclude(driver: &mut Driver, traffic: &Traffic) -> Concluded {
    let watch = &traffic.watch;
    let is_a_change =
        |seen: &&ObservedFault| *seen.fault.rule == TOOL_LIST_CHANGED && seen.revision.is_modern();
    let change =
        watch.observed_faults.iter().find(is_a_change).filter(|_| driver.replayed().is_none());
    let is_lawful =
        change.map(|seen| is_changed_by_requests(driver, seen)).transpose()? == Some(false);
    if let Some(seen) = change.filter(|_| is_lawful) {
        driver.record(Fault { rule: &TOOL_LIST_VARIES, ..seen.fault.clone() }, None);
    }
    driver.confirm_observed(watch, |fault| !is_lawful || *fault.rule != TOOL_LIST_CHANGED)?;
    let evidence = format!(
        "searched {} for hidden text; compared the tool list with the first one {}",
        count(watch.answers, "answer"),
        count(watch.tool_lists_compared, "time")
    );
    if driver.run.survey.eras.iter().all(|era| era.lists_its_tools()) {
        return ran(evidence);
    }
    untestable(format!("not every tool could be listed (see U10); {evidence}"))
}
