//! A naive model of one agent at one board, and the steps on which it and a bridge must agree.

use std::collections::BTreeMap;

use super::owner::LEASE;
use super::prelude::*;

/// Low enough for a walk to reach: sessions, loads, power cycles, bytes read, bytes written.
const CAPS: [u64; 5] = [5, 5, 3, 160, 40];

#[derive(Clone, Debug)]
pub enum Op {
    Open,
    Close,
    Status,
    Attest,
    Load(Build),
    /// Build A under the pin of B.
    LoadUnpinned,
    Write {
        at: u64,
        bytes: Vec<u8>,
    },
    Read {
        at: u64,
        length: usize,
    },
    Run(bool),
    Power(&'static str),
    Reset(&'static str),
    Freeze(bool),
    Revoke,
    Wait(Moment),
    /// The client leaves, and comes back to a new bridge.
    Restart,
}

#[derive(Default)]
pub struct Model {
    is_provisioned: bool,
    now: Moment,
    is_frozen: bool,
    is_revoked: bool,
    is_unknown: bool,
    used: [u64; 5],
    session: Option<Session>,
}

#[derive(Default)]
struct Session {
    lease_ends: Moment,
    is_attested: bool,
    /// `None` while it is off.
    board: Option<Board>,
}

#[derive(Default)]
struct Board {
    memory: BTreeMap<u64, u8>,
    loaded: Option<Build>,
    is_running: bool,
}

pub fn steps() -> impl Strategy<Value = Op> {
    let base = || select(vec![SCRATCH, SCRATCH, SCRATCH - 4, CODE]);
    let at = || (base(), 0..8_u64).prop_map(|(base, offset)| base + offset);
    prop_oneof![
        2 => Just(Op::Status),
        2 => Just(Op::Open),
        1 => Just(Op::Close),
        3 => Just(Op::Attest),
        4 => select(vec![Op::Load(Build::A), Op::Load(Build::B), Op::LoadUnpinned]),
        4 => (at(), vec(1..=255_u8, 1..12)).prop_map(|(at, bytes)| Op::Write { at, bytes }),
        5 => (at(), 1..24_usize).prop_map(|(at, length)| Op::Read { at, length }),
        4 => any::<bool>().prop_map(Op::Run),
        3 => select(vec!["cycle", "on", "on", "off"]).prop_map(Op::Power),
        2 => select(vec!["system", "core"]).prop_map(Op::Reset),
        2 => prop::bool::weighted(0.3).prop_map(Op::Freeze),
        1 => select(vec![Op::Wait(1), Op::Wait(LEASE - 1), Op::Wait(1), Op::Restart, Op::Restart, Op::Revoke]),
    ]
}

pub fn walks() -> impl Strategy<Value = Vec<Op>> {
    vec(steps(), 10..50)
        .prop_map(|ops| [Op::Open, Op::Attest].into_iter().chain(ops).chain([Op::Status]).collect())
}

fn unless(holds: bool, code: &str) -> Allowed {
    if holds { Ok(()) } else { Err(refusal(code)) }
}

impl Model {
    fn spend(used: &mut [u64; 5], cap: usize, cost: usize) -> Allowed {
        for (used, most) in used.iter_mut().zip(CAPS).skip(cap).take(1) {
            unless(*used + cost as u64 <= most, "CAP_EXCEEDED")?;
            *used += cost as u64;
        }
        Ok(())
    }

    fn mandate_holds(&self) -> Allowed {
        unless(self.now < EXPIRY, "MANDATE_EXPIRED")?;
        unless(!self.is_revoked, "MANDATE_REVOKED")
    }

    fn open(&mut self) -> Expected {
        self.mandate_holds()?;
        unless(!self.is_frozen, "BENCH_FROZEN")?;
        unless(self.session.as_ref().is_none_or(|held| held.lease_ends <= self.now), "LEASE_HELD")?;
        Self::spend(&mut self.used, 0, 1)?;
        self.is_unknown |= self.session.is_some();
        let lease_ends = self.now + LEASE;
        let board = Some(Board::default());
        self.session = Some(Session { lease_ends, is_attested: false, board });
        Ok(json!({}))
    }

    fn in_session(&mut self, op: &Op) -> Expected {
        let holds = self.mandate_holds();
        let session = self.session.as_mut().ok_or_else(|| refusal("SESSION_NOT_FOUND"))?;
        holds?;
        unless(self.now < session.lease_ends, "LEASE_EXPIRED")?;
        if !matches!(op, Op::Status | Op::Attest | Op::Read { .. }) {
            unless(!self.is_frozen, "BENCH_FROZEN")?;
            let code =
                if self.is_unknown { "REATTESTATION_REQUIRED" } else { "BOARD_STATE_UNKNOWN" };
            unless(session.is_attested, code)?;
        }
        let used = &mut self.used;
        match (op, &mut session.board) {
            (Op::Attest, _) => (session.is_attested, self.is_unknown) = (true, false),
            (Op::Status, board) => {
                let [sessions, loads, power_cycles, read_bytes, write_bytes] = *used;
                let loaded = board.as_ref().and_then(|board| board.loaded);
                return Ok(json!({
                    "board_state": if self.is_unknown { "UNKNOWN" } else if session.is_attested { "ATTESTED" } else { "UNATTESTED" },
                    "power": if board.is_some() { "on" } else { "off" },
                    "running": board.as_ref().is_some_and(|board| board.is_running),
                    "loaded_sha256": loaded.map(|build| sha256(&Firmware::of(build).elf([]))),
                    "frozen": self.is_frozen,
                    "used": {"sessions": sessions, "loads": loads, "power_cycles": power_cycles, "read_bytes": read_bytes, "write_bytes": write_bytes},
                }));
            }
            (Op::Power("off"), board) => *board = None,
            (Op::Power("on"), Some(_)) => {}
            (Op::Power(_), board) => {
                Self::spend(used, 2, 1)?;
                *board = Some(Board::default());
            }
            (Op::LoadUnpinned, _) => return Err(refusal("ARTIFACT_PIN_MISMATCH")),
            (Op::Write { at, .. }, _) if *at < SCRATCH => return Err(refusal("OP_NOT_IN_MANDATE")),
            (_, None) => return Err(refusal("TARGET_UNAVAILABLE")),
            (op, Some(board)) => return board.take(op, used),
        }
        Ok(json!({}))
    }
}

impl Board {
    fn take(&mut self, op: &Op, used: &mut [u64; 5]) -> Expected {
        match op {
            Op::Load(build) => {
                Model::spend(used, 1, 1)?;
                self.memory.extend((CODE..).zip(Firmware::of(*build).code));
                (self.loaded, self.is_running) = (Some(*build), false);
            }
            Op::Read { at, length } => {
                Model::spend(used, 3, *length)?;
                let byte = |address| self.memory.get(&address).copied().unwrap_or(0);
                let bytes: Vec<u8> = (*at..).take(*length).map(byte).collect();
                return Ok(json!({"bytes_b64": base64(&bytes), "sha256": sha256(&bytes)}));
            }
            Op::Write { at, bytes } => {
                Model::spend(used, 4, bytes.len())?;
                self.memory.extend((*at..).zip(bytes.iter().copied()));
            }
            Op::Run(running) => {
                unless(!running || self.loaded.is_some(), "OP_NOT_IN_MANDATE")?;
                self.is_running = *running;
            }
            Op::Reset("core") => self.is_running = false,
            _ => (self.loaded, self.is_running) = (None, false),
        }
        Ok(json!({}))
    }
}

impl Tester<'_> {
    /// A session of another mandate's, on the first step, to learn the target's id.
    fn provision_for_the_model(&mut self) -> ScenarioResult {
        self.unrecorded(|tester| tester.provision_and_begin().and_then(|()| tester.close()))?;
        let [sessions, loads, cycles, read, written] = CAPS;
        let caps = json!({"max_loads": loads, "max_power_cycles": cycles, "max_read_bytes": read, "max_write_bytes": written});
        self.mandate = self
            .signed_mandate(&[("/caps", caps), ("/session_bounds/max_sessions", sessions.into())]);
        self.model.is_provisioned = true;
        Ok(())
    }

    pub fn step(&mut self, op: &Op) -> ScenarioResult {
        if !self.model.is_provisioned {
            self.provision_for_the_model()?;
        }
        let (model, none) = (&mut self.model, json!({}));
        let (tool, changes) = match op {
            Op::Open => {
                let expected = model.open();
                return self.reopen(&expected);
            }
            Op::Close if model.session.take().is_some() => return self.close().map(drop),
            Op::Freeze(frozen) => {
                model.is_frozen = *frozen;
                return self.set_mark("frozen/bench", *frozen);
            }
            Op::Revoke => {
                model.is_revoked = true;
                return self.revoke();
            }
            Op::Wait(seconds) => {
                model.now += seconds;
                return self.env.set_clock(model.now);
            }
            Op::Restart => {
                model.is_unknown |= model.session.take().is_some();
                return self.env.restart(&[]);
            }
            Op::Close => ("session_close", none),
            Op::Status => ("session_status", none),
            Op::Attest => ("target_attest", none),
            Op::Load(build) => {
                ("artifact_load", calls::artifact(&format!("{build:?}").to_lowercase()))
            }
            Op::LoadUnpinned => ("artifact_load", json!({"pin_ref": "b"})),
            Op::Write { at, bytes } => ("memory_write", calls::writing(*at, bytes)),
            Op::Read { at, length } => ("memory_read", calls::reading(*at, *length)),
            Op::Run(running) => (if *running { "target_run" } else { "target_halt" }, none),
            Op::Power(state) => ("power_set", json!({"state": state})),
            Op::Reset(kind) => ("target_reset", json!({"kind": kind})),
        };
        let expected = model.in_session(op);
        self.expect(tool, changes, &expected).map(drop)
    }
}
