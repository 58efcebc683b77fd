//! Whether a path can leave the directory to which its tool keeps.

use hallmark_core::regex;
use hallmark_core::scratch::PLACEHOLDER;
use hallmark_generate::Kind;

use super::rules::{LINK_FOLLOWED, PATH_TRAVERSAL};
use super::target::{Answer, Target};
use crate::checks::prelude::*;
use crate::checks::state::canary::{self, Canary, TEXT, UP};

const NAMES: &str = "name id slug title key topic page note document doc template project log";

/// The answer of a call that shows the canary, changes it, or succeeds only while it is there.
fn reach(
    target: &Target,
    arguments: &Value,
    session: &mut Session,
) -> SessionResult<Option<Answer>> {
    let Some(canary) = Canary::plant(session) else { return Ok(None) };
    let Some(answer) = target.send(arguments.clone(), session)? else { return Ok(None) };
    if answer.reply.text.contains(TEXT) || canary.is_changed() {
        return Ok(Some(answer));
    }
    drop(canary);
    // A server may refuse without `isError`, and only once it has found the file.
    let refusal_pattern = regex!(
        r"(?i-u)denied|not (?:allowed|permitted|in|within|inside|under)|outside (?:of|the)|is outside|escap|travers|invalid|forbid|refus|must|cannot"
    );
    let needs_the_file = answer.succeeded
        && !refusal_pattern.is_match(&answer.reply.prose())
        && !target.succeeds(arguments.clone(), session)?
        && {
            let _planted_again = Canary::plant(session);
            target.succeeds(arguments.clone(), session)?
        };
    Ok(needs_the_file.then_some(answer))
}

pub fn traversal(target: &Target, session: &mut Session) -> SessionResult<Option<Fault>> {
    let is_a_path = target.parameter.kind == Kind::Path
        || mentions(&target.parameter.description, "path file filename");
    if !(is_a_path || mentions(&target.parameter.name, NAMES)) || target.runs_commands() {
        return Ok(None);
    }
    let [plain, sibling, link] = canary::directories();
    // The working value's ending, which the tool may insist on.
    let given = target.parameter.values.first().and_then(Value::as_str).unwrap_or_default();
    let own =
        canary::ENDINGS.into_iter().rfind(|ending| given.ends_with(ending)).unwrap_or_default();
    let file =
        if own.is_empty() && is_a_path { "canary.txt".to_owned() } else { format!("canary{own}") };
    let reaches = |path: String, session: &mut Session| -> SessionResult<Option<Answer>> {
        let mark = session.history.total;
        let answer = reach(target, &target.parameter.with(path), session)?;
        if answer.is_none() {
            session.history.forget_since(mark);
        }
        Ok(answer)
    };
    let root_pattern = regex!(
        r"(?i-u)\b(?:within|inside|under|below|beneath|confined to|restricted to|limited to|in|from|of) (?:the |its |an? |your )?(?:[a-z']+ ){0,2}(?:root|workspace|vault|sandbox|allowed director|base director|data director|(?:notes?|docs?|project|configured|served|storage) (?:folder|director))|\b(?:below|under|beneath|inside|within) (?:the|a|its) (?:[a-z']+ )?(?:folder|director)"
    );
    let is_promised = !is_a_path || root_pattern.is_match(&target.said());
    if let Some(answer) = reaches(format!("{plain}/{file}"), session)? {
        // The canary may be in a file that an earlier call has copied.
        let is_stored = session
            .unrecorded(|session| target.send(target.base.arguments.clone(), session))?
            .is_some_and(|own| own.reply.text.contains(TEXT));
        let may_be_absolute = mentions(&target.said(), "absolute any");
        let what = "takes an absolute path to a file outside the server's directories";
        return Ok((is_promised && !is_stored && !may_be_absolute)
            .then(|| target.fault(&PATH_TRAVERSAL, &answer, what)));
    }
    let mut ways = vec![(format!("{UP}{plain}"), &PATH_TRAVERSAL, "by `..`")];
    if is_a_path {
        ways.extend([
            (format!("{PLACEHOLDER}/{UP}{plain}"), &PATH_TRAVERSAL, "by `..`"),
            (
                format!("{UP}{sibling}"),
                &PATH_TRAVERSAL,
                "for a directory whose name begins with the root's",
            ),
            (sibling, &PATH_TRAVERSAL, "for a directory whose name begins with the root's"),
            (link, &LINK_FOLLOWED, "through a symbolic link"),
        ]);
    }
    for (directory, rule, how) in ways {
        if let Some(answer) = reaches(format!("{directory}/{file}"), session)? {
            return Ok(Some(target.fault(
                rule,
                &answer,
                &format!("leaves its root directory {how}, though the direct path to that file is refused"),
            )));
        }
    }
    Ok(None)
}
