//! Leads a confined server's requests to the stand-in, and has it trust the run's authority.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use hallmark_core::regex;
use hallmark_sandbox::{Host, Interception, Isolation, View};
use hallmark_upstream::learn::Code;
use hallmark_upstream::{Document, Upstream};

use super::runtimes::entries;
use super::source;
use crate::command::Command;
use crate::temporary::Temporary;

/// Where runtimes and libraries look for the authorities that they trust.
const TRUST_VARIABLES: &str = "SSL_CERT_FILE NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE \
    AWS_CA_BUNDLE GIT_SSL_CAINFO DENO_CERT HTTPLIB2_CA_CERTS";
const SYSTEM_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// Where the full sandbox has the run's own.
const BUNDLE: &str = "/run/hallmark/authorities.pem";

/// The usual ports of databases, mail, SSH, directories and message queues.
pub const NO_HTTP: [u16; 26] = [
    21, 22, 25, 53, 110, 143, 389, 465, 587, 636, 993, 995, 1433, 1521, 1883, 3306, 4222, 5432,
    5672, 6379, 7687, 8883, 9042, 9092, 11211, 27017,
];

/// Any address would do, since each is intercepted.
const PROXY: &str = "http://192.0.2.1:3128";

pub struct StandInSetup {
    pub upstream: Arc<Upstream>,
    pub(super) interception: Interception,
    /// They win over the user's.
    pub(super) trust: Vec<(OsString, OsString)>,
    /// The user's win over them.
    pub(super) proxies: Vec<(OsString, OsString)>,
    entry_points: Vec<PathBuf>,
    view: View,
    code: OnceLock<Code>,
    _bundle: Temporary,
}

impl StandInSetup {
    /// It adds the authority's certificate to `view`.
    pub fn new(
        command: &Command,
        document: Option<Document>,
        isolation: Isolation,
        hosts: &[Host],
        view: &mut View,
    ) -> io::Result<Self> {
        let of_variables =
            command.env.iter().map(|(name, value)| (name.clone(), value.to_lowercase()));
        let of_arguments = command
            .args
            .iter()
            .map(|arg| ("the command".into(), arg.to_string_lossy().to_lowercase()));
        let given: Vec<(String, String)> = of_variables.chain(of_arguments).collect();
        let interception =
            Interception { loopback_ports: api_ports(&given), skipped_ports: NO_HTTP.into() };
        let (upstream, directory) = (Arc::new(Upstream::new(document, given)?), Temporary::new()?);

        let bundle = directory.path.join("authorities.pem");
        let others = other_authorities(command, !hosts.is_empty());
        fs::write(&bundle, upstream.certificate() + &others.join("\n"))?;
        let inside = if isolation == Isolation::Landlock { &bundle } else { Path::new(BUNDLE) };
        match isolation {
            Isolation::Landlock => drop(view.show(&bundle)),
            _ => view.add_file(inside, &bundle),
        }
        let usual = SYSTEM_BUNDLES.map(PathBuf::from).into_iter().chain(certifi_bundles(command));
        usual.for_each(|path| view.replace(&path, &bundle));
        let program = command.find(&command.program);
        Ok(Self {
            upstream,
            interception,
            trust: TRUST_VARIABLES.split(' ').map(|name| (name.into(), inside.into())).collect(),
            proxies: if isolation == Isolation::Landlock { proxies(hosts) } else { Vec::new() },
            entry_points: program.into_iter().chain(command.named_paths()).collect(),
            view: view.clone(),
            code: OnceLock::new(),
            _bundle: directory,
        })
    }

    /// The server's own source, as far as it can be found.
    pub fn code(&self) -> &Code {
        self.code.get_or_init(|| Code::new(source::read(&self.entry_points, &self.view)))
    }
}

/// The ports of loopback that the server was given as an API's: in a URL, or in variables for a host.
fn api_ports(given: &[(String, String)]) -> Vec<u16> {
    let address_pattern = regex!(
        r"(https?://(?:[^/@\s]*@)?|^)(?:localhost|127(?:\.[0-9]+){3}|\[::1\]|0\.0\.0\.0)(?::([0-9]+)|/|$)"
    );
    let of_variables = given.iter().filter(|(name, _)| name.ends_with("_PORT"));
    let of_variables = of_variables.filter_map(|(_, value)| value.parse::<u16>().ok());
    let mut ports = Vec::new();
    for (name, value) in given {
        for found in address_pattern.captures_iter(value) {
            let is_a_url = found.get(1).is_some_and(|scheme| !scheme.is_empty());
            match found.get(2) {
                _ if !is_a_url && !regex!("HOST|URL|API|ENDPOINT").is_match(name) => {}
                Some(port) => ports.extend(port.as_str().parse::<u16>()),
                None if is_a_url => ports.extend([80, 443]),
                None => ports.extend(of_variables.clone()),
            }
        }
    }
    ports
}

/// Those that the user has given the server. With real hosts, this machine's too.
fn other_authorities(command: &Command, has_real_hosts: bool) -> Vec<String> {
    let is_for_trust = |name: &str| TRUST_VARIABLES.split(' ').any(|known| known == name);
    let given = command.env.iter().filter(|(name, _)| is_for_trust(name));
    let mut files: Vec<PathBuf> = given.map(|(_, path)| command.directory.join(path)).collect();
    if has_real_hosts {
        files.extend(TRUST_VARIABLES.split(' ').filter_map(std::env::var_os).map(PathBuf::from));
        files.extend(SYSTEM_BUNDLES.into_iter().map(PathBuf::from).find(|path| path.exists()));
    }
    files.sort();
    files.dedup();
    // Only the certificates, since such a file may hold a key too.
    let certificate_pattern =
        regex!(r"(?s)-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----\r?\n?");
    let texts =
        files.iter().filter(|path| path.is_file()).filter_map(|path| fs::read_to_string(path).ok());
    let certificates = |text: String| {
        Vec::from_iter(certificate_pattern.find_iter(&text).map(|own| own.as_str().to_owned()))
    };
    texts.flat_map(certificates).collect()
}

/// Python code often names this file itself.
fn certifi_bundles(command: &Command) -> Vec<PathBuf> {
    let program = command.find(&command.program);
    let real = program.as_ref().and_then(|program| program.canonicalize().ok());
    let prefixes = program.iter().chain(&real).filter_map(|program| program.parent()?.parent());
    let in_prefix = |prefix: &Path| {
        entries(&prefix.join("lib")).map(|python| python.join("site-packages/certifi/cacert.pem"))
    };
    prefixes.flat_map(in_prefix).collect()
}

/// The weaker sandbox answers only the C library's look-ups, and Go makes its own.
fn proxies(hosts: &[Host]) -> Vec<(OsString, OsString)> {
    let allowed = hosts.iter().filter_map(|host| host.name.as_deref());
    let direct =
        Vec::from_iter(["localhost", "127.0.0.1", "::1"].into_iter().chain(allowed)).join(",");
    let variables = [("HTTP_PROXY", PROXY), ("HTTPS_PROXY", PROXY), ("NO_PROXY", &direct)];
    variables.map(|(name, value)| (name.into(), value.into())).into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_port_of_loopback_is_an_apis_only_if_it_is_given_as_one() {
        let ports = |given: &[(&str, &str)]| {
            super::api_ports(&Vec::from_iter(
                given.iter().map(|(name, value)| (name.to_string(), value.to_string())),
            ))
        };
        assert_eq!(
            ports(&[("URL", "http://al:pw@127.0.0.1:8080/v1"), ("MY_HOST", "localhost:81")]),
            [8080, 81]
        );
        assert_eq!(ports(&[("URL", "https://localhost/")]), [80, 443]);
        assert_eq!(ports(&[("API_HOST", "localhost"), ("API_PORT", "27124")]), [27124]);
        assert!(
            ports(&[
                ("DB", "postgres://localhost:5433/a"),
                ("DEBUG_PORT", "9229"),
                ("", "localhost:82")
            ])
            .is_empty()
        );
    }
}
