//! What Herald and the owner do, as files in the data directory.

use std::fs;
use std::path::PathBuf;

use super::cores::CORES;
use super::prelude::*;

pub const HERALD: Key = Key::Peer;
pub const OWNER: Key = Key::Owner;
pub const AGENT: Key = Key::Stranger;

/// Three boards on the fixture adapter. The last takes a second to write [`SLOW_RATE`] bytes.
pub const FIXTURE: &str = "fixture";
pub const SPARE: &str = "spare";
pub const SLOW: &str = "slow";
pub const SLOW_RATE: u64 = 8 << 20;

/// When the usual mandate ends, and its lease.
pub const EXPIRY: Moment = 7_200;
pub const LEASE: Moment = 3_600;

pub const RECOVERY: &str = "manual";

pub fn registry() -> Value {
    let board = |(id, adapter): (&str, &str)| {
        let board = json!({"board_id": id, "adapter": adapter, "machine": "zcu102", "device_part": "xczu9eg", "board_rev": "1.1"});
        edited(&board, "/write_rate", (id == SLOW).then(|| SLOW_RATE.into()))
    };
    let boards = [
        (FIXTURE, "fixture"),
        (SPARE, "fixture"),
        (SLOW, "fixture"),
        ("qemu", "qemu"),
        ("renode", "renode"),
        ("hardware", "hw_server"),
    ];
    let of_a_core = |core: &Core| set_at(&board((core.board, "qemu")), "/machine", core.board);
    let boards: Vec<Value> =
        boards.map(board).into_iter().chain(CORES.iter().map(of_a_core)).collect();
    json!({"type": "proving.bench/1", "herald": HERALD.public(), "owner": OWNER.public(), "boards": boards})
}

pub fn time(moment: Moment) -> Value {
    timestamp(moment).to_string().into()
}

pub fn pin_terms(id: &str, bytes: &[u8], class: &str) -> Value {
    json!({
        "type": "proving.pin/1", "pin_id": id, "artifact_sha256": sha256(bytes), "artifact_class": class,
        "size_bytes": bytes.len(), "target_constraints": {}, "approver_identity": "herald",
    })
}

pub fn arm_terms(board: &str, session: &str) -> Value {
    json!({
        "type": "proving.arm/1", "board_id": board, "session_id": session,
        "recovery_path_ref": RECOVERY, "expires_at": time(EXPIRY),
    })
}

impl Tester<'_> {
    pub fn path(&self, name: &str) -> PathBuf {
        self.env.path(DATA).join(name)
    }

    /// Writes a file of the data directory.
    pub fn put(&mut self, name: &str, bytes: impl AsRef<[u8]>) -> ScenarioResult {
        let path = self.path(name);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        Ok(fs::write(path, bytes)?)
    }

    /// The same for something that a finding should show.
    pub fn change(&mut self, name: &str, bytes: impl AsRef<[u8]>, what: &str) -> ScenarioResult {
        self.env.log_action(&format!("{name}: {what}"));
        self.put(name, bytes)
    }

    /// A revocation or a freeze.
    pub fn set_mark(&mut self, name: &str, is_set: bool) -> ScenarioResult {
        if is_set {
            return self.change(name, "", "the owner makes it");
        }
        self.env.log_action(&format!("{name}: the owner removes it"));
        fs::remove_file(self.path(name)).ok();
        Ok(())
    }

    pub fn revoke(&mut self) -> ScenarioResult {
        let id = text_at(&self.mandate, "/mandate_id").to_owned();
        self.set_mark(&format!("revoked/mandate-{id}"), true)
    }

    /// Stores an artifact and its pin, both as `name`. Later mandates list the pin.
    pub fn pin(&mut self, name: &str, bytes: &[u8], class: &str) -> ScenarioResult {
        self.put(&format!("artifacts/{name}"), bytes)?;
        self.put_pin(name, &HERALD.sign(&pin_terms(name, bytes, class)), true)
    }

    pub fn put_pin(&mut self, name: &str, pin: &Value, is_listed: bool) -> ScenarioResult {
        self.pins.extend(is_listed.then(|| at(pin, "/record_hash").clone()));
        self.put(&format!("pins/{name}.json"), pin.to_string())
    }

    /// Pins `artifact`, which has the code of `firmware`. A fixture board gets its trace too.
    pub fn pin_firmware(
        &mut self,
        name: &str,
        firmware: &Firmware,
        artifact: &[u8],
        class: &str,
    ) -> ScenarioResult {
        if self.emulator.is_none() {
            let trace = firmware.trace(artifact);
            self.put(&format!("traces/{}.json", sha256(artifact)), trace.to_string())?;
        }
        self.pin(name, artifact, class)
    }

    /// The ELFs `a` and `b`, the boot image `image` of the second, and a recovery path.
    pub fn provision(&mut self) -> ScenarioResult {
        let (a, b) = (Firmware::of(Build::A), Firmware::of(Build::B));
        self.pin_firmware("a", &a, &a.elf([]), "elf")?;
        self.pin_firmware("b", &b, &b.elf([]), "elf")?;
        self.pin_firmware("image", &b, &b.code, "boot_image")?;
        self.put(&format!("recovery/{RECOVERY}"), "Restore the capture.")
    }

    /// A mandate that is generous in all but `edits`, under a new id.
    pub fn signed_mandate(&mut self, edits: &[(&str, Value)]) -> Value {
        self.serial += 1;
        let boards = [self.board, SPARE]
            .map(|id| json!({"board_id": id, "tiers": ["T0", "T1", "T2", "T3"]}));
        let terms = json!({
            "type": "proving.mandate/1", "mandate_id": format!("m{}", self.serial),
            "agent_identity": AGENT.public(), "principal": "lab", "boards": boards, "pins": self.pins,
            "writable": [{"start": hex_address(SCRATCH), "length": 1 << 21}],
            "caps": {"max_loads": 10_000, "max_power_cycles": 10_000, "max_read_bytes": 1_u64 << 40, "max_write_bytes": 1_u64 << 40},
            "session_bounds": {"not_before": time(0), "expires_at": time(EXPIRY), "max_duration_s": LEASE, "max_sessions": 10_000},
        });
        HERALD.sign(&with(&terms, edits))
    }

    pub fn arm(&mut self) -> ScenarioResult {
        let arm = OWNER.sign(&arm_terms(self.board, &self.session));
        self.arm_with(&arm, "the owner arms the session")
    }

    pub fn arm_with(&mut self, arm: &Value, what: &str) -> ScenarioResult {
        self.change(&format!("arms/{}.json", self.session), arm.to_string(), what)
    }
}
