//! What stands in for `linux` elsewhere, where no sandbox can be made.
#![expect(missing_docs, reason = "the Linux module documents each item")]

use std::io;
use std::net::TcpStream;
use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::process::ExitStatus;

use rustix::process::Pid;

use crate::{Destination, Event, Layer, Opened, Plan, Program};

pub enum Sandboxed {}

impl Sandboxed {
    pub fn prepare(_plan: &Plan) -> io::Result<(Self, Layer)> {
        Err(io::Error::other("it needs Linux"))
    }

    pub fn start(&mut self, _program: &Program, _stdio: [BorrowedFd; 3]) -> io::Result<Pid> {
        match *self {}
    }

    pub fn take_connections(&mut self) -> std::iter::Empty<(Destination, TcpStream)> {
        match *self {}
    }

    pub fn status(&self) -> Option<ExitStatus> {
        match *self {}
    }

    pub fn take_events(&self) -> Vec<Event> {
        match *self {}
    }
}

pub enum OpenWatch {}

impl OpenWatch {
    pub fn new(_directories: impl Iterator<Item = PathBuf>) -> io::Result<Self> {
        Err(io::Error::other("it needs Linux"))
    }

    pub fn take(&self) -> Vec<Opened> {
        match *self {}
    }
}
