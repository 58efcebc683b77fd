//! The write-ahead log that a killed server leaves.

use std::fs;

use super::sample::{STORES, Sample};

const HEADER: usize = 32;
const FRAME: usize = 24 + 4_096;

#[test]
fn a_log_that_has_lost_commits_stops_the_start_and_is_left_as_it_was() {
    type Spoil = fn(&mut Vec<u8>);
    let spoils: [Spoil; 7] = [
        |log| log.truncate(log.len() - 1),
        |log| log.truncate(log.len() - FRAME),
        |log| log.truncate(HEADER),
        |log| log.truncate(9),
        |log| log.clear(),
        |log| log[16] ^= 1,
        |log| log[HEADER + FRAME + 99] ^= 1,
    ];
    let sample = Sample::new();
    for store in &STORES {
        (store.write)(&sample, &mut sample.connect(store));
        let paths = ["", "-wal", "-shm"].map(|suffix| sample.path(&(store.file() + suffix)));
        let (files, [_, log, _]) = (|| paths.each_ref().map(|path| fs::read(path).ok()), &paths);
        let sound = fs::read(log).unwrap();
        for spoil in spoils {
            let mut spoilt = sound.clone();
            spoil(&mut spoilt);
            fs::write(log, spoilt).unwrap();
            let before = files();
            sample.does(store.serve).exits(2).says("STORE_UNAVAILABLE").says("has lost commits");
            assert!(files() == before, "{}", store.name);
        }
        fs::remove_file(log).unwrap();
        sample.does(store.export).exits(2).says(&store.file()).says("has lost commits");

        // Half a frame after the last commit is a write that was never acknowledged.
        fs::write(log, [&sound[..], &[7; FRAME / 2]].concat()).unwrap();
        assert!(sample.whole(store).len() > sample.text(&format!("{}.jsonl", store.name)).len());
    }
}

#[test]
fn without_its_index_the_loss_is_a_rollback_that_a_checkpoint_shows() {
    let (sample, store) = (Sample::new(), &STORES[0]);
    let mut client = sample.connect(store);
    (store.write)(&sample, &mut client);
    sample.write("before.jsonl", sample.whole(store));
    drop(client);
    let log = sample.path(&(store.file() + "-wal"));
    fs::write(&log, fs::read(&log).unwrap().split_last().unwrap().1).unwrap();
    sample.does(store.export).exits(2).says("remove the -shm file");
    fs::remove_file(sample.path(&(store.file() + "-shm"))).unwrap();
    sample.whole(store);
    sample.does("verify now.jsonl --checkpoint before.jsonl").exits(1).says("EXPORT_INVALID");
}

#[test]
fn an_index_that_a_power_cut_left_out_of_date_stops_nothing() {
    let (sample, store) = (Sample::new(), &STORES[0]);
    let index = sample.path(&(store.file() + "-shm"));
    let mut client = sample.connect(store);
    (store.write)(&sample, &mut client);
    let of_the_same_log = fs::read(&index).unwrap();
    (store.write)(&sample, &mut client);
    drop(client);
    fs::write(&index, &of_the_same_log).unwrap();
    let first = sample.whole(store);
    (store.write)(&sample, &mut sample.connect(store));
    fs::write(&index, &of_the_same_log).unwrap();
    assert!(sample.whole(store).len() > first.len());
}
