//! Where a card is written. It appears whole or not at all.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use hallmark_benchkit::Face;
use tempfile::NamedTempFile;

const RESULTS: &str = "results";

pub enum Destination {
    /// A new file under `results/`.
    Results,
    Named(PathBuf),
}

impl Destination {
    pub fn path(&self) -> &Path {
        match self {
            Self::Results => Path::new(RESULTS),
            Self::Named(path) => path,
        }
    }

    /// Fails now if writing would fail after the run. It leaves nothing behind.
    pub fn check(&self) -> io::Result<()> {
        let directory = match self {
            Self::Named(path)
                if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") =>
            {
                return Err(io::Error::other("it is a directory"));
            }
            Self::Named(path) if is_device(path) => return Ok(()),
            Self::Named(path) => parent(path),
            Self::Results => self.path(),
        };
        let existing =
            directory.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(Path::new("."));
        tempfile::tempfile_in(existing).map(drop)
    }

    /// Returns the file's path.
    pub fn write(&self, json: &str, face: &Face) -> io::Result<PathBuf> {
        match self {
            // Renaming over `/dev/stdout` or a pipe would replace it.
            Self::Named(path) if is_device(path) => fs::write(path, json).map(|()| path.clone()),
            Self::Named(path) => {
                let target = path.canonicalize().unwrap_or_else(|_| path.clone());
                staged(parent(&target), json)?.persist(&target)?;
                Ok(path.clone())
            }
            Self::Results => write_new(self.path(), json, face),
        }
    }
}

/// Under the server's name and the time, and a number if that is taken.
pub fn write_new(directory: &Path, json: &str, face: &Face) -> io::Result<PathBuf> {
    let tame = |character: char| {
        if character.is_ascii_alphanumeric() { character.to_ascii_lowercase() } else { '-' }
    };
    let name: String = face.tool.chars().take(60).map(tame).collect();
    let name = Some(name.trim_matches('-')).filter(|name| !name.is_empty()).unwrap_or("server");
    let time = face
        .open
        .as_ref()
        .map(|open| open.started_at.to_string().replace(['-', ':'], ""))
        .unwrap_or_default();
    let (mut file, mut path, mut number) =
        (staged(directory, json)?, directory.join(format!("{name}-{time}.json")), 1);
    loop {
        match file.persist_noclobber(&path) {
            Ok(_) => return Ok(path),
            Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => file = taken.file,
            Err(other) => return Err(other.error),
        }
        number += 1;
        path = directory.join(format!("{name}-{time}-{number}.json"));
    }
}

fn staged(directory: &Path, json: &str) -> io::Result<NamedTempFile> {
    fs::create_dir_all(directory)?;
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(directory)?;
    file.write_all(json.as_bytes())?;
    file.as_file().sync_all()?;
    Ok(file)
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn is_device(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| !metadata.is_file())
}
