//! The server's surroundings on this machine: its process, directories, environment and sockets.

pub mod environment;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod portable;
pub mod process;
pub mod sandbox;
pub mod scratch;
#[cfg(target_os = "linux")]
mod seccomp;
pub mod secrets;
pub mod workdir;

use std::ffi::OsStr;
use std::net::SocketAddr;
use std::path::PathBuf;

#[cfg(target_os = "linux")]
use linux::Family;
#[cfg(not(target_os = "linux"))]
use portable::{Family, system_call_filter};
#[cfg(target_os = "linux")]
use seccomp::system_call_filter;

/// Where `program` is, given the value of `PATH`.
pub fn on_path(program: &str, path: &OsStr) -> Option<PathBuf> {
    std::env::split_paths(path).map(|directory| directory.join(program)).find(|file| file.is_file())
}

/// A socket of the server's process tree that leads out of that tree.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux shows sockets"))]
pub enum Socket {
    Listening(SocketAddr),
    /// `by_parent`: its process has children, as a launcher such as `npx` does.
    Outbound {
        peer: SocketAddr,
        by_parent: bool,
    },
}
