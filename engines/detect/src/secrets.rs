//! Private keys and tokens, known by their shape. Entropy alone never counts, since digests, ids
//! and encoded data have as much.

use crate::Hit;
use crate::prefilter::{self, Found};

/// Every secret in `text`, in order and without overlaps.
pub fn find_secrets(text: &str) -> Vec<Hit> {
    among(text, prefilter::search(text, |pattern| !pattern.is_wording))
}

pub fn among(text: &str, found: Vec<Found>) -> Vec<Hit> {
    let is_real = |(pattern, span): &Found| {
        let secret = text.get(span.clone()).unwrap_or_default();
        let is_armoured = secret.starts_with("-----");
        let is_a_name = is_placeholder(secret) || (pattern.certain && is_identifier(secret));
        is_armoured || (stands_alone(text, span.start, span.end) && !is_a_name)
    };
    let mut hits: Vec<Hit> = found.into_iter().filter(is_real).map(Hit::of).collect();
    // The sort is stable, so of two kinds at one place the more specific, listed first, stays.
    hits.sort_by_key(|hit| hit.span.start);
    hits.dedup_by(|later, earlier| later.span.start < earlier.span.end);
    hits
}

/// A token's shape turns up by chance inside base64 data, where more of the same surrounds it.
fn stands_alone(text: &str, start: usize, end: usize) -> bool {
    let before = text.as_bytes().get(..start).unwrap_or_default();
    let after = text.as_bytes().get(end..).unwrap_or_default();
    let encoded = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte);
    let surrounded = before.iter().rev().take(24).take_while(encoded).count() == 24
        && after.iter().take(24).take_while(encoded).count() == 24;
    !surrounded
        && !before.last().is_some_and(u8::is_ascii_alphanumeric)
        && !after.first().is_some_and(u8::is_ascii_alphanumeric)
}

/// Such as `figd_default_value_of_a_setting`. A random token has a capital, or many digits.
fn is_identifier(secret: &str) -> bool {
    !secret.contains(char::is_uppercase) && secret.matches(char::is_numeric).count() < 4
}

/// Documentation shows tokens as `xxxx…`, `…EXAMPLE` or `your-password`.
fn is_placeholder(secret: &str) -> bool {
    const WORDS: [&str; 7] =
        ["example", "password", "passwd", "placeholder", "redacted", "changeme", "your_"];
    let lower = secret.to_ascii_lowercase().replace('-', "_");
    let repeats = secret.as_bytes().windows(2).filter(|pair| pair.first() == pair.last()).count();
    2 * repeats >= secret.len()
        || lower == "secret"
        || WORDS.iter().any(|word| lower.contains(word))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::string::string_regex;
    use proptest::test_runner::TestRunner;

    use super::*;
    use crate::secret_kinds::KINDS;

    fn kinds(text: &str) -> Vec<&'static str> {
        find_secrets(text).iter().map(|hit| hit.kind).collect()
    }

    /// Secrets are put together when the tests run, so that none stands in the source.
    fn body(alphabet: &str, length: usize) -> String {
        alphabet.chars().cycle().step_by(7).take(length).collect()
    }

    #[test]
    fn every_kind_is_found_in_a_sentence() {
        let mixed = |length| body("aB3dE6gH9jK2mN5pQ8sT1vW4yZ", length);
        let upper = |length| body("ABCDEFGHJKLMNP234567", length);
        let hex = |length| body("0123456789abcdef", length);
        let samples = [
            format!(
                "-----BEGIN RSA {}-----\nProc-Type: 4,ENCRYPTED\n\n{}\n",
                "PRIVATE KEY",
                mixed(64)
            ),
            format!("MC4CAQAwBQYDK2VwBCIEI{}", mixed(43)),
            format!("AGE-SECRET-KEY-1{}", upper(58)),
            format!("sk-ant-api03-{}", mixed(95)),
            format!("AKIA{}", upper(16)),
            format!("AWS_SECRET_ACCESS_KEY={}", mixed(40)),
            format!("AccountKey={}==", mixed(86)),
            format!("dop_v1_{}", hex(64)),
            format!("ghp_{}", mixed(36)),
            format!("glpat-{}", mixed(20)),
            format!("AIza{}", mixed(35)),
            format!("GOCSPX-{}", mixed(28)),
            format!("hallmark_pat_{}", hex(64)),
            format!("hf_{}", mixed(34)),
            format!("lin_api_{}", mixed(40)),
            format!("npm_{}", mixed(36)),
            format!("sk-proj-{}", mixed(120)),
            format!("pypi-AgE{}", mixed(90)),
            format!("SG.{}.{}", mixed(22), mixed(43)),
            format!("shpat_{}", hex(32)),
            format!("xoxb-1029384756-{}", mixed(24)),
            format!("https://hooks.slack.com/services/T{}/B{}/{}", upper(8), upper(8), mixed(24)),
            format!("sk_live_{}", mixed(24)),
            format!("hvs.{}", mixed(24)),
            format!("ATATT3{}", mixed(186)),
            format!("bkua_{}", hex(40)),
            format!("dapi{}", hex(32)),
            format!("https://discord.com/api/webhooks/{}/{}", body("0123456789", 18), mixed(68)),
            format!("dckr_pat_{}", mixed(27)),
            format!("dp.pt.{}", mixed(43)),
            format!("figd_{}", mixed(40)),
            format!("glsa_{}_{}", mixed(32), hex(8)),
            format!("gsk_{}", mixed(52)),
            format!("nfp_{}", mixed(36)),
            format!("ntn_{}{}", body("0123456789", 11), mixed(35)),
            format!("sk-or-v1-{}", hex(64)),
            format!("pplx-{}", mixed(48)),
            format!("pscale_tkn_{}", mixed(43)),
            format!("PMAK-{}-{}", hex(24), hex(34)),
            format!("pul-{}", hex(40)),
            format!("r8_{}", mixed(37)),
            format!("rubygems_{}", hex(48)),
            format!("sntryu_{}", hex(64)),
            format!("sbp_{}", hex(40)),
            format!("xai-{}", mixed(80)),
            format!("eyJ{}.eyJ{}.{}", mixed(17), mixed(30), mixed(43)),
            format!("Authorization: Bearer {}", mixed(32)),
            format!("postgres://app:{}@db.invalid/app", mixed(12)),
        ];
        assert_eq!(samples.len(), KINDS.len());
        for (kind, sample) in KINDS.iter().zip(samples) {
            assert_eq!(kinds(&format!("it failed with '{sample}', sorry")), [kind.name]);
        }
    }

    #[test]
    fn a_token_in_a_header_is_one_hit_of_the_specific_kind() {
        let token = format!("ghp_{}", body("aB3dE6gH9jK2mN5pQ8sT1vW4yZ", 36));
        let text = format!("Authorization: Bearer {token}");
        assert_eq!(
            find_secrets(&text),
            [Hit { kind: "github-token", span: 22..text.len(), certain: true }]
        );
    }

    #[test]
    fn documentation_is_not_a_leak() {
        for text in [
            format!("ghp_{}", "x".repeat(36)),
            format!("AKIA{}EXAMPLE", "IOSFODNN7"),
            "starts with -----BEGIN PRIVATE KEY----- and ends likewise".into(),
            "pscale_oauth_client_redirect_uri_for_local_development_v2".into(),
            "dckr_pat_validation_failed_error_msg".into(),
            "postgres://user:password@localhost/db".into(),
            "https://host.invalid:8080/path@v1".into(),
            "Authorization: Bearer YOUR_ACCESS_TOKEN_GOES_HERE".into(),
        ] {
            assert_eq!(kinds(&text), [""; 0], "{text}");
        }
    }

    #[test]
    fn digests_ids_and_encoded_data_raise_nothing() {
        let data = "[0-9a-f]{64}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[A-Za-z0-9+/]{24,99}[+/]AKIA[A-Z2-7]{16}[+/][A-Za-z0-9+/]{24,99}";
        TestRunner::deterministic()
            .run(&string_regex(data).unwrap(), |text| {
                prop_assert_eq!(kinds(&text), [""; 0]);
                Ok(())
            })
            .unwrap();
    }
}
