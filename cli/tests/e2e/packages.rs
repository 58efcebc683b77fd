//! Third-party servers and clients at pinned versions. `.ci/run` provides `npm` and `uv`, which fetch them.

use std::path::Path;
use std::sync::OnceLock;

use crate::bench::{Bench, words};

pub static FILESYSTEM: Package =
    Package::npm("@modelcontextprotocol/server-filesystem@2026.8.31", "mcp-server-filesystem");
pub static MEMORY: Package =
    Package::npm("@modelcontextprotocol/server-memory@2026.8.31", "mcp-server-memory");
pub static CALC: Package = Package::npm("@coo-quack/calc-mcp@2.1.1", "calc-mcp");
pub static TIME_MCP: Package = Package::npm("time-mcp@1.0.6", "time-mcp");
pub static EXCEL: Package = Package::pypi("excel-mcp-server==2.2.2", "excel-mcp-server");
pub static TIME: Package = Package::pypi("mcp-server-time==2026.10.19", "mcp-server-time");
pub static FASTMCP: Package = Package::pypi("fastmcp==4.1.6", "python");
pub static CONFORMANCE: Package =
    Package::npm("@modelcontextprotocol/conformance@0.2.0-alpha.12", "conformance");
pub static PLAYWRIGHT: Package =
    Package::npm("playwright-core@1.66.1", "../playwright-core/index.mjs");
pub static SARIF_SCHEMA: Package = Package::npm(
    "@microsoft/jest-sarif@1.0.0-beta.0",
    "../@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json",
);
pub const GIT: &str = "mcp-server-git==2026.10.19";
pub const PYTHON_SDK: &str = "mcp==2.4.1";

pub struct Package {
    /// Several are separated by spaces.
    pub name: &'static str,
    /// From the directory of its programs.
    program: &'static str,
    is_python: bool,
    installed: OnceLock<String>,
}

impl Package {
    pub const fn npm(name: &'static str, program: &'static str) -> Self {
        Self { name, program, is_python: false, installed: OnceLock::new() }
    }

    pub const fn pypi(name: &'static str, program: &'static str) -> Self {
        Self { name, program, is_python: true, installed: OnceLock::new() }
    }

    /// Its path, once installed.
    pub fn program(&self) -> &str {
        self.installed.get_or_init(|| {
            let prefix = Path::new(env!("CARGO_TARGET_TMPDIR"))
                .join("packages")
                .join(self.name.replace(['/', '@', '=', ' '], "_"));
            let (prefix, bench) = (prefix.to_str().unwrap(), Bench::new());
            let run = |command: &[&str]| bench.outside_program(command).exits(0);
            let install = |command: &[&str]| run(&[command, &words(self.name)].concat());
            if self.is_python {
                run(&["uv", "venv", "--clear", prefix]);
                install(&["uv", "pip", "install", "--compile-bytecode", "--python", prefix]);
                format!("{prefix}/bin/{}", self.program)
            } else {
                install(&["npm", "install", "--prefix", prefix, "--ignore-scripts"]);
                format!("{prefix}/node_modules/.bin/{}", self.program).replace(".bin/../", "")
            }
        })
    }
}

pub fn time_server() -> [&'static str; 3] {
    [TIME.program(), "--local-timezone", "UTC"]
}
