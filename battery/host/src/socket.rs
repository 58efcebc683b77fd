//! What is seen of a server's use of the network.

use std::net::SocketAddr;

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
