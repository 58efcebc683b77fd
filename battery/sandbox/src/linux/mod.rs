//! The sandbox itself. `handle` and `open_watch` run in the caller, and the rest in the supervisor
//! and in init.

mod channel;
mod family;
mod gateway;
mod handle;
mod init;
mod landlock;
mod mounts;
mod namespaces;
mod open_watch;
mod resolver;
mod seccomp;
mod supervisor;
#[expect(unsafe_code, reason = "no crate wraps these system calls, or runs code before `main`")]
mod sys;
mod trapped;
mod usage;

pub use handle::Sandboxed;
pub use open_watch::OpenWatch;

use std::fmt::Display;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::path::PathBuf;

/// A path that leads to what `descriptor` has open.
fn path_of(descriptor: impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", descriptor.as_fd().as_raw_fd()).into()
}

/// Puts what was being done before the cause of an error.
fn failed<E: Display>(doing: impl Display) -> impl FnOnce(E) -> io::Error {
    move |cause| io::Error::other(format!("{doing}: {cause}"))
}
