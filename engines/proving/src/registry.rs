//! `bench.json`: whom a bench trusts, and its boards.

use std::collections::BTreeSet;
use std::num::NonZeroU64;

use hallmark_evidence::PublicKey;
use serde::{Deserialize, Serialize};

use crate::bench::{PLAIN, is_plain};
use crate::{BoardFile, Code, Refusal, SHIPPED_BOARDS};

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename = "proving.bench/1")]
pub struct Registry {
    /// Signs mandates and pins.
    pub herald: PublicKey,
    /// Signs arms.
    pub owner: PublicKey,
    pub boards: Vec<Board>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Adapter {
    Fixture,
    Qemu,
    Renode,
    Openocd,
    HwServer,
}

/// What stands behind a board. It follows from the adapter, and nothing else can set it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TargetClass {
    /// Plain memory and a recording. Nothing is executed.
    Fixture,
    /// A real emulator's process.
    Emulator,
    /// Whatever is behind a debug probe. Its attestation says which probe, and which chip.
    Probe,
}

/// It has no class: that is its adapter's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Board {
    pub board_id: String,
    pub adapter: Adapter,
    pub machine: String,
    pub device_part: String,
    pub board_rev: String,
    /// For the fixture adapter: the bytes that it writes in a second, so that a write takes time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub write_rate: Option<NonZeroU64>,
}

impl Registry {
    pub fn usual(herald: PublicKey, owner: PublicKey) -> Self {
        let shipped = SHIPPED_BOARDS.into_iter().filter_map(|(id, _)| {
            let machine = id.split_once('-')?.1.to_owned();
            Some(Board { machine, ..Board::of(id, &BoardFile::shipped(id)?) })
        });
        let mut boards: Vec<Board> = shipped.collect();
        let fixture = boards.first().cloned().map(|first| {
            let board_id = format!("fixture-{}", first.machine);
            Board { board_id, adapter: Adapter::Fixture, ..first }
        });
        boards.splice(..0, fixture);
        Self { herald, owner, boards }
    }

    pub fn flaw(&self) -> Option<String> {
        let mut seen = BTreeSet::new();
        self.boards.iter().find_map(|board @ Board { board_id: id, adapter, machine, .. }| {
            if !is_plain(id) {
                Some(format!("the board_id {id:?} {PLAIN}"))
            } else if !seen.insert(id) {
                Some(format!("it has the board {id} twice"))
            } else {
                let is_shipped = SHIPPED_BOARDS.iter().any(|(own, _)| *own == board.shipped_id());
                (!is_shipped).then(|| {
                    format!("{id}: {adapter} has no {machine:?} machine; describe it in boards/{id}.toml")
                })
            }
        })
    }
}

impl Adapter {
    pub fn class(self) -> Result<TargetClass, Refusal> {
        let unsupported =
            "hw_server is not implemented; physical boards are reached through openocd";
        match self {
            Self::Fixture => Ok(TargetClass::Fixture),
            Self::Qemu | Self::Renode => Ok(TargetClass::Emulator),
            Self::Openocd => Ok(TargetClass::Probe),
            Self::HwServer => Err(Refusal::new(Code::AdapterNotInPhase, unsupported)),
        }
    }
}

impl Board {
    pub fn of(id: &str, file: &BoardFile) -> Self {
        Self {
            board_id: id.to_owned(),
            adapter: file.adapter,
            machine: file.machine.clone(),
            device_part: file.device_part.clone().unwrap_or_else(|| file.machine.clone()),
            board_rev: file.board_rev.clone().unwrap_or_else(|| "1.0".to_owned()),
            write_rate: None,
        }
    }

    /// For a board of `bench.json`: the shipped board that describes it.
    pub fn shipped_id(&self) -> String {
        match self.adapter {
            Adapter::Fixture | Adapter::HwServer => format!("qemu-{}", self.machine),
            adapter => format!("{adapter}-{}", self.machine),
        }
    }
}
