//! `bench.json`: whom a bench trusts, and its boards.

use std::collections::BTreeSet;
use std::num::NonZeroU64;

use hallmark_evidence::PublicKey;
use serde::{Deserialize, Serialize};

use crate::bench::{PLAIN, is_plain};
use crate::machine::Machine;
use crate::{Code, Media, Refusal};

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
}

/// It has no class: that is its adapter's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Board {
    pub board_id: String,
    pub adapter: Adapter,
    pub machine: Machine,
    pub device_part: String,
    pub board_rev: String,
    /// For the fixture adapter: the bytes that it writes in a second, so that a write takes time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub write_rate: Option<NonZeroU64>,
}

impl Registry {
    pub fn usual(herald: PublicKey, owner: PublicKey) -> Self {
        let boards = [
            (Adapter::Fixture, Machine::Zcu102, "xczu9eg"),
            (Adapter::Qemu, Machine::Zcu102, "xczu9eg"),
            (Adapter::Qemu, Machine::Virt, "cortex-a53"),
            (Adapter::Renode, Machine::Zcu102, "xczu9eg"),
        ];
        let boards = boards.map(|(adapter, machine, part)| Board {
            board_id: format!("{adapter}-{machine}"),
            adapter,
            machine,
            device_part: part.to_owned(),
            board_rev: "1.0".to_owned(),
            write_rate: None,
        });
        Self { herald, owner, boards: boards.into() }
    }

    pub fn flaw(&self) -> Option<String> {
        let mut seen = BTreeSet::new();
        self.boards.iter().find_map(|Board { board_id: id, adapter, machine, .. }| {
            if !is_plain(id) {
                Some(format!("the board_id {id:?} {PLAIN}"))
            } else if !seen.insert(id) {
                Some(format!("it has the board {id} twice"))
            } else {
                ((*adapter, *machine) == (Adapter::Renode, Machine::Virt))
                    .then(|| format!("{id}: Renode has no virt machine"))
            }
        })
    }

    pub fn board(&self, id: &str) -> Result<&Board, Refusal> {
        self.boards.iter().find(|board| board.board_id == id).ok_or_else(|| {
            Refusal::new(Code::TargetUnavailable, format!("bench.json has no board {id:?}"))
        })
    }
}

impl Adapter {
    pub fn class(self) -> Result<TargetClass, Refusal> {
        let unsupported = "hw_server is not implemented, and no physical board is supported";
        match self {
            Self::Fixture => Ok(TargetClass::Fixture),
            Self::Qemu | Self::Renode => Ok(TargetClass::Emulator),
            Self::HwServer => Err(Refusal::new(Code::AdapterNotInPhase, unsupported)),
        }
    }
}

impl Board {
    /// What it boots from, in the order in which it tries them.
    pub fn media(&self) -> &'static [Media] {
        match (self.machine, self.adapter) {
            (Machine::Virt, _) => &[],
            // Renode's model has no SD controller.
            (_, Adapter::Renode) => &[Media::Qspi],
            _ => &[Media::Sd, Media::Qspi],
        }
    }
}
