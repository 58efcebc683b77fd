//! Tool output as JSON lines, with secrets that are made up now, so that none stands in the source.

use std::collections::BTreeMap;
use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::Outcome;

/// Each kind is planted so often: plainly, in JSON within a string, and with `\u` escapes.
const COPIES: usize = 6;

/// `{a9}` is nine letters or digits. `h` is hex, `d` digits, `U` base32, `b` base64 and `u` its URL form.
const SECRETS: [(&str, &str); 48] = [
    ("age-secret-key", "AGE-SECRET-KEY-1{U58}"),
    ("anthropic-key", "sk-ant-api03-{u93}AA"),
    ("atlassian-token", "ATATT3{u177}={U8}"),
    ("authorization-header", "Authorization: Bearer {a40}"),
    ("aws-access-key", "AKIA{U16}"),
    ("aws-secret-key", "aws_secret_access_key = {b40}"),
    ("azure-storage-key", "AccountName={h12};AccountKey={b86}==;"),
    ("buildkite-token", "bkua_{h40}"),
    ("databricks-token", "dapi{h32}"),
    ("digitalocean-token", "dop_v1_{h64}"),
    ("discord-webhook", "https://discord.com/api/webhooks/{d18}/{u68}"),
    ("docker-token", "dckr_pat_{u27}"),
    ("doppler-token", "dp.pt.{a43}"),
    ("ed25519-private-key", "MC4CAQAwBQYDK2VwBCIEI{b43}"),
    ("figma-token", "figd_{u40}"),
    ("github-token", "ghp_{a36}"),
    ("gitlab-token", "glpat-{u20}"),
    ("google-api-key", "AIzaSy{u33}"),
    ("google-oauth-secret", "GOCSPX-{u28}"),
    ("grafana-token", "glsa_{a32}_{h8}"),
    ("groq-key", "gsk_{a52}"),
    ("hallmark-token", "hallmark_pat_{h64}"),
    ("huggingface-token", "hf_{a34}"),
    ("jwt", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiI{a41}.{u43}"),
    ("linear-key", "lin_api_{a40}"),
    ("netlify-token", "nfp_{a36}"),
    ("notion-token", "ntn_{d11}{a35}"),
    ("npm-token", "npm_{a36}"),
    ("openai-key", "sk-proj-{u74}T3BlbkFJ{u74}"),
    ("openrouter-key", "sk-or-v1-{h64}"),
    ("perplexity-key", "pplx-{a48}"),
    ("planetscale-token", "pscale_tkn_{u43}"),
    ("postman-key", "PMAK-{h24}-{h34}"),
    (
        "private-key",
        "-----BEGIN EC PRIVATE KEY-----\n{b64}\n{b64}\n{b36}\n-----END EC PRIVATE KEY-----",
    ),
    ("pulumi-token", "pul-{h40}"),
    ("pypi-token", "pypi-AgEIcHlwaS5vcmc{u150}"),
    ("replicate-token", "r8_{a37}"),
    ("rubygems-key", "rubygems_{h48}"),
    ("sendgrid-key", "SG.{u22}.{u43}"),
    ("sentry-token", "sntryu_{h64}"),
    ("shopify-token", "shpat_{h32}"),
    ("slack-token", "xoxb-{d12}-{d13}-{a24}"),
    ("slack-webhook", "https://hooks.slack.com/services/T{U10}/B{U10}/{a24}"),
    ("stripe-key", "sk_live_{a99}"),
    ("supabase-token", "sbp_{h40}"),
    ("url-password", "postgres://app:{a18}@db.invalid:5432/app"),
    ("vault-token", "hvs.{u95}"),
    ("xai-key", "xai-{a80}"),
];

/// They are drawn by Zipf's law. About one in eighty then starts a pattern.
const WORDS: &str = "the of and to in is that for it with as was on be by at this have from or not are an which file \
    user request server value error result function returns list update created should when data path name type test \
    build version change issue comment review branch commit message table column query index page search response \
    status config default option module package import export class method string number object array missing found \
    failed passed must send include system key token task-list café naïve 東京";

struct Maker {
    rng: ChaCha8Rng,
    words: Vec<&'static str>,
}

impl Maker {
    fn fill(&mut self, template: &str) -> String {
        const SIGNS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
        let part = |(number, part): (usize, &str)| {
            let Some((class, length)) = part.split_at_checked(1).filter(|_| number % 2 == 1) else {
                return part.to_owned();
            };
            let alphabet = match class {
                "h" => "0123456789abcdef".into(),
                "d" => "0123456789".into(),
                "U" => "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567".into(),
                "b" => format!("{SIGNS}+/"),
                "u" => format!("{SIGNS}-_"),
                _ => SIGNS.to_owned(),
            };
            (0..length.parse().unwrap_or(0))
                .filter_map(|_| alphabet.as_bytes().choose(&mut self.rng))
                .map(|byte| char::from(*byte))
                .collect()
        };
        template.split(['{', '}']).enumerate().map(part).collect()
    }

    fn prose(&mut self, words: usize) -> String {
        let word = |number| {
            Some(format!(
                "{}{}",
                self.words.choose(&mut self.rng)?,
                if number % 12 == 11 { ".\n" } else { " " }
            ))
        };
        (0..words).filter_map(word).collect()
    }

    fn item(&mut self) -> Value {
        json!({
            "id": self.fill("{h8}-{h4}-4{h3}-a{h3}-{h12}"),
            "sha256": self.fill("{h64}"),
            "url": self.fill("https://api.example/repos/{a8}/commits/{h40}?page={d2}"),
            "title": self.prose(7),
            "body": self.prose(40),
            "size": self.rng.random_range(0..100_000),
        })
    }

    fn result(&mut self) -> Value {
        let items = Value::from_iter((0..3).map(|_| self.item()));
        let bytes: Vec<u8> = (0..1_500).map(|_| self.rng.random()).collect();
        match self.rng.random_range(0..10) {
            0..3 => json!({"content": [{"type": "text", "text": self.prose(400)}]}),
            3..6 => json!({"content": [{"type": "text", "text": format!("{items:#}")}]}),
            6..8 => json!({"content": [], "structuredContent": {"items": items}}),
            8 => {
                json!({"content": [{"type": "image", "mimeType": "image/png", "data": STANDARD.encode(bytes)}]})
            }
            _ => {
                json!({"content": [], "structuredContent": {"raw": URL_SAFE_NO_PAD.encode(bytes)}})
            }
        }
    }

    fn leak(&mut self, template: &str, copy: usize) -> String {
        let (before, secret, after) = (self.prose(30), self.fill(template), self.prose(30));
        let text = format!("{before}{secret} {after}");
        let line = |text: String| json!({"content": [{"type": "text", "text": text}]}).to_string();
        match copy % 3 {
            0 => line(text),
            1 => line(json!({"log": format!("{before}\n{secret}\n{after}")}).to_string()),
            _ => line(text)
                .replace('/', r"\/")
                .replace('_', r"\u005f")
                .replace('-', r"\u002d")
                .replace('A', r"\u0041"),
        }
    }
}

/// Writes at least `bytes`, and returns the kind that is planted on each line.
pub fn write(mut out: impl Write, bytes: usize) -> Outcome<BTreeMap<u64, &'static str>> {
    let mut maker = Maker {
        rng: ChaCha8Rng::seed_from_u64(1),
        words: WORDS
            .split_whitespace()
            .zip(1..)
            .flat_map(|(word, rank)| std::iter::repeat_n(word, 1_000 / rank))
            .collect(),
    };
    let (mut planted, mut written, mut number) = (BTreeMap::new(), 0, 0);
    let mut put = |result: String| {
        number += 1;
        let line = format!("{{\"jsonrpc\":\"2.0\",\"id\":{number},\"result\":{result}}}\n");
        out.write_all(line.as_bytes()).map(|()| (number, line.len()))
    };
    for (copy, (kind, template)) in
        (0..COPIES).flat_map(|copy| SECRETS.map(|secret| (copy, secret)))
    {
        while written * COPIES * SECRETS.len() < (planted.len() + 1) * bytes {
            written += put(maker.result().to_string())?.1;
        }
        planted.insert(put(maker.leak(template, copy))?.0, kind);
    }
    out.flush()?;
    Ok(planted)
}
