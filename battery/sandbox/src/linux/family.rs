//! The supervisor's descendants: who they are, and how to end them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::os::unix::fs::DirEntryExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use procfs::Current;
use procfs::process::{FDTarget, Process};
use rustix::process::{
    Pid, Signal, WaitOptions, getpgid, getpid, kill_process, kill_process_group,
};

/// How far beyond the plan's limit on processes the kernel's own lies.
pub const SPARE_TASKS: u64 = 64;

pub struct Family {
    /// Whether each process on the machine is a member, as [`processes`] names it. An id that has
    /// passed to another process has another inode.
    known: Mutex<BTreeMap<(i32, u64), bool>>,
    is_ending: AtomicBool,
}

pub fn tasks_on_the_machine() -> io::Result<u64> {
    procfs::LoadAverage::current().map(|load| load.max.into()).map_err(io::Error::other)
}

/// Whether `pid` descends from this process.
pub fn has(pid: i32) -> bool {
    let parent = |pid: &i32| Some(Process::new(*pid).ok()?.stat().ok()?.ppid);
    let own = getpid().as_raw_nonzero().get();
    let descends = || std::iter::successors(parent(&pid), parent).any(|ancestor| ancestor == own);
    // An ancestor may end while the line is followed. The second try then finds the new one.
    descends() || descends()
}

/// Each process on the machine, by its id and its inode in `/proc`.
fn processes() -> impl Iterator<Item = (i32, u64)> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, entry.ino())))
}

impl Family {
    /// Before this process has a child, so that no other has to be looked at.
    pub fn new() -> Self {
        let known = Mutex::new(processes().map(|other| (other, false)).collect());
        Self { known, is_ending: AtomicBool::default() }
    }

    /// Up to `most` of them. Every orphan comes to this process, so a member stays one.
    pub fn members(&self, most: usize) -> Vec<i32> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let (earlier, mut members) = (std::mem::take(&mut *known), Vec::new());
        for key @ (pid, _) in processes() {
            let is_member = earlier.get(&key).copied().unwrap_or_else(|| has(pid));
            known.insert(key, is_member);
            members.extend(is_member.then_some(pid));
            if members.len() >= most {
                break;
            }
        }
        members
    }

    /// The inodes of the sockets that members have open.
    pub fn sockets(&self) -> BTreeSet<u64> {
        let files = |pid| Process::new(pid).and_then(|process| process.fd()).ok();
        let socket = |file: procfs::process::FDInfo| match file.target {
            FDTarget::Socket(inode) => Some(inode),
            _ => None,
        };
        let members = self.members(usize::MAX).into_iter();
        members.filter_map(files).flatten().flatten().filter_map(socket).collect()
    }

    /// From then on no new process group may form, or a fork bomb could outrun the killing.
    pub fn is_ending(&self) -> bool {
        self.is_ending.load(Ordering::Relaxed)
    }

    /// Returns once there is no member left.
    pub fn kill(&self) {
        self.is_ending.store(true, Ordering::Relaxed);
        for round in 1_u32.. {
            for member in self.members(usize::MAX).into_iter().filter_map(Pid::from_raw) {
                if let Some(group) = getpgid(Some(member)).ok().filter(|group| *group != getpid()) {
                    kill_process_group(group, Signal::KILL).ok();
                }
                kill_process(member, Signal::KILL).ok();
            }
            for _ in 0..20 {
                loop {
                    match rustix::process::wait(WaitOptions::NOHANG) {
                        Ok(Some(_)) => {}
                        Ok(None) => break,
                        Err(_) => return,
                    }
                }
                std::thread::sleep(Duration::from_micros(500));
            }
            if round.is_multiple_of(100) {
                // One is left that was taken for a stranger.
                self.known.lock().unwrap_or_else(PoisonError::into_inner).clear();
            }
        }
    }
}
