//! Runs jobs on this machine, a few at a time.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};

use hallmark_evidence::{detach, locked};
use serde_json::json;

use super::job::{Job, JobResult};
use crate::exit::{Exit, Failure};
use crate::own::this_program;

/// A job's number in the sweep, and what it has come to.
pub type Results = Sender<(usize, JobResult)>;

/// What tests one server.
pub fn command(key: &Path) -> Result<Vec<OsString>, Failure> {
    let key = std::path::absolute(key).map_err(Failure::usage)?;
    Ok(vec![this_program()?.into(), "sweep".into(), "one".into(), key.into()])
}

pub fn start(
    jobs: Vec<(usize, Job)>,
    at_once: usize,
    key: &Path,
    results: &Results,
) -> Result<(), Failure> {
    let threads = at_once.min(jobs.len());
    let waiting = Arc::new(Mutex::new(jobs.into_iter()));
    for _ in 0..threads {
        let (waiting, results, command) = (waiting.clone(), results.clone(), command(key)?);
        let work = move || {
            let lines =
                std::iter::from_fn(|| locked(&waiting).next()).map_while(|(number, job)| {
                    Some((number, test(&command, &job).unwrap_or(Some(String::new()))?))
                });
            lines.for_each(|(number, line)| drop(results.send((number, JobResult::read(&line)))));
        };
        detach(work).map_err(Failure::usage)?;
    }
    Ok(())
}

/// `None` if it was interrupted. Its stdin stays open, so that it notices when this process is gone.
fn test(command: &[OsString], job: &Job) -> io::Result<Option<String>> {
    let (program, args) = command.split_first().ok_or(io::ErrorKind::NotFound)?;
    let mut child =
        Command::new(program).args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut input = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
    writeln!(input, "{}", json!(job))?;
    let output = child.wait_with_output()?;
    let was_interrupted = output.status.code() == Some(i32::from(Exit::Interrupted.code()));
    Ok((!was_interrupted).then(|| String::from_utf8_lossy(&output.stdout).into_owned()))
}
