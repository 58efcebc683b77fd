//! All of Hallmark's unsafe code: thin wrappers of system calls, and the supervisor's entry point.

use std::io;
use std::mem::zeroed;
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use rustix::process::Pid;
use rustix::thread::UnshareFlags;

/// The supervisor is the current executable, which may be a user's test binary with a `main` that
/// knows nothing of it. So it is entered before `main`.
#[used]
#[unsafe(link_section = ".init_array")]
pub static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn enter() {
        if std::env::var_os(super::supervisor::MARK).is_some() {
            // SAFETY: nothing in this process owns a descriptor yet, and it has one thread. The
            // user's shell may have left descriptors open, which the program must not inherit.
            unsafe {
                libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0);
                libc::signal(libc::SIGPIPE, libc::SIG_IGN);
            }
            super::supervisor::run();
            exit(0);
        }
    }
    enter
};

fn checked(result: impl Into<i64>) -> io::Result<i64> {
    Some(result.into()).filter(|result| *result >= 0).ok_or_else(io::Error::last_os_error)
}

/// Ends the process without running anything of the executable's own.
fn exit(code: i32) -> ! {
    // SAFETY: it takes no pointer, and does not return.
    unsafe { libc::_exit(code) }
}

/// Runs `child` in a new process, which then ends. This process must have no other thread.
pub fn fork(child: impl FnOnce()) -> io::Result<Pid> {
    if std::fs::read_dir("/proc/self/task")?.count() != 1 {
        return Err(io::Error::other("this program starts threads before its `main`"));
    }
    // SAFETY: with one thread, the child has no lock that another thread holds.
    let pid = checked(unsafe { libc::fork() })?;
    Pid::from_raw(pid as i32).map_or_else(
        || {
            child();
            exit(0)
        },
        Ok,
    )
}

pub fn unshare(namespaces: UnshareFlags) -> io::Result<()> {
    // SAFETY: only a separate table of descriptors could break Rust's rules, and that is left out.
    Ok(unsafe { rustix::thread::unshare_unsafe(namespaces - UnshareFlags::FILES) }?)
}

/// Brings up the loopback interface of `socket`'s network, or gives it one more address, under a number.
pub fn configure_loopback(socket: impl AsFd, alias: Option<(usize, Ipv4Addr)>) -> io::Result<()> {
    // SAFETY: zeros are a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { zeroed() };
    let name = alias.map_or("lo".into(), |(number, _)| format!("lo:{number}"));
    let room = request.ifr_name.iter_mut().take(libc::IFNAMSIZ - 1);
    room.zip(name.bytes()).for_each(|(slot, byte)| *slot = byte as _);
    let command = match alias {
        Some((_, address)) => {
            let mut data = [0; 14];
            let after_the_port = data.iter_mut().skip(2);
            after_the_port.zip(address.octets()).for_each(|(slot, byte)| *slot = byte as _);
            request.ifr_ifru.ifru_addr =
                libc::sockaddr { sa_family: libc::AF_INET as _, sa_data: data };
            libc::SIOCSIFADDR
        }
        None => {
            request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_RUNNING) as _;
            libc::SIOCSIFFLAGS
        }
    };
    // SAFETY: both commands read one `ifreq`.
    checked(unsafe { libc::ioctl(socket.as_fd().as_raw_fd(), command as _, &request) }).map(drop)
}

/// Installs a seccomp filter, and returns the descriptor on which the calls that it traps arrive.
pub fn install_trapping_filter(filter: &[seccompiler::sock_filter]) -> io::Result<OwnedFd> {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr() as *mut _ };
    let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
    // SAFETY: seccompiler's instructions have the kernel's layout, and the kernel only reads them.
    let listener = checked(unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &program) })?;
    // SAFETY: the descriptor is new, and so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) })
}

/// Waits for the next trapped call.
pub fn next_trapped(listener: BorrowedFd) -> io::Result<libc::seccomp_notif> {
    // SAFETY: zeros are a valid notification, and the command writes one.
    unsafe {
        let mut call: libc::seccomp_notif = zeroed();
        checked(libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call))?;
        Ok(call)
    }
}

/// Ends a trapped call with `result`, or lets the kernel make it if that is `None`.
pub fn answer_trapped(listener: BorrowedFd, id: u64, result: Option<Result<(), i32>>) {
    let flags = if result.is_none() { libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32 } else { 0 };
    let error = -result.and_then(Result::err).unwrap_or(0);
    let answer = libc::seccomp_notif_resp { id, val: 0, error, flags };
    // SAFETY: the command reads one answer. It fails only if the caller has gone.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &answer) };
}

/// Puts `own` in place of the descriptor `theirs`, in the process that made a trapped call.
pub fn replace_descriptor(
    listener: BorrowedFd,
    id: u64,
    own: BorrowedFd,
    theirs: u32,
    closes_on_exec: bool,
) -> io::Result<()> {
    let request = libc::seccomp_notif_addfd {
        id,
        flags: libc::SECCOMP_ADDFD_FLAG_SETFD as u32,
        srcfd: own.as_raw_fd() as u32,
        newfd: theirs,
        newfd_flags: if closes_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
    };
    let listener = listener.as_raw_fd();
    // SAFETY: the command reads one request.
    checked(unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_ADDFD, &request) }).map(drop)
}

/// Waits until a child has ended, and returns it without reaping it.
pub fn next_ended_child() -> io::Result<Pid> {
    // SAFETY: zeros are a valid `siginfo_t`, and `waitid` writes one that has a process id.
    let pid = unsafe {
        let mut info: libc::siginfo_t = zeroed();
        checked(libc::waitid(libc::P_ALL, 0, &mut info, libc::WEXITED | libc::WNOWAIT))?;
        info.si_pid()
    };
    Pid::from_raw(pid).ok_or_else(|| io::Error::other("no child has ended"))
}
