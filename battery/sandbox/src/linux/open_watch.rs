//! Tells which files a program opens in some directories.

use std::collections::BTreeMap;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use crate::Opened;

/// A watch on directories, without those inside them.
pub struct OpenWatch {
    watch: OwnedFd,
    /// Each directory's place among those that were given, by the number that the kernel has for it.
    places: BTreeMap<i32, usize>,
}

impl OpenWatch {
    /// Fails if one that exists cannot be watched.
    pub fn new(directories: impl Iterator<Item = PathBuf>) -> io::Result<Self> {
        let (watch, mut places) =
            (inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?, BTreeMap::new());
        for (place, directory) in
            directories.enumerate().filter(|(_, directory)| directory.exists())
        {
            places.insert(inotify::add_watch(&watch, directory, WatchFlags::OPEN)?, place);
        }
        Ok(Self { watch, places })
    }

    /// What was opened since the last call.
    pub fn take(&self) -> Vec<Opened> {
        let (mut space, mut opened) = ([MaybeUninit::uninit(); 4096], Vec::new());
        let mut events = inotify::Reader::new(&self.watch, &mut space);
        while let Ok(event) = events.next() {
            let (kind, place) = (event.events(), self.places.get(&event.wd()));
            opened.extend(match (event.file_name(), kind.contains(ReadFlags::ISDIR)) {
                _ if kind.contains(ReadFlags::QUEUE_OVERFLOW) => Some(Opened::Unknown),
                (Some(name), false) => Some(Opened::File(name.to_string_lossy().into_owned())),
                (None, true) => place.copied().map(Opened::Directory),
                _ => None,
            });
        }
        opened
    }
}
