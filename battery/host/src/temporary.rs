//! The one temporary directory of a run, which holds each start's scratch.
//!
//! A run that is killed cannot remove it, so the next run does.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use rustix::io::Errno;
use rustix::process::{Pid, geteuid, test_kill_process};

const PREFIX: &str = "hallmark-";

/// A file that a run keeps locked in its directory. A sandbox shows that directory without it, so a
/// Hallmark inside, which cannot see the run's process either, does not take it for abandoned.
const LOCK: &str = "lock";

/// Removed, with all in it, when dropped.
pub struct Temporary {
    /// It leads through no link, since servers compare real paths.
    pub path: PathBuf,
    /// The run's directory has a lock, and any other keeps the run's alive.
    _lock: Option<File>,
    _parent: Option<Arc<Self>>,
}

impl Temporary {
    /// All the runs of one process share it.
    pub fn of_the_run() -> io::Result<Arc<Self>> {
        static SHARED: Mutex<Weak<Temporary>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(directory) = shared.upgrade() {
            return Ok(directory);
        }
        let around = std::env::temp_dir().canonicalize()?;
        let others =
            fs::read_dir(&around).into_iter().flatten().flatten().map(|entry| entry.path());
        others.filter(|path| is_abandoned(path)).for_each(|path| remove(&path));
        // Of one length always, since inputs that hold the path are checked against length limits.
        let path = create_in(&around, &format!("{PREFIX}{:07}-", std::process::id()))?;
        let lock = File::create(path.join(LOCK))?;
        lock.try_lock().ok();
        let directory = Arc::new(Self { path, _lock: Some(lock), _parent: None });
        *shared = Arc::downgrade(&directory);
        Ok(directory)
    }

    /// A new directory in the run's.
    pub fn new() -> io::Result<Self> {
        let parent = Self::of_the_run()?;
        Ok(Self { path: create_in(&parent.path, "d")?, _lock: None, _parent: Some(parent) })
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        remove(&self.path);
    }
}

fn create_in(directory: &Path, prefix: &str) -> io::Result<PathBuf> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(prefix).permissions(Permissions::from_mode(0o700));
    Ok(builder.tempdir_in(directory)?.keep())
}

/// The id in its name covers the moment before it is locked, and the lock a run in another container.
fn is_abandoned(path: &Path) -> bool {
    let owner = || {
        let (pid, rest) = path.file_name()?.to_str()?.strip_prefix(PREFIX)?.split_once('-')?;
        Pid::from_raw(pid.parse().ok().filter(|_| pid.len() == 7 && rest.len() == 6)?)
    };
    owner().is_some_and(|owner| test_kill_process(owner) == Err(Errno::SRCH))
        && path.symlink_metadata().is_ok_and(|own| own.is_dir() && own.uid() == geteuid().as_raw())
        && File::open(path.join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok())
}

/// A server may have left directories that cannot be written to.
pub fn remove(path: &Path) {
    fn unlock(directory: &Path) {
        fs::set_permissions(directory, Permissions::from_mode(0o700)).ok();
        let entries = fs::read_dir(directory).into_iter().flatten().flatten();
        let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        inner.for_each(|entry| unlock(&entry.path()));
    }
    if fs::remove_dir_all(path).is_err() {
        unlock(path);
        fs::remove_dir_all(path).ok();
    }
}
