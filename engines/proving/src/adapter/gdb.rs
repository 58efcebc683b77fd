//! A client of the GDB remote protocol, with as much of it as QEMU and Renode share.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;

use crate::{Address, Range};

/// QEMU's packets hold 4,096 characters, and a byte takes two.
const READ_BYTES: u64 = 2_048;
const WRITE_BYTES: usize = 2_016;

/// Of a packet, and of a monitor command's output.
const REPLY_LIMIT: usize = 64 << 10;

/// Of stop replies that nobody asked for, before an answer.
const STRAY_LIMIT: usize = 16;

/// AArch64's number for the program counter.
const PC: u8 = 0x20;

pub struct Gdb(BufReader<UnixStream>);

fn broken(what: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("its debug stub {what}"))
}

pub fn checksum(data: &[u8]) -> String {
    format!("{:02x}", data.iter().fold(0_u8, |sum, byte| sum.wrapping_add(*byte)))
}

/// The next packet's data. Acknowledgements before it are passed over.
fn receive(input: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut until = |end: u8| {
        let mut bytes = Vec::new();
        input.by_ref().take(REPLY_LIMIT as u64).read_until(end, &mut bytes)?;
        match bytes.pop_if(|last| *last == end) {
            Some(_) => Ok(bytes),
            None => Err(broken("has closed, or sent no whole packet")),
        }
    };
    let (before, data, mut stated) = (until(b'$')?, until(b'#')?, [0; 2]);
    input.read_exact(&mut stated)?;
    if before.contains(&b'-') || !stated.eq_ignore_ascii_case(checksum(&data).as_bytes()) {
        return Err(broken("garbled a packet"));
    }
    let (mut plain, mut data) = (Vec::with_capacity(data.len()), data.into_iter());
    while let Some(byte) = data.next() {
        match (byte, plain.last().copied()) {
            (b'}', _) => plain.extend(data.next().map(|escaped| escaped ^ 0x20)),
            (b'*', Some(last)) => {
                let repeats = data.next().map_or(0, |count| count.saturating_sub(29));
                plain.resize(REPLY_LIMIT.min(plain.len() + usize::from(repeats)), last);
            }
            _ => plain.push(byte),
        }
    }
    Ok(plain)
}

fn is_stop(packet: &[u8]) -> bool {
    matches!(packet, [b'S' | b'T', ..])
}

impl Gdb {
    /// Connecting halts the core.
    pub fn over(stream: UnixStream) -> io::Result<Self> {
        let mut gdb = Self(BufReader::new(stream));
        // QEMU 7.2 serves single registers only to a client that has asked for their description.
        gdb.ask("qXfer:features:read:target.xml:0,400")?;
        Ok(gdb)
    }

    fn send(&mut self, data: &str) -> io::Result<()> {
        self.0.get_mut().write_all(format!("${data}#{}", checksum(data.as_bytes())).as_bytes())
    }

    fn next(&mut self) -> io::Result<Vec<u8>> {
        let packet = receive(&mut self.0)?;
        self.0.get_mut().write_all(b"+").map(|()| packet)
    }

    fn answer(&mut self) -> io::Result<Vec<u8>> {
        for _ in 0..STRAY_LIMIT {
            match self.next()? {
                stray if is_stop(&stray) => {}
                answer => return Ok(answer),
            }
        }
        Err(broken("does not answer"))
    }

    fn ask(&mut self, data: &str) -> io::Result<Vec<u8>> {
        self.send(data).and_then(|()| self.answer())
    }

    pub fn command(&mut self, data: &str) -> io::Result<()> {
        match self.ask(data)?.as_slice() {
            b"OK" => Ok(()),
            other => Err(broken(format!("answered `{}`", other.escape_ascii()))),
        }
    }

    pub fn read(&mut self, range: Range) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for part in range.parts(READ_BYTES) {
            let answer = self.ask(&format!("m{:x},{:x}", part.start.0, part.length))?;
            let whole = hex::decode(answer).ok().filter(|read| read.len() as u64 == part.length);
            bytes.extend(whole.ok_or_else(|| broken(format!("could not read {part}")))?);
        }
        Ok(bytes)
    }

    pub fn write(&mut self, start: Address, bytes: &[u8]) -> io::Result<()> {
        bytes.chunks(WRITE_BYTES).zip((start.0..).step_by(WRITE_BYTES)).try_for_each(
            |(part, at)| self.command(&format!("M{at:x},{:x}:{}", part.len(), hex::encode(part))),
        )
    }

    pub fn point(&mut self, entry: Address) -> io::Result<()> {
        self.command(&format!("P{PC:x}={}", hex::encode(entry.0.to_le_bytes())))
    }

    /// It has no answer until the core stops.
    pub fn run(&mut self) -> io::Result<()> {
        self.send("c")?;
        // Without the acknowledgement, a halt could overtake it.
        self.0.skip_until(b'+').map(drop)
    }

    /// Returns the stop reply, which may be that of an earlier stop.
    pub fn halt(&mut self) -> io::Result<Vec<u8>> {
        self.0.get_mut().write_all(&[0x03])?;
        Some(self.next()?)
            .filter(|reply| is_stop(reply))
            .ok_or_else(|| broken("did not stop the core"))
    }

    /// One of our own commands for the emulator's monitor, and what it printed.
    pub fn monitor(&mut self, command: &str) -> io::Result<String> {
        self.send(&format!("qRcmd,{}", hex::encode(command)))?;
        let mut printed = Vec::new();
        loop {
            let answer = self.answer()?;
            let (text, is_last) = match answer.as_slice() {
                b"OK" => (&[][..], true),
                [b'O', text @ ..] if !text.is_empty() => (text, false),
                text => (text, true),
            };
            printed.extend(hex::decode(text).map_err(|_| broken("refused a monitor command"))?);
            if printed.len() > REPLY_LIMIT {
                return Err(broken("printed too much for one monitor command"));
            }
            if is_last {
                return Ok(String::from_utf8_lossy(&printed).trim().to_owned());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use quickcheck::{Gen, QuickCheck};

    use super::*;

    fn packet(data: &str) -> Vec<u8> {
        format!("+${data}#{}", checksum(data.as_bytes())).into()
    }

    #[test]
    fn runs_and_escapes_are_undone() {
        assert_eq!(receive(&mut &packet("0* }\x03")[..]).unwrap(), b"0000#");
    }

    #[test]
    fn a_damaged_endless_or_refused_packet_is_an_error() {
        for input in [&b"$OK#00"[..], b"$OK", b"$OK#9", b"-$OK#9a", b""] {
            assert!(receive(&mut &*input).is_err(), "{}", input.escape_ascii());
        }
        assert!(receive(&mut BufReader::new(b"$".chain(io::repeat(b'0')))).is_err());
    }

    #[test]
    fn no_packet_grows_past_twice_the_limit() {
        fn law(picks: Vec<u8>) -> bool {
            let data: String =
                picks.iter().map(|pick| ["*~", "}", "*", "a"][usize::from(pick % 4)]).collect();
            receive(&mut &packet(&data)[..]).is_ok_and(|plain| plain.len() <= 2 * REPLY_LIMIT)
        }
        QuickCheck::new().rng(Gen::from_size_and_seed(20_000, 1)).quickcheck(law as fn(_) -> _);
    }

    #[test]
    fn a_short_read_is_no_read() {
        let (ours, mut stub) = UnixStream::pair().unwrap();
        stub.write_all(&["T05", "l", "0102", "01"].map(packet).concat()).unwrap();
        let mut gdb = Gdb::over(ours).unwrap();
        assert_eq!(gdb.read(Range::new(0, 2)).unwrap(), [1, 2]);
        assert!(gdb.read(Range::new(0, 2)).is_err());
    }

    #[test]
    fn a_monitor_command_prints_64_kib_and_is_never_cut_short() {
        let printed = |last: usize| {
            let (ours, mut stub) = UnixStream::pair().unwrap();
            let parts = [30 << 10, 30 << 10, last].map(|bytes| format!("O{}", "61".repeat(bytes)));
            std::thread::scope(|scope| {
                let said = ["l", &parts[0], &parts[1], &parts[2], "OK"].map(packet).concat();
                let stub = &mut stub;
                let writer = scope.spawn(move || stub.write_all(&said));
                let printed = Gdb::over(ours).unwrap().monitor("c").ok().map(|text| text.len());
                writer.join().unwrap().ok();
                printed
            })
        };
        assert_eq!([4 << 10, (4 << 10) + 1].map(printed), [Some(64 << 10), None]);
    }

    #[test]
    fn a_packet_is_read_to_64_kib_with_its_end_mark() {
        let read = |bytes: usize| {
            receive(&mut &packet(&"0".repeat(bytes - 1))[..]).ok().map(|data| data.len() + 1)
        };
        assert_eq!([64 << 10, (64 << 10) + 1].map(read), [Some(64 << 10), None]);
    }
}
