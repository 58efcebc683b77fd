//! How a command ends: its output, its error and its exit code.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use hallmark_battery::report::printable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    Failed = 1,
    Usage = 2,
    Incomplete = 3,
    /// As a shell reports a command that Ctrl-C ended.
    Interrupted = 130,
}

pub struct Failure {
    pub exit: Exit,
    pub message: String,
}

impl Failure {
    pub fn usage(cause: impl Display) -> Self {
        Self { exit: Exit::Usage, message: printable(&cause.to_string()) }
    }
}

impl From<hallmark_evidence::Error> for Failure {
    fn from(error: hallmark_evidence::Error) -> Self {
        Self::usage(error)
    }
}

impl From<hallmark_battery::Error> for Failure {
    fn from(error: hallmark_battery::Error) -> Self {
        match error {
            hallmark_battery::Error::Cancelled => {
                Self { exit: Exit::Interrupted, message: "interrupted; no card was written".into() }
            }
            _ => Self { exit: Exit::Usage, message: error.to_string() },
        }
    }
}

/// Writes a result. A reader that has seen enough, such as `head`, is no error.
pub fn print(text: &str) -> Result<Exit, Failure> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::usage(format!("stdout cannot be written: {error}")))
        }
        _ => Ok(Exit::Success),
    }
}

/// Writes a line on stderr. If that fails, there is nowhere left to say so.
pub fn tell(line: &str) {
    writeln!(io::stderr(), "{line}").ok();
}
