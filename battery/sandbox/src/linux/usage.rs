//! Measures what the program and its descendants use.

use std::collections::BTreeMap;
use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::family::Family;
use crate::view::entries;
use crate::{Limit, Limits, Plan};

/// Each file counts as at least this much, so that empty ones cannot be made without end.
const SMALLEST_FILE: u64 = 4096;

pub struct Usage {
    limits: Limits,
    /// The full sandbox's.
    layer: Option<OwnedFd>,
    /// The directories on the machine's disk in which the program can write.
    on_disk: Vec<PathBuf>,
    /// Each directory's entries, with the time at which it had last changed. It is read again only
    /// if it changes, since the caller takes any listing for the program's.
    listed: BTreeMap<PathBuf, (Option<SystemTime>, Vec<PathBuf>)>,
    /// What was there before the program started.
    bytes_at_first: u64,
}

impl Usage {
    pub fn new(plan: &Plan, layer: Option<OwnedFd>) -> Self {
        let mut on_disk = plan.view.lasting.clone();
        if layer.is_none() {
            on_disk.extend(plan.view.disposable.iter().chain([&plan.stage]).cloned());
        }
        let mut usage = Self {
            limits: plan.limits,
            layer,
            on_disk,
            listed: BTreeMap::new(),
            bytes_at_first: 0,
        };
        usage.bytes_at_first = usage.bytes_on_disk();
        usage
    }

    fn bytes_on_disk(&mut self) -> u64 {
        let (mut earlier, mut open, mut bytes) =
            (std::mem::take(&mut self.listed), self.on_disk.clone(), 0);
        while let Some(path) = open.pop() {
            let Ok(metadata) = path.symlink_metadata() else { continue };
            bytes += (metadata.blocks() * 512).max(SMALLEST_FILE);
            if metadata.is_dir() {
                let changed = metadata.modified().ok();
                let known = earlier.remove(&path).filter(|(then, _)| *then == changed);
                let listing = known.unwrap_or_else(|| (changed, entries(&path)));
                open.extend(listing.1.iter().cloned());
                self.listed.insert(path, listing);
            }
        }
        bytes
    }

    /// The limit that `family` has passed, if any.
    pub fn exceeded(&mut self, family: &Family) -> Option<Limit> {
        let limits = self.limits;
        let members = family.members(limits.processes as usize + 1);
        if members.len() as u64 > limits.processes {
            return Some(Limit::Processes);
        }
        let (mut tasks, mut memory_kib, mut unlinked) = (0, 0, BTreeMap::new());
        for pid in members {
            // By thread, since a process whose first thread has ended shows nothing of itself.
            let threads = entries(Path::new(&format!("/proc/{pid}/task")));
            tasks += threads.len() as u64;
            let Some(thread) = threads.last() else { continue };
            memory_kib += own_memory_kib(&fs::read(thread.join("status")).unwrap_or_default());
            let open = fs::read_dir(thread.join("fd")).into_iter().flatten().flatten();
            let files = open.filter_map(|file| file.path().metadata().ok());
            let nameless = files.filter(|file| file.is_file() && file.nlink() == 0);
            unlinked.extend(nameless.map(|file| ((file.dev(), file.ino()), file.blocks() * 512)));
        }
        let written = self.bytes_on_disk().saturating_sub(self.bytes_at_first)
            + unlinked.values().sum::<u64>();
        let space = self.layer.as_ref().and_then(|layer| rustix::fs::fstatvfs(layer).ok());
        let is_full = space.is_some_and(|space| space.f_bavail == 0 || space.f_ffree == 0);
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
