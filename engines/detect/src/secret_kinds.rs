//! The shape of each kind of secret. Of two that match at one place, the earlier is reported.

use crate::pattern::{NONE, Pattern, Start};

/// Each match starts with one of its `prefixes`.
const fn certain(name: &'static str, prefixes: &'static str, source: &'static str) -> Pattern {
    Pattern::new(name, [(prefixes, Start::Here), NONE, NONE], source, true, false)
}

/// Honest text can look the same, as a digest or an id after a short prefix does.
const fn likely(
    name: &'static str,
    anchor: (&'static str, Start),
    source: &'static str,
) -> Pattern {
    Pattern::new(name, [anchor, NONE, NONE], source, false, false)
}

pub static KINDS: [Pattern; 48] = [
    // The header alone stands in documentation and parsers, so a body must follow.
    certain(
        "private-key",
        "-----BEGIN",
        r"-----BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----\s*(?:[A-Za-z-]{1,24}: [^\r\n]{1,80}\s+){0,4}[A-Za-z0-9+/]{40}[A-Za-z0-9+/=\s]*(?:-----END [A-Z0-9 ]{1,48}-----)?",
    ),
    // The body of one of our own key files, without its header: the prefix is PKCS#8's for Ed25519.
    certain("ed25519-private-key", "MC4CAQ", r"MC4CAQAwBQYDK2VwBCIEI[A-Za-z0-9+/]{43}"),
    certain("age-secret-key", "AGE-SECRET", r"AGE-SECRET-KEY-1[0-9A-Z]{58}"),
    certain("anthropic-key", "sk-ant-", r"sk-ant-[a-z]{3,5}[0-9]{2}-[A-Za-z0-9_-]{80,}"),
    certain("aws-access-key", "AKIA ASIA", r"(?:AKIA|ASIA)[A-Z2-7]{16}"),
    certain(
        "aws-secret-key",
        "aws_secret awssecret",
        r#"(?i-u:aws_?secret_?access_?key)["']?\s{0,4}[=:]\s{0,4}["']?([A-Za-z0-9+/]{40})"#,
    ),
    certain("azure-storage-key", "AccountKey=", r"AccountKey=([A-Za-z0-9+/]{86}==)"),
    certain("digitalocean-token", "doo_v1 dop_v1 dor_v1", r"do[opr]_v1_[0-9a-f]{64}"),
    certain(
        "github-token",
        "gho_ ghp_ ghr_ ghs_ ghu_ github_pat_",
        r"gh[oprsu]_[A-Za-z0-9]{36,255}|github_pat_[A-Za-z0-9_]{82}",
    ),
    certain("gitlab-token", "glpat-", r"glpat-[A-Za-z0-9_-]{20,}"),
    certain("google-api-key", "AIza", r"AIza[A-Za-z0-9_-]{35}"),
    certain("google-oauth-secret", "GOCSPX-", r"GOCSPX-[A-Za-z0-9_-]{28}"),
    certain("hallmark-token", "hallmark_pat_", r"hallmark_pat_[0-9a-f]{64}"),
    certain("huggingface-token", "hf_", r"hf_[A-Za-z0-9]{34}"),
    certain("linear-key", "lin_api_", r"lin_api_[A-Za-z0-9]{40}"),
    certain("npm-token", "npm_", r"npm_[A-Za-z0-9]{36}"),
    certain(
        "openai-key",
        "sk-",
        r"sk-(?:proj|svcacct|admin)-[A-Za-z0-9_-]{40,}|sk-[A-Za-z0-9]{20}T3BlbkFJ[A-Za-z0-9]{20}|sk-[A-Za-z0-9]{48}",
    ),
    certain("pypi-token", "pypi-AgE", r"pypi-AgE[A-Za-z0-9_-]{50,}"),
    certain("sendgrid-key", "SG.", r"SG\.[A-Za-z0-9_-]{22}\.[A-Za-z0-9_-]{43}"),
    certain("shopify-token", "shpat_ shpca_ shppa_ shpss_", r"shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32}"),
    certain(
        "slack-token",
        "xoxa- xoxb- xoxe- xoxp- xoxr- xoxs-",
        r"xox[abeprs]-[0-9]{8,14}-[A-Za-z0-9-]{16,}",
    ),
    certain(
        "slack-webhook",
        "hooks.slack",
        r"hooks\.slack\.com/services/(T[A-Z0-9]{8,12}/B[A-Z0-9]{8,12}/[A-Za-z0-9]{24})",
    ),
    certain(
        "stripe-key",
        "rk_live rk_test sk_live sk_test",
        r"[rs]k_(?:live|test)_[A-Za-z0-9]{24,247}",
    ),
    certain("vault-token", "hvb. hvs.", r"hv[bs]\.[A-Za-z0-9_-]{24,}"),
    certain("atlassian-token", "ATATT3", r"ATATT3[A-Za-z0-9_=-]{100,}"),
    certain("buildkite-token", "bkua_", r"bkua_[0-9a-f]{40}"),
    likely("databricks-token", ("dapi", Start::Here), r"dapi[0-9a-f]{32}"),
    certain(
        "discord-webhook",
        "discord",
        r"discord(?:app)?\.com/api/webhooks/[0-9]{17,20}/([A-Za-z0-9_-]{60,80})",
    ),
    certain("docker-token", "dckr_pat_", r"dckr_pat_[A-Za-z0-9_-]{27}"),
    certain("doppler-token", "dp.pt.", r"dp\.pt\.[A-Za-z0-9]{40,44}"),
    certain("figma-token", "figd_", r"figd_[A-Za-z0-9_-]{40}"),
    certain("grafana-token", "glsa_", r"glsa_[A-Za-z0-9]{32}_[0-9a-f]{8}"),
    certain("groq-key", "gsk_", r"gsk_[A-Za-z0-9]{52}"),
    certain("netlify-token", "nfp_", r"nfp_[A-Za-z0-9]{36}"),
    certain("notion-token", "ntn_", r"ntn_[0-9]{11}[A-Za-z0-9]{35}"),
    certain("openrouter-key", "sk-or-v1-", r"sk-or-v1-[0-9a-f]{64}"),
    certain("perplexity-key", "pplx-", r"pplx-[A-Za-z0-9]{48}"),
    certain("planetscale-token", "pscale_", r"pscale_(?:tkn|pw|oauth)_[A-Za-z0-9_-]{32,64}"),
    certain("postman-key", "PMAK-", r"PMAK-[0-9a-f]{24}-[0-9a-f]{34}"),
    likely("pulumi-token", ("pul-", Start::Here), r"pul-[0-9a-f]{40}"),
    likely("replicate-token", ("r8_", Start::Here), r"r8_[A-Za-z0-9]{37}"),
    certain("rubygems-key", "rubygems_", r"rubygems_[0-9a-f]{48}"),
    certain("sentry-token", "sntryu_", r"sntryu_[0-9a-f]{64}"),
    certain("supabase-token", "sbp_", r"sbp_[0-9a-f]{40}"),
    certain("xai-key", "xai-", r"xai-[A-Za-z0-9]{80}"),
    likely(
        "jwt",
        (".eyJ", Start::Segment),
        r"eyJ[A-Za-z0-9_-]{10,}\.eyJ[A-Za-z0-9_-]{10,}\.[A-Za-z0-9_-]{20,}",
    ),
    likely(
        "authorization-header",
        ("authorization", Start::Here),
        r#"(?i-u:authorization)["']?\s{0,4}[=:]\s{0,4}["']?(?i-u:bearer|basic) ([A-Za-z0-9._~+/-]{20,}=*)"#,
    ),
    likely(
        "url-password",
        ("://", Start::Userinfo),
        r"://[A-Za-z0-9._~%+-]{0,64}:([A-Za-z0-9._~%!&*+,;=^-]{6,128})@[A-Za-z0-9\[]",
    ),
];
