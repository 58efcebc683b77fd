//! How a command ends: its output, its error and its exit code.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::num::NonZeroU8;
use std::path::Path;

use hallmark_core::text::printable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success,
    Failed,
    Usage,
    Incomplete,
    Interrupted,
    /// The status of the firmware that `proving run` ran.
    Firmware(NonZeroU8),
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Self::Success => 0,
            Self::Failed => 1,
            Self::Usage => 2,
            Self::Incomplete => 3,
            // As a shell reports a command that Ctrl-C ended.
            Self::Interrupted => 130,
            Self::Firmware(status) => status.get(),
        }
    }
}

pub struct Failure {
    pub exit: Exit,
    pub message: String,
}

impl Failure {
    pub fn in_file(path: &Path, cause: impl Display) -> Self {
        Self::usage(format!("{}: {cause}", path.display()))
    }
    /// For a run of a server whose command line the user has just typed.
    pub fn with_next_step(error: hallmark_battery::Error) -> Self {
        const STEP: &str = "\nNext: check that the server is installed and built, and has its arguments; {scratch} is a directory for it. \
            It gets almost none of your environment, so give a variable with --env NAME=VALUE, or under [server.env] in hallmark.toml.";
        let would_not_start = matches!(error, hallmark_battery::Error::WouldNotStart { .. });
        let mut failure = Self::from(error);
        failure.message.extend(would_not_start.then_some(STEP));
        failure
    }
    pub fn usage(cause: impl Display) -> Self {
        Self { exit: Exit::Usage, message: printable(&cause.to_string()) }
    }
}

impl From<hallmark_evidence::Error> for Failure {
    fn from(error: hallmark_evidence::Error) -> Self {
        use hallmark_evidence::Error::{Store, Unusable};
        match error {
            Store(_) | Unusable { .. } => Self::usage(format!("STORE_UNAVAILABLE: {error}")),
            _ => Self::usage(error),
        }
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

impl From<hallmark_benchkit::Refusal> for Failure {
    fn from(refusal: hallmark_benchkit::Refusal) -> Self {
        use hallmark_benchkit::Code;
        let exit = match refusal.code {
            Code::SampleBeforeSeal | Code::FormatUnknown => Exit::Incomplete,
            Code::SealInvalid
            | Code::VendorNonceRefused
            | Code::RedrawRefused
            | Code::FailFormat
            | Code::FailSignatures => Exit::Failed,
            _ => Exit::Usage,
        };
        // A server's last words keep their lines; `main` makes each printable.
        Self { exit, message: refusal.to_string() }
    }
}

/// Writes a result. A reader that has seen enough, such as `head`, is no error.
pub fn print(text: &str) -> Result<Exit, Failure> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Failure::usage(format!(
            "stdout cannot be written: {error}; whatever the command has changed stays changed"
        ))),
        _ => Ok(Exit::Success),
    }
}

/// Lines that may quote files' contents.
pub fn say(lines: impl IntoIterator<Item = String>) -> Result<Exit, Failure> {
    print(&lines.into_iter().map(|line| printable(&line) + "\n").collect::<String>())
}

/// Writes a line on stderr. If that fails, there is nowhere left to say so.
pub fn tell(line: &str) {
    writeln!(io::stderr(), "{line}").ok();
}

/// Stdout for long output. It notes when the reader has seen enough, as `head` does.
#[derive(Default)]
struct Stream {
    is_unread: bool,
}

impl Stream {
    fn note(&mut self, error: &io::Error) {
        self.is_unread = error.kind() == ErrorKind::BrokenPipe;
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        io::stdout().write(bytes).inspect_err(|error| self.note(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush().inspect_err(|error| self.note(error))
    }
}

pub fn stream(write: impl FnOnce(&mut dyn Write) -> Result<(), Failure>) -> Result<Exit, Failure> {
    let mut out = BufWriter::with_capacity(1 << 16, Stream::default());
    match write(&mut out).and_then(|()| out.flush().map_err(Failure::usage)) {
        Err(failure) if !out.get_ref().is_unread => Err(failure),
        _ => Ok(Exit::Success),
    }
}
