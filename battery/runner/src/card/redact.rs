//! The last step before a check is shown: it takes out what the user gave, and the user's own data.

use hallmark_client::Launch;
use hallmark_core::regex;
use hallmark_core::text::map_untrusted;
use hallmark_host::user_data::digest;
use hallmark_scorecard::Check;
use regex::Captures;

/// With the server's answers, but without the values that it was given.
pub fn for_the_user(launch: &Launch, check: Check) -> Check {
    let said = |text: &str| launch.secrets.redact_all(text);
    rewritten(check, |text| map_untrusted(text, str::to_owned, said), said, said, str::to_owned)
}

pub fn for_the_card(launch: &Launch, check: Check) -> Check {
    let data = &launch.user_data;
    if !data.is_exposed() {
        return for_the_user(launch, check);
    }
    // A digest of a text with a secret in it would let a short one be guessed.
    let said = |text: &str| launch.secrets.redact_all(text);
    // Our own sentences put names and values between quotes.
    let quoted_pattern = regex!(r#"`[^` ][^`]*`|"[^" ][^"]*""#);
    let ours = |text: &str| {
        let masked = |found: &Captures| data.without_its_words(found.extract::<0>().0);
        quoted_pattern.replace_all(text, masked).into_owned()
    };
    rewritten(
        check,
        |text| map_untrusted(text, ours, |text| digest(&said(text))),
        |answer| data.shape(&said(answer)),
        |stderr| digest(&said(stderr)),
        |line| request(launch, line),
    )
}

/// A request as it may stand on a card.
pub fn request(launch: &Launch, line: &str) -> String {
    if !launch.user_data.is_exposed() || line.starts_with('#') {
        return launch.secrets.redact(line);
    }
    // The numbers before its parameters are our own.
    let (envelope, params) = line.split_at(line.find(r#""params""#).unwrap_or(0));
    launch.secrets.redact(&(envelope.to_owned() + &launch.user_data.without_its_words(params)))
}

fn rewritten(
    mut check: Check,
    sentence: impl Fn(&str) -> String,
    answer: impl Fn(&str) -> String,
    stderr: impl Fn(&str) -> String,
    request: impl Fn(&str) -> String,
) -> Check {
    check.evidence = sentence(&check.evidence);
    for finding in &mut check.findings {
        finding.message = sentence(&finding.message);
        finding.subject = sentence(&finding.subject);
        finding.answer = finding.answer.as_deref().map(&answer);
        finding.stderr = finding.stderr.as_deref().map(&stderr);
        finding.requests.iter_mut().for_each(|line| *line = request(line));
    }
    check
}
