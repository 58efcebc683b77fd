//! A gateway's policy, and its rules for paths and hosts.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use hallmark_servers::gateway::policy::paths::Files;
use hallmark_servers::gateway::policy::{Policy, draft, hosts};
use hallmark_span::Kind;
use serde_json::{Value, json};

/// The input is a policy, a line `---`, and then lines that are each tried as a path, a URL, a
/// pattern, and a tool's schema and arguments.
pub fn policy(input: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(input) else { return false };
    let (text, lines) = text.split_once("\n---\n").unwrap_or((text, ""));
    let (policy, lines) = (Policy::parse(text), Vec::from_iter(lines.lines().take(16)));
    let directory = tempfile::tempdir().unwrap();
    let top = directory.path().canonicalize().unwrap();
    ["docs/sub", "docs-private"]
        .iter()
        .for_each(|name| fs::create_dir_all(top.join(name)).unwrap());
    for (link, target) in [
        ("docs/out", "../docs-private"),
        ("docs/in", "sub"),
        ("docs/sub/up", ".."),
        ("docs/loop", "loop"),
    ] {
        symlink(target, top.join(link)).unwrap();
    }
    for line in &lines {
        stays_within(&top.join("docs"), line);
        names_the_host_that_a_client_would_reach(line);
        let json: Value = line.parse().unwrap_or_default();
        let tool = json!({"inputSchema": json});
        let drafted = draft::policy([(*line, &tool)].into_iter(), &[]);
        assert_eq!(Policy::parse(&drafted).unwrap().root.tools, [*line]);
        policy
            .iter()
            .for_each(|policy| drop(policy.rules(line, &json).needs(&json, &Files::Remote, false)));
    }
    for [one, other, third] in lines.array_windows() {
        let expression = Vec::from_iter(one.split('*').map(regex::escape)).join(".*");
        if let Ok(expression) = regex::Regex::new(&format!("(?s)^{expression}$")) {
            assert_eq!(Kind::Tool.covers(one, other), expression.is_match(other));
        }
        for kind in [Kind::Tool, Kind::Path] {
            assert!(
                !(kind.covers(one, other) && kind.covers(other, third)) || kind.covers(one, third)
            );
        }
    }
    policy.is_ok()
}

/// A path that an agent held to `docs` may use is within it for the kernel too.
fn stays_within(docs: &Path, line: &str) {
    let (held, path) = (docs.to_str().unwrap(), format!("{}{line}", docs.display()));
    let Ok(places) = Files::Local(Default::default()).meant_by(&path, false) else { return };
    if places.iter().all(|place| Kind::Path.covers(held, place)) {
        // A file that is not there yet would be made in the nearest directory that is.
        let real = Path::new(&path).canonicalize().ok().or_else(|| {
            Path::new(&path).parent()?.canonicalize().ok().filter(|_| !path.ends_with(".."))
        });
        assert!(real.is_none_or(|real| real.starts_with(docs)), "{line:?}");
    }
}

fn names_the_host_that_a_client_would_reach(line: &str) {
    let url = format!("https://{line}");
    if let Ok(host) = hosts::meant_by(&url) {
        let parsed = url::Url::parse(&url).unwrap();
        let (name, port) = (parsed.host_str().unwrap(), parsed.port_or_known_default().unwrap());
        assert_eq!(host, format!("{}:{port}", name.strip_suffix('.').unwrap_or(name)));
    }
}
