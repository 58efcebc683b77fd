//! `hallmark report` and `hallmark diff`.

use std::fs::File;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use hallmark_battery::Changes;
use hallmark_battery::report::Report;
use hallmark_benchkit::{CardError, Scorecard};
use hallmark_evidence::{Digest, PrivateKey};

use crate::exit::{Exit, Failure, print};
use crate::{card, definitions, keys};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    /// For a terminal
    Text,
    /// For a job's summary
    Markdown,
    /// One page that needs nothing else
    Html,
    /// JUnit XML
    Junit,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// A test-result statement in a signed DSSE envelope
    InToto,
    /// An SVG with the verdict and the tool count
    Badge,
}

#[derive(clap::Args)]
pub struct Args {
    /// The scorecard
    card: PathBuf,
    /// How to print it
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Mark each finding as new, or as known from this card
    #[arg(long, value_name = "CARD")]
    baseline: Option<PathBuf>,
    /// For in-toto: the key that sealed the card [default: key.pem in HALLMARK_HOME]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    #[command(flatten)]
    about: About,
}

/// The files that a report is to be about.
#[derive(clap::Args)]
pub struct About {
    /// For in-toto: an artifact that was tested [default: the server's tool list]
    #[arg(long, value_name = "FILE", help_heading = "Reports")]
    subject: Vec<PathBuf>,
    /// For SARIF: one file on which to show all findings [default: the line that defines each tool]
    #[arg(long, value_name = "FILE", help_heading = "Reports")]
    location: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Diff {
    /// The earlier scorecard
    old: PathBuf,
    /// The later one
    new: PathBuf,
}

/// `FORMAT=FILE`.
pub fn wanted(text: &str) -> Result<(Format, PathBuf), &'static str> {
    let pair = text.split_once('=').filter(|(_, file)| !file.is_empty());
    pair.and_then(|(format, file)| Some((Format::from_str(format, true).ok()?, file.into())))
        .ok_or("expected FORMAT=FILE, with text, markdown, html, junit, sarif, in-toto or badge")
}

/// What some formats need beside the card.
pub struct Renderer {
    artifacts: Vec<(String, Digest)>,
    location: Option<PathBuf>,
    key: Option<PathBuf>,
}

impl About {
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.subject.iter().chain(&self.location)
    }

    pub fn renderer(self, key: Option<PathBuf>) -> Result<Renderer, Failure> {
        let mut artifacts = Vec::new();
        for path in &self.subject {
            let unreadable =
                |cause| Failure::usage(format!("--subject {}: {cause}", path.display()));
            let digest = File::open(path).and_then(Digest::of_reader).map_err(unreadable)?;
            artifacts.push((path.file_name().unwrap_or_default().display().to_string(), digest));
        }
        Ok(Renderer { artifacts, location: self.location, key })
    }
}

impl Renderer {
    pub fn render(
        &self,
        report: &Report,
        format: Format,
        usual_location: &Path,
        colour: bool,
    ) -> Result<String, Failure> {
        Ok(match format {
            Format::Text => report.text(colour),
            Format::Markdown => report.markdown(),
            Format::Html => report.html(),
            Format::Badge => report.badge(),
            Format::Junit => report.junit()?,
            Format::Sarif => match &self.location {
                Some(file) => report.sarif(&file.to_string_lossy()),
                None => {
                    let file = definitions::from_the_root(usual_location);
                    report.sarif_at(&file.to_string_lossy(), &definitions::find(".".as_ref()))
                }
            },
            Format::InToto => {
                let key = PrivateKey::load(&self.key.clone().map_or_else(keys::default_key, Ok)?)?;
                report.in_toto(&key, &self.artifacts)?
            }
        })
    }
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    let (card, baseline) =
        (card::read(&args.card)?, args.baseline.as_deref().map(intact).transpose()?);
    let (report, renderer) =
        (Report::new(&card, baseline.as_ref()), args.about.renderer(args.key)?);
    print(&renderer.render(&report, args.format, &args.card, console::colors_enabled())?)?;
    let is_unedited = matches!(card.verify(), Ok(_) | Err(CardError::Unsealed));
    Ok(if is_unedited { Exit::Success } else { Exit::Failed })
}

/// A card that others are held against. One that was edited could make anything look known.
pub fn intact(path: &Path) -> Result<Scorecard, Failure> {
    let card = card::read(path).map_err(|failure| Failure { exit: Exit::Usage, ..failure })?;
    let Err(cause) = card.verify() else { return Ok(card) };
    Err(Failure::in_file(path, format!("only a card with an intact seal is compared: {cause}")))
}

/// Known findings and known gaps do not count.
pub fn exit_for(changes: &Changes) -> Exit {
    match (changes.has_new_errors() || changes.has_new_hosts(), changes.has_new_gaps()) {
        (true, _) => Exit::Failed,
        (false, true) => Exit::Incomplete,
        (false, false) => Exit::Success,
    }
}

pub fn diff(Diff { old, new }: &Diff) -> Result<Exit, Failure> {
    let (old, new) = (intact(old)?, intact(new)?);
    let changes = Changes::between(&old, &new);
    print(&changes.summary(console::colors_enabled()))?;
    Ok(if changes.is_breaking() { Exit::Failed } else { exit_for(&changes) })
}
