//! The artifacts that the checks pin.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};

use super::prelude::*;

/// Where the firmware is loaded, where it leaves its mark, and RAM that it leaves alone.
pub const CODE: u64 = 0x10_0000;
pub const MARK: u64 = 0x20_0000;
pub const SCRATCH: u64 = 0x30_0000;

/// The last thing that it prints.
pub const LAST_LINE: &str = "self-test passed\r\n";

const MAKER: &str = "Hallmark";

/// One of two builds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Build {
    A,
    B,
}

#[derive(Clone)]
pub struct Firmware {
    pub build: Build,
    /// As a boot image.
    pub code: Vec<u8>,
    pub banner: String,
}

pub struct Segment<'a> {
    pub address: u64,
    pub bytes: &'a [u8],
    pub length: u64,
    pub is_code: bool,
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub fn base64(bytes: &[u8]) -> String {
    STANDARD.encode(bytes)
}

pub fn hex_address(address: u64) -> String {
    format!("{address:#x}")
}

impl Firmware {
    pub fn of(build: Build) -> Self {
        let code: &[u8] = match build {
            Build::A => include_bytes!("../../../../fixtures/firmware/hello-a.bin"),
            Build::B => include_bytes!("../../../../fixtures/firmware/hello-b.bin"),
        };
        Self { build, code: code.to_vec(), banner: format!("{MAKER} test firmware {build:?}") }
    }

    /// With other letters in its banner, which no trace has and only a processor can print.
    pub fn renamed(mut self, letters: &str) -> Self {
        let start = memchr::memmem::find(&self.code, MAKER.as_bytes()).unwrap_or_default();
        let name: String = letters.chars().cycle().take(MAKER.len()).collect();
        self.code.splice(start..start + MAKER.len(), name.bytes());
        Self { banner: self.banner.replace(MAKER, &name), ..self }
    }

    pub fn mark(&self) -> String {
        hex_address(0xC0DE_0041 + self.build as u64)
    }

    /// What QEMU recorded of its build, for `artifact`, which has the same code.
    pub fn trace(&self, artifact: &[u8]) -> Value {
        let recorded = match self.build {
            Build::A => include_str!("../../../../fixtures/firmware/hello-a.trace.json"),
            Build::B => include_str!("../../../../fixtures/firmware/hello-b.trace.json"),
        };
        set_at(&recorded.parse().unwrap_or_default(), "/artifact_sha256", sha256(artifact))
    }

    /// An ELF of its code, and of `more`.
    pub fn elf<'a>(&'a self, more: impl IntoIterator<Item = Segment<'a>>) -> Vec<u8> {
        let code = Segment { is_code: true, ..Segment::data(CODE, &self.code) };
        let segments: Vec<Segment> = [code].into_iter().chain(more).collect();
        let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x02\0\xb7\0\x01\0\0\0".to_vec();
        file.extend([CODE, 64, 0].map(u64::to_le_bytes).as_flattened());
        let sizes = [0, 0, 64, 56, segments.len() as u16, 64, 0, 0];
        file.extend(sizes.map(u16::to_le_bytes).as_flattened());
        let mut offset = 64 + 56 * segments.len() as u64;
        for Segment { address, bytes, length, is_code } in &segments {
            file.extend([1, 6 + u32::from(*is_code)].map(u32::to_le_bytes).as_flattened());
            let layout = [offset, *address, *address, bytes.len() as u64, *length, 4];
            file.extend(layout.map(u64::to_le_bytes).as_flattened());
            offset += bytes.len() as u64;
        }
        file.extend(segments.iter().flat_map(|segment| segment.bytes));
        file
    }
}

impl<'a> Segment<'a> {
    pub fn data(address: u64, bytes: &'a [u8]) -> Self {
        Self { address, bytes, length: bytes.len() as u64, is_code: false }
    }

    pub fn zeros(address: u64, length: u64) -> Self {
        Self { address, bytes: &[], length, is_code: false }
    }
}
