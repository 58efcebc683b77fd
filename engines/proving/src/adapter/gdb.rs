//! A client of the GDB remote protocol, with as much of it as QEMU, Renode and OpenOCD share.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use super::stream::await_input;
use crate::{Address, Range};

/// QEMU's packets hold 4,096 characters, and a byte takes two.
const READ_BYTES: u64 = 2_048;
const WRITE_BYTES: usize = 2_016;

/// Of a packet, and of a monitor command's output.
const REPLY_LIMIT: usize = 64 << 10;

/// Of stop replies and lines of a log that nobody asked for, before an answer.
const STRAY_LIMIT: usize = 256;

/// Of one file of a target description.
const DESCRIPTION_BYTES: usize = 1 << 20;

/// An instruction that waits for an interrupt may never end.
const STEP_PATIENCE: Duration = Duration::from_millis(100);

/// What stops a core, by its number in the protocol.
#[derive(Clone, Copy)]
pub enum StopPoint {
    /// It changes no memory.
    Instruction = 1,
    Write = 2,
}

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

/// OpenOCD sends its log, and signs of life, at any time.
fn is_output(packet: &[u8]) -> bool {
    packet.starts_with(b"O") && packet != b"OK"
}

/// The kind of error for memory that the core cannot reach. The stub itself is sound.
pub const UNREACHABLE: io::ErrorKind = io::ErrorKind::AddrNotAvailable;

/// `None` in place of an [`UNREACHABLE`].
pub fn if_reachable<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == UNREACHABLE => Ok(None),
        other => other.map(Some),
    }
}

impl Gdb {
    /// Connecting halts the core.
    pub fn over(stream: UnixStream) -> io::Result<Self> {
        let mut gdb = Self(BufReader::new(stream));
        // QEMU 7.2 serves single registers only to a client that has asked for their description.
        gdb.ask("qXfer:features:read:target.xml:0,400")?;
        Ok(gdb)
    }

    /// OpenOCD reads an acknowledgement first.
    pub fn acknowledging(mut stream: UnixStream) -> io::Result<Self> {
        stream.write_all(b"+").and_then(|()| Self::over(stream))
    }

    fn send(&mut self, data: &str) -> io::Result<()> {
        self.0.get_mut().write_all(format!("${data}#{}", checksum(data.as_bytes())).as_bytes())
    }

    fn next(&mut self) -> io::Result<Vec<u8>> {
        let packet = receive(&mut self.0)?;
        self.0.get_mut().write_all(b"+").map(|()| packet)
    }

    fn answer(&mut self, is_stray: fn(&[u8]) -> bool) -> io::Result<Vec<u8>> {
        for _ in 0..STRAY_LIMIT {
            match self.next()? {
                stray if is_stray(&stray) => {}
                answer => return Ok(answer),
            }
        }
        Err(broken("does not answer"))
    }

    fn ask(&mut self, data: &str) -> io::Result<Vec<u8>> {
        self.send(data).and_then(|()| self.answer(|packet| is_stop(packet) || is_output(packet)))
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
            let unread = || io::Error::new(UNREACHABLE, format!("{part} could not be read"));
            bytes.extend(whole.ok_or_else(unread)?);
        }
        Ok(bytes)
    }

    pub fn write(&mut self, start: Address, bytes: &[u8]) -> io::Result<()> {
        for (part, offset) in bytes.chunks(WRITE_BYTES).zip((0..).step_by(WRITE_BYTES)) {
            let at = start.0.wrapping_add(offset);
            if self.ask(&format!("M{at:x},{:x}:{}", part.len(), hex::encode(part)))? != b"OK" {
                let part = Range::of(at, part);
                return Err(io::Error::new(UNREACHABLE, format!("{part} could not be written")));
            }
        }
        Ok(())
    }

    /// The first of them, side by side. One that the stub cannot read is zero.
    pub fn registers(&mut self) -> io::Result<Vec<u8>> {
        let digits = String::from_utf8_lossy(&self.ask("g")?).replace('x', "0");
        hex::decode(digits).map_err(|_| broken("could not read the registers"))
    }

    pub fn register(&mut self, number: usize) -> io::Result<Option<Vec<u8>>> {
        let bytes = hex::decode(self.ask(&format!("p{number:x}"))?).ok();
        Ok(bytes.filter(|bytes| (1..=8).contains(&bytes.len())))
    }

    pub fn set_register(&mut self, number: usize, bytes: &[u8]) -> io::Result<()> {
        self.command(&format!("P{number:x}={}", hex::encode(bytes)))
    }

    /// One file of the XML that names the registers.
    pub fn description(&mut self, file: &str) -> io::Result<String> {
        let mut text = Vec::new();
        while text.len() < DESCRIPTION_BYTES {
            match self.ask(&format!("qXfer:features:read:{file}:{:x},f00", text.len()))?.as_slice()
            {
                [b'm', part @ ..] if !part.is_empty() => text.extend(part),
                [b'l', part @ ..] => {
                    return Ok(String::from_utf8_lossy(&[&text, part].concat()).into());
                }
                _ => break,
            }
        }
        Err(broken("does not describe its registers"))
    }

    /// Sets or clears one. Returns whether the stub had room for it.
    pub fn stop_at(&mut self, point: StopPoint, at: Range, is_set: bool) -> io::Result<bool> {
        let letter = if is_set { 'Z' } else { 'z' };
        Ok(self.ask(&format!("{letter}{},{:x},{:x}", point as u8, at.start.0, at.length))? == b"OK")
    }

    pub fn step(&mut self) -> io::Result<()> {
        self.resume("s")?;
        self.await_stop(STEP_PATIENCE)?.map_or_else(|| self.halt(), Ok).map(drop)
    }

    /// The stop reply, if a core that ran has stopped by itself.
    pub fn await_stop(&mut self, patience: Duration) -> io::Result<Option<Vec<u8>>> {
        if self.0.buffer().is_empty() && !await_input(self.0.get_ref(), patience) {
            return Ok(None);
        }
        match self.next()? {
            output if is_output(&output) => Ok(None),
            reply if is_stop(&reply) => Ok(Some(reply)),
            _ => Err(broken("has ended")),
        }
    }

    /// For a thread that waits for a stop without holding the client.
    pub fn stream(&self) -> io::Result<UnixStream> {
        self.0.get_ref().try_clone()
    }

    pub fn has_read_ahead(&self) -> bool {
        !self.0.buffer().is_empty()
    }

    /// It has no answer until the core stops.
    pub fn run(&mut self) -> io::Result<()> {
        self.resume("c")
    }

    fn resume(&mut self, how: &str) -> io::Result<()> {
        self.send(how)?;
        // Without the acknowledgement, a halt could overtake it.
        self.0.skip_until(b'+').map(drop)
    }

    /// Asks for a stop, and does not wait for it.
    pub fn interrupt(&mut self) -> io::Result<()> {
        self.0.get_mut().write_all(&[0x03])
    }

    /// Returns the stop reply, which may be that of an earlier stop.
    pub fn halt(&mut self) -> io::Result<Vec<u8>> {
        self.interrupt()?;
        Some(self.answer(is_output)?)
            .filter(|reply| is_stop(reply))
            .ok_or_else(|| broken("did not stop the core"))
    }

    /// One of our own commands for the emulator's monitor, and what it printed.
    pub fn monitor(&mut self, command: &str) -> io::Result<String> {
        self.send(&format!("qRcmd,{}", hex::encode(command)))?;
        let mut printed = Vec::new();
        loop {
            let answer = self.answer(is_stop)?;
            let (text, is_last) = match answer.as_slice() {
                b"OK" => (&[][..], true),
                [b'O', text @ ..] => (text, false),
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

    /// What `ask` gets from a stub that sends these packets.
    fn from_a_stub<T>(
        packets: &[String],
        ask: impl FnOnce(&mut Gdb) -> io::Result<T>,
    ) -> Option<T> {
        let (ours, mut stub) = UnixStream::pair().unwrap();
        let said = [packet("l"), packets.iter().flat_map(|data| packet(data)).collect()].concat();
        let mut heard = stub.try_clone().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(move || stub.write_all(&said));
            scope.spawn(move || io::copy(&mut heard, &mut io::sink()));
            ask(&mut Gdb::over(ours).unwrap()).ok()
        })
    }

    #[test]
    fn an_answer_is_found_after_255_stray_packets() {
        let after = |count: usize| {
            let packets = [vec!["T05".to_owned(); count], vec!["OK".into()]].concat();
            from_a_stub(&packets, |gdb| gdb.command("a"))
        };
        assert_eq!([255, 256].map(after), [Some(()), None]);
    }

    #[test]
    fn a_file_of_a_description_is_under_1_mib() {
        let read = |bytes: usize| {
            let text = vec![b'a'; bytes];
            let parts = text.chunks(32 << 10).map(|part| format!("m{}", part.escape_ascii()));
            let packets = Vec::from_iter(parts.chain(["l".into()]));
            from_a_stub(&packets, |gdb| gdb.description("a")).map(|text| text.len())
        };
        assert_eq!([(1 << 20) - 1, 1 << 20].map(read), [Some((1 << 20) - 1), None]);
    }

    #[test]
    fn a_monitor_command_prints_64_kib_and_is_never_cut_short() {
        let printed = |last: usize| {
            let parts = [30 << 10, 30 << 10, last].map(|bytes| format!("O{}", "61".repeat(bytes)));
            let packets = [&parts[..], &["OK".into()]].concat();
            from_a_stub(&packets, |gdb| gdb.monitor("c")).map(|text| text.len())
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
