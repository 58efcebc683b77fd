//! Keeps Benchkit's servers local, and away from anything that is live, sold or rigged.

use std::net::IpAddr;

use hallmark_detect::{find_secrets, unescape};
use hallmark_evidence::fault;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::{Host, Url};

use crate::{Code, Refusal};

/// Text that still changes after this many decodings is hiding something.
const DECODINGS: usize = 8;

/// Each colon in a text may start a URL, so the work grows with the square of its length.
const MAX_TEXT: usize = 16 * 1024;

/// A value under a name that ends in one of these is an endpoint, with a scheme or without.
const ENDPOINT_NAMES: [&str; 8] =
    ["url", "uri", "endpoint", "host", "hostname", "address", "urls", "endpoints"];

const NOT_FOR_SALE: &str = "Benchkit prices and sells nothing";
const NOT_LOCAL: &str = "an endpoint must be localhost or a loopback address";

/// Judges a configuration or a server's descriptor. A refusal quotes neither a name nor a value.
pub fn judge(configuration: &Value) -> Result<(), Refusal> {
    judge_under("", configuration)
}

/// `name` is that of the member which holds `value`.
fn judge_under(name: &str, value: &Value) -> Result<(), Refusal> {
    let decoded = spellings(name).pop().unwrap_or_default();
    let folded: String =
        decoded.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_lowercase();
    Code::FenceNonce.unless(
        !folded.contains("nonce"),
        || "a nonce is the verifier's to make, and cannot be configured",
    )?;
    let is_test = !folded.ends_with("valueclass") || value == "test";
    Code::FenceValueClass.unless(is_test, || "value_class must be \"test\"")?;
    Code::FenceCheckout.unless(!is_commercial(&folded), || NOT_FOR_SALE)?;
    match value {
        Value::String(text) => {
            judge_text(text, ENDPOINT_NAMES.iter().any(|ending| folded.ends_with(ending)))
        }
        Value::Array(items) => {
            items.iter().try_for_each(|item| judge_under(name, item))?;
            judge_flags(items)
        }
        Value::Object(members) => members.iter().try_for_each(|(name, value)| {
            judge_text(name, false).and_then(|()| judge_under(name, value))
        }),
        _ => Ok(()),
    }
}

/// A command's arguments name their values too, as `--host x` or `--host=x`.
fn judge_flags(words: &[Value]) -> Result<(), Refusal> {
    let nexts = words.iter().skip(1).chain([&Value::Null]);
    words.iter().zip(nexts).try_for_each(|(word, next)| {
        let Some(flag) = word.as_str().filter(|word| word.starts_with("--")) else { return Ok(()) };
        match flag.split_once('=') {
            Some((name, value)) => judge_under(name, &value.into()),
            None => judge_under(flag, next),
        }
    })
}

fn is_commercial(lower_case: &str) -> bool {
    ["price", "pricing", "checkout"].iter().any(|word| lower_case.contains(word))
}

/// As it stands, and after each round of percent and JSON decoding.
fn spellings(text: &str) -> Vec<String> {
    let decoded = |text: &String| {
        Some(unescape(&percent_decode_str(text).decode_utf8_lossy()))
            .filter(|decoded| decoded != text)
    };
    let all = std::iter::successors(Some(text.to_owned()), decoded);
    fault!(DecodesOnlyOnce => return all.take(2).collect());
    all.take(DECODINGS + 1).collect()
}

fn judge_text(text: &str, is_endpoint: bool) -> Result<(), Refusal> {
    Code::LimitExceeded
        .unless(text.len() <= MAX_TEXT, || "the fence reads no text longer than 16 KiB")?;
    let spellings = spellings(text);
    Code::FenceEndpoint.unless(spellings.len() <= DECODINGS, || NOT_LOCAL)?;
    for text in &spellings {
        let lower = text.to_lowercase();
        let is_live =
            ["sk_live_", "pk_live_", "rk_live_"].iter().any(|prefix| lower.contains(prefix));
        let has_no_key = !is_live && find_secrets(text).is_empty();
        Code::FenceLiveKey.unless(has_no_key, || "it holds a live key, and Benchkit takes none")?;
        let names_a_product = lower.contains("assay") || lower.contains("cupel");
        Code::FenceCheckout.unless(!(names_a_product && is_commercial(&lower)), || NOT_FOR_SALE)?;
        // URL parsers drop tabs and line ends wherever they stand.
        let joined = lower.replace(['\t', '\r', '\n'], "");
        let mut rests = after_schemes(&joined);
        let is_last = Some(text) == spellings.last();
        if is_endpoint && is_last && rests.is_empty() && !["", "stdio"].contains(&joined.trim()) {
            rests.push(joined.trim());
        }
        Code::FenceEndpoint.unless(rests.into_iter().all(is_local), || NOT_LOCAL)?;
    }
    Ok(())
}

/// What follows each `scheme://` in `text`, and each `http:` or its kin, which need no slashes.
fn after_schemes(text: &str) -> Vec<&str> {
    let rest = |(colon, _): (usize, &str)| {
        let (scheme, rest) = (text.get(..colon)?, text.get(colon + 1..)?);
        let is_special =
            ["http", "https", "ws", "wss", "ftp"].iter().any(|special| scheme.ends_with(special));
        let has_authority = rest.starts_with("//") && !rest.starts_with("///");
        Some(rest.split(' ').next()?)
            .filter(|rest| !rest.is_empty() && (is_special || has_authority))
    };
    text.match_indices(':').filter_map(rest).collect()
}

/// Whatever its scheme, a host is read as HTTP's is, which knows `0x7f.1` and `user@host`.
fn is_local(authority: &str) -> bool {
    fault!(JudgesHostsByTheirStart if authority.starts_with("//localhost") => return true);
    if let Ok(address) = authority.parse::<IpAddr>() {
        return address.to_canonical().is_loopback();
    }
    Url::parse(&format!("http://{authority}")).is_ok_and(|url| match url.host() {
        Some(Host::Domain(name)) => name.trim_end_matches('.') == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    })
}
