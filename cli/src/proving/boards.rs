//! `hallmark proving boards`.

use std::path::{Path, PathBuf};

use hallmark_core::text::suggestion;
use hallmark_evidence::Clock;
use hallmark_proving::{Bench, BoardFile, SHIPPED_BOARDS};

use crate::exit::{Exit, Failure, print, say};

#[derive(clap::Args)]
pub struct Args {
    /// List the boards of this bench [default: those that come with Hallmark]
    #[arg(long, value_name = "DIR", conflicts_with = "show")]
    data_dir: Option<PathBuf>,
    /// Print a board's file, to start one of your own from
    #[arg(long, value_name = "BOARD")]
    show: Option<String>,
}

fn unknown(id: &str) -> Failure {
    let hint = suggestion(id, SHIPPED_BOARDS.iter().map(|(id, _)| *id));
    Failure::usage(format!(
        "there is no board {id:?}{hint}. `hallmark proving boards` lists them, and the name of a file of your own ends in .toml"
    ))
}

/// The id and the file of a shipped board, or of the file that `given` names.
pub fn named(given: &str) -> Result<(String, BoardFile), Failure> {
    if let Some(stem) = Path::new(given).file_stem().filter(|_| given.ends_with(".toml")) {
        return Ok((stem.to_string_lossy().into_owned(), BoardFile::read(given.as_ref())?));
    }
    Ok((given.to_owned(), BoardFile::shipped(given).ok_or_else(|| unknown(given))?))
}

fn row(id: &str, file: &BoardFile, obstacle: Option<String>) -> String {
    let state = obstacle.map_or("can run here".into(), |why| format!("cannot run here: {why}"));
    format!("{id:16} {:9} {:38} {state}", file.architecture.to_string(), file.description)
}

pub fn run(Args { data_dir, show }: Args) -> Result<Exit, Failure> {
    if let Some(id) = show {
        return print(
            SHIPPED_BOARDS.iter().find(|(own, _)| *own == id).ok_or_else(|| unknown(&id))?.1,
        );
    }
    let Some(directory) = data_dir else {
        let files = SHIPPED_BOARDS.iter().filter_map(|(id, _)| Some((id, BoardFile::shipped(id)?)));
        return say(files.map(|(id, file)| row(id, &file, file.obstacle())));
    };
    let bench = Bench::at(&directory, Clock::System)?;
    say(bench.board_ids()?.iter().map(|id| match bench.survey(id) {
        Ok((file, obstacle)) => row(id, &file, obstacle),
        Err(flaw) => format!("{id:16} {}", flaw.detail),
    }))
}
