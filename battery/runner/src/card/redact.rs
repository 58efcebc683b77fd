//! The last step before a check is shown: it takes out what the user gave, and the user's own data.

use hallmark_client::Launch;
use hallmark_core::regex;
use hallmark_core::text::map_untrusted;
use hallmark_host::places;
use hallmark_host::user_data::digest;
use hallmark_scorecard::Check;
use regex::Captures;

/// With the server's answers, but without the values that it was given.
pub fn for_the_user(launch: &Launch, check: Check) -> Check {
    let said = |text: &str| launch.secrets.redact_all(text);
    rewritten(check, |text| map_untrusted(text, str::to_owned, said), said, said, str::to_owned)
}

pub fn for_the_card(launch: &Launch, check: Check) -> Check {
    let check = without_user_data(launch, check);
    let Some(home) = places::user_home() else { return check };
    let short = |text: &str| with_a_tilde(text, &home.to_string_lossy());
    rewritten(check, short, short, short, str::to_owned)
}

/// A stack trace has the path of the home, and with it the user's name.
fn with_a_tilde(text: &str, home: &str) -> String {
    let is_in_a_name = |letter: char| letter.is_alphanumeric() || "_-".contains(letter);
    let mut pieces = text.split(home);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |before, after| {
        let is_another_path = before.ends_with(is_in_a_name) || after.starts_with(is_in_a_name);
        before + if is_another_path { home } else { "~" } + after
    })
}

fn without_user_data(launch: &Launch, check: Check) -> Check {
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
        finding.upstream.iter_mut().for_each(|own| own.request = request(&own.request));
        finding.requests.iter_mut().for_each(|line| *line = request(line));
    }
    check.contacts.iter_mut().for_each(|contact| contact.host = request(&contact.host));
    check
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_home_is_a_tilde_and_other_paths_stay() {
        let text = "at file:///home/al/a.js, /home/al:/home/al/bin, /home/alp and /mnt/home/al";
        let short = "at file://~/a.js, ~:~/bin, /home/alp and /mnt/home/al";
        assert_eq!(super::with_a_tilde(text, "/home/al"), short);
    }
}
