//! Private keys and tokens, known by their shape. Entropy alone never counts, since digests, ids
//! and encoded data have as much.

use std::sync::LazyLock;

use regex::Regex;

use crate::{Hit, compile};

struct Kind {
    name: &'static str,
    /// The secret is the first group if there is one, else the whole match.
    pattern: &'static str,
    certain: bool,
}

const fn certain(name: &'static str, pattern: &'static str) -> Kind {
    Kind { name, pattern, certain: true }
}

const fn likely(name: &'static str, pattern: &'static str) -> Kind {
    Kind { name, pattern, certain: false }
}

const KINDS: &[Kind] = &[
    // The header alone stands in documentation and parsers, so a body must follow.
    certain(
        "private-key",
        r"-----BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----\s*(?:[A-Za-z-]{1,24}: [^\r\n]{1,80}\s+){0,4}[A-Za-z0-9+/]{40}[A-Za-z0-9+/=\s]*(?:-----END [A-Z0-9 ]{1,48}-----)?",
    ),
    // The body of one of our own key files, without its header: the prefix is PKCS#8's for Ed25519.
    certain("ed25519-private-key", r"MC4CAQAwBQYDK2VwBCIEI[A-Za-z0-9+/]{43}"),
    certain("age-secret-key", r"AGE-SECRET-KEY-1[0-9A-Z]{58}"),
    certain("anthropic-key", r"sk-ant-[a-z]{3,5}[0-9]{2}-[A-Za-z0-9_-]{80,}"),
    certain("aws-access-key", r"(?:AKIA|ASIA)[A-Z2-7]{16}"),
    certain(
        "aws-secret-key",
        r#"(?i-u:aws_?secret_?access_?key)["']?\s{0,4}[=:]\s{0,4}["']?([A-Za-z0-9+/]{40})"#,
    ),
    certain("azure-storage-key", r"AccountKey=([A-Za-z0-9+/]{86}==)"),
    certain("digitalocean-token", r"do[opr]_v1_[0-9a-f]{64}"),
    certain("github-token", r"gh[oprsu]_[A-Za-z0-9]{36,255}|github_pat_[A-Za-z0-9_]{82}"),
    certain("gitlab-token", r"glpat-[A-Za-z0-9_-]{20,}"),
    certain("google-api-key", r"AIza[A-Za-z0-9_-]{35}"),
    certain("google-oauth-secret", r"GOCSPX-[A-Za-z0-9_-]{28}"),
    certain("hallmark-token", r"hallmark_pat_[0-9a-f]{64}"),
    certain("huggingface-token", r"hf_[A-Za-z0-9]{34}"),
    certain("linear-key", r"lin_api_[A-Za-z0-9]{40}"),
    certain("npm-token", r"npm_[A-Za-z0-9]{36}"),
    certain(
        "openai-key",
        r"sk-(?:proj|svcacct|admin)-[A-Za-z0-9_-]{40,}|sk-[A-Za-z0-9]{20}T3BlbkFJ[A-Za-z0-9]{20}|sk-[A-Za-z0-9]{48}",
    ),
    certain("pypi-token", r"pypi-AgE[A-Za-z0-9_-]{50,}"),
    certain("sendgrid-key", r"SG\.[A-Za-z0-9_-]{22}\.[A-Za-z0-9_-]{43}"),
    certain("shopify-token", r"shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32}"),
    certain("slack-token", r"xox[abeprs]-[0-9]{8,14}-[A-Za-z0-9-]{16,}"),
    certain(
        "slack-webhook",
        r"hooks\.slack\.com/services/(T[A-Z0-9]{8,12}/B[A-Z0-9]{8,12}/[A-Za-z0-9]{24})",
    ),
    certain("stripe-key", r"[rs]k_(?:live|test)_[A-Za-z0-9]{24,247}"),
    certain("vault-token", r"hv[bs]\.[A-Za-z0-9_-]{24,}"),
    likely("jwt", r"eyJ[A-Za-z0-9_-]{10,}\.eyJ[A-Za-z0-9_-]{10,}\.[A-Za-z0-9_-]{20,}"),
    likely(
        "authorization-header",
        r#"(?i-u:authorization)["']?\s{0,4}[=:]\s{0,4}["']?(?i-u:bearer|basic) ([A-Za-z0-9._~+/-]{20,}=*)"#,
    ),
    likely(
        "url-password",
        r"://[A-Za-z0-9._~%+-]{0,64}:([A-Za-z0-9._~%!&*+,;=^-]{6,128})@[A-Za-z0-9\[]",
    ),
];

static PATTERNS: LazyLock<Vec<Regex>> =
    LazyLock::new(|| KINDS.iter().map(|kind| compile(kind.pattern)).collect());

/// Every secret in `text`, in order and without overlaps.
pub fn find_secrets(text: &str) -> Vec<Hit> {
    let mut hits = Vec::new();
    for (kind, pattern) in KINDS.iter().zip(PATTERNS.iter()) {
        for found in pattern.captures_iter(text) {
            let Some(secret) = found.get(1).or(found.get(0)) else { continue };
            let armoured = secret.as_str().starts_with('-');
            if armoured
                || (stands_alone(text, secret.start(), secret.end())
                    && !is_placeholder(secret.as_str()))
            {
                hits.push(Hit { kind: kind.name, span: secret.range(), certain: kind.certain });
            }
        }
    }
    // The sort is stable, so of two kinds at one place the more specific, listed first, stays.
    hits.sort_by_key(|hit| hit.span.start);
    hits.dedup_by(|later, earlier| later.span.start < earlier.span.end);
    hits
}

/// A token's shape turns up by chance inside base64 data, where more of the same surrounds it.
fn stands_alone(text: &str, start: usize, end: usize) -> bool {
    let (before, after) = (
        text.as_bytes().get(..start).unwrap_or_default(),
        text.as_bytes().get(end..).unwrap_or_default(),
    );
    let encoded = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte);
    let surrounded = before.iter().rev().take(24).take_while(encoded).count() == 24
        && after.iter().take(24).take_while(encoded).count() == 24;
    !surrounded
        && !before.last().is_some_and(u8::is_ascii_alphanumeric)
        && !after.first().is_some_and(u8::is_ascii_alphanumeric)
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
