//! The server's surroundings on this machine: its process, directories, environment and sockets.
#![doc(hidden)]

pub mod command;
pub mod confine;
pub mod env_file;
pub mod environment;
pub mod launcher;
#[cfg(all(target_os = "linux", not(feature = "_portable")))]
mod linux;
mod options;
pub mod places;
#[cfg(any(not(target_os = "linux"), feature = "_portable"))]
mod portable;
pub mod process;
mod samples;
pub mod sandbox;
pub mod scratch;
pub mod secrets;
pub mod temporary;
pub mod user_data;
pub mod workdir;

use std::ffi::OsStr;
use std::net::SocketAddr;
use std::path::PathBuf;

#[cfg(all(target_os = "linux", not(feature = "_portable")))]
use linux::ProcessTree;
#[cfg(any(not(target_os = "linux"), feature = "_portable"))]
use portable::ProcessTree;

pub use options::{SandboxOptions, ServerOptions};

/// Where `program` is, given the value of `PATH`.
pub fn on_path(program: impl AsRef<OsStr>, path: &OsStr) -> Option<PathBuf> {
    let program = program.as_ref();
    std::env::split_paths(path).map(|directory| directory.join(program)).find(|file| file.is_file())
}

/// A socket of the server's process tree that leads out of that tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Socket {
    Listening(SocketAddr),
    /// `by_parent`: its process has children, as a launcher such as `npx` does.
    Outbound {
        peer: SocketAddr,
        by_parent: bool,
    },
}
