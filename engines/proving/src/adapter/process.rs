//! An emulator's process and private directory. Neither outlives the bridge, even after `kill -9`.

use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use hallmark_evidence::fault;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use tempfile::TempDir;

use super::exceptions::Log;
use super::stream::Drained;

/// It waits for the end of its stdin, a pipe that the system closes when the bridge dies, and then
/// kills its process group. If the emulator ends first, so does the group. The emulator's stdin
/// is its stdout, and it leaves no core file, since QEMU aborts when firmware locks up.
const SCRIPT: &str = r#"ulimit -c 0; ( "$@" <&1; kill -9 0 ) & read _; rm -rf "$0"; kill -9 0"#;

/// How long an emulator may take over its start, or over one answer.
const START_PATIENCE: Duration = Duration::from_secs(180);
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct EmulatorProcess {
    shell: Child,
    directory: TempDir,
    /// Its stderr.
    pub log: Drained<Log>,
}

/// The program's path, or else an error that ends with `advice`.
pub fn on_path(name: &str, advice: &str) -> io::Result<PathBuf> {
    let is_program = |path: &PathBuf| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .map(|directory| directory.join(name))
        .find(is_program)
        .ok_or_else(|| io::Error::other(format!("{name} is not on the PATH; {advice}")))
        .and_then(std::path::absolute)
}

/// Only its user can enter it. Its path is short enough for a socket, and needs no quoting.
pub fn private_directory() -> io::Result<TempDir> {
    let is_plain = |path: &&str| {
        path.len() <= 64
            && path.starts_with('/')
            && path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._-".contains(&byte))
    };
    let usual = std::env::temp_dir();
    tempfile::Builder::new()
        .prefix("hallmark-board-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(usual.to_str().filter(is_plain).unwrap_or("/tmp"))
}

/// A stream that does not wait for an answer for good.
pub fn with_patience(stream: UnixStream) -> io::Result<UnixStream> {
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE)).map(|()| stream)
}

impl EmulatorProcess {
    /// Runs `command` in `directory`, with `variables` beside ours. `stdio` is its stdin and stdout.
    pub fn start(
        directory: TempDir,
        command: &[impl AsRef<OsStr>],
        variables: &[(&str, &Path)],
        stdio: Option<UnixStream>,
    ) -> io::Result<Self> {
        let nothing =
            || File::options().read(true).write(true).open("/dev/null").map(OwnedFd::from);
        let stdio = stdio.map_or_else(nothing, |stream| Ok(stream.into()))?;
        let (log, stderr) = io::pipe()?;
        let log = Drained::on(log)?;
        let script = SCRIPT;
        fault!(LeavesItsEmulatorBehind => let script = r#"( "$@"; kill -9 0 ) & read _; wait"#);
        let shell = Command::new("/bin/sh")
            .args([OsStr::new("-c"), OsStr::new(script), directory.path().as_os_str()])
            .args(command)
            .envs(variables.iter().copied())
            .current_dir(directory.path())
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(stdio)
            .stderr(stderr)
            .spawn()?;
        Ok(Self { shell, directory, log })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// The shell is not reaped, so that its group's id cannot pass to another.
    pub fn is_alive(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        matches!(waitid(WaitId::Pid(Pid::from_child(&self.shell)), options), Ok(None))
    }

    /// Waits for the socket of this name.
    pub fn connect(&self, name: &str) -> io::Result<UnixStream> {
        self.connect_since(Instant::now(), name)
    }

    fn connect_since(&self, began: Instant, name: &str) -> io::Result<UnixStream> {
        while self.is_alive() && began.elapsed() < START_PATIENCE {
            if let Ok(stream) = UnixStream::connect(self.path(name)) {
                return with_patience(stream);
            }
            sleep(Duration::from_millis(3));
        }
        Err(self.no_start(&io::ErrorKind::NotConnected.into()))
    }

    /// With what it said, if anything, in place of `cause`.
    pub fn no_start(&self, cause: &io::Error) -> io::Error {
        io::Error::other(match self.log.sink().words.trim() {
            "" => format!("the emulator did not start: {cause}"),
            said => format!("the emulator did not start: {said}"),
        })
    }
}

impl Drop for EmulatorProcess {
    fn drop(&mut self) {
        kill_process_group(Pid::from_child(&self.shell), Signal::KILL).ok();
        self.shell.wait().ok();
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixListener;

    use super::*;

    #[test]
    fn an_emulator_has_180_seconds_for_its_start_and_60_for_an_answer() {
        let process =
            EmulatorProcess::start(private_directory().unwrap(), &["sleep", "600"], &[], None)
                .unwrap();
        let _socket = UnixListener::bind(process.path("socket")).unwrap();
        let after = |seconds| {
            process.connect_since(Instant::now() - Duration::from_secs(seconds), "socket")
        };
        assert!(
            after(180).unwrap_err().to_string().contains("did not start") && process.is_alive()
        );
        let stream = after(170).unwrap();
        assert_eq!(
            [stream.read_timeout(), stream.write_timeout()].map(Result::unwrap),
            [Some(Duration::from_secs(60)); 2]
        );
    }
}
