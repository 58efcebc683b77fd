//! Reads and writes a file in a directory that a hostile program can change meanwhile.
//!
//! No link is followed, since one could lead to a file that is hidden from that program.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Mode, OFlags, mkdirat, openat, symlinkat, unlinkat};

const NO_LINKS: OFlags = OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

/// A file under a directory in which a hostile program can write.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    /// The directory.
    pub root: PathBuf,
    /// The file's path from there.
    pub name: PathBuf,
}

impl Location {
    /// Of the entry itself, if it is a link.
    pub fn metadata(&self) -> io::Result<Metadata> {
        self.root.join(&self.name).symlink_metadata()
    }

    /// Up to `limit` bytes.
    pub fn read(&self, limit: u64) -> io::Result<Vec<u8>> {
        let ((directory, name), mut bytes) = (self.open_directory()?, Vec::new());
        let file = File::from(openat(directory, name, NO_LINKS, Mode::empty())?);
        file.take(limit).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Makes an empty file. It fails if anything is there.
    pub fn create_file(&self) -> io::Result<File> {
        let ((directory, name), new) = (self.open_directory()?, OFlags::CREATE | OFlags::EXCL);
        Ok(openat(directory, name, NO_LINKS | OFlags::WRONLY | new, Mode::from(0o666))?.into())
    }

    /// Makes an empty directory.
    pub fn create_directory(&self) -> io::Result<()> {
        let (directory, name) = self.open_directory()?;
        Ok(mkdirat(directory, name, Mode::from(0o777))?)
    }

    /// Makes a symbolic link to `target`.
    pub fn create_link(&self, target: &Path) -> io::Result<()> {
        let (directory, name) = self.open_directory()?;
        Ok(symlinkat(target, directory, name)?)
    }

    /// Removes a file, a link or an empty directory.
    pub fn remove(&self) -> io::Result<()> {
        let (directory, name) = self.open_directory()?;
        let remove = |flags| unlinkat(&directory, name, flags);
        Ok(remove(AtFlags::empty()).or_else(|_| remove(AtFlags::REMOVEDIR))?)
    }

    /// The directory that holds it, and its name there.
    fn open_directory(&self) -> io::Result<(File, &OsStr)> {
        let (mut directory, mut parts) = (File::open(&self.root)?, self.name.iter());
        let name = parts.next_back().ok_or(io::ErrorKind::InvalidInput)?;
        for part in parts {
            directory = openat(&directory, part, NO_LINKS, Mode::empty())?.into();
        }
        Ok((directory, name))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_file_is_not_read_or_changed_through_a_link() {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path();
        fs::create_dir(root.join("real")).unwrap();
        fs::write(root.join("real/file"), "text").unwrap();
        symlink("real", root.join("directory")).unwrap();
        symlink("real/file", root.join("file")).unwrap();
        let read = |name: &str| Location { root: root.into(), name: name.into() }.read(3).ok();
        assert_eq!(
            ["real/file", "directory/file", "file"].map(read),
            [Some(b"tex".to_vec()), None, None]
        );
        let at = |name: &str| Location { root: root.into(), name: name.into() };
        assert!(at("directory/new").create_file().is_err() && at("file").create_file().is_err());
        assert!(at("directory/new").create_directory().is_err());
        assert!(at("directory/file").remove().is_err() && at("directory").remove().is_ok());
        assert_eq!(fs::read_dir(root.join("real")).unwrap().count(), 1);
    }
}
