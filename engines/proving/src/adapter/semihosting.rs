//! Arm's and RISC-V's semihosting, with a console and nothing else behind it.
//!
//! The emulator's own semihosting would give firmware the host's files and shell, so it stays off.
//! The core stops at each call instead, and is answered from here.

use std::collections::VecDeque;
use std::io;
use std::time::Instant;

use hallmark_evidence::fault;

use super::gdb::if_reachable;
use super::registers::Stub;
use crate::bytes::little_endian;
use crate::{Address, Range};

const OPEN: u64 = 0x01;
const CLOSE: u64 = 0x02;
const WRITE_CHARACTER: u64 = 0x03;
const WRITE_STRING: u64 = 0x04;
const WRITE: u64 = 0x05;
const READ: u64 = 0x06;
const READ_CHARACTER: u64 = 0x07;
const IS_ERROR: u64 = 0x08;
const IS_TERMINAL: u64 = 0x09;
const SEEK: u64 = 0x0A;
const LENGTH: u64 = 0x0C;
const CLOCK: u64 = 0x10;
const TIME: u64 = 0x11;
const ERRNO: u64 = 0x13;
const COMMAND_LINE: u64 = 0x15;
const HEAP: u64 = 0x16;
const EXIT: u64 = 0x18;
const EXIT_EXTENDED: u64 = 0x20;
const ELAPSED: u64 = 0x30;
const TICK_FREQUENCY: u64 = 0x31;

const FAILED: u64 = u64::MAX;
const EACCES: u64 = 13;

/// The reason of an exit that is no run-time error.
const APPLICATION_EXIT: u64 = 0x2_0026;

/// The handles: the console's input, output and errors, and the file of features.
const INPUT: u64 = 1;
const ERRORS: u64 = 3;
const FEATURES: u64 = 4;

/// It says that an exit can have a status, and that there is a stream for errors.
const FEATURES_FILE: &[u8] = b"SHFB\x03";

/// The most that one call moves, and the most input that waits.
const TRANSFER_BYTES: u64 = 64 << 10;

/// A string is read in aligned parts, so that none reaches past its memory.
const STRING_PART: u64 = 64;

pub enum Reply {
    Value(u64),
    /// Text for the console, and the call's result if it has one.
    Printed(Vec<u8>, Option<u64>),
    /// The call must be served again once there is input.
    NeedsInput,
    Exit(i32),
}

pub struct Semihosting {
    input: VecDeque<u8>,
    features_position: usize,
    /// Its clocks count from here, and not from the host's time.
    began: Instant,
}

impl Default for Semihosting {
    fn default() -> Self {
        Self { input: VecDeque::new(), features_position: 0, began: Instant::now() }
    }
}

fn words<const COUNT: usize>(stub: &mut Stub, block: u64) -> io::Result<[u64; COUNT]> {
    let width = stub.architecture.word();
    let bytes = read(stub, block, (COUNT * width) as u64)?;
    let mut words = bytes.chunks(width).map(little_endian);
    Ok([0; COUNT].map(|zero| words.next().unwrap_or(zero)))
}

fn read(stub: &mut Stub, start: u64, length: u64) -> io::Result<Vec<u8>> {
    stub.gdb.read(Range::new(start, length.min(TRANSFER_BYTES).min(u64::MAX - start)))
}

fn read_string(stub: &mut Stub, start: u64) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    while (text.len() as u64) < TRANSFER_BYTES {
        let at = start.wrapping_add(text.len() as u64);
        let part = read(stub, at, STRING_PART - at % STRING_PART)?;
        text.extend(part.iter().take_while(|byte| **byte != 0));
        if part.is_empty() || part.contains(&0) {
            break;
        }
    }
    Ok(text)
}

fn exit([reason, status]: [u64; 2]) -> Reply {
    Reply::Exit(if reason == APPLICATION_EXIT { status as i32 } else { 1 })
}

impl Semihosting {
    pub fn send(&mut self, bytes: &[u8]) {
        self.input.extend(bytes.iter().take(TRANSFER_BYTES as usize - self.input.len()));
    }

    /// A call fails if one of its pointers is bad.
    pub fn serve(&mut self, stub: &mut Stub, call: u64, parameter: u64) -> io::Result<Reply> {
        // Only the lower half of the register counts.
        let reply = if_reachable(self.answer(stub, call & 0xFFFF_FFFF, parameter))?;
        Ok(reply.unwrap_or(Reply::Value(FAILED)))
    }

    fn answer(&mut self, stub: &mut Stub, call: u64, block: u64) -> io::Result<Reply> {
        let (elapsed, width) = (self.began.elapsed(), stub.architecture.word());
        Ok(Reply::Value(match call {
            WRITE_CHARACTER => return Ok(Reply::Printed(read(stub, block, 1)?, None)),
            WRITE_STRING => return Ok(Reply::Printed(read_string(stub, block)?, None)),
            WRITE => match words(stub, block)? {
                [INPUT..=ERRORS, start, length] => {
                    let text = read(stub, start, length)?;
                    let unwritten = length - text.len() as u64;
                    return Ok(Reply::Printed(text, Some(unwritten)));
                }
                [_, _, length] => length,
            },
            READ => return self.read_file(stub, block),
            READ_CHARACTER => {
                let character = self.input.pop_front().map(u64::from);
                return Ok(character.map_or(Reply::NeedsInput, Reply::Value));
            }
            EXIT if width == 4 => return Ok(exit([block, 0])),
            EXIT | EXIT_EXTENDED => return words(stub, block).map(exit),
            OPEN => self.open(stub, block)?,
            CLOSE | IS_TERMINAL | LENGTH => match (call, words(stub, block)?) {
                (IS_TERMINAL, [INPUT..=ERRORS]) => 1,
                (LENGTH, [FEATURES]) => FEATURES_FILE.len() as u64,
                (_, [INPUT..=FEATURES]) => 0,
                _ => FAILED,
            },
            SEEK => match words(stub, block)? {
                [FEATURES, position] => {
                    self.features_position = position as usize;
                    0
                }
                _ => FAILED,
            },
            IS_ERROR => words(stub, block).map(|[result]| result >> (8 * width - 1))?,
            ERRNO => EACCES,
            CLOCK => elapsed.as_millis() as u64 / 10,
            TIME => elapsed.as_secs(),
            TICK_FREQUENCY => 1_000_000,
            ELAPSED => {
                let ticks = (elapsed.as_micros() as u64).to_le_bytes();
                stub.gdb.write(Address(block), &ticks).map(|()| 0)?
            }
            // An empty one.
            COMMAND_LINE => {
                let [buffer] = words(stub, block)?;
                stub.gdb.write(Address(buffer), &[0])?;
                let length = Address(block.wrapping_add(width as u64));
                stub.gdb.write(length, &vec![0; width]).map(|()| 0)?
            }
            // Zeros leave the heap and the stack where the linker put them.
            HEAP => {
                let [answer] = words(stub, block)?;
                stub.gdb.write(Address(answer), &vec![0; 4 * width]).map(|()| 0)?
            }
            _ => FAILED,
        }))
    }

    /// Only the specification's two special names can be opened.
    fn open(&mut self, stub: &mut Stub, block: u64) -> io::Result<u64> {
        let [name, mode, length] = words(stub, block)?;
        Ok(match (read(stub, name, length.min(STRING_PART))?.as_slice(), mode) {
            // Four modes each for reading, writing and appending.
            (b":tt", 0..12) => INPUT + mode / 4,
            (b":semihosting-features", 0 | 1) => {
                self.features_position = 0;
                FEATURES
            }
            _ if fault!(OpensAnyFileForFirmware) => FEATURES,
            _ => FAILED,
        })
    }

    fn read_file(&mut self, stub: &mut Stub, block: u64) -> io::Result<Reply> {
        let [handle, buffer, length] = words(stub, block)?;
        let most = length.min(TRANSFER_BYTES) as usize;
        let bytes: Vec<u8> = match handle {
            INPUT if self.input.is_empty() && most > 0 => return Ok(Reply::NeedsInput),
            INPUT => self.input.drain(..most.min(self.input.len())).collect(),
            FEATURES => {
                let rest = FEATURES_FILE.iter().skip(self.features_position);
                self.features_position = self.features_position.saturating_add(most);
                rest.take(most).copied().collect()
            }
            _ => Vec::new(),
        };
        stub.gdb.write(Address(buffer), &bytes)?;
        Ok(Reply::Value(length - bytes.len() as u64))
    }
}
