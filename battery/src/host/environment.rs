//! The small environment that a server inherits.

use std::ffi::OsString;

use super::secrets::is_secret_name;

/// Set to a value unique to each start, so that its descendants can be told from other processes.
pub const FAMILY_MARK: &str = "HALLMARK_SERVER_START";

/// What MCP clients pass, and what launchers need to find their caches, proxies and authorities.
const NAMES: [&str; 25] = [
    "HOME",
    "LOGNAME",
    "PATH",
    "SHELL",
    "TERM",
    "USER",
    "LANG",
    "TZ",
    "TMPDIR",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "CARGO_HOME",
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
    "JAVA_HOME",
    "PYENV_ROOT",
    "VIRTUAL_ENV",
    "GOPROXY",
];
const PREFIXES: [&str; 6] = ["LC_", "XDG_", "NPM_CONFIG_", "COREPACK_", "PIP_", "UV_"];

/// The variables of this process that the server gets too. A registry's token is not among them.
pub fn inherited() -> impl Iterator<Item = (OsString, OsString)> {
    std::env::vars_os().filter(|(name, _)| {
        let name = name.to_string_lossy().to_uppercase();
        NAMES.contains(&name.as_str())
            || (PREFIXES.iter().any(|prefix| name.starts_with(prefix)) && !is_secret_name(&name))
    })
}
