//! The server's surroundings on this machine: its process, directories, environment and sockets.

pub mod environment;
#[cfg(all(target_os = "linux", not(feature = "_portable")))]
mod linux;
#[cfg(any(not(target_os = "linux"), feature = "_portable"))]
mod portable;
pub mod process;
pub mod sandbox;
pub mod scratch;
#[cfg(all(target_os = "linux", not(feature = "_portable")))]
mod seccomp;
pub mod secrets;
pub mod workdir;

use std::ffi::OsStr;
use std::net::SocketAddr;
use std::path::PathBuf;

#[cfg(all(target_os = "linux", not(feature = "_portable")))]
use linux::Family;
#[cfg(any(not(target_os = "linux"), feature = "_portable"))]
use portable::{Family, system_call_filter};
#[cfg(all(target_os = "linux", not(feature = "_portable")))]
use seccomp::system_call_filter;

/// Where `program` is, given the value of `PATH`.
pub fn on_path(program: &str, path: &OsStr) -> Option<PathBuf> {
    std::env::split_paths(path).map(|directory| directory.join(program)).find(|file| file.is_file())
}

/// A socket of the server's process tree that leads out of that tree.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(
    any(not(target_os = "linux"), feature = "_portable"),
    expect(dead_code, reason = "only Linux shows sockets")
)]
pub enum Socket {
    Listening(SocketAddr),
    /// `by_parent`: its process has children, as a launcher such as `npx` does.
    Outbound {
        peer: SocketAddr,
        by_parent: bool,
    },
}
