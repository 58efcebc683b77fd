//! Runs inside Renode's network namespace, and joins its two ports to Unix sockets.

use std::ffi::OsString;
use std::io;
use std::net::{Ipv4Addr, TcpStream, UdpSocket};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use hallmark_evidence::detach;

/// Each socket's name in the private directory, and its port.
pub const GDB: (&str, u16) = ("gdb", 3333);
pub const UART: (&str, u16) = ("uart", 3456);

/// What `hallmark proving relay` does: runs `command` in `directory` until that ends. The sockets
/// appear in the working directory.
pub fn relay(directory: &Path, command: &[OsString]) -> io::Result<()> {
    // Loopback is down in a new namespace and up in any other, so this also shows where we are.
    let probe = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0));
    if probe.and_then(|probe| probe.connect(probe.local_addr()?)).is_ok() {
        return Err(io::Error::other("the relay runs only in a new network namespace"));
    }
    raise_loopback()?;
    let (program, args) = command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    // Renode quits at the end of its stdin, so that is held open.
    let mut child =
        Command::new(program).args(args).current_dir(directory).stdin(Stdio::piped()).spawn()?;
    let _stdin = child.stdin.take();
    for (name, port) in [GDB, UART] {
        detach(move || drop(join(name, port)))?;
    }
    child.wait().map(drop)
}

fn join(name: &str, port: u16) -> io::Result<()> {
    let inner = loop {
        match TcpStream::connect((Ipv4Addr::LOCALHOST, port)) {
            Ok(stream) => break stream,
            Err(_) => thread::sleep(Duration::from_millis(50)),
        }
    };
    inner.set_nodelay(true)?;
    let (outer, _) = UnixListener::bind(name)?.accept()?;
    thread::scope(|scope| {
        let inward = scope.spawn(|| io::copy(&mut &outer, &mut &inner));
        io::copy(&mut &inner, &mut &outer).ok();
        let closed = outer.shutdown(std::net::Shutdown::Both);
        inward.join().ok();
        closed
    })
}

/// `ip link set lo up`, as a netlink message, since `ip` is often not installed.
#[cfg(target_os = "linux")]
fn raise_loopback() -> io::Result<()> {
    use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketType, recv, send, socket};
    const NEW_LINK: u16 = 16;
    const REQUEST_AND_ACKNOWLEDGE: u16 = 1 | 4;
    const LOOPBACK: u32 = 1;
    const UP: u32 = 1;
    let message = [
        &32_u32.to_ne_bytes()[..],
        &NEW_LINK.to_ne_bytes(),
        &REQUEST_AND_ACKNOWLEDGE.to_ne_bytes(),
        // Sequence number and port, then address family and device type.
        &[0; 12],
        &LOOPBACK.to_ne_bytes(),
        // The flags, and which of them change.
        &UP.to_ne_bytes(),
        &UP.to_ne_bytes(),
    ];
    let (route, mut answer) = (socket(AddressFamily::NETLINK, SocketType::RAW, None)?, [0; 64]);
    send(&route, &message.concat(), SendFlags::empty())?;
    recv(&route, &mut answer, RecvFlags::empty())?;
    match answer.get(16..).and_then(<[u8]>::first_chunk).map(|code| i32::from_ne_bytes(*code)) {
        Some(code @ ..0) => Err(io::Error::from_raw_os_error(-code)),
        _ => Ok(()),
    }
}

#[cfg(not(target_os = "linux"))]
fn raise_loopback() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
