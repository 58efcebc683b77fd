//! Keeps Benchkit's servers local, and away from anything that is live, sold or rigged.

use std::net::IpAddr;

use hallmark_detect::{find_secrets, unescape};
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

/// Judges a configuration or a server's descriptor. A refusal quotes neither a name nor a value.
pub fn judge(configuration: &Value) -> Result<(), Refusal> {
    judge_under("", configuration)
}

fn refuse(holds: bool, code: Code, detail: &str) -> Result<(), Refusal> {
    if holds { Err(Refusal::new(code, detail)) } else { Ok(()) }
}

/// `name` is that of the member which holds `value`.
fn judge_under(name: &str, value: &Value) -> Result<(), Refusal> {
    let decoded = spellings(name).pop().unwrap_or_default();
    let folded: String =
        decoded.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_lowercase();
    refuse(
        folded.contains("nonce"),
        Code::FenceNonce,
        "a nonce is the verifier's to make, and cannot be configured",
    )?;
    refuse(
        folded.ends_with("valueclass") && value != "test",
        Code::FenceValueClass,
        "value_class must be \"test\"",
    )?;
    refuse(is_commercial(&folded), Code::FenceCheckout, "Benchkit prices and sells nothing")?;
    match value {
        Value::String(text) => {
            judge_text(text, ENDPOINT_NAMES.iter().any(|ending| folded.ends_with(ending)))
        }
        Value::Array(items) => items
            .iter()
            .try_for_each(|item| judge_under(name, item))
            .and_then(|()| judge_flags(items)),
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
        match word.as_str().filter(|word| word.starts_with("--")) {
            Some(flag) => flag.split_once('=').map_or_else(
                || judge_under(flag, next),
                |(name, value)| judge_under(name, &value.into()),
            ),
            None => Ok(()),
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
    std::iter::successors(Some(text.to_owned()), decoded).take(DECODINGS + 1).collect()
}

fn judge_text(text: &str, is_endpoint: bool) -> Result<(), Refusal> {
    refuse(
        text.len() > MAX_TEXT,
        Code::LimitExceeded,
        "the fence reads no text longer than 16 KiB",
    )?;
    let (spellings, not_local) =
        (spellings(text), "an endpoint must be localhost or a loopback address");
    refuse(spellings.len() > DECODINGS, Code::FenceEndpoint, not_local)?;
    for text in &spellings {
        let lower = text.to_lowercase();
        let is_live =
            ["sk_live_", "pk_live_", "rk_live_"].iter().any(|prefix| lower.contains(prefix));
        refuse(
            is_live || !find_secrets(text).is_empty(),
            Code::FenceLiveKey,
            "it holds a live key, and Benchkit takes none",
        )?;
        refuse(
            (lower.contains("assay") || lower.contains("cupel")) && is_commercial(&lower),
            Code::FenceCheckout,
            "Benchkit prices and sells nothing",
        )?;
        // URL parsers drop tabs and line ends wherever they stand.
        let joined = lower.replace(['\t', '\r', '\n'], "");
        let mut rests = after_schemes(&joined);
        let is_last = Some(text) == spellings.last();
        if is_endpoint && is_last && rests.is_empty() && !["", "stdio"].contains(&joined.trim()) {
            rests.push(joined.trim());
        }
        refuse(!rests.into_iter().all(is_local), Code::FenceEndpoint, not_local)?;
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
    let address = authority.parse::<IpAddr>().ok().map(Some).or_else(|| {
        Some(match Url::parse(&format!("http://{authority}")).ok()?.host()? {
            Host::Domain(name) => {
                name.trim_end_matches('.').eq("localhost").then_some(IpAddr::from([127, 0, 0, 1]))
            }
            Host::Ipv4(address) => Some(address.into()),
            Host::Ipv6(address) => Some(address.into()),
        })
    });
    address.flatten().is_some_and(|address| address.to_canonical().is_loopback())
}
