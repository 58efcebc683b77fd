//! An owner's command that fails has changed nothing, or says what it did.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::sample::{BOARD, STORES, Sample, without_privilege};
use crate::bench::names_in;

const NOT_JOURNALLED: &str = "it is done, but not journalled";
const ROOT: &str = "span root --key owner.pem --data-dir span --register --agent a --expires 1h --depth 1 --max-children 1 --max-subtree 1 --spawn-rate 1";
const MANDATE: &str =
    "mandate --id new --board fixture-zcu102 --tiers T0 --for 1h --key vendor.pem";

/// Another file under the name of an artifact that the bench has.
const PIN: &str = "pin hello-a.bin --id new --class boot_image --key vendor.pem";

/// Digests, but for SQLite's own two files, which come and go with a connection.
fn files(path: &Path) -> BTreeMap<PathBuf, hallmark_evidence::Digest> {
    if path.is_dir() {
        let is_kept = |name: &&String| !name.ends_with("-wal") && !name.ends_with("-shm");
        return names_in(path)
            .iter()
            .filter(is_kept)
            .flat_map(|name| files(&path.join(name)))
            .collect();
    }
    [(path.to_owned(), hallmark_evidence::Digest::of_bytes(&fs::read(path).unwrap()))].into()
}

/// The commands whose whole change is a transaction.
fn transactions(sample: &Sample) -> Vec<String> {
    let node = sample.ids["root"].as_str().unwrap();
    let approve =
        |what| format!("span approve {what} {node} --key owner.pem --data-dir span --apply");
    vec![
        ROOT.into(),
        approve("budgets --max-children 1 --max-subtree 1 --spawn-rate 1"),
        approve("revoke"),
        "span reindex --data-dir span".into(),
        "proving reindex --data-dir flashed".into(),
        "proving sessions --data-dir flashed".into(),
    ]
}

/// Proving's commands that change a file, and then journal that.
fn acts(sample: &Sample) -> Vec<String> {
    sample.write("hello-a.bin", "next");
    let session = &names_in(&sample.path("flashed/sessions"))[0];
    let blank = hallmark_evidence::Digest::of_bytes(b"");
    let acts = [
        PIN,
        MANDATE,
        &format!("arm --session {session} --recovery-path-ref restore-capture --key owner.pem"),
        "freeze off",
        "freeze on",
        &format!("freeze off --session {session}"),
        "revoke --pin a",
        "revoke --mandate m",
        &format!("restore --board {BOARD} --capture {blank}"),
    ];
    acts.map(|act| format!("proving {act} --data-dir flashed")).into()
}

fn tokens(sample: &Sample) -> Vec<String> {
    let id = names_in(&sample.path("span/tokens"))[0].replace(".json", "");
    vec![
        "token new span --data-dir span --surface agent".into(),
        "token new benchkit --data-dir benchkit".into(),
        "token new proving --data-dir flashed".into(),
        format!("token revoke {id} --data-dir span"),
    ]
}

/// Runs `line` after `wrapper`. It must fail, and have changed a file only if it is `done`.
#[track_caller]
fn fails(sample: &Sample, wrapper: &str, line: &str, done: Option<&str>) {
    let before = files(&sample.path(""));
    let wrapper = format!(r#"{wrapper} exec "$@""#);
    let ran = sample.collect(sample.wrapped(&wrapper, line).output().unwrap()).exits(2);
    assert_eq!(files(&sample.path("")) != before, done.is_some(), "{line}: {}", ran.stderr);
    assert_eq!(ran.stderr.contains("it is done"), done == Some(NOT_JOURNALLED), "{}", ran.stderr);
    ran.says(done.unwrap_or_default());
}

#[test]
fn with_a_journal_that_is_read_only() {
    without_privilege(|| {
        let sample = Sample::new();
        sample.chmod(&["a-w", &STORES[0].file(), "flashed/proving.sqlite"]);
        transactions(&sample).iter().for_each(|line| fails(&sample, "", line, None));
        acts(&sample).iter().for_each(|line| fails(&sample, "", line, Some(NOT_JOURNALLED)));
        sample.flash("sessions").exits(2).says("is not sealed yet");
        // With no record of it, the error alone says where the medium's image went.
        sample.flash(&format!("restore --board {BOARD}")).exits(2).says("in captures/e3b0c442");
    });
}

#[test]
fn in_a_directory_that_is_read_only() {
    without_privilege(|| {
        let sample = Sample::new();
        let mut lines = [transactions(&sample), acts(&sample), tokens(&sample)].concat();
        lines.extend(
            ["key new new.pem", "proving init new --herald vendor.pem --owner owner.pem"]
                .map(Into::into),
        );
        sample.chmod(&["a-w", "."]);
        lines.iter().for_each(|line| fails(&sample, "", line, None));
        sample.chmod(&["u+w", "."]);
    });
}

#[test]
fn on_a_disk_that_is_full() {
    let (sample, full) = (Sample::new(), "trap '' XFSZ; ulimit -f 0;");
    for line in [transactions(&sample), acts(&sample), tokens(&sample)].concat() {
        // A mark is empty, and needs no room.
        let is_a_mark = line.starts_with("proving revoke")
            || (line.starts_with("proving freeze") && !line.contains("--session"));
        // To remove a token needs none either, and succeeds.
        if !line.starts_with("token revoke") {
            fails(&sample, full, &line, is_a_mark.then_some(NOT_JOURNALLED));
        }
    }
    let init = "proving init new --herald vendor.pem --owner owner.pem";
    sample
        .collect(sample.wrapped(&format!(r#"{full} exec "$@""#), init).output().unwrap())
        .exits(2);
    sample.does(init).exits(0);
}

#[test]
fn with_one_shelf_that_is_read_only() {
    without_privilege(|| {
        let sample = Sample::new();
        sample.write("hello-a.bin", "next");
        sample.write(&format!("flashed/media/{BOARD}.sd"), "other");
        sample.chmod(&["a-w", "flashed/pins", "flashed/media"]);
        sample
            .flash(PIN)
            .exits(2)
            .says("artifacts/hello-a.bin is written, but not pinned")
            .says("is now artifacts/4545c07f");
        let restore = format!("proving restore --board {BOARD} --data-dir flashed");
        fails(&sample, "", &restore, Some("it is not restored"));
        sample.chmod(&["u+w", "."]);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn with_no_room_for_the_output() {
    let sample = Sample::new();
    for line in [ROOT, &format!("proving {MANDATE} --data-dir flashed"), &tokens(&sample)[3]] {
        fails(&sample, "exec >/dev/full;", line, Some("stays changed"));
    }
}

#[test]
fn nothing_is_signed_or_kept_that_could_not_be_read() {
    let sample = Sample::new();
    let mandate = |id: &str, padding: usize| {
        let (ranges, name) = (["0x300000:1"; 3_000].join(","), "a".repeat(padding));
        let line = MANDATE.replace("new", id);
        format!("proving {line} --writable {ranges} --principal {name} --data-dir flashed")
    };
    // Times lose their trailing zeros, so a file's length is known only to a few bytes.
    sample.does(&mandate("a", 1)).exits(0);
    let room = (256 << 10) - sample.text("flashed/mandates/a.json").len();
    sample.does(&mandate("b", room - 16)).exits(0);
    sample.flashed_client().data("bench_discover", serde_json::json!({"mandate_ref": "b"}));

    let long = "a".repeat(70_000);
    sample.write("hello-a.bin", "next");
    for (line, said) in [
        (mandate("c", room + 16), "the limit is 262144"),
        (format!("proving {PIN} --approver {long} --data-dir flashed"), "LIMIT_EXCEEDED"),
        (format!("{} --label {long}", tokens(&sample)[0]), "limit of 65536"),
        (format!("{ROOT} --approval-ref {long}"), "LIMIT_EXCEEDED"),
        (format!("span approve revoke {} --key owner.pem", "a".repeat(257)), "256 characters"),
    ] {
        let before = files(&sample.path(""));
        sample.does(&line).exits(2).says(said);
        assert!(files(&sample.path("")) == before, "{said}");
    }
}
