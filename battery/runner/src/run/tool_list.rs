//! Holds a server's tool list to the one that the survey saw.

use std::collections::{BTreeMap, BTreeSet};

use hallmark_client::listing::{self, End, TOOLS};
use hallmark_client::watch::Observation;
use hallmark_client::{Session, SessionError, SessionResult, TimeoutMode};
use hallmark_core::json::child_pointer;
use serde_json::Value;

use crate::Survey;

impl Survey {
    /// Lists the tools again, and shows the watching checks any difference that was not announced.
    /// Returns whether it still has the same ones, however they are described, as far as that is known.
    pub fn compare_tools(&self, session: &mut Session) -> SessionResult<bool> {
        let era = self.era(session.revision()).filter(|era| {
            era.lists_its_tools() && !era.list_varies && !era.items(TOOLS).is_empty()
        });
        let Some(era) = era else { return Ok(true) };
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
            return Ok(false);
        }
        session.watch.tool_lists_compared += 1;
        let by_name = |items| -> BTreeMap<Option<&str>, &Value> {
            <[Value]>::iter(items).map(|item| (TOOLS.key_of(item), item)).collect()
        };
        let (before, after) = (by_name(era.items(TOOLS)), by_name(&now.items));
        let names: BTreeSet<&str> = before.keys().chain(after.keys()).flatten().copied().collect();
        let is_changed = |name: &&str| before.get(&Some(*name)) != after.get(&Some(*name));
        let mut changed = names.into_iter().filter(is_changed);
        let Some(first) = changed.next() else { return Ok(true) };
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
        Ok(before.keys().eq(after.keys()))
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
