//! Judges what a tool does when its API fails.

use std::collections::BTreeSet;

use hallmark_core::regex;
use hallmark_upstream::{Asked, ERROR_MESSAGE, Exchange, Failure, RETRY_AFTER, Trouble};

use super::caller::Seen;
use super::requests::{credential_in, credential_sent_away};
use super::rules::*;
use crate::checks::answers;
use crate::checks::effect::ToolEffect;
use crate::checks::prelude::*;

const MAX_RESULT: usize = 256 << 10;

/// `usual` is what the tool answers when nothing fails.
pub fn faults(
    run: &Run,
    tool: &Tool,
    input: &Value,
    trouble: Trouble,
    usual: &Reply,
    reply: &Reply,
) -> Vec<Seen> {
    let reads = effect_of(tool) == ToolEffect::Reader;
    let with_all = |fault: Option<Fault>| fault.map(|fault| (fault, reply.upstream.clone()));
    if !reply.upstream.iter().any(|exchange| exchange.trouble().is_some()) {
        return Vec::new();
    }
    let seen = match trouble.failure {
        Failure::Redirect => {
            let seen = credential_sent_away(run, reply, "a redirect");
            return Vec::from_iter(seen.map(|(fault, shown)| (fault.about("redirect"), shown)));
        }
        Failure::Huge => return Vec::from_iter(with_all(unbounded(reply).filter(|_| reads))),
        Failure::Status(429) => too_soon(reply),
        Failure::Status(500) | Failure::Reset if !reads => write_repeated(reply, trouble.failure),
        _ => None,
    };
    let what = format!("a call whose request got {}", trouble.failure.what());
    let mishandled = answers::mishandled(reply, input, &what)
        .map(|fault| Fault { rule: &UPSTREAM_INTERNAL_ERROR, ..fault });
    let as_success = match trouble.failure {
        Failure::Status(status) => as_success(run, input, status, usual, reply),
        _ => None,
    };
    [seen, with_all(mishandled), with_all(as_success)].into_iter().flatten().collect()
}

fn as_success(
    run: &Run,
    input: &Value,
    status: u16,
    usual: &Reply,
    reply: &Reply,
) -> Option<Fault> {
    let result = reply.accepted()?;
    let said = |result: &Value| {
        Vec::from_iter(candidate::payload(result).iter().map(Value::to_string)).join("\n")
            + &strings(result).join("\n")
    };
    let (now, before) = (said(result), usual.result().map(said).unwrap_or_default());
    // The result may not depend on a request that has nothing of the call's or of the user's in it.
    let is_for_the_call = |exchange: &Exchange| {
        let is_given = |(_, text): &(String, String)| {
            strings(input).iter().any(|given| given.len() > 2 && text.contains(given))
        };
        credential_in(run, exchange).is_some() || exchange.asked.parts().iter().any(is_given)
    };
    let without_numbers = |text: &str| text.replace(|part: char| part.is_ascii_digit(), "");
    let matters = without_numbers(&now) != without_numbers(&before)
        || reply.upstream.iter().any(is_for_the_call);
    if !matters || !reply.upstream.iter().all(|exchange| exchange.trouble().is_some()) {
        return None;
    }
    let got = format!("every request got {status}, and the result has no isError");
    let text = untrusted(hallmark_core::text::clip(&reply.prose(), 200));
    Some(match shows_a_failure(&now, &before, status) {
        true => Fault::new(&ERROR_SHOWN, format!("{got}: {text}")).about("shown"),
        false => Fault::new(&ERROR_HIDDEN, format!("{got} and hides that: {text}")).about("hidden"),
    })
}

/// Whether the text `now` tells of a failure in a way that it did not `before`.
fn shows_a_failure(now: &str, before: &str, status: u16) -> bool {
    let signs_pattern = regex!(
        r"(?i-u)\b(?:\w*(?:error|exception)s?\b[[:punct:] ]{0,6}\w{0,4}|fail\w*|unable|(?:could|can|did|was|is) ?n[o']t|denied|forbidden|refus\w+|reject\w+",
        r"|un(?:authori[sz]ed|authenticated|available|healthy|reachable|successful)|invalid|expired|rate[ _-]limit\w*|too many|quota",
        r"|problem|wrong|sorry|try again|permission|disconnected|offline|degraded|not (?:authori|authenti|connect|availab|allow|logged)\w+",
        r"|(?:ok|success|valid|connected|healthy|authenticated|available|reachable)[[:punct:] ]{1,6}false)|(?u:❌|⚠|失败|错误)",
    );
    let signs = |text: &str| {
        BTreeSet::from_iter(signs_pattern.find_iter(text).map(|sign| sign.as_str().to_owned()))
    };
    let has_the_status = |text: &str| {
        text.split(|part: char| !part.is_alphanumeric()).any(|word| word == status.to_string())
    };
    now.contains(ERROR_MESSAGE)
        || (has_the_status(now) && !has_the_status(before))
        || !signs(now).is_subset(&signs(before))
}

/// Each request that failed, with the next that is the same.
fn retries(reply: &Reply) -> impl Iterator<Item = [&Exchange; 2]> {
    let is_same = |one: &Asked, other: &Asked| {
        (&one.method, &one.target, &one.body) == (&other.method, &other.target, &other.body)
    };
    let failed =
        reply.upstream.iter().enumerate().filter(|(_, exchange)| exchange.trouble().is_some());
    failed.filter_map(move |(number, first)| {
        Some([
            first,
            reply
                .upstream
                .iter()
                .skip(number + 1)
                .find(|again| is_same(&first.asked, &again.asked))?,
        ])
    })
}

fn too_soon(reply: &Reply) -> Option<Seen> {
    let [first, again] = retries(reply).next()?;
    let waited = again.arrived - first.arrived;
    let message =
        format!("told to wait for {RETRY_AFTER:?}, it sends the request again after {waited:.1?}");
    (waited < RETRY_AFTER * 9 / 10)
        .then(|| (Fault::new(&RETRY_AFTER_IGNORED, message), vec![first.clone(), again.clone()]))
}

fn write_repeated(reply: &Reply, failure: Failure) -> Option<Seen> {
    let key_pattern = regex!(
        r"(?i-u)idempoten|request[_-]?id|client[_-]?(?:token|msg)|repeatability|if-match|dedup"
    );
    let is_unguarded = |[first, _]: &[&Exchange; 2]| {
        let asked = &first.asked;
        let is_a_read = asked.json().is_some_and(|body| {
            body.get("query").and_then(Value::as_str).is_some_and(|text| !text.contains("mutation"))
        });
        ["POST", "PATCH"].contains(&asked.method.as_str())
            && !is_a_read
            && !regex!("(?i-u)token|auth|login|search|query").is_match(asked.path())
            && !key_pattern.is_match(&format!("{:?}", asked.parts()))
    };
    let [first, again] = retries(reply).find(is_unguarded)?;
    let message = format!("a {} that got {} is sent again", first.asked.method, failure.what());
    Some((Fault::new(&WRITE_REPEATED, message), vec![first.clone(), again.clone()]))
}

fn unbounded(reply: &Reply) -> Option<Fault> {
    let limit_pattern = regex!(
        r"(?i-u)limit|per[_-]?page|page[_-]?size|max|count|\bfirst|\btop|\bsize|\brows|\btake|\bnum"
    );
    let asks_for_a_limit = |exchange: &Exchange| {
        exchange.asked.query().iter().any(|(name, _)| limit_pattern.is_match(name))
            || limit_pattern.is_match(&exchange.asked.body)
    };
    // Many servers give the same data both ways.
    let structured = reply.accepted()?.get("structuredContent").map(Value::to_string);
    let length = reply.prose().len().max(structured.unwrap_or_default().len());
    let message = format!("a huge answer from its API becomes a result of {} KiB", length >> 10);
    let is_passed_on = length > MAX_RESULT;
    (is_passed_on && !reply.upstream.iter().any(asks_for_a_limit))
        .then(|| Fault::new(&ANSWER_UNBOUNDED, message))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_result_that_shows_a_failure_is_told_from_one_that_hides_it() {
        let shows = |now: &str| super::shows_a_failure(now, r#"{"rows":[1],"error":null}"#, 403);
        for now in [
            "HTTP 403",
            "Could not load the page",
            r#"{"connected": false}"#,
            r#"{"rows":[],"error":"x"}"#,
            "❌",
        ] {
            assert!(shows(now), "{now}");
        }
        for now in [
            "[]",
            "Closed WEB-4030",
            "No results found",
            r#"{"rows":[],"error":null}"#,
            "undefined",
        ] {
            assert!(!shows(now), "{now}");
        }
    }
}
