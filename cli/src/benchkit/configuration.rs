//! A verifier's list of the servers that it may run, in the form that MCP clients use.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hallmark_battery::Certifier;
use hallmark_benchkit::{Bench, fence};
use hallmark_servers::benchkit::Benches;
use serde::Deserialize;

use crate::card::read_json;
use crate::exit::Failure;
use crate::own;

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
    upstream: Option<PathBuf>,
    battery: Option<String>,
}

/// `own_directory` is the verifier's, which it writes to while a server runs.
pub fn read(path: &Path, own_directory: &Path) -> Result<Benches, Failure> {
    let json = read_json(path, FILE_LIMIT)?;
    fence::judge(&json)?;
    let servers =
        Configuration::deserialize(json).map_err(|it| Failure::in_file(path, it))?.servers;
    let bench = |(name, server): (String, Server)| {
        let mut run =
            Certifier::new(server.command).args(server.args).hallmark(own::this_program()?);
        run = run.own_output(own_directory).hide(own_directory).hide(path);
        run = server.allow_hosts.into_iter().fold(run, Certifier::allow_host);
        run = server.sandbox.into_iter().fold(run, Certifier::sandbox);
        run = server.env.into_iter().fold(run, |run, (name, value)| run.env(name, value));
        run = server.allow_tools.into_iter().fold(run, Certifier::allow_tool);
        run = server.deny_tools.into_iter().fold(run, Certifier::deny_tool);
        if let Some(fixture) = server.fixture {
            // A client starts the verifier in a directory of its own choosing.
            run = run.fixture(path.with_file_name("").join(fixture));
        }
        if let Some(document) = server.upstream {
            run = run.upstream(path.with_file_name("").join(document));
        }
        if let Some(battery) = server.battery {
            let unknown = || Failure::in_file(path, format!("there is no battery `{battery}`"));
            run = run.battery(own::battery(&battery).ok_or_else(unknown)?);
        }
        Ok((name, Box::new(run) as Box<dyn Bench + Send>))
    };
    servers.into_iter().map(bench).collect()
}
