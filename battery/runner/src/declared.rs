//! Refuses V checks that could not be run, or that a card should not hold.

use hallmark_evidence::parse_document;
use hallmark_host::secrets::Secrets;
use hallmark_scorecard::{VendorCall, VendorCheck};
use regex::{Regex, RegexBuilder};
use serde_json::json;

/// A stranger's card brings its own, so these also bound a verifier's work.
const MAX_CHECKS: usize = 256;
const MAX_CALLS: usize = 32;
const MAX_BYTES: usize = 64 << 10;
const MAX_NAME: usize = 100;

pub fn pattern(text: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(text).size_limit(1 << 20).build()
}

pub fn check_definitions(checks: &[VendorCheck], secrets: &Secrets) -> Result<(), String> {
    if checks.len() > MAX_CHECKS {
        return Err(format!("there may be at most {MAX_CHECKS} declared checks"));
    }
    for (number, check) in checks.iter().enumerate() {
        let text = json!(check).to_string();
        let problem = if !(1..=MAX_NAME).contains(&check.name.len()) {
            Some(format!("needs a name of 1 to {MAX_NAME} bytes"))
        } else if checks.iter().take(number).any(|earlier| earlier.name == check.name) {
            Some("is declared twice".into())
        } else if !(1..=MAX_CALLS).contains(&check.calls.len()) || text.len() > MAX_BYTES {
            Some(format!("must have 1 to {MAX_CALLS} calls, in at most {} KiB", MAX_BYTES >> 10))
        } else if secrets.are_in(&text)
            || hallmark_detect::find_secrets(&text).iter().any(|hit| hit.certain)
        {
            Some("holds a secret or a header's value, and would be on the card in full".into())
        } else {
            check.calls.iter().find_map(flaw)
        };
        if let Some(problem) = problem {
            return Err(format!("the check `{}` {problem}", secrets.quote(&check.name, MAX_NAME)));
        }
    }
    Ok(())
}

fn flaw(call: &VendorCall) -> Option<String> {
    let json = |text: &String| parse_document(text.as_bytes());
    if !json(&call.arguments).is_ok_and(|arguments| arguments.is_object()) {
        Some("has arguments that are no JSON object".into())
    } else if let Some(Err(cause)) = call.data.as_ref().map(json) {
        Some(format!("expects data that cannot be read: {cause}"))
    } else if let Some(Err(cause)) = call.matches.as_deref().map(pattern) {
        let cause = cause.to_string();
        Some(format!("has a pattern that cannot be used: {}", cause.lines().last().unwrap_or("")))
    } else {
        let is_a_pointer = |text: &str| text.is_empty() || text.starts_with('/');
        let (name, _) = call.save.iter().find(|(_, text)| !is_a_pointer(text))?;
        Some(format!("must save `{name}` from a JSON pointer, such as /id"))
    }
}
