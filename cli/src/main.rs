//! The `hallmark` command: arguments and wiring.

mod benchkit;
mod card;
mod certify;
mod definitions;
mod exit;
mod init;
mod interrupt;
mod keys;
mod log;
mod oauth;
mod out_file;
mod own;
mod progress;
mod proving;
mod receipt;
mod replay;
mod report;
mod scan;
mod serve;
mod settings;
mod site;
mod span;
mod spotcheck;
mod sweep;
mod target;
mod token;
mod verify;
mod when;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use hallmark_battery::report::{explain, reference};
use hallmark_core::text::printable;

use exit::{Exit, Failure, print};

const EXIT_CODES: &str = "To test a server: hallmark certify -- COMMAND THAT STARTS IT

Exit codes:
  0  certified, or verified
  1  failed, invalid, or something found
  2  wrong usage, bad configuration, or the server would not start
  3  incomplete, or unverifiable";

/// Tests MCP servers, and writes a signed scorecard that anyone can check
#[derive(Parser)]
#[command(name = "hallmark", version, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Test a server, on stdio or HTTP, and write its scorecard
    Certify(Box<certify::Args>),
    /// Draft hallmark.toml and a GitHub workflow for the server in this directory
    Init(init::Args),
    /// Test every server in your clients' files or in a registry, and compare them
    Sweep(Box<sweep::Args>),
    /// Try a scorecard's findings again, and say which are fixed
    Replay(Box<replay::Args>),
    /// See whether someone else's scorecard is true, by running a random sample of its checks
    Spotcheck(Box<spotcheck::Args>),
    /// As the maker of a scorecard, sign that you have seen the receipt of a spot-check
    Countersign(spotcheck::Countersign),
    /// Check offline that a signed file is unchanged: a scorecard, receipt, pack or export
    Verify(verify::Args),
    /// Print a scorecard as text, Markdown, HTML, JUnit, SARIF, an in-toto statement or a badge
    Report(report::Args),
    /// Compare two scorecards: new and fixed findings, and tools that changed
    Diff(report::Diff),
    /// Say what a rule or a check means, or list all rules
    Explain {
        /// A rule, such as stdout-noise, or a check, such as U9
        rule: Option<String>,
        /// Print the reference page of all checks and rules
        #[arg(long, conflicts_with = "rule")]
        markdown: bool,
    },
    /// Search files for secrets, hidden instructions and invisible characters
    Scan(scan::Args),
    /// Make or show a signing key; alone, show the default one
    Key {
        #[command(subcommand)]
        action: Option<keys::Action>,
    },
    /// Run one of Hallmark's own servers, on stdio or HTTP
    Serve {
        #[command(subcommand)]
        server: serve::Server,
    },
    /// Make, list and revoke the bearer tokens of `serve --http`
    Token {
        #[command(subcommand)]
        action: Box<token::Action>,
    },
    /// Print a shell's completions
    Completions {
        /// Which shell
        shell: clap_complete::Shell,
    },
    /// Keep agents and their sub-agents within their tools, paths and budget, on any MCP server
    Span {
        #[command(subcommand)]
        action: Box<span::Action>,
    },
    /// Export the log of your spot-checks, or fix a spot-check's sample in advance
    Benchkit {
        #[command(subcommand)]
        action: benchkit::Action,
    },
    /// Run firmware on an emulated or physical board, or let agents do so within limits
    Proving {
        #[command(subcommand)]
        action: Box<proving::Action>,
    },
}

fn completions(shell: clap_complete::Shell) -> Result<Exit, Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "hallmark", &mut script);
    print(&String::from_utf8_lossy(&script))
}

fn run(command: Command) -> Result<Exit, Failure> {
    match command {
        Command::Certify(args) => certify::run(*args),
        Command::Init(args) => init::run(args),
        Command::Sweep(args) => sweep::run(*args),
        Command::Replay(args) => replay::run(*args),
        Command::Spotcheck(args) => spotcheck::run(*args),
        Command::Countersign(args) => spotcheck::countersign(args),
        Command::Benchkit { action } => benchkit::run(action),
        Command::Verify(args) => verify::run(&args),
        Command::Report(args) => report::run(args),
        Command::Diff(args) => report::diff(&args),
        Command::Token { action } => token::run(*action),
        Command::Completions { shell } => completions(shell),
        Command::Explain { markdown: true, .. } => print(&reference()),
        Command::Explain { rule, .. } => print(&explain(rule.as_deref())?),
        Command::Scan(args) => scan::run(&args),
        Command::Key { action } => keys::run(action),
        Command::Serve { server } => serve::run(server),
        Command::Proving { action } => proving::run(*action),
        Command::Span { action } => span::run(*action),
    }
}

fn main() -> ExitCode {
    let exit = keys::refuse_pasted_keys().and_then(|()| run(Cli::parse().command)).unwrap_or_else(
        |failure| {
            let lines: Vec<String> = failure.message.lines().map(printable).collect();
            exit::tell(&format!("error: {}", lines.join("\n")));
            failure.exit
        },
    );
    ExitCode::from(exit.code())
}
