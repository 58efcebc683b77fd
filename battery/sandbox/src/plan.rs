//! What a sandbox is told, and what it reports.

use std::ffi::OsString;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::View;

/// The means by which a program is confined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Isolation {
    /// The full sandbox: namespaces of its own, and overlays for its writes.
    Namespaces,
    /// The weaker one: Landlock and seccomp, and copies for its writes.
    Landlock,
    /// None. The supervisor only sees to it that the program ends with the caller.
    None,
}

/// The surroundings of one start.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// How the program is confined.
    pub isolation: Isolation,
    /// The files that it sees.
    pub view: View,
    /// An empty directory for the sandbox's own use. The caller removes it afterwards.
    pub stage: PathBuf,
    /// What it may connect to, beside itself.
    pub hosts: Vec<Host>,
    /// Which other connections the caller answers itself. Without it they are refused.
    pub interception: Option<Interception>,
    /// The loopback address at which the caller wants to reach the same port inside.
    pub inbound: Option<SocketAddr>,
    /// What it may use.
    pub limits: Limits,
}

/// Every name resolves, and connections are handed to the caller, also those to allowed hosts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Interception {
    /// The ports of loopback that it covers. The program may want the others for itself.
    pub loopback_ports: Vec<u16>,
    /// Ports that it leaves out on every host.
    pub skipped_ports: Vec<u16>,
}

/// Where an intercepted connection was meant to go.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Destination {
    /// The name that was looked up, or else the address.
    pub host: String,
    /// The port there.
    pub port: u16,
    /// Whether it is among the plan's hosts.
    pub is_allowed: bool,
}

/// A command, with its whole environment.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Program {
    /// A path, or a name to look up in the `PATH` of `env`.
    pub program: OsString,
    /// Its arguments.
    pub args: Vec<OsString>,
    /// Its variables. Of two with one name, the later stands.
    pub env: Vec<(OsString, OsString)>,
    /// Where it starts, as an absolute path.
    pub directory: PathBuf,
}

/// What a program and its descendants may use together. Past a limit, all of them are killed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// Memory, in MiB.
    pub memory: u64,
    /// Processes and threads.
    pub processes: u64,
    /// The size of the files that it has written, in MiB.
    pub disk: u64,
}

impl Default for Limits {
    fn default() -> Self {
        // Above the 4 GiB at which Node gives up, so that its running out shows as the crash it is.
        let memory = 6144;
        #[cfg(target_os = "linux")]
        let memory = {
            let machine = rustix::system::sysinfo();
            memory.min((machine.totalram * u64::from(machine.mem_unit)) >> 21)
        };
        Self { memory, processes: 1024, disk: 1024 }
    }
}

/// One of the [`Limits`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields of `Limits` have the same names")]
pub enum Limit {
    Memory,
    Processes,
    Disk,
}

/// Something that the sandbox has done to a running program.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    /// It refused to look up this name, or to connect to this address or socket.
    Refused(String),
    /// It let a connection through to a port of the program's own, which may have been closed before.
    Reached(String),
    /// It killed the program for passing this limit.
    Exceeded(Limit),
}

/// What a program has opened in the directories of an [`crate::OpenWatch`].
pub enum Opened {
    /// A file of this name.
    File(String),
    /// The directory itself, by its place among them.
    Directory(usize),
    /// There was too much to keep.
    Unknown,
}

/// A host that a program may connect to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Host {
    /// A name in lower case, or an address. `None` stands for any name.
    pub name: Option<String>,
    /// `None` stands for any port.
    pub port: Option<u16>,
}

impl FromStr for Host {
    type Err = &'static str;

    /// `HOST[:PORT]`. An error does not quote the text, which may be a URL with a password.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "expected HOST or HOST:PORT, such as api.example.com or localhost:5432";
        let (name, port) = match (text.parse::<SocketAddr>(), text.parse::<IpAddr>()) {
            (Ok(address), _) => (address.ip().to_string(), Some(address.port())),
            (_, Ok(address)) => (address.to_string(), None),
            _ => match text.split_once(':') {
                Some((name, port)) => (name.to_owned(), Some(port.parse().map_err(|_| FORM)?)),
                None => (text.to_owned(), None),
            },
        };
        let is_a_name = !name.is_empty()
            && name.chars().all(|part| part.is_ascii_alphanumeric() || "-._".contains(part));
        match name.parse::<IpAddr>() {
            _ if port == Some(0) => Err(FORM),
            Ok(address) if address.is_loopback() || address.is_unspecified() => {
                Ok(Self { name: Some("localhost".into()), port })
            }
            Ok(IpAddr::V6(_)) => Err("an IPv6 host must be given by its name"),
            _ if is_a_name => {
                Ok(Self { name: Some(name.trim_end_matches('.').to_ascii_lowercase()), port })
            }
            _ => Err(FORM),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_a_name_or_an_address_with_an_optional_port() {
        for (text, name, port) in [
            ("API.example.com.", "api.example.com", None),
            ("db:5432", "db", Some(5432)),
            ("192.0.2.7:80", "192.0.2.7", Some(80)),
            ("127.0.0.1:80", "localhost", Some(80)),
            ("[::1]:80", "localhost", Some(80)),
        ] {
            assert_eq!(text.parse(), Ok(Host { name: Some(name.into()), port }));
        }
        for text in ["", "*", "https://example.com", "a:b", "a:0", "a:65536", "a b", "2001:db8::1"]
        {
            assert!(text.parse::<Host>().is_err(), "{text}");
        }
    }
}
