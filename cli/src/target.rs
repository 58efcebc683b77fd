//! The server that a command is to run, its surroundings, and which of its tools may be called.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hallmark_battery::Certifier;
use hallmark_evidence::parse_document;
use serde_json::Value;

use crate::exit::{Failure, tell};
use crate::log::Log;
use crate::oauth::OAuth;
use crate::own;
use crate::settings::{self, Server, Settings, client, project};

#[derive(clap::Args)]
pub struct Target {
    /// One of Hallmark's own servers: span, benchkit, proving or fixture. With a command, the
    /// product whose contract that server is held to
    #[arg(value_name = "NAME")]
    own: Option<String>,
    /// The command that starts the server
    #[arg(last = true)]
    command: Vec<OsString>,

    /// Read these settings [default: hallmark.toml, if there is one; none in a spot-check]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Do not read hallmark.toml
    #[arg(long, conflicts_with = "config")]
    no_config: bool,
    /// Checks to run at once [default: one for each core, up to 4]
    #[arg(long, value_name = "N")]
    jobs: Option<usize>,
    #[command(flatten)]
    pub log: Log,

    /// Insist on the full sandbox [default: the best that this machine can make]
    #[arg(long, help_heading = "Sandbox")]
    sandbox: bool,
    /// Run the server with all your rights, and call only read-only and allowed tools
    #[arg(long, help_heading = "Sandbox", conflicts_with_all = ["sandbox", "allow_host", "allow_path", "limit", "upstream"])]
    no_sandbox: bool,
    /// Let the server reach this real host; then only read-only and allowed tools are called
    #[arg(long, value_name = "HOST[:PORT]", help_heading = "Sandbox")]
    allow_host: Vec<String>,
    /// Answer the server's web requests from this OpenAPI 3 document or HAR recording
    #[arg(long, value_name = "FILE", help_heading = "Sandbox")]
    upstream: Option<PathBuf>,
    /// Let the server see this file or directory too; its writes there are thrown away
    #[arg(long, value_name = "PATH", help_heading = "Sandbox")]
    allow_path: Vec<PathBuf>,
    /// Change a limit [default: memory=6144 or half the machine's, disk=1024, both in MiB, and processes=1024]
    #[arg(long, value_name = "NAME=N", help_heading = "Sandbox", value_parser = limit)]
    limit: Vec<(String, u64)>,

    /// Call these tools even where that can have real effects, as with --allow-host or --url
    #[arg(long, value_name = "GLOB", help_heading = "Tools")]
    allow_tool: Vec<String>,
    /// Never call matching tools
    #[arg(long, value_name = "GLOB", help_heading = "Tools")]
    deny_tool: Vec<String>,
    /// Arguments with which a tool succeeds, in case Hallmark finds none by itself
    #[arg(long, value_name = "TOOL=JSON", help_heading = "Tools", value_parser = example)]
    example: Vec<(String, Value)>,

    /// The server's HTTP endpoint; with a command, Hallmark starts the server and waits for the port
    #[arg(long, help_heading = "HTTP")]
    url: Option<String>,
    /// Send the token in this variable as `Authorization: Bearer`
    #[arg(long, value_name = "VARIABLE", help_heading = "HTTP")]
    bearer: Option<String>,
    /// Send a header whose value is in this variable
    #[arg(long, value_name = "NAME=VARIABLE", help_heading = "HTTP")]
    header: Vec<String>,
    /// Send at most this many requests a second
    #[arg(long, value_name = "N", help_heading = "HTTP")]
    rate: Option<f64>,
    #[command(flatten)]
    oauth: OAuth,

    /// Take the server from the file of an MCP client
    #[arg(long, value_name = "FILE", help_heading = "Server", conflicts_with_all = ["command", "url"])]
    client_config: Option<PathBuf>,
    /// Which of that file's servers
    #[arg(long, value_name = "NAME", help_heading = "Server", requires = "client_config")]
    server: Option<String>,
    /// Give the server an environment variable; without a value, it gets yours
    #[arg(long, value_name = "NAME[=VALUE]", help_heading = "Server")]
    env: Vec<String>,
    /// Fill the directory {scratch} with a copy of DIR
    #[arg(long, value_name = "DIR", help_heading = "Server")]
    fixture: Option<PathBuf>,
    /// How long a call may take; a freeze is confirmed at three times this [default: 10]
    #[arg(long, value_name = "SECONDS", help_heading = "Server", value_parser = seconds)]
    timeout: Option<Duration>,
    /// How long a start may take [default: 120]
    #[arg(long, value_name = "SECONDS", help_heading = "Server", value_parser = seconds)]
    start_timeout: Option<Duration>,
    /// With `fixture`, Hallmark's demonstration server: make it break the rule of this name
    #[arg(long, value_name = "NAME", help_heading = "Server", requires = "own", conflicts_with = "command", hide_possible_values = true, value_parser = crate::serve::defect_names())]
    defect: Option<String>,
}

/// From the values of `--bearer` and `--header`. No error quotes a flag's value, which may be the secret itself.
pub fn headers(bearer: Option<&str>, others: &[String]) -> Result<Vec<(String, String)>, Failure> {
    let header = |given: &String| {
        let pair = given.split_once('=').filter(|(name, _)| !name.contains([':', ' ']));
        let (name, variable) = pair.ok_or("expected NAME=VARIABLE, such as X-Api-Key=API_KEY; the value itself would show in the list of processes")?;
        settings::header(name, variable)
    };
    let bearer = bearer
        .into_iter()
        .map(|name| settings::bearer(name).map_err(|cause| format!("--bearer: {cause}")));
    let others =
        others.iter().map(|given| header(given).map_err(|cause| format!("--header: {cause}")));
    bearer.chain(others).collect::<Result<_, _>>().map_err(Failure::usage)
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("expected a number of seconds, such as 10 or 0.5")
}

fn limit(text: &str) -> Result<(String, u64), &'static str> {
    let pair =
        text.split_once('=').and_then(|(name, most)| Some((name.to_owned(), most.parse().ok()?)));
    pair.ok_or("expected NAME=N, such as memory=8192")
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

/// Applies `set` for each value that was given.
pub fn each<T>(
    certifier: Certifier,
    values: impl IntoIterator<Item = T>,
    set: fn(Certifier, T) -> Certifier,
) -> Certifier {
    values.into_iter().fold(certifier, set)
}

/// A flag may repeat what the file says.
fn joined<T: Clone + PartialEq>(file: &[T], flags: &[T]) -> Vec<T> {
    file.iter().chain(flags.iter().filter(|flag| !file.contains(flag))).cloned().collect()
}

/// Of two with one name, the later stands.
fn latest(pairs: Vec<(String, String)>, is_same: fn(&str, &str) -> bool) -> Vec<(String, String)> {
    let mut kept: Vec<(String, String)> = Vec::new();
    for (name, value) in pairs {
        kept.retain(|(earlier, _)| !is_same(earlier, &name));
        kept.push((name, value));
    }
    kept
}

pub fn with_surroundings(
    run: Certifier,
    env: Vec<(String, String)>,
    headers: Vec<(String, String)>,
) -> Certifier {
    let run = each(run, latest(env, str::eq), |run, (name, value)| run.env(name, value));
    each(run, latest(headers, str::eq_ignore_ascii_case), |run, (name, value)| {
        run.header(name, value)
    })
}

impl Target {
    pub fn is_our_own(&self) -> bool {
        self.own.is_some() && !self.names_a_server()
    }

    pub fn gives_variables(&self) -> bool {
        !self.env.is_empty()
    }

    fn names_a_server(&self) -> bool {
        !self.command.is_empty() || self.url.is_some() || self.client_config.is_some()
    }

    /// Where an optional word comes before the server's name, the parser gives it a lone name.
    pub fn take_name_from(&mut self, word: &mut Option<String>) {
        if self.own.is_none() {
            self.own = word.take_if(|word| word == "fixture" || own::battery(word).is_some());
        }
    }

    /// What its files say. If `is_at_home`, the directory is the user's own project, whose
    /// `hallmark.toml` is read unasked.
    pub fn settings(&self, is_at_home: bool) -> Result<Settings, Failure> {
        let usual = Path::new(project::NAME);
        let found = (is_at_home && !self.no_config && self.own.is_none() && usual.exists())
            .then_some(usual);
        let chosen = match &self.client_config {
            Some(path) => client::read(path, self.server.as_deref())?,
            None => {
                Server { command: self.command.clone(), url: self.url.clone(), ..Server::default() }
            }
        };
        let is_chosen = self.names_a_server() || self.own.is_some();
        let read = |path| project::read(path, is_chosen.then_some(&chosen));
        let mut settings =
            self.config.as_deref().or(found).map(read).transpose()?.unwrap_or_default();
        // A file that names no server says nothing of which one its permissions were written for.
        let is_unsure = is_chosen && !settings.names_a_server && self.config.is_none();
        let is_withdrawn =
            (settings.is_for_another_server || is_unsure) && settings.withdraw_permissions();
        if is_withdrawn && is_unsure {
            tell(&format!(
                "note: {0} names no server, so what it allows does not hold for this one; `--config {0}` says that it does",
                project::NAME
            ));
        } else if settings.is_for_another_server {
            tell(
                "note: the settings are for another server, so [server] and what they allow do not hold",
            );
        } else if self.config.is_none() && found.is_some() && self.names_a_server() {
            tell(&format!("note: {} is read too; --no-config leaves it out", project::NAME));
        }
        if self.names_a_server() {
            let (server, Server { command, url, directory, headers, env, files, .. }) =
                (&mut settings.server, chosen);
            (server.command, server.url, server.directory, server.files) =
                (command, url, directory, files);
            server.headers.splice(..0, headers);
            server.env.splice(..0, env);
        }
        Ok(settings)
    }

    /// `verb` is the command line up to the server, for a hint.
    pub fn certifier(&self, verb: &str, file: &Settings) -> Result<Certifier, Failure> {
        let server = &file.server;
        let mut run = own::certifier(verb, self.own.as_deref(), self.defect.as_deref(), server)?;
        let (env, headers) = (
            [server.env.clone(), self.env()?].concat(),
            [server.headers.clone(), self::headers(self.bearer.as_deref(), &self.header)?].concat(),
        );
        if file.file.is_some()
            || self.client_config.is_some()
            || !headers.is_empty()
            || !self.oauth.words().is_empty()
        {
            run = run.replay_args(self.words());
        }
        run = self.oauth.sign_in(with_surroundings(run, env, headers), server)?;
        run = each(run, &server.directory, Certifier::directory);
        run = each(run, &server.protocol, Certifier::protocol);
        run = each(run, self.rate.or(server.rate), Certifier::rate);
        run = each(run, self.fixture.as_ref().or(server.fixture.as_ref()), Certifier::fixture);
        run = each(run, self.upstream.as_ref().or(server.upstream.as_ref()), Certifier::upstream);
        run = each(run, self.jobs.or(file.jobs), Certifier::jobs);
        run = each(run, joined(&file.allow_tools, &self.allow_tool), Certifier::allow_tool);
        run = each(run, joined(&file.deny_tools, &self.deny_tool), Certifier::deny_tool);
        run = each(run, joined(&file.examples, &self.example), |run, (tool, arguments)| {
            run.example(tool, arguments)
        });
        let add =
            if file.are_checks_borrowed { Certifier::check_if_allowed } else { Certifier::check };
        run = each(run, file.checks.clone(), add);
        run = each(run, joined(&file.allow_hosts, &self.allow_host), Certifier::allow_host);
        run = each(run, joined(&file.allow_paths, &self.allow_path), Certifier::allow_path);
        run =
            each(run, joined(&file.limits, &self.limit), |run, (name, most)| run.limit(name, most));
        // A client's file has the keys of its other servers too.
        run = each(run, &self.client_config, Certifier::hide);
        run = each(run, self.timeout.or(file.timeout), Certifier::timeout);
        run = each(run, self.start_timeout.or(file.start_timeout), Certifier::start_timeout);
        let chosen = (self.sandbox || self.no_sandbox).then_some(self.sandbox);
        self.log.start(each(run, chosen.or(file.sandbox), Certifier::sandbox))
    }

    fn env(&self) -> Result<Vec<(String, String)>, Failure> {
        const WHY: &str = "the commands that Hallmark prints leave secret values out.";
        let pair = |variable: &String| match variable.split_once('=') {
            Some((name, value)) => Ok((name.to_owned(), value.to_owned())),
            None => {
                std::env::var(variable).map(|value| (variable.clone(), value)).map_err(|cause| {
                    let step = format!("Set it, or write --env {variable}=VALUE; {WHY}");
                    Failure::usage(format!("--env {variable}: {cause}. {step}"))
                })
            }
        };
        self.env.iter().map(pair).collect()
    }

    /// The flags that name the server and its surroundings, as they were given.
    fn words(&self) -> Vec<String> {
        let path = |path: &Option<PathBuf>| {
            Vec::from_iter(path.iter().map(|path| path.to_string_lossy().into_owned()))
        };
        let flags = [
            ("--config", path(&self.config)),
            ("--client-config", path(&self.client_config)),
            ("--server", Vec::from_iter(self.server.clone())),
            ("--env", self.env.clone()),
            (
                "--example",
                self.example
                    .iter()
                    .map(|(tool, arguments)| format!("{tool}={arguments}"))
                    .collect(),
            ),
            ("--fixture", path(&self.fixture)),
            ("--upstream", path(&self.upstream)),
            ("--url", Vec::from_iter(self.url.clone())),
            ("--bearer", Vec::from_iter(self.bearer.clone())),
            ("--header", self.header.clone()),
        ];
        let flags = flags.into_iter().flat_map(|(flag, values)| {
            values.into_iter().flat_map(move |value| [flag.to_owned(), value])
        });
        let marks = [
            (self.no_config, "--no-config"),
            (self.own.as_deref() == Some("fixture"), "fixture"),
            (!self.command.is_empty(), "--"),
        ];
        let defect = self.defect.iter().flat_map(|defect| ["--defect".to_owned(), defect.clone()]);
        let marks =
            marks.into_iter().filter(|(is_due, _)| *is_due).map(|(_, word)| word.to_owned());
        flags
            .chain(self.oauth.words())
            .chain(defect)
            .chain(marks)
            .chain(self.command.iter().map(|word| word.to_string_lossy().into_owned()))
            .collect()
    }
}
