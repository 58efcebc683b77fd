//! The command that runs one check of a run again.

use std::time::Duration;

use hallmark_client::Timeouts;
use hallmark_core::family;
use hallmark_core::text::{printable, quoted};
use hallmark_host::secrets::is_secret_name;

use crate::{Options, ProductOptions, Run};

/// A card is read by strangers, so its commands hold none of the tester's paths and values. The
/// summary is read by the tester, and holds all but the secrets.
#[derive(Clone, Debug)]
pub struct Replay {
    /// The product's name and a space, if it has one.
    battery: String,
    seed: u64,
    shared: Vec<String>,
    /// If one was given. The command that finishes a run may lift it.
    budget: Option<String>,
    on_card: Vec<String>,
    for_user: Vec<String>,
}

fn flag(name: &str, value: &str) -> String {
    format!("--{name} {}", quoted(value))
}

/// The options that say nothing about the tester.
fn shared_flags(options: &Options) -> Vec<String> {
    let Options { test, timeouts, sandbox, policy, .. } = options;
    let seconds = |name, timeout: Duration, default| {
        (timeout != default).then(|| flag(name, &timeout.as_secs_f64().to_string()))
    };
    let mut flags = Vec::new();
    flags.extend(test.cases.map(|cases| flag("cases", &cases.to_string())));
    flags.extend(seconds("timeout", timeouts.call, Timeouts::default().call));
    flags.extend(seconds("start-timeout", timeouts.start, Timeouts::default().start));
    flags.extend(options.severities.strict.then(|| "--strict".to_owned()));
    flags.extend(sandbox.wanted.map(|on| if on { "--sandbox" } else { "--no-sandbox" }.to_owned()));
    for (name, most) in &sandbox.limits {
        flags.push(flag("limit", &format!("{name}={most}")));
    }
    if let Some(ProductOptions { emulators: Some(names), .. }) = &options.product {
        let names = if names.is_empty() { "none".into() } else { names.join(",") };
        flags.push(format!("--emulator {names}"));
    }
    flags.extend(test.protocol.iter().map(|revision| flag("protocol", revision)));
    flags.extend(policy.allow_tools.iter().map(|glob| flag("allow-tool", glob)));
    flags.extend(policy.deny_tools.iter().map(|glob| flag("deny-tool", glob)));
    flags.extend(options.http.rate.map(|rate| flag("rate", &rate.to_string())));
    flags
}

impl Replay {
    pub fn of(run: &Run) -> Self {
        let (options, secrets) = (run.options, &run.launch.secrets);
        let (mut on_card, mut for_user) = (Vec::new(), Vec::new());
        // A command is useless without its plain words, but an address is the user's own.
        let argument = |word: &str| {
            let is_an_address = word.contains("://") && !word.contains(' ');
            let is_private = is_an_address && options.http.url.as_deref() != Some(word);
            quoted(&if is_private { secrets.redact_all(word) } else { secrets.redact(word) })
        };
        let is_secret =
            |name: &str, value: &str| is_secret_name(name) || secrets.redact_all(value) != value;
        for (name, value) in &options.server.env {
            on_card.push(flag("env", name));
            let assignment = format!("{name}={value}");
            for_user.push(flag("env", if is_secret(name, value) { name } else { &assignment }));
        }
        for (tool, arguments) in &options.test.examples {
            on_card.push(flag("example", &format!("{tool}=JSON")));
            for_user.push(flag("example", &secrets.redact(&format!("{tool}={arguments}"))));
        }
        if let Some(fixture) = &options.server.fixture {
            on_card.push(flag("fixture", "DIR"));
            for_user.push(flag("fixture", &fixture.to_string_lossy()));
        }
        if let Some(document) = &options.sandbox.upstream {
            on_card.push(flag("upstream", "FILE"));
            for_user.push(flag("upstream", &document.to_string_lossy()));
        }
        if !(options.severities.overrides.is_empty() && options.test.vendor_checks.is_empty()) {
            on_card.push(flag("config", "FILE"));
        }
        if let Some(url) = &options.http.url {
            on_card.push(flag("url", "URL"));
            for (name, value) in &options.http.headers {
                on_card.push(match value.starts_with("Bearer ") {
                    true => flag("bearer", "VARIABLE"),
                    false => flag("header", &format!("{name}=VARIABLE")),
                });
            }
            for_user.push(flag("url", &secrets.redact(url)));
        }
        if let Some(program) = &options.server.program {
            on_card.push("-- COMMAND…".to_owned());
            for_user.push("--".to_owned());
            let words = [program].into_iter().chain(&options.server.args);
            for_user.extend(words.map(|word| argument(&word.to_string_lossy())));
        }
        let mut surroundings = Vec::new();
        for host in &options.sandbox.allow_hosts {
            on_card.insert(0, flag("allow-host", "HOST"));
            surroundings.push(flag("allow-host", &secrets.redact_all(host)));
        }
        for path in &options.sandbox.allow_paths {
            on_card.insert(0, flag("allow-path", "PATH"));
            surroundings.push(flag("allow-path", &path.to_string_lossy()));
        }
        if let Some(words) = &options.caller.replay_args {
            let before = std::iter::once("").chain(words.iter().map(String::as_str));
            let shown = |(before, word): (&str, &String)| match word.split_once('=') {
                Some((name, value)) if before == "--env" && is_secret(name, value) => quoted(name),
                _ => argument(word),
            };
            for_user = before.zip(words).map(shown).collect();
        }
        for_user.splice(..0, surroundings);
        let battery = options.product_spec().map(|product| format!("{} ", product.name));
        let battery = battery.unwrap_or_default();
        let budget =
            options.test.budget.map(|time| flag("budget", &time.as_secs_f64().to_string()));
        Self { battery, seed: run.seed, budget, shared: shared_flags(options), on_card, for_user }
    }

    pub fn for_the_card(&self, check: &str) -> String {
        self.command(check, &self.on_card)
    }

    pub fn for_its_user(&self, check: &str) -> String {
        self.command(check, &self.for_user)
    }

    fn command(&self, check: &str, rest: &[String]) -> String {
        // `--only` splits at commas, and an unprintable name cannot be typed; the family covers both.
        let typable = !check.contains(',') && printable(check) == check;
        let selector = if typable { check } else { family(check) };
        self.with(&[format!("--only {} --seed {}", quoted(selector), self.seed)], rest)
    }

    /// The whole run again, with more options.
    pub fn whole_run_with(&self, options: &[String]) -> String {
        self.with(options, &self.for_user)
    }

    fn with(&self, options: &[String], rest: &[String]) -> String {
        let is_lifted = options.iter().any(|option| option.starts_with("--budget"));
        let budget = if is_lifted { &[] } else { self.budget.as_slice() };
        let words = [options, budget, &self.shared, rest].concat().join(" ");
        format!("hallmark certify {}{words}", self.battery).trim_end().to_owned()
    }
}
