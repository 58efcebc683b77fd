//! Tells which files a program opens in some directories.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

/// A watch on directories, without those inside them.
pub struct OpenWatch(OwnedFd);

impl OpenWatch {
    /// Fails if one that exists cannot be watched.
    pub fn new(directories: impl Iterator<Item = PathBuf>) -> io::Result<Self> {
        let watch = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        for directory in directories.filter(|directory| directory.exists()) {
            inotify::add_watch(&watch, directory, WatchFlags::OPEN)?;
        }
        Ok(Self(watch))
    }

    /// The name of each file that was opened since the last call, and `None` for a directory.
    /// If there were too many to keep, an empty name stands for the rest.
    pub fn take(&self) -> Vec<Option<String>> {
        let (mut space, mut opened) = ([MaybeUninit::uninit(); 4096], Vec::new());
        let mut events = inotify::Reader::new(&self.0, &mut space);
        while let Ok(event) = events.next() {
            let name = event.file_name().unwrap_or_default().to_string_lossy().into_owned();
            if event.events().intersects(ReadFlags::OPEN | ReadFlags::QUEUE_OVERFLOW) {
                opened.push(Some(name).filter(|_| !event.events().contains(ReadFlags::ISDIR)));
            }
        }
        opened
    }
}
