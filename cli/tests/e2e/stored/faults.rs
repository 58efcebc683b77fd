//! Each product on a disk that is full, read-only or damaged.

use std::fs;
use std::os::unix::fs::FileExt;

use serde_json::Value;

use super::sample::{STORES, Sample, Store, without_privilege};
use crate::bench::names_in;
use crate::client::Client;

/// Writes past a limit on file size fail as they would on a full disk.
const SMALL_FILES: &str = r#"trap '' XFSZ; ulimit -f 400; exec "$@""#;

/// Whatever was acknowledged is there afterwards, and the store takes more.
fn fills_up(store: &Store, wrapper: &str) {
    let sample = Sample::new();
    let (mut client, mut answers) =
        (Client::start(sample.wrapped(wrapper, store.serve)), Vec::new());
    while answers.iter().filter(|answer: &&Value| answer["ok"] != true).count() < 3 {
        answers.extend((store.write)(&sample, &mut client));
    }
    client.hang_up();
    assert!(client.server.wait().unwrap().success());
    let (made, refused): (Vec<_>, Vec<_>) = answers.iter().partition(|answer| answer["ok"] == true);
    assert!(!made.is_empty(), "{answers:?}");
    for answer in refused {
        let code = &answer["refusal"]["code"];
        // A session whose pack cannot be written stays open, and holds its board.
        let is_of_a_session =
            store.name == "proving" && (code == "EVIDENCE_PACK_FAILURE" || code == "LEASE_HELD");
        assert!(code == "STORE_UNAVAILABLE" || is_of_a_session, "{answer}");
    }
    let export = sample.whole(store);
    let members = made.iter().flat_map(|answer| answer["data"].as_object().unwrap());
    for (_, id) in members.filter(|(name, _)| name.ends_with("_id")) {
        assert!(export.contains(id.as_str().unwrap()), "{} has lost {id}", store.name);
    }
    let after = (store.write)(&sample, &mut sample.connect(store));
    assert!(after.iter().all(|answer| answer["ok"] == true), "{after:?}");
    if store.name == "span" {
        // One spawn for each that was acknowledged, and an index that bears them out.
        let spawns = |export: &str| export.matches(r#""kind":"SpawnRecord""#).count();
        let acknowledged =
            made.iter().filter(|answer| answer["data"].get("node_id").is_some()).count();
        assert_eq!(spawns(&export), spawns(&sample.text("span.jsonl")) + acknowledged);
        assert_eq!(sample.connect(store).verdict(sample.ids["root"].as_str().unwrap()), "VERIFIED");
    }
}

#[test]
fn a_file_that_cannot_grow_is_a_named_refusal_and_nothing_acknowledged_is_lost() {
    STORES.iter().for_each(|store| fills_up(store, SMALL_FILES));
}

#[test]
#[ignore = "needs bubblewrap"]
fn so_is_a_disk_that_is_really_full() {
    for store in &STORES {
        let data = store.directory;
        let inside =
            format!(r#"cp -r ../kept/. {data} && "$@" && rm -r ../kept && cp -r {data} ../kept"#);
        let small_disk = format!(
            r#"bwrap --dev-bind / / --size 262144 --tmpfs "$PWD/{data}" sh -c '{inside}' sh "$@""#
        );
        fills_up(
            store,
            &format!(
                "mv {data} ../kept && mkdir {data} && {small_disk} && rmdir {data} && mv ../kept {data}"
            ),
        );
    }
}

#[test]
fn a_card_that_does_not_fit_leaves_the_old_one() {
    let sample = Sample::new();
    let (old, files) = (sample.text("card.json"), names_in(&sample.path("")));
    let wrapper = SMALL_FILES.replace("400", "4");
    let ran = sample
        .collect(sample.wrapped(&wrapper, "certify --only U2 --out card.json").output().unwrap());
    ran.exits(2).says("the card could not be written to card.json");
    assert_eq!((sample.text("card.json"), names_in(&sample.path(""))), (old, files));
}

#[test]
fn a_read_only_directory_stops_the_start_and_a_read_only_file_each_write() {
    without_privilege(|| {
        let sample = Sample::new();
        sample.chmod(&["a-w", "."]);
        for store in &STORES {
            sample.does(store.serve).exits(2).says(&store.file()).says("readonly");
        }
        sample.does("certify --out new.json").exits(2).says("cannot be written to new.json");
        sample.chmod(&["u+w", "."]);
        for store in &STORES {
            sample.chmod(&["a-w", &store.file()]);
            let answers = (store.write)(&sample, &mut sample.connect(store));
            assert_eq!(answers[0]["refusal"]["code"], "STORE_UNAVAILABLE", "{answers:?}");
            assert_eq!(sample.whole(store), sample.text(&format!("{}.jsonl", store.name)));
        }
    });
}

fn opened(sample: &Sample, store: &Store) -> fs::File {
    fs::File::options().write(true).open(sample.path(&store.file())).unwrap()
}

fn cut(sample: &Sample, store: &Store, length: fn(u64) -> u64) {
    let file = opened(sample, store);
    file.set_len(length(file.metadata().unwrap().len())).unwrap();
}

#[test]
fn a_directory_that_cannot_be_used_stops_the_start_and_is_left_as_it_was() {
    type Spoil = fn(&Sample, &Store);
    let cases: [(Spoil, &str); 13] = [
        (|sample, store| sample.write(&store.file(), "text ".repeat(999)), "not a database"),
        (|sample, store| sample.write(&store.file(), "text".repeat(1_024)), "not a database"),
        (|sample, store| cut(sample, store, |_| 0), "it is empty"),
        (|sample, store| cut(sample, store, |_| 1), "cut short"),
        (|sample, store| cut(sample, store, |length| length - 1_024), "cut short"),
        (|sample, store| cut(sample, store, |length| length - 4_096), "malformed"),
        (
            |sample, store| {
                // The server is killed, and so its log stays.
                (store.write)(sample, &mut sample.connect(store));
                cut(sample, store, |_| 0);
            },
            "it is empty",
        ),
        (|sample, store| fs::remove_file(sample.path(&store.file())).unwrap(), "it is missing"),
        (|sample, store| fs::remove_file(sample.path(&store.key())).unwrap(), "ledger.pem"),
        (
            |sample, store| sample.write(&store.key(), "text"),
            "ledger.pem cannot be used: it is not",
        ),
        (|sample, store| sample.write(&store.key(), sample.text("owner.pem")), "holds another key"),
        (|sample, store| sample.sql(store, "PRAGMA user_version = 2"), "upgrade Hallmark"),
        (|sample, store| sample.sql(store, "PRAGMA application_id = 7"), "no Hallmark journal"),
    ];
    for (spoil, cause) in cases {
        let sample = Sample::new();
        for store in &STORES {
            spoil(&sample, store);
            let files = || {
                [store.file(), store.file() + "-wal", store.key()]
                    .map(|name| fs::read(sample.path(&name)).ok())
            };
            let before = files();
            sample.does(store.serve).exits(2).says("STORE_UNAVAILABLE").says(cause);
            assert!(files() == before, "{} {cause}", store.name);
        }
    }
}

#[test]
fn no_damaged_page_gives_an_export_that_verifies_and_lacks_a_record() {
    let sample = Sample::new();
    for store in &STORES {
        let (sound, due) = (
            fs::read(sample.path(&store.file())).unwrap(),
            sample.text(&format!("{}.jsonl", store.name)),
        );
        let mut noticed = 0;
        for (page, start) in (0..sound.len() / 4_096).flat_map(|page| [(page, 0), (page, 3_900)]) {
            fs::write(sample.path(&store.file()), &sound).unwrap();
            opened(&sample, store).write_all_at(&[0; 64], (4_096 * page + start) as u64).unwrap();
            let export = sample.does(store.export);
            if export.code == 0 && export.stdout == due {
                continue;
            }
            noticed += 1;
            sample.write("now.jsonl", &export.stdout);
            match export.code {
                0 => sample.does("verify now.jsonl").exits(1).says("EXPORT_INVALID"),
                _ => export.exits(2).says("STORE_UNAVAILABLE"),
            };
        }
        assert!(noticed > 3, "{}", store.name);
    }
}
