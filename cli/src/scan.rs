//! `hallmark scan`.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use hallmark_core::text::printable;
use serde_json::json;

use crate::exit::{Exit, Failure, tell};

#[derive(clap::Args)]
pub struct Args {
    /// Files or directories; - is stdin. In a directory, only .git and links are passed over
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print one JSON object a line, with path, line and kind
    #[arg(long)]
    json: bool,
}

#[derive(Default)]
struct Tally {
    files: usize,
    hits: usize,
    unread: usize,
}

pub fn run(args: &Args) -> Result<Exit, Failure> {
    let mut tally = Tally::default();
    for path in args.paths.iter().flat_map(|root| files(root)) {
        let scanned = path.and_then(|path| {
            scan(&path, args.json, &mut tally).map_err(|cause| {
                io::Error::new(cause.kind(), format!("{}: {cause}", path.display()))
            })
        });
        match scanned {
            Ok(()) => tally.files += 1,
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(Exit::Failed),
            Err(error) => {
                tally.unread += 1;
                tell(&format!("error: {}", printable(&error.to_string())));
            }
        }
    }
    tell(&format!("files scanned: {}; found: {}", tally.files, tally.hits));
    // A file that could not be read is not a clean one.
    Ok(match tally {
        Tally { hits: 1.., .. } => Exit::Failed,
        Tally { unread: 1.., .. } => Exit::Usage,
        _ => Exit::Success,
    })
}

/// Ignore files are not honoured: `.env` is the likeliest place of all for a secret.
fn files(root: &Path) -> Box<dyn Iterator<Item = io::Result<PathBuf>>> {
    if root == Path::new("-") || !root.is_dir() {
        return Box::new([Ok(root.to_owned())].into_iter());
    }
    let walk = ignore::WalkBuilder::new(root)
        .standard_filters(false)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| entry.file_name() != ".git")
        .build();
    let readable = walk.filter(|entry| {
        entry.as_ref().map_or(true, |entry| entry.file_type().is_some_and(|kind| kind.is_file()))
    });
    Box::new(readable.map(|entry| entry.map(ignore::DirEntry::into_path).map_err(io::Error::other)))
}

fn scan(path: &Path, as_json: bool, tally: &mut Tally) -> io::Result<()> {
    let input: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let (name, mut out) = (path.to_string_lossy(), io::stdout().lock());
    hallmark_detect::scan(input, |hit| {
        tally.hits += 1;
        match as_json {
            true => writeln!(out, "{}", json!({"path": name, "line": hit.line, "kind": hit.kind})),
            false => writeln!(out, "{}:{}: {}", printable(&name), hit.line, hit.kind),
        }
    })
}
