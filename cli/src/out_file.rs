//! Where a card, a receipt or a report is written. It appears whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use hallmark_battery::Certifier;
use hallmark_benchkit::{CARD_SIZE_LIMIT, LABEL};
use hallmark_evidence::Time;
use hallmark_report::TESTED_WITH;
use tempfile::NamedTempFile;

use crate::exit::Failure;
use crate::settings::Settings;

const RESULTS: &str = "results";

pub struct Destination {
    /// `None` is a new file under `results/`.
    named: Option<PathBuf>,
    /// What is written, for messages.
    what: &'static str,
}

impl Destination {
    /// Fails now if writing would fail after the run, or would replace one of `inputs`.
    pub fn checked(
        named: Option<PathBuf>,
        what: &'static str,
        inputs: &[(PathBuf, &str)],
    ) -> Result<Self, Failure> {
        let destination = Self { named, what };
        let path = destination.path();
        let is_inside = |input: &Path| {
            let (file, directory) = (path.canonicalize().ok(), input.canonicalize().ok());
            file.zip(directory)
                .is_some_and(|(file, directory)| file.is_file() && file.starts_with(directory))
        };
        let is_lost = |(input, _): &&(PathBuf, &str)| {
            (is_same_file(input, path) || (is_inside(input) && !is_replaceable(path)))
                && !is_stream(input)
        };
        // A command need not name the files that it runs.
        let is_a_program =
            path.is_file() && !is_stream(path) && hallmark_host::sandbox::runtimes::is_code(path);
        let lost = inputs.iter().find(is_lost).map(|(_, name)| *name);
        if let Some(name) = lost.or(is_a_program.then_some("a file of a program")) {
            let flag = if what == "report" { "--report" } else { "--out" };
            return Err(Failure::usage(format!("{flag} names {name}, which would be lost")));
        }
        let unwritable =
            |cause| format!("a {what} cannot be written to {}: {cause}", path.display());
        destination.try_out().map_err(|cause| Failure::usage(unwritable(cause)))?;
        Ok(destination)
    }

    fn path(&self) -> &Path {
        self.named.as_deref().unwrap_or(Path::new(RESULTS))
    }

    /// So that U8 does not lay our own output to the server.
    pub fn spared_in(&self, run: Certifier) -> Certifier {
        run.own_output(self.path()).own_output(RESULTS)
    }

    /// It leaves nothing behind.
    fn try_out(&self) -> io::Result<()> {
        let directory = match &self.named {
            Some(path) if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
                return Err(io::Error::other("it is a directory"));
            }
            Some(path) if is_stream(path) => return Ok(()),
            Some(path) => parent(path),
            None => self.path(),
        };
        let existing =
            directory.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(Path::new("."));
        tempfile::tempfile_in(existing).map(drop)
    }

    /// Returns the file's path. A new file's name starts with `stem`.
    pub fn write(&self, json: &str, stem: &str) -> Result<PathBuf, Failure> {
        let written = match &self.named {
            Some(path) if is_stream(path) || own_output(path).is_some() => open_stream(path)
                .and_then(|mut stream| stream.write_all(json.as_bytes()))
                .map(|()| path.clone()),
            Some(path) => {
                let target = path.canonicalize().unwrap_or_else(|_| path.clone());
                replace(&target, json).map(|()| path.clone())
            }
            None => write_new(self.path(), json, stem),
        };
        written.map_err(|cause| {
            // The run may have taken minutes, so its result is worth a second place.
            let rescued = write_new(&std::env::temp_dir(), json, stem)
                .map(|path| format!("; it is in {}", path.display()));
            let (what, path, rescued) =
                (self.what, self.path().display(), rescued.unwrap_or_default());
            Failure::usage(format!("the {what} could not be written to {path}: {cause}{rescued}"))
        })
    }
}

/// What a run reads, and so must not write: files, and directories with all their files.
pub fn inputs(run: &Certifier, settings: &Settings) -> Vec<(PathBuf, &'static str)> {
    let own = settings.file.iter().chain(&settings.server.files);
    let own = own.map(|path| (path.clone(), "the settings"));
    let home = hallmark_host::places::hallmark_home().unwrap_or_default();
    let kept = ["key.pem", "failures", "benchkit"]
        .map(|name| (home.join(name), "a file of Hallmark's own"));
    own.chain(run.inputs()).chain(kept).collect()
}

/// Whether the file is empty, or is a card, a receipt or a report.
pub fn is_replaceable(path: &Path) -> bool {
    let signs = [
        LABEL,
        TESTED_WITH,
        "benchkit.receipt/",
        "application/vnd.in-toto+json",
        "<title>Hallmark: ",
    ];
    let bytes = hallmark_evidence::read_file(path, CARD_SIZE_LIMIT);
    bytes.is_ok_and(|bytes| {
        bytes.is_empty() || signs.iter().any(|sign| String::from_utf8_lossy(&bytes).contains(sign))
    })
}

/// Neither need exist yet.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    let real = |path: &Path| {
        let in_its_directory = || Some(parent(path).canonicalize().ok()?.join(path.file_name()?));
        let found = path.canonicalize().ok().or_else(in_its_directory);
        found.or_else(|| std::path::absolute(path).ok())
    };
    real(one) == real(other)
}

/// A file name from a server's name and a time.
pub fn stem(name: &str, time: Option<Time>) -> String {
    let tame = |character: char| {
        if character.is_ascii_alphanumeric() { character.to_ascii_lowercase() } else { '-' }
    };
    let name: String = name.chars().take(60).map(tame).collect();
    let name = Some(name.trim_matches('-')).filter(|name| !name.is_empty()).unwrap_or("server");
    let time = time.map(|time| time.to_string().replace(['-', ':'], "")).unwrap_or_default();
    format!("{name}-{time:.15}Z")
}

/// With a number if the name is taken.
fn write_new(directory: &Path, json: &str, stem: &str) -> io::Result<PathBuf> {
    let (mut file, mut path, mut number) =
        (staged(directory, json)?, directory.join(format!("{stem}.json")), 1);
    loop {
        match file.persist_noclobber(&path) {
            Ok(_) => return Ok(path),
            Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => file = taken.file,
            Err(other) => return Err(other.error),
        }
        number += 1;
        path = directory.join(format!("{stem}-{number}.json"));
    }
}

/// A link at `path` is replaced too, and not followed.
pub fn replace(path: &Path, text: &str) -> io::Result<()> {
    Ok(staged(parent(path), text)?.persist(path).map(drop)?)
}

fn staged(directory: &Path, json: &str) -> io::Result<NamedTempFile> {
    fs::create_dir_all(directory)?;
    let mode = Permissions::from_mode(0o666);
    let mut file = tempfile::Builder::new().permissions(mode).tempfile_in(directory)?;
    file.write_all(json.as_bytes())?;
    file.as_file().sync_all()?;
    Ok(file)
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A device, a pipe, or a descriptor as `/dev/stdout` and `/dev/fd/3` are. It is appended to, since
/// the file behind it may be a log.
pub fn is_stream(path: &Path) -> bool {
    let next = |link: &PathBuf| Some(parent(link).join(fs::read_link(link).ok()?));
    let is_a_descriptor = |path: PathBuf| {
        parent(&path).canonicalize().is_ok_and(|directory| {
            directory.ends_with("fd")
                && (directory.starts_with("/proc") || directory.starts_with("/dev"))
        })
    };
    path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
        || std::iter::successors(Some(path.to_owned()), next).take(40).any(is_a_descriptor)
}

pub fn open_stream(path: &Path) -> io::Result<File> {
    own_output(path).map_or_else(|| File::options().append(true).open(path), Ok)
}

/// Our stdout or stderr, if `path` is the same file. Opened anew, it would have a position of its own.
fn own_output(path: &Path) -> Option<File> {
    let identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
    let named = path.metadata().map(identity).ok()?;
    let own =
        [io::stdout().as_fd().try_clone_to_owned(), io::stderr().as_fd().try_clone_to_owned()];
    let mut own = own.into_iter().flatten().map(File::from);
    own.find(|own| own.metadata().is_ok_and(|own| identity(own) == named))
}
