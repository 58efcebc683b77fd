//! `hallmark init`.

mod manifests;

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use hallmark_core::text::quoted;
use serde_json::json;

use crate::definitions::repository_of;
use crate::exit::{Exit, Failure, say};
use crate::settings::project::NAME;
use manifests::Draft;

const WORKFLOW: &str = ".github/workflows/hallmark.yml";

/// A release knows the repository that it was built from.
const OWN_ACTION: Option<&str> = option_env!("HALLMARK_ACTION");
const UNKNOWN_ACTION: &str = "OWNER/hallmark@main";

#[derive(clap::Args)]
#[command(after_help = "It replaces no file.

Examples:
  hallmark init
  hallmark init --env 'DB={scratch}/test.db' -- python server.py")]
pub struct Args {
    /// A package.json, pyproject.toml, Cargo.toml or server.json [default: the first of them here]
    #[arg(value_name = "FILE")]
    manifest: Option<PathBuf>,
    /// The GitHub repository and version of Hallmark that the workflow uses
    #[arg(long, value_name = "OWNER/REPOSITORY@REF", value_parser = action)]
    action: Option<String>,
    /// A variable for the server, as for `certify`; a value is written into hallmark.toml
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// The command that starts the server [default: worked out from FILE]
    #[arg(last = true)]
    command: Vec<String>,
}

fn action(text: &str) -> Result<String, &'static str> {
    let is_one = hallmark_core::regex!(r"^[\w.-]+/[\w./-]+@[\w./-]+$").is_match(text);
    is_one.then(|| text.to_owned()).ok_or("expected OWNER/REPOSITORY@REF")
}

/// A string of JSON is one of TOML and of YAML too.
fn string(text: &str) -> String {
    json!(text).to_string()
}

fn settings(Draft { command, url, env, .. }: &Draft, passed: &[String]) -> String {
    let mut lines = vec![
        "# Settings for `hallmark certify`. {scratch} stands for a fresh directory.".to_owned(),
    ];
    lines.push("[server]".into());
    let words: Vec<String> = command.iter().map(|word| string(word)).collect();
    lines.extend((!words.is_empty()).then(|| format!("command = [{}]", words.join(", "))));
    lines.extend(url.iter().map(|url| format!("url = {}", string(url))));
    lines.extend((!passed.is_empty()).then(|| format!("pass_env = {}", json!(passed))));
    lines.push("\n[server.env]".into());
    lines.push(
        "# The server's variables, as with --env. For a web API, a made-up key will do.".into(),
    );
    lines.extend(env.iter().map(|(name, value)| format!("{} = {}", string(name), string(value))));
    lines.extend(env.is_empty().then(|| "# API_KEY = \"made-up-Kx83jdQ1pZ70\"".to_owned()));
    lines.push("\n[run]".into());
    lines.push("# To fail only on new errors, run `hallmark certify --out hallmark-baseline.json`, and turn this on.".into());
    lines.push("# baseline = \"hallmark-baseline.json\"\n".into());
    lines.join("\n")
}

fn workflow(draft: &Draft, directory: &str, action: &str) -> String {
    let steps: String = draft.set_up.iter().map(|step| format!("      - {step}\n")).collect();
    let steps =
        if steps.is_empty() { "      # Install and build the server here.\n" } else { &steps };
    (include_str!("workflow.yml").replace("{STEPS}\n", steps).replace("{ACTION}", action))
        .replace("{DIRECTORY}", &string(directory))
}

/// Returns whether it is new.
fn write_new(path: &Path, text: &str) -> Result<bool, Failure> {
    let made =
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create_new(path));
    match made.and_then(|mut file| file.write_all(text.as_bytes())) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists && path.is_file() => Ok(false),
        written => written.map(|()| true).map_err(|cause| Failure::in_file(path, cause)),
    }
}

pub fn run(Args { manifest, action, env, command }: Args) -> Result<Exit, Failure> {
    let given = manifest.as_deref().and_then(Path::parent).filter(|parent| *parent != "");
    let (directory, here) =
        (given.unwrap_or(Path::new("")), std::env::current_dir().map_err(Failure::usage)?);
    let (mut draft, mut passed) =
        (manifests::draft(directory, manifest.as_deref(), command)?, Vec::new());
    for variable in env {
        let pair = variable.split_once('=');
        draft.env.retain(|(name, _)| name != pair.map_or(&*variable, |(name, _)| name));
        match pair {
            Some((name, value)) => draft.env.push((name.into(), value.into())),
            None => passed.push(variable),
        }
    }
    let real =
        here.join(directory).canonicalize().map_err(|cause| Failure::in_file(directory, cause))?;
    let root = repository_of(&real).unwrap_or(&real);
    let inside = real.strip_prefix(root).ok().and_then(Path::to_str).filter(|it| !it.is_empty());
    let (action, workflow_file) = (action.as_deref().or(OWN_ACTION), root.join(WORKFLOW));
    let workflow_file = workflow_file.strip_prefix(&here).unwrap_or(&workflow_file);

    let started = draft.command.iter().map(|word| quoted(word)).chain(draft.url.clone());
    let mut lines = vec![format!("The server is: {}", Vec::from_iter(started).join(" "))];
    let mut write = |path: &Path, text: &str| {
        let is_new = write_new(path, text)?;
        let how = if is_new { "is written" } else { "is there already, and is left as it is" };
        lines.push(format!("{} {how}.", path.display()));
        Ok::<bool, Failure>(is_new)
    };
    write(&directory.join(NAME), &settings(&draft, &passed))?;
    let text = workflow(&draft, inside.unwrap_or("."), action.unwrap_or(UNKNOWN_ACTION));
    if write(workflow_file, &text)? && action.is_none() {
        lines.push(format!("In the workflow, replace {UNKNOWN_ACTION} with the GitHub repository that you got Hallmark from."));
    }
    lines.extend(passed.iter().map(|name| format!("Set {name} under `env:` in the workflow too.")));
    let first = draft.build.map(|command| format!("`{command}`, and then ")).unwrap_or_default();
    let place = given.map(|directory| format!(" in {}", directory.display())).unwrap_or_default();
    lines.push(format!("Next: read both files, and put any other option that the server needs into {NAME}. Then run {first}`hallmark certify`{place}."));
    say(lines)
}
