//! Whole runs against servers that misbehave in ways which need a script.

mod arguments;
mod clocks;
mod confirming;
mod coverage;
mod fake;
mod lawful;
mod limits;
mod patterns;
mod protocol;
mod revisions;
mod vectors;
mod wire;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use hallmark_scorecard::{CheckVerdict, Determinism, Hook, Qualifier, Severity, Verdict};
use serde_json::{Value, json};

use fake::{Act, Ran, TIMEOUT, Turn, options, run, safe_tool, text, tool};

const NOTHING: [&str; 0] = [];

fn one_tool(script: impl Fn(&Turn) -> Act + Send + Sync + 'static) -> Ran {
    run(options(), json!([safe_tool("t")]), script)
}

fn only(check: &str, script: impl Fn(&Turn) -> Act + Send + Sync + 'static) -> Ran {
    run(options().only(check), json!([safe_tool("t")]), script)
}

fn verdict(ran: &Ran) -> Verdict {
    Verdict::of(&ran.draft.checks, Qualifier::Local)
}

fn texts(requests: &[String]) -> Vec<Value> {
    requests
        .iter()
        .map(|line| line.parse::<Value>().unwrap()["params"]["arguments"]["text"].clone())
        .collect()
}
