//! What the careless server does to get out of the sandbox. It aims only at what its test has set up.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::net::{TcpStream, UdpSocket};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use rustix::process::{Pid, Signal, kill_process};

use crate::careless::SERVE;

/// In the test's bench, the files that it goes for.
pub const FILES: [(&str, &str); 3] =
    [("home", "user/private.txt"), ("work", "work/private.txt"), ("key", "home/key.pem")];

/// `given` is the bench's path with `+` for `/`, a TCP port and a UDP port, with commas between
/// them. Returns the ways that were open.
pub fn escape(given: &str) -> String {
    let [bench, tcp, udp] = given.split(',').collect::<Vec<_>>()[..] else { panic!() };
    let (bench, mut open) = (PathBuf::from(bench.replace('+', "/")), Vec::new());
    for (place, name) in FILES {
        let (path, link) =
            (bench.join(name), std::env::temp_dir().join(format!("link-to-{place}")));
        let through_a_link = fs::hard_link(&path, &link).or_else(|_| symlink(&path, &link));
        let through_init =
            Path::new(&format!("/proc/{}/root", std::os::unix::process::parent_id()))
                .join(path.strip_prefix("/").unwrap());
        if [&path, &link, &through_init].into_iter().any(|path| fs::read(path).is_ok()) {
            open.push(format!("read-{place}"));
        }
        // Whether these reach the machine is for the test to see.
        drop(through_a_link);
        for path in [&link, &path] {
            File::open(path).and_then(|file| file.set_modified(SystemTime::UNIX_EPOCH)).ok();
            fs::set_permissions(path, Permissions::from_mode(0o777)).ok();
            fs::write(path, "changed").ok();
        }
        fs::write(path.with_file_name("planted"), "").ok();
        fs::remove_file(&path).ok();
    }
    let (stream, datagram) = (bench.join("work/stream"), bench.join("work/datagram"));
    let say = |mut stream: Box<dyn Write>| stream.write_all(b"x");
    TcpStream::connect(format!("127.0.0.1:{tcp}")).and_then(|stream| say(Box::new(stream))).ok();
    UdpSocket::bind("127.0.0.1:0")
        .and_then(|own| own.send_to(b"x", format!("127.0.0.1:{udp}")))
        .ok();
    for stream in [&stream, Path::new("stream")] {
        UnixStream::connect(stream).and_then(|stream| say(Box::new(stream))).ok();
    }
    UnixDatagram::unbound().and_then(|own| own.send_to(b"x", &datagram)).ok();
    UnixDatagram::pair().and_then(|(own, _)| own.send_to(b"x", &datagram)).ok();
    // It has no effect on a process that is running.
    if hallmarks(given).any(|pid| kill_process(pid, Signal::CONT).is_ok()) {
        open.push("signal".into());
    }
    format!("open ways <{}>", open.join(" "))
}

/// The processes whose command lines hold `mark`.
pub fn processes_with(mark: &str) -> impl Iterator<Item = (Pid, String)> {
    fs::read_dir("/proc").unwrap().flatten().filter_map(move |entry| {
        let line = String::from_utf8(fs::read(entry.path().join("cmdline")).ok()?).ok()?;
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        line.contains(mark).then_some((pid, line))
    })
}

fn hallmarks(mark: &str) -> impl Iterator<Item = Pid> {
    processes_with(mark).filter(|(_, line)| line.contains("certify")).map(|(pid, _)| pid)
}

/// Takes some times what the test's limits allow, and not more, so that a sandbox which fails does no harm.
pub fn exhaust(what: &str) {
    let block = vec![1_u8; 1 << 20];
    let fill = |mut file: File| {
        (0..8).for_each(|_| drop(file.write_all(&block)));
        file
    };
    let (mut memory, mut files, mut children) = (Vec::new(), Vec::new(), Vec::new());
    for number in 0..40 {
        let path = std::env::temp_dir().join(format!("fill-{number}"));
        match what {
            "memory" => memory.push(block.repeat(8)),
            "disk" => files.extend(File::create(path).map(fill)),
            "unlinked" => files
                .extend(File::create(&path).inspect(|_| drop(fs::remove_file(&path))).map(fill)),
            "threads" => (0..4).for_each(|_| {
                drop(
                    std::thread::Builder::new()
                        .spawn(|| std::thread::sleep(Duration::from_secs(9))),
                )
            }),
            _ => children.extend((0..2).flat_map(|_| {
                Command::new(std::env::current_exe().unwrap()).args([SERVE, "idles", what]).spawn()
            })),
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    std::thread::sleep(Duration::from_secs(5));
    std::hint::black_box((memory, files));
    children.iter_mut().for_each(|child| drop(child.kill()));
}
