//! What an artifact did on QEMU, for the fixture adapter to replay.

use std::io;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use hallmark_evidence::Digest;
use serde::{Deserialize, Serialize};

use super::Target;
use super::debugged::Debugged;
use super::qemu::Qemu;
use crate::bytes::{Bytes, little_endian};
use crate::image::Image;
use crate::limits::CONSOLE_BYTES_PER_START;
use crate::records::Stop;
use crate::{Address, BoardFile, Code, Range, Refusal};

/// How finely the console's timing is recorded.
const TICK: Duration = Duration::from_millis(10);

/// A recording of one artifact's run.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename = "proving.trace/1")]
pub struct Trace {
    pub(crate) artifact_sha256: Digest,
    pub(crate) machine: String,
    recorded_on: String,
    pub(crate) console: Vec<Burst>,
    /// 32 bits each, as they were at the end.
    pub(crate) registers: Vec<Register>,
    /// Its faults and its exit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) stops: Vec<Stop>,
}

pub const KIND: &str = "proving.trace/1";

#[derive(Serialize, Deserialize)]
pub struct Burst {
    /// Of running time.
    pub after_ms: u64,
    pub bytes_b64: Bytes,
}

#[derive(Serialize, Deserialize)]
pub struct Register {
    pub address: Address,
    pub value: Address,
}

impl Trace {
    pub(crate) fn record(
        (artifact_sha256, image): (Digest, &Image),
        (machine, board): (String, &Arc<BoardFile>),
        watched: &[Address],
        length: Duration,
    ) -> Result<Self, Refusal> {
        let word = |address: &Address| Range { start: *address, length: 4 };
        watched.iter().try_for_each(|address| board.memory.for_reading(word(address)).map(drop))?;
        let run = || {
            let mut qemu = Debugged::over(Box::new(Qemu::start(board, None, Some(image))?), board)?;
            let recorded_on = qemu.identify()?;
            qemu.load(image, board)?;
            qemu.point(image.program(artifact_sha256, board))?;
            let (console, stops) = listen(&mut qemu, length)?;
            let mut read = |address: &Address| {
                let value = Address(little_endian(&qemu.read_register(word(address))?));
                Ok(Register { address: *address, value })
            };
            let registers = watched.iter().map(&mut read).collect::<io::Result<_>>()?;
            Ok(Self { artifact_sha256, machine, recorded_on, console, registers, stops })
        };
        run().map_err(|cause: io::Error| Refusal::new(Code::TargetUnavailable, cause.to_string()))
    }

    /// How many bytes the artifact printed.
    pub fn console_bytes(&self) -> usize {
        self.console.iter().map(|burst| burst.bytes_b64.len()).sum()
    }
}

fn listen(target: &mut dyn Target, length: Duration) -> io::Result<(Vec<Burst>, Vec<Stop>)> {
    target.run()?;
    let (began, mut bursts, mut stops, mut total) = (Instant::now(), Vec::new(), Vec::new(), 0);
    while began.elapsed() < length {
        sleep(TICK);
        let output = target.console();
        stops.extend(output.stops);
        total += output.bytes.len();
        if output.overflowed || total > CONSOLE_BYTES_PER_START {
            let why = "it prints more than a console keeps; record for less time";
            return Err(io::Error::other(why));
        }
        if !output.bytes.is_empty() {
            let after_ms = began.elapsed().as_millis() as u64;
            bursts.push(Burst { after_ms, bytes_b64: Bytes(output.bytes) });
        }
    }
    target.halt()?;
    stops.extend(target.console().stops);
    Ok((bursts, stops))
}
