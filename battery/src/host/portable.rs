//! What stands in for `linux` elsewhere: only the process group is known, no socket is,
//! and there is no sandbox.

use rustix::process::Pid;

use super::Socket;

pub fn system_call_filter() -> Result<Vec<u8>, String> {
    Err("it needs Linux".into())
}

pub struct Family;

impl Family {
    pub fn of(_leader: Pid, _mark: String, _is_confined: bool) -> Self {
        Self
    }

    pub fn members(&self) -> Vec<Pid> {
        Vec::new()
    }

    pub fn sockets(&self) -> Option<Vec<Socket>> {
        None
    }
}
