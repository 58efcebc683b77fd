//! A small git repository and a SQLite database, for the servers whose tools need one in scratch.

use std::io;

use hallmark_core::scratch::DATABASE;
use sha1::{Digest, Sha1};

use crate::temporary::Temporary;

/// Each file as a name and its bytes.
type Files = Vec<(String, Vec<u8>)>;
type Id = [u8; 20];

const AUTHOR: &str = "Hallmark <test@hallmark.invalid>";
const SETTINGS: &str = "[core]\n\trepositoryformatversion = 0\n\tfilemode = false\n\tbare = false\n\
    [user]\n\tname = Hallmark\n\temail = test@hallmark.invalid\n";

/// The contents of `.git`, made without the program. `main` has two commits, of which `draft` has
/// the first. They hold `files`, which must be in the order of their names, and in no directory.
pub fn repository(files: &[(&str, &[u8])]) -> Files {
    let mut made = Files::new();
    let mut store = |kind: &str, body: &[u8]| -> Id {
        let object = [format!("{kind} {}\0", body.len()).as_bytes(), body].concat();
        let id: Id = Sha1::digest(&object).into();
        let name = hex::encode(id);
        let (directory, file) = name.split_at(2);
        let packed = miniz_oxide::deflate::compress_to_vec_zlib(&object, 6);
        made.push((format!(".git/objects/{directory}/{file}"), packed));
        id
    };
    let blobs: Vec<Id> = files.iter().map(|(_, bytes)| store("blob", bytes)).collect();
    let mut commit = |count: usize, parent: &str, time: u32, message: &str| {
        let entries = files.iter().zip(&blobs).take(count);
        let entry = |((name, _), id): (&(&str, _), &Id)| {
            [format!("100644 {name}\0").as_bytes(), id].concat()
        };
        let tree = hex::encode(store("tree", &entries.flat_map(entry).collect::<Vec<u8>>()));
        let signed = format!("{AUTHOR} {time} +0000");
        let body =
            format!("tree {tree}\n{parent}author {signed}\ncommitter {signed}\n\n{message}\n");
        hex::encode(store("commit", body.as_bytes()))
    };
    let first = commit(1, "", 1_700_000_000, "Add the first file");
    let second = commit(files.len(), &format!("parent {first}\n"), 1_700_086_400, "Add the rest");
    made.extend([
        (".git/HEAD".into(), b"ref: refs/heads/main\n".to_vec()),
        (".git/config".into(), SETTINGS.into()),
        (".git/refs/heads/main".into(), format!("{second}\n").into()),
        (".git/refs/heads/draft".into(), format!("{first}\n").into()),
        (".git/index".into(), index(files, &blobs)),
    ]);
    made
}

/// In version 2 of git's format. With no times in it, git compares the files' contents.
fn index(files: &[(&str, &[u8])], blobs: &[Id]) -> Vec<u8> {
    let mut index = [*b"DIRC", 2_u32.to_be_bytes(), (files.len() as u32).to_be_bytes()].concat();
    for ((name, bytes), id) in files.iter().zip(blobs) {
        let status = [0, 0, 0, 0, 0, 0, 0o100_644, 0, 0, bytes.len() as u32].map(u32::to_be_bytes);
        let length = (name.len() as u16).to_be_bytes();
        let mut entry = [status.as_flattened(), id, &length, name.as_bytes()].concat();
        entry.resize((entry.len() + 1).next_multiple_of(8), 0);
        index.extend(entry);
    }
    let checksum = Sha1::digest(&index);
    [index, checksum.to_vec()].concat()
}

pub fn database() -> io::Result<Vec<u8>> {
    const CONTENTS: &str = "PRAGMA synchronous = OFF;
        CREATE TABLE items (id INTEGER PRIMARY KEY, name TEXT NOT NULL, count INTEGER);
        INSERT INTO items (name, count) VALUES ('hello', 3), ('world', 5);";
    let directory = Temporary::new()?;
    let path = directory.path.join(DATABASE);
    let database = rusqlite::Connection::open(&path);
    database.and_then(|database| database.execute_batch(CONTENTS)).map_err(io::Error::other)?;
    std::fs::read(path)
}
