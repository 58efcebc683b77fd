//! Third-party servers and clients at pinned versions. `.ci/run` provides `npm` and `uvx`, which fetch them.

use std::path::Path;
use std::sync::OnceLock;

use crate::bench::Bench;

pub static FILESYSTEM: Npm =
    Npm::new("@modelcontextprotocol/server-filesystem@2026.8.31", "mcp-server-filesystem");
pub static CALC: Npm = Npm::new("@coo-quack/calc-mcp@2.1.1", "calc-mcp");
pub static TIME_MCP: Npm = Npm::new("time-mcp@1.0.6", "time-mcp");
pub const PYTHON_SDK: &str = "mcp==2.4.1";
pub const TIME: [&str; 4] = ["uvx", "mcp-server-time==2026.10.19", "--local-timezone", "UTC"];

pub struct Npm {
    pub package: &'static str,
    program: &'static str,
    installed: OnceLock<String>,
}

impl Npm {
    const fn new(package: &'static str, program: &'static str) -> Self {
        Self { package, program, installed: OnceLock::new() }
    }

    /// Its path, once installed. A run starts its server some thirty times, and `npx` is slow.
    pub fn program(&self) -> &str {
        self.installed.get_or_init(|| {
            let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join("npm").join(self.program);
            let prefix = prefix.to_str().unwrap();
            let install = ["npm", "install", "--prefix", prefix, "--ignore-scripts", self.package];
            Bench::new().outside_program(&install).exits(0);
            format!("{prefix}/node_modules/.bin/{}", self.program)
        })
    }
}
