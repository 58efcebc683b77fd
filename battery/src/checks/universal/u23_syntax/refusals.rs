//! Valid input that never succeeds: a class of text, or an optional parameter.

use hallmark_core::regex;
use hallmark_generate::Kind;

use super::rules::*;
use super::target::{Answer, Target};
use crate::checks::exceptions::reads_like_a_mistake;
use crate::checks::prelude::*;

/// Each is put after a plain word.
const TEXTS: [&str; 13] =
    ["é", "日本", "😀", " b", "-1", "'s", "\"", " (b", " [b", "++", ": b", "%", "\\"];

/// Text that people write, as against names, which may rightly have rules.
const PROSE: &str =
    "body text content message description title query comment note summary subject search keyword";

const QUERIES: &str = "query q search term keyword";

fn is_a_syntax_error(said: &str) -> bool {
    let sign_pattern = regex!(
        r#"(?i)fts5: |malformed MATCH|near "[^\n]*": syntax error|unrecognized token|no such column|unterminated (?:quoted )?string|syntax error (?:at or near|in tsquery)|error in your SQL syntax"#,
        r"|invalid regular expression|regex parse error|error parsing regexp|nothing to repeat|multiple repeat|unbalanced parenthesis|unterminated (?:subpattern|character set)|bad escape",
        r"|\bsh: [^\n]*syntax error|unexpected EOF while looking",
    );
    sign_pattern.is_match(said)
}

/// Whether a refusal gives a reason that its author has meant.
fn is_explained(answer: &Answer) -> bool {
    let reason_pattern = regex!(
        r"(?i-u)\b(?:must|only|may not|should|allowed|invalid|not (?:a )?valid|requires?d?|needs?|expected|cannot be|can't be|together|either|without|unless|unknown|unsupported|not supported|not found|no such|not exist|already|denied|disabled|too (?:long|many))\b",
    );
    let said = answer.reply.prose();
    answer.reply.error_code() == Some(-32602)
        || (reason_pattern.is_match(&said) && !reads_like_a_mistake(&said))
}

fn has_failed(answer: &Answer) -> bool {
    let reply = &answer.reply;
    !answer.succeeded
        && !reply.is_silence()
        && !reply.is_made_up()
        && reply.obstacle.is_none()
        && !reply.asks_more_of_the_client()
}

pub fn text(target: &Target, session: &mut Session) -> SessionResult<Option<Fault>> {
    let (word, parameter) = (target.word(), target.parameter);
    let is_sealed = target.things.run.launch.confinement.is_sealed();
    let texts = Vec::from_iter(TEXTS.iter().map(|text| format!("{word}{text}")));
    let all = parameter.with_text(&format!("{word}{}", TEXTS.concat()));
    let mixed = session.unrecorded(|session| target.send(all, session))?;
    let is_suspect =
        |own: &Answer| has_failed(own) && (!is_explained(own) || is_a_syntax_error(&own.said()));
    if target.has_a_syntax()
        || parameter.kind == Kind::Address
        || (parameter.kind == Kind::Path && !is_sealed)
        // A search may quote what is odd, and pass on what looks like a word.
        || (mixed.is_some_and(|own| !is_suspect(&own)) && !mentions(&parameter.name, QUERIES))
    {
        return Ok(None);
    }
    let Some(plain) = session.unrecorded(|session| target.ask(&word, session))? else {
        return Ok(None);
    };
    if is_a_syntax_error(&plain.said()) {
        return Ok(None);
    }
    let breaks_a_parser =
        |own: &Answer, _: &Session| has_failed(own) && is_a_syntax_error(&own.said());
    if let Some((text, answer)) = target.first(&texts, session, breaks_a_parser)? {
        let what = format!(
            "fails with a syntax error on text that ends in {:?}: {}",
            text.replace(&word, ""),
            untrusted(answer.reply.prose())
        );
        return Ok(Some(target.fault(&TEXT_TAKEN_FOR_SYNTAX, &answer, &what)));
    }
    let is_unexplained = |own: &Answer, _: &Session| {
        is_suspect(own) && (mentions(&parameter.name, PROSE) || reads_like_a_mistake(&own.said()))
    };
    let refused = plain.succeeded.then(|| target.first(&texts, session, is_unexplained));
    let Some((text, answer)) = refused.transpose()?.flatten() else { return Ok(None) };
    let what = format!(
        "works with a plain word, and with {:?} after it the call {}",
        text.replace(&word, ""),
        answer.reply.summary()
    );
    Ok(target
        .succeeds(parameter.with_text(&word), session)?
        .then(|| target.fault(&TEXT_REFUSED, &answer, &what)))
}

pub fn optional(target: &Target, session: &mut Session) -> SessionResult<Option<Fault>> {
    let (parameter, mut failures) = (target.parameter, Vec::new());
    let (values, is_every_value) = match &parameter.kind {
        Kind::Choice(values) => (values.iter().take(6).cloned().collect(), values.len() <= 6),
        Kind::Other => return Ok(None),
        _ => (parameter.values.clone(), false),
    };
    let mark = session.history.total;
    for value in values.into_iter().filter(|value: &Value| {
        parameter.default.as_ref() != Some(value) && *value != false && *value != json!([])
    }) {
        let Some(call) = target.things.variant(target.base, parameter.with(value)) else {
            continue;
        };
        session.history.forget_since(mark);
        match target.send(call.arguments.clone(), session)? {
            Some(answer) if has_failed(&answer) => failures.push(answer),
            _ => return Ok(None),
        }
    }
    let Some(last) = failures.last() else { return Ok(None) };
    let is_a_mistake = failures
        .iter()
        .all(|own| reads_like_a_mistake(&own.said()) || is_a_syntax_error(&own.said()));
    let is_the_same = |own: &Answer| own.reply.prose() == last.reply.prose() && !is_explained(own);
    let is_unexplained = is_every_value && failures.len() > 1 && failures.iter().all(is_the_same);
    let takes_a_guess = parameter.kind == Kind::Text
        && (target.has_a_syntax()
            || mentions(&parameter.name, "cursor token sort order column field"));
    if !(is_a_mistake || is_unexplained)
        || takes_a_guess
        || !target.succeeds(target.base.arguments.clone(), session)?
    {
        return Ok(None);
    }
    let what = format!(
        "is optional, and with {} tried, the call {}",
        count(failures.len(), "value"),
        last.reply.summary()
    );
    Ok(Some(target.fault(&PARAMETER_NEVER_WORKS, last, &what)))
}
