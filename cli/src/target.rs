//! The server that a command is to run, its surroundings, and which of its tools may be called.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use hallmark_battery::{Battery, Certifier};
use hallmark_evidence::parse_document;
use serde_json::Value;

use crate::exit::Failure;

#[derive(clap::Args)]
pub struct Target {
    /// One of Hallmark's own servers: span, benchkit, proving or fixture. With a command, the
    /// product whose contract that server is held to
    #[arg(value_name = "NAME")]
    own: Option<String>,
    /// The command that starts the server
    #[arg(last = true)]
    command: Vec<OsString>,

    /// Checks to run at once [default: one for each core, up to 4]
    #[arg(long, value_name = "N")]
    jobs: Option<usize>,

    /// Let the server write only to scratch and connect to nothing, and test every tool (Linux)
    #[arg(long, help_heading = "Tools")]
    sandbox: bool,
    /// Test matching tools in full, even if they may change things
    #[arg(long, value_name = "GLOB", help_heading = "Tools")]
    allow_tool: Vec<String>,
    /// Never call matching tools
    #[arg(long, value_name = "GLOB", help_heading = "Tools")]
    deny_tool: Vec<String>,
    /// Arguments with which a tool succeeds
    #[arg(long, value_name = "TOOL=JSON", help_heading = "Tools", value_parser = example)]
    example: Vec<(String, Value)>,

    /// Give the server a variable; without a value, pass ours on
    #[arg(long, value_name = "NAME[=VALUE]", help_heading = "Server")]
    env: Vec<String>,
    /// Fill each scratch directory with a copy of DIR
    #[arg(long, value_name = "DIR", help_heading = "Server")]
    fixture: Option<PathBuf>,
    /// How long a call may take; a freeze is confirmed at three times this [default: 10]
    #[arg(long, value_name = "SECONDS", help_heading = "Server", value_parser = seconds)]
    timeout: Option<Duration>,
    /// How long a start may take [default: 120]
    #[arg(long, value_name = "SECONDS", help_heading = "Server", value_parser = seconds)]
    start_timeout: Option<Duration>,
    /// With `fixture`: plant the defect that breaks the rule of this name
    #[arg(long, value_name = "NAME", help_heading = "Server", conflicts_with = "command", hide_possible_values = true, value_parser = crate::serve::defect_names())]
    defect: Option<String>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("expected a number of seconds, such as 10 or 0.5")
}

fn example(text: &str) -> Result<(String, Value), String> {
    let (tool, json) =
        text.split_once('=').ok_or(r#"expected TOOL=JSON, such as 'search={"query":"a"}'"#)?;
    let arguments = parse_document(json.as_bytes()).map_err(|cause| cause.to_string())?;
    if arguments.is_object() {
        Ok((tool.to_owned(), arguments))
    } else {
        Err("the arguments must be a JSON object".into())
    }
}

pub fn this_program() -> Result<PathBuf, Failure> {
    std::env::current_exe()
        .map_err(|cause| Failure::usage(format!("this program cannot find itself: {cause}")))
}

pub fn battery(name: &str) -> Option<Battery> {
    [Battery::Span, Battery::Benchkit, Battery::Proving]
        .into_iter()
        .find(|battery| battery.name() == name)
}

/// Applies `set` for each value that was given.
pub fn each<T>(
    certifier: Certifier,
    values: impl IntoIterator<Item = T>,
    set: fn(Certifier, T) -> Certifier,
) -> Certifier {
    values.into_iter().fold(certifier, set)
}

impl Target {
    pub fn is_our_own(&self) -> bool {
        self.command.is_empty()
    }

    /// Where an optional word comes before the server's name, the parser gives it a lone name.
    pub fn take_name_from(&mut self, word: &mut Option<String>) {
        if self.own.is_none() {
            self.own = word.take_if(|word| word == "fixture" || battery(word).is_some());
        }
    }

    /// `verb` is the command line up to the server, for a hint.
    pub fn certifier(&self, verb: &str) -> Result<Certifier, Failure> {
        let mut run = self.server(verb)?.sandbox(self.sandbox);
        for variable in &self.env {
            run = match variable.split_once('=') {
                Some((name, value)) => run.env(name, value),
                None => run.env(
                    variable,
                    std::env::var(variable)
                        .map_err(|cause| Failure::usage(format!("--env {variable}: {cause}")))?,
                ),
            };
        }
        run = each(run, self.jobs, Certifier::jobs);
        run = each(run, &self.allow_tool, Certifier::allow_tool);
        run = each(run, &self.deny_tool, Certifier::deny_tool);
        run =
            each(run, self.example.clone(), |run, (tool, arguments)| run.example(tool, arguments));
        run = each(run, &self.fixture, Certifier::fixture);
        run = each(run, self.timeout, Certifier::timeout);
        Ok(each(run, self.start_timeout, Certifier::start_timeout))
    }

    fn server(&self, verb: &str) -> Result<Certifier, Failure> {
        let own = |name: &str| {
            this_program().map(|program| Certifier::new(program).args(["serve", name]))
        };
        let given =
            self.command.split_first().map(|(program, rest)| Certifier::new(program).args(rest));
        match (self.own.as_deref(), given) {
            (None, Some(given)) => Ok(given),
            (None, None) => Err(Failure::usage(format!(
                "name a server: `hallmark {verb} -- COMMAND…`, or one of Hallmark's own: `hallmark {verb} span`"
            ))),
            (Some("fixture"), None) => Ok(own("fixture")?
                .args(self.defect.iter().flat_map(|defect| ["--defect", defect]))
                .allow_tool(if self.defect.is_some() {
                    "{remember,add_mark}"
                } else {
                    "remember"
                })),
            (Some("fixture"), Some(_)) => {
                Err(Failure::usage("give `fixture` or a command, not both"))
            }
            (Some(word), given) => match battery(word) {
                Some(_) if self.defect.is_some() => {
                    Err(Failure::usage("--defect is for `fixture` only"))
                }
                Some(battery) => Ok(given
                    .map_or_else(|| own(word), Ok)?
                    .battery(battery)
                    .hallmark(this_program()?)),
                None => Err(Failure::usage(format!(
                    "`{word}` is none of Hallmark's own servers; put `--` before a command: hallmark {verb} -- {word} …"
                ))),
            },
        }
    }
}
