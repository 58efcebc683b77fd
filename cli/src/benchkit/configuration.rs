//! A verifier's list of the servers that it may run, in the form that MCP clients use.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hallmark_battery::Certifier;
use hallmark_benchkit::{Bench, fence};
use hallmark_evidence::{parse_document, read_file};
use hallmark_servers::benchkit::Benches;
use serde::Deserialize;

use crate::exit::Failure;
use crate::own;
use crate::target::each;

const FILE_LIMIT: u64 = 1 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Configuration {
    #[serde(alias = "mcpServers")]
    servers: BTreeMap<String, Server>,
    /// The fence has seen to it that this is `test`.
    #[serde(rename = "value_class")]
    _value_class: Option<String>,
}

/// A misspelt `deny_tools` must not be passed over, so no member is.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Server {
    command: String,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(default)]
    allow_tools: Vec<String>,
    #[serde(default)]
    deny_tools: Vec<String>,
    #[serde(default)]
    allow_hosts: Vec<String>,
    sandbox: Option<bool>,
    fixture: Option<PathBuf>,
    battery: Option<String>,
}

/// `own_directory` is the verifier's, which it writes to while a server runs.
pub fn read(path: &Path, own_directory: &Path) -> Result<Benches, Failure> {
    let unusable =
        |cause: &dyn std::fmt::Display| Failure::usage(format!("{}: {cause}", path.display()));
    let json = parse_document(&read_file(path, FILE_LIMIT)?).map_err(|cause| unusable(&cause))?;
    fence::judge(&json)?;
    let servers = Configuration::deserialize(json).map_err(|cause| unusable(&cause))?.servers;
    let bench = |(name, server): (String, Server)| {
        let battery = server
            .battery
            .map(|battery| {
                own::battery(&battery)
                    .ok_or_else(|| unusable(&format!("there is no battery `{battery}`")))
            })
            .transpose()?;
        let mut run = Certifier::new(server.command)
            .args(server.args)
            .hallmark(own::this_program()?)
            .own_output(own_directory)
            .hide(own_directory)
            .hide(path);
        run = each(run, server.allow_hosts, Certifier::allow_host);
        run = each(run, server.sandbox, Certifier::sandbox);
        run = each(run, server.env, |run, (name, value)| run.env(name, value));
        run = each(run, server.allow_tools, Certifier::allow_tool);
        run = each(run, server.deny_tools, Certifier::deny_tool);
        // A client starts the verifier in a directory of its own choosing.
        run = each(
            run,
            server.fixture.map(|fixture| path.with_file_name("").join(fixture)),
            Certifier::fixture,
        );
        Ok((name, Box::new(each(run, battery, Certifier::battery)) as Box<dyn Bench + Send>))
    };
    servers.into_iter().map(bench).collect()
}
