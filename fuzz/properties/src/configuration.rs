//! Any text as each kind of file that people write by hand.

use std::fs;
use std::path::Path;

use hallmark_benchkit::fence;
use hallmark_evidence::{Clock, PrivateKey, PublicKey, parse_document};
use hallmark_proving::{AssertionSet, Bench};

use crate::settings::{client, project};

/// What each reader makes of it. An error of the first two names the file and the line.
fn readings(directory: &Path, bytes: &[u8]) -> [Option<String>; 6] {
    let file = directory.join("bench.json");
    fs::write(&file, bytes).unwrap();
    let settings = [
        project::read(&file, None).map(|all| format!("{all:?}")),
        client::read(&file, None).map(|one| format!("{one:?}")),
    ];
    let [project, client] = settings.map(|read| {
        read.inspect_err(|failure| {
            let rest = failure.message.strip_prefix(&format!("{}:", file.display()));
            let line = rest.and_then(|rest| rest.split(':').next()?.parse::<usize>().ok());
            assert!(line.is_some_and(|line| line <= bytes.len() + 1), "{}", failure.message);
        })
        .ok()
    });
    let document = parse_document(bytes).unwrap_or_default();
    fence::judge(&document).ok();
    [
        project,
        client,
        Bench::at(directory, Clock::System).ok().map(|_| String::new()),
        AssertionSet::parse(&document).ok().map(|set| set.digest().to_string()),
        PrivateKey::load(&file).ok().map(|key| key.public().to_string()),
        PublicKey::load(&file).ok().map(|key| key.to_string()),
    ]
}

/// It reads the same when Windows has saved it.
pub fn configuration(input: &[u8]) -> bool {
    let directory = tempfile::tempdir().unwrap();
    let plain = readings(directory.path(), input);
    if let Some(text) = str::from_utf8(input).ok().filter(|text| !text.contains(['\r', '\u{feff}']))
    {
        let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(readings(directory.path(), saved.as_bytes()), plain);
    }
    plain.iter().any(Option::is_some)
}
