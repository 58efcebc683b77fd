//! `-v` and `--trace`: what a run is doing, and what it sends and receives.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use hallmark_battery::Certifier;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::{self, MakeWriter};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use crate::exit::Failure;
use crate::out_file::{is_same_file, is_stream, open_stream};

const FIRST_LINE: &str = "# Hallmark trace: `>` is sent, and `<` received\n";

#[derive(clap::Args)]
pub struct Log {
    /// Say on stderr what the run is doing; twice, also each session that it opens
    #[arg(short, long, action = clap::ArgAction::Count)]
    pub verbose: u8,
    /// Write each message to and from the server here, without the values that you gave it
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

impl Log {
    /// Begins to log, and keeps the trace out of the server's sight.
    pub fn start(&self, run: Certifier) -> Result<Certifier, Failure> {
        let unusable = |cause| Failure::usage(format!("--trace cannot be used: {cause}"));
        let file =
            self.trace.as_deref().map(|path| open(path, &run)).transpose().map_err(unusable)?;
        let level = if self.verbose > 1 { Level::DEBUG } else { Level::INFO };
        tracing_subscriber::registry()
            .with((self.verbose > 0).then(|| layer(io::stderr, level)))
            .with(file.map(|file| layer(Mutex::new(file), Level::TRACE)))
            .init();
        Ok(match self.trace.as_ref().filter(|path| !is_stream(path)) {
            Some(path) => run.own_output(path).hide(path),
            None => run,
        })
    }
}

/// Other crates' events are left out, since nothing redacts them.
fn layer<S>(
    writer: impl for<'w> MakeWriter<'w> + 'static,
    level: Level,
) -> impl tracing_subscriber::Layer<S>
where
    S: tracing::Subscriber + for<'s> LookupSpan<'s>,
{
    let lines = fmt::layer().with_writer(writer).with_timer(fmt::time::uptime());
    lines
        .with_level(false)
        .with_target(false)
        .with_filter(Targets::new().with_target("hallmark", level))
}

/// It replaces only an earlier trace. A new file is for its owner alone, since it has whole answers.
fn open(path: &Path, run: &Certifier) -> io::Result<File> {
    if is_stream(path) {
        return open_stream(path);
    }
    let mut start = Vec::new();
    if path.exists() {
        File::open(path)?.take(FIRST_LINE.len() as u64).read_to_end(&mut start)?;
    }
    let is_an_input = || run.inputs().iter().any(|(input, _)| is_same_file(input, path));
    if start != FIRST_LINE.as_bytes() && (!start.is_empty() || is_an_input()) {
        return Err(io::Error::other(format!("{} is no trace, and would be lost", path.display())));
    }
    let mut file =
        File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?;
    file.write_all(FIRST_LINE.as_bytes()).map(|()| file)
}
