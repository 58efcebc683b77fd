//! The supervisor's descendants: what they use, and how to end them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use procfs::Current;
use procfs::process::{FDTarget, Process};
use rustix::process::{
    Pid, Signal, WaitOptions, getpgid, getpid, kill_process, kill_process_group,
};
use walkdir::WalkDir;

use crate::view::entries;
use crate::{Limit, Plan};

/// How far beyond the plan's limit on processes the kernel's own lies.
pub const SPARE_TASKS: u64 = 64;

/// Each file counts as at least this much, so that empty ones cannot be made without end.
const SMALLEST_FILE: u64 = 4096;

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
    fn members(&self, most: usize) -> Vec<i32> {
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

    /// The limit that the members have passed, if any. `layer` is the full sandbox's.
    pub fn exceeded(&self, plan: &Plan, layer: Option<&OwnedFd>) -> Option<Limit> {
        let limits = plan.limits;
        let members = self.members(limits.processes as usize + 1);
        if members.len() as u64 > limits.processes {
            return Some(Limit::Processes);
        }
        let (mut tasks, mut memory_kib, mut unlinked) = (0, 0, BTreeMap::new());
        for pid in members {
            // By thread, since a process whose first thread has ended shows nothing of itself.
            let threads = entries(format!("/proc/{pid}/task").as_ref());
            tasks += threads.len() as u64;
            let Some(thread) = threads.last() else { continue };
            memory_kib += own_memory_kib(&fs::read(thread.join("status")).unwrap_or_default());
            let open = fs::read_dir(thread.join("fd")).into_iter().flatten().flatten();
            let files = open.filter_map(|file| file.path().metadata().ok());
            let nameless = files.filter(|file| file.is_file() && file.nlink() == 0);
            unlinked.extend(nameless.map(|file| ((file.dev(), file.ino()), file.blocks() * 512)));
        }
        let mut on_disk: Vec<&PathBuf> = plan.view.lasting.iter().collect();
        if layer.is_none() {
            on_disk.extend(plan.view.disposable.iter().chain([&plan.stage]));
        }
        let sizes = on_disk.into_iter().flat_map(WalkDir::new).flatten().map(|entry| {
            entry.metadata().map_or(0, |file| (file.blocks() * 512).max(SMALLEST_FILE))
        });
        let written: u64 = sizes.chain(unlinked.into_values()).sum();
        let is_full = layer
            .and_then(|layer| rustix::fs::fstatvfs(layer).ok())
            .is_some_and(|space| space.f_bavail == 0 || space.f_ffree == 0);
        [
            (tasks > limits.processes, Limit::Processes),
            (memory_kib >> 10 > limits.memory, Limit::Memory),
            (is_full || written > limits.disk << 20, Limit::Disk),
        ]
        .into_iter()
        .find_map(|(is_passed, limit)| is_passed.then_some(limit))
    }
}

/// The memory in a process's `status` that no file stands behind.
fn own_memory_kib(status: &[u8]) -> u64 {
    let amount = |line: &str| {
        let (name, amount) = line.split_once(':')?;
        let counts = ["RssAnon", "RssShmem", "VmSwap", "VmPTE"].contains(&name);
        amount.split_whitespace().next().filter(|_| counts)?.parse::<u64>().ok()
    };
    String::from_utf8_lossy(status).lines().filter_map(amount).sum()
}
