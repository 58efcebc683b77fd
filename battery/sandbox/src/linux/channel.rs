//! Messages between the caller, the supervisor and init. Each may carry descriptors.

use std::fs::File;
use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Read, Seek, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::retry_on_intr;
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, Shutdown, SocketFlags, SocketType, recvmsg, sendmsg,
    socketpair,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Event;

/// A longer message goes in a file, since a packet's size is limited.
const MAX_PACKET: usize = 8 * 1024;
const MAX_DESCRIPTORS: usize = 4;

/// What the caller is told.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    /// The sandbox stands. With namespaces, its root and its layer come along, and `overlays` says
    /// where each upper directory in the layer is mounted.
    Ready {
        overlays: Vec<PathBuf>,
    },
    /// The program runs. A descriptor of its process comes along.
    Started,
    /// It could not be started, with this error number.
    NotStarted(i32),
    /// It has ended, with this wait status.
    Ended(i32),
    Failed(String),
    Event(Event),
}

pub struct Channel(pub OwnedFd);

impl Channel {
    pub fn pair() -> io::Result<(Self, Self)> {
        let (one, other) =
            socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
        Ok((Self(one), Self(other)))
    }

    pub fn send(&self, message: &impl Serialize, descriptors: &[BorrowedFd]) -> io::Result<()> {
        let mut bytes = serde_json::to_vec(message)?;
        let mut spilled = None;
        if bytes.len() > MAX_PACKET {
            let mut file = File::from(memfd_create("message", MemfdFlags::CLOEXEC)?);
            file.write_all(&bytes).and_then(|()| file.rewind())?;
            (bytes, spilled) = (vec![0], Some(file));
        }
        let all: Vec<BorrowedFd> =
            descriptors.iter().copied().chain(spilled.as_ref().map(AsFd::as_fd)).collect();
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        attached.push(SendAncillaryMessage::ScmRights(&all));
        let packet = [IoSlice::new(&bytes)];
        retry_on_intr(|| sendmsg(&self.0, &packet, &mut attached, SendFlags::NOSIGNAL))?;
        Ok(())
    }

    /// Waits for the next message.
    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<OwnedFd>)> {
        let mut bytes = vec![0; MAX_PACKET];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
        let mut attached = RecvAncillaryBuffer::new(&mut space);
        let received = retry_on_intr(|| {
            let packet = &mut [IoSliceMut::new(&mut bytes)];
            recvmsg(&self.0, packet, &mut attached, RecvFlags::CMSG_CLOEXEC)
        })?;
        bytes.truncate(received.bytes);
        let mut descriptors = Vec::new();
        for message in attached.drain() {
            if let RecvAncillaryMessage::ScmRights(rights) = message {
                descriptors.extend(rights);
            }
        }
        if let Some(spilled) = descriptors.pop_if(|_| bytes == [0]) {
            bytes.clear();
            File::from(spilled).read_to_end(&mut bytes)?;
        }
        if bytes.is_empty() {
            return Err(io::Error::new(ErrorKind::UnexpectedEof, "the sandbox's process ended"));
        }
        Ok((serde_json::from_slice(&bytes)?, descriptors))
    }

    /// Whether a message, or the end, has arrived within `patience`.
    pub fn is_readable(&self, patience: Duration) -> bool {
        self.shows(PollFlags::IN, patience)
    }

    /// Whether the other side has hung up within `patience`.
    pub fn is_closed(&self, patience: Duration) -> bool {
        self.shows(PollFlags::RDHUP, patience)
    }

    /// Whether a message can be sent without waiting.
    pub fn has_room(&self) -> bool {
        self.shows(PollFlags::OUT, Duration::ZERO)
    }

    /// Hangs up, even if a forked process has a copy of the descriptor.
    pub fn close(&self) {
        rustix::net::shutdown(&self.0, Shutdown::Both).ok();
    }

    fn shows(&self, flags: PollFlags, patience: Duration) -> bool {
        let patience = Timespec::try_from(patience).ok();
        retry_on_intr(|| poll(&mut [PollFd::new(&self.0, flags)], patience.as_ref())) != Ok(0)
    }
}
