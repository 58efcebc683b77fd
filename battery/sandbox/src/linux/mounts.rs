//! Builds the full sandbox's file system.
//!
//! Every directory that is shown is an overlay, whose writes go to the *layer*, a tmpfs of limited
//! size. An overlay also cuts off the sockets and named pipes below it. Over the machine's files
//! lies the *skeleton*, which has the directories and links that lead to them, the files that are
//! replaced, and a mark for each path that is hidden.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FileType, Mode, StatVfsMountFlags, mknodat, statvfs};
use rustix::mount::{
    MountFlags, MountPropagationFlags, UnmountFlags, mount_bind, mount_change, mount_remount,
    unmount,
};
use rustix::thread::UnshareFlags;
use walkdir::WalkDir;

use super::{failed, family, path_of, sys};
use crate::copies::copy_file;
use crate::view::{entries, under};
use crate::{Plan, View};

/// These three are in the stage, which is the working directory while the mounts are made.
const SKELETON: &str = "skeleton";
const LAYER: &str = "layer";
const ROOT: &str = "root";

/// A single file that is shown is copied, so that it can be written. A larger one can only be read.
const MAX_COPIED: u64 = 64 << 20;

/// Every file costs the kernel memory, even an empty one.
const MAX_FILES: u64 = 200_000;

const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];
const TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// Names are looked up with the supervisor, which listens there.
const RESOLVER: (&str, &str) = ("/etc/resolv.conf", "nameserver 127.0.0.1\n");

pub struct Mounted {
    /// Where the overlay of each number is mounted.
    pub overlays: Vec<PathBuf>,
    pub root: OwnedFd,
    pub layer: OwnedFd,
}

/// In the layer, the directory that holds the writes to the overlay of this number.
pub fn upper(number: usize) -> PathBuf {
    format!("upper-{number}").into()
}

/// In the layer, the directory around the copy of the disposable one of this number.
pub fn disposable(number: usize) -> PathBuf {
    format!("disposable-{number}").into()
}

/// Makes the plan's view the whole file system of this process.
pub fn enter(plan: &Plan) -> io::Result<Mounted> {
    let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
    sys::unshare(UnshareFlags::NEWNS)
        .and_then(|()| Ok(mount_change("/", private)?))
        .map_err(failed("making a mount namespace"))?;
    let mut skeleton = Skeleton::new(&plan.view)?;
    mount("tmpfs", &plan.stage, MountFlags::empty(), "")?;
    std::env::set_current_dir(&plan.stage)?;
    [SKELETON, LAYER, ROOT].into_iter().try_for_each(fs::create_dir)?;
    let size = format!("size={}m,nr_inodes={MAX_FILES}", plan.limits.disk);
    mount("tmpfs", Path::new(LAYER), MountFlags::empty(), &size)?;
    skeleton.fill().map_err(failed("laying out the server's files"))?;

    for (number, path) in skeleton.overlays.iter().enumerate() {
        mount_overlay(number, path)?;
    }
    for path in &skeleton.read_only {
        bind_read_only(path).map_err(failed(format!("mounting {}", path.display())))?;
    }
    for (number, path) in plan.view.disposable.iter().enumerate() {
        let copy = Path::new(LAYER).join(disposable(number));
        // The mount is one level up, since a mount point cannot be renamed or removed as others can.
        let (parent, name) =
            path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        fs::create_dir(&copy)
            .and_then(|()| copy_tree(path, &copy.join(name)))
            .map_err(failed("copying scratch"))?;
        mount_bind(&copy, inside(parent))?;
    }
    plan.view.lasting.iter().try_for_each(|path| mount_bind(path, inside(path)))?;
    mount_kernel_files(plan)?;

    let (root, layer) = (File::open(ROOT)?.into(), File::open(LAYER)?.into());
    std::env::set_current_dir(ROOT)?;
    rustix::process::pivot_root(".", ".")
        .and_then(|()| unmount(".", UnmountFlags::DETACH))
        .and_then(|()| rustix::system::sethostname(b"localhost"))
        .map_err(failed("changing the root directory"))?;
    Ok(Mounted { overlays: skeleton.overlays, root, layer })
}

fn inside(path: &Path) -> PathBuf {
    under(Path::new(ROOT), path)
}

fn mount(kind: &str, target: &Path, flags: MountFlags, options: &str) -> io::Result<()> {
    let options = std::ffi::CString::new(options)?;
    rustix::mount::mount(kind, target, kind, flags | MountFlags::NOSUID, options.as_c_str())
        .map_err(failed(format!("mounting {kind} on {}", target.display())))
}

fn mount_overlay(number: usize, path: &Path) -> io::Result<()> {
    // By descriptor, since a path may hold the characters that separate a mount's options.
    let mut lowers = vec![File::open(under(Path::new(SKELETON), path))?];
    lowers.extend(path.parent().map(|_| File::open(path)).transpose()?);
    let lower: Vec<String> = lowers.iter().map(|one| path_of(one).display().to_string()).collect();
    let (upper, work) = (Path::new(LAYER).join(upper(number)), format!("{LAYER}/work-{number}"));
    fs::create_dir(&upper).and_then(|()| fs::create_dir(&work))?;
    let options = format!(
        "lowerdir={},upperdir={},workdir={work},userxattr",
        lower.join(":"),
        upper.display()
    );
    mount("overlay", &inside(path), MountFlags::empty(), &options)
}

fn bind_read_only(path: &Path) -> io::Result<()> {
    mount_bind(path, inside(path))?;
    make_read_only(&inside(path))
}

fn make_read_only(mounted: &Path) -> io::Result<()> {
    // A user namespace may not drop the flags that a mount came with.
    let kept = StatVfsMountFlags::NOSUID | StatVfsMountFlags::NODEV | StatVfsMountFlags::NOEXEC;
    let kept = MountFlags::from_bits_retain((statvfs(mounted)?.f_flag & kept).bits() as u32);
    Ok(mount_remount(mounted, kept | MountFlags::BIND | MountFlags::RDONLY, "")?)
}

fn mount_kernel_files(plan: &Plan) -> io::Result<()> {
    let (processes, plain) = (inside(Path::new("/proc")), MountFlags::NODEV | MountFlags::NOEXEC);
    mount("proc", &processes, plain, "")?;
    // The usual limit does not hold for root. Before Linux 6.14, this file is the whole machine's.
    if procfs::KernelVersion::current().is_ok_and(|own| own >= procfs::KernelVersion::new(6, 14, 0))
    {
        /// Once the ids have wrapped around, those below this are not used again.
        const RESERVED: u64 = 300;
        let most = plan.limits.processes + family::SPARE_TASKS + RESERVED;
        fs::write(processes.join("sys/kernel/pid_max"), most.to_string()).ok();
    }
    // Root could change the machine's settings there.
    make_read_only(&processes)?;
    // Most programs do without these two.
    mount("sysfs", &inside(Path::new("/sys")), plain | MountFlags::RDONLY, "").ok();
    mount("devpts", &inside(Path::new("/dev/pts")), MountFlags::NOEXEC, "ptmxmode=666,max=64").ok();
    Ok(())
}

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    for entry in WalkDir::new(from) {
        let entry = entry?;
        let copy = to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?);
        match fs::read_link(entry.path()) {
            Ok(target) => symlink(target, copy)?,
            Err(_) if entry.file_type().is_dir() => fs::create_dir(copy)?,
            Err(_) => copy_file(entry.path(), &copy)?,
        }
    }
    Ok(())
}

struct Skeleton<'a> {
    view: &'a View,
    mount_points: Vec<PathBuf>,
    /// The directories to be mounted as overlays, the root first.
    overlays: Vec<PathBuf>,
    /// The files to be mounted.
    read_only: Vec<PathBuf>,
}

impl<'a> Skeleton<'a> {
    fn new(view: &'a View) -> io::Result<Self> {
        let table = String::from_utf8_lossy(&fs::read("/proc/self/mountinfo")?).into_owned();
        let point = |line: &str| Some(line.split(' ').nth(4)?.replace("\\040", " ").into());
        let mount_points = table.lines().filter_map(point).collect();
        Ok(Self { view, mount_points, overlays: vec!["/".into()], read_only: Vec::new() })
    }

    fn fill(&mut self) -> io::Result<()> {
        let view = self.view;
        fs::write(place(Path::new(RESOLVER.0))?, RESOLVER.1)?;
        for (path, contents) in &view.replaced {
            fs::write(place(path)?, fs::read(contents)?)?;
        }
        let own = view.directories.iter().chain(&view.disposable).chain(&view.lasting);
        let kernel = ["/proc", "/sys", "/dev/pts"].into_iter().chain(TEMPORARY).map(Path::new);
        for path in own.map(PathBuf::as_path).chain(kernel) {
            fs::create_dir_all(place(path)?)?;
        }
        for path in TEMPORARY {
            fs::set_permissions(place(Path::new(path))?, Permissions::from_mode(0o1777))?;
        }
        DEVICES.into_iter().try_for_each(|device| self.mount_file(Path::new(device)))?;
        // A directory of ours in place of each on the way: an overlay cannot copy up another user's.
        for path in view.shown.iter().filter(|path| path.is_dir()) {
            fs::create_dir_all(place(path)?)?;
        }
        view.roots().try_for_each(|root| self.show(root))?;
        let links = view.links.iter().map(|(link, target)| (link.as_path(), target.as_path()));
        for (link, target) in links.chain(DEVICE_LINKS.map(|(a, b)| (a.as_ref(), b.as_ref()))) {
            // It may be there already.
            symlink(target, place(link)?).ok();
        }
        view.hidden.iter().try_for_each(|path| self.hide(path))
    }

    fn is_in_an_overlay(&self, path: &Path) -> bool {
        self.overlays.iter().skip(1).any(|overlay| path.starts_with(overlay))
    }

    fn show(&mut self, path: &Path) -> io::Result<()> {
        let Ok(metadata) = path.symlink_metadata() else { return Ok(()) };
        if self.is_in_an_overlay(path) || !self.view.shows(path) {
            return Ok(());
        }
        let placed = place(path)?;
        if metadata.is_dir() {
            fs::create_dir_all(placed)?;
            // An overlay cannot be laid over a directory that has mounts in it.
            if self.mount_points.iter().any(|point| point != path && point.starts_with(path)) {
                return entries(path).iter().try_for_each(|entry| self.show(entry));
            }
            self.overlays.extend(File::open(path).is_ok().then(|| path.to_owned()));
        } else if placed.symlink_metadata().is_ok() {
            // It is one of those that are replaced.
        } else if metadata.is_symlink() {
            symlink(fs::read_link(path)?, placed)?;
        } else if metadata.is_file() {
            let is_large_program =
                metadata.permissions().mode() & 0o111 != 0 && metadata.len() > 1 << 20;
            if is_large_program || metadata.len() > MAX_COPIED || copy_file(path, &placed).is_err()
            {
                self.mount_file(path)?;
            }
        }
        Ok(())
    }

    fn mount_file(&mut self, path: &Path) -> io::Result<()> {
        File::create(place(path)?)?;
        self.read_only.push(path.to_owned());
        Ok(())
    }

    fn hide(&self, path: &Path) -> io::Result<()> {
        let view = self.view;
        let is_own = view.disposable.iter().chain(&view.lasting).any(|own| own == path);
        if !self.is_in_an_overlay(path) || view.shows(path) || is_own {
            return Ok(());
        }
        let is_under_a_mark = || {
            let marked = |around: &Path| under(Path::new(SKELETON), around).symlink_metadata();
            path.ancestors().any(|around| marked(around).is_ok_and(|mark| !mark.is_dir()))
        };
        if is_under_a_mark() {
            Ok(())
        } else if view.leads_on(path) {
            entries(path).iter().try_for_each(|entry| self.hide(entry))
        } else {
            // To an overlay, a device with the number 0 says that nothing is there.
            Ok(mknodat(CWD, place(path)?, FileType::CharacterDevice, Mode::empty(), 0)?)
        }
    }
}

/// Where `path` is in the skeleton, with its parent made.
fn place(path: &Path) -> io::Result<PathBuf> {
    let placed = under(Path::new(SKELETON), path);
    placed.parent().map_or(Ok(()), fs::create_dir_all)?;
    Ok(placed)
}
