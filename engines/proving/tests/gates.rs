//! Each gate before a board, through the library. The T battery covers the contract over the wire.
#![cfg(test)]

use std::fs;
use std::path::{Path, PathBuf};

use hallmark_evidence::{Clock, Digest, PrivateKey, Time, sign};
use hallmark_proving::*;
use serde_json::{Value, json};
use tempfile::TempDir;

const BOARD: &str = "fixture-zcu102";
const ALL: [Tier; 4] = [Tier::T0, Tier::T1, Tier::T2, Tier::T3];

struct Lab {
    bridge: Bridge,
    owner: Owner,
    /// It is Herald's, the owner's and the agent's.
    key: PrivateKey,
    session: String,
    directory: TempDir,
}

fn at(second: u64) -> Time {
    "2030-01-01T00:00:00Z".parse::<Time>().unwrap().plus_seconds(second)
}

fn firmware(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/firmware").join(name)
}

fn load(pin: &str) -> Value {
    json!({"artifact_ref": "hello.elf", "pin_ref": pin, "artifact_class": "elf"})
}

fn flash() -> Value {
    json!({"artifact_ref": "hello-a.bin", "pin_ref": "image", "media": "qspi"})
}

fn write(address: u64) -> Value {
    json!({"address": address, "bytes_b64": "AAAAAA=="})
}

impl Lab {
    /// With the pins `elf` and `image`.
    fn new() -> Self {
        let (directory, key) = (tempfile::tempdir().unwrap(), PrivateKey::generate().unwrap());
        let clock = directory.path().join("clock");
        fs::write(&clock, at(0).to_string()).unwrap();
        let owner = Owner::init(
            &directory.path().join("bench"),
            key.public(),
            key.public(),
            Clock::Test(clock),
        )
        .unwrap();
        let bridge = Bridge::open(owner.bench().clone(), key.public(), PathBuf::new()).unwrap();
        let lab = Self { bridge, owner, key, session: String::new(), directory };
        lab.pin("elf", "hello.elf", |_| {});
        lab.pin("image", "hello-a.bin", |pin| pin.artifact_class = Class::BootImage);
        lab
    }

    fn wait_until(&self, second: u64) {
        fs::write(self.directory.path().join("clock"), at(second).to_string()).unwrap();
    }

    fn pin(&self, id: &str, file: &str, edit: impl FnOnce(&mut Pin)) {
        let pin = |artifact_sha256, size_bytes| {
            let mut pin = Pin {
                pin_id: id.into(),
                artifact_sha256,
                artifact_class: Class::Elf,
                size_bytes,
                target_constraints: Constraints::default(),
                approver_identity: "herald".into(),
                expires_at: None,
                build: Default::default(),
            };
            edit(&mut pin);
            pin
        };
        self.owner.pin(&firmware(file), &self.key, pin).unwrap();
    }

    fn mandate(&self, tiers: &[Tier]) -> Mandate {
        Mandate {
            mandate_id: "m".into(),
            agent_identity: self.key.public(),
            principal: "owner".into(),
            boards: vec![BoardGrant { board_id: BOARD.into(), tiers: tiers.into() }],
            pins: ["elf", "image"].map(|pin| self.owner.pin_hash(pin).unwrap()).into(),
            build_keys: Vec::new(),
            writable: vec![Range::new(0x10_0000, 0x20_0004)],
            caps: Caps { max_loads: 9, max_power_cycles: 9, max_read_bytes: 9, max_write_bytes: 9 },
            session_bounds: Bounds {
                not_before: at(0),
                expires_at: at(100),
                max_duration_s: 50,
                max_sessions: 9,
            },
        }
    }

    fn call(&self, tool: &'static str, arguments: Value) -> Result<Value, Code> {
        let call = Call {
            tool,
            session_id: Some(self.session.clone()),
            request: Request::parse(tool, arguments),
        };
        self.bridge.accept(call).serve().result.map_err(|refusal| refusal.code)
    }

    fn code(&self, tool: &'static str, arguments: Value) -> Option<Code> {
        self.call(tool, arguments).err()
    }

    fn open_signed(&mut self, mandate: Mandate, signer: Option<&PrivateKey>) -> Option<Code> {
        self.call("session_close", json!({})).ok();
        let record = sign(&mandate, signer.unwrap_or(&self.key)).unwrap();
        let opened = self.call("session_open", json!({"mandate": record, "board_id": BOARD}));
        opened.map(|data| self.session = data["session_id"].as_str().unwrap().into()).err()
    }

    fn attest(&mut self, mandate: Mandate) {
        assert_eq!(
            [self.open_signed(mandate, None), self.code("target_attest", json!({}))],
            [None; 2]
        );
    }

    fn arm(&self, until: u64) {
        self.owner.arm((&self.session, None), "restore-capture", at(until), &self.key).unwrap();
    }

    /// What comes of a call of each tier.
    fn tiers(&self) -> [Option<Code>; 4] {
        [
            self.code("memory_read", json!({"address": 0x10_0000, "length": 1})),
            self.code("artifact_load", load("elf")),
            self.code("target_reset", json!({"kind": "system"})),
            self.code("persistent_write", flash()),
        ]
    }
}

#[test]
fn a_mandate_is_heralds_for_this_agent_this_board_and_now() {
    let (mut lab, stranger) = (Lab::new(), PrivateKey::generate().unwrap());
    assert_eq!(
        lab.open_signed(lab.mandate(&ALL), Some(&stranger)),
        Some(Code::MandateSignatureInvalid)
    );
    type Edit<'a> = &'a dyn Fn(&mut Mandate);
    let edits: [(Edit, _); 9] = [
        (&|mandate| mandate.mandate_id = "../m".into(), Some(Code::MandateSignatureInvalid)),
        (&|mandate| mandate.principal = "a".repeat(256 << 10), Some(Code::LimitExceeded)),
        (
            &|mandate| mandate.agent_identity = stranger.public(),
            Some(Code::AgentIdentityUnverified),
        ),
        (
            &|mandate| mandate.boards[0].board_id = "fixture-*".into(),
            Some(Code::BoardWildcardRefused),
        ),
        (&|mandate| mandate.boards[0].board_id = "qemu-virt".into(), Some(Code::BoardNotInMandate)),
        (&|mandate| mandate.session_bounds.not_before = at(1), Some(Code::MandateExpired)),
        (&|mandate| mandate.session_bounds.expires_at = at(0), Some(Code::MandateExpired)),
        (&|mandate| mandate.session_bounds.max_sessions = 1, None),
        (&|mandate| mandate.session_bounds.max_sessions = 1, Some(Code::CapExceeded)),
    ];
    for (edit, due) in edits {
        let mut mandate = lab.mandate(&ALL);
        edit(&mut mandate);
        assert_eq!(lab.open_signed(mandate, None), due);
    }
}

#[test]
fn no_tier_implies_another() {
    let mut lab = Lab::new();
    for (withheld, tier) in ALL.into_iter().enumerate().skip(1) {
        lab.attest(lab.mandate(&Vec::from_iter(ALL.into_iter().filter(|other| *other != tier))));
        lab.arm(9);
        assert_eq!(
            lab.tiers(),
            [0, 1, 2, 3].map(|asked| (asked == withheld).then_some(Code::TierNotGranted))
        );
    }
    lab.open_signed(lab.mandate(&ALL[1..]), None);
    let unattested = Code::BoardStateUnknown;
    assert_eq!(lab.tiers(), [Code::TierNotGranted, unattested, unattested, unattested].map(Some));
    assert_eq!(lab.code("target_attest", json!({})), Some(Code::TierNotGranted));
}

#[test]
fn a_freeze_leaves_reading_and_the_end_of_a_lease_or_a_mandate_nothing() {
    let mut lab = Lab::new();
    lab.attest(lab.mandate(&ALL));
    lab.arm(99);
    for (session, code) in
        [(None, Code::BenchFrozen), (Some(lab.session.as_str()), Code::SessionFrozen)]
    {
        lab.owner.freeze(session, true).unwrap();
        assert_eq!(lab.tiers(), [None, Some(code), Some(code), Some(code)]);
        lab.owner.freeze(session, false).unwrap();
    }
    assert_eq!(
        lab.code("target_halt", json!({"board_id": "qemu-virt"})),
        Some(Code::BoardNotInMandate)
    );
    assert_eq!(
        lab.code("target_halt", json!({"target_id": "a53-1"})),
        Some(Code::TargetUnavailable)
    );
    assert_eq!(lab.code("target_halt", json!({"board_id": BOARD, "target_id": "a53-0"})), None);
    lab.wait_until(49);
    assert_eq!(lab.tiers(), [None; 4]);
    lab.wait_until(50);
    assert_eq!(lab.tiers(), [Some(Code::LeaseExpired); 4]);
    lab.owner.revoke(Revocable::Mandate, "m").unwrap();
    assert_eq!(lab.tiers(), [Some(Code::MandateRevoked); 4]);
}

#[test]
fn a_persistent_write_needs_a_live_arm_of_its_own_session() {
    let mut lab = Lab::new();
    lab.attest(lab.mandate(&ALL));
    lab.arm(9);
    let arm = |lab: &Lab| lab.directory.path().join(format!("bench/arms/{}.json", lab.session));
    let earlier = fs::read(arm(&lab)).unwrap();
    lab.attest(lab.mandate(&ALL));
    assert_eq!(lab.code("persistent_write", flash()), Some(Code::TierNotArmed));
    fs::write(arm(&lab), earlier).unwrap();
    assert_eq!(lab.code("persistent_write", flash()), Some(Code::TierNotArmed));
    lab.arm(1);
    assert_eq!(lab.code("persistent_write", flash()), None);
    fs::write(lab.directory.path().join("bench/recovery/restore-capture"), " \n").unwrap();
    assert_eq!(lab.code("persistent_write", flash()), Some(Code::RecoveryPathUnrecorded));
    lab.wait_until(1);
    assert_eq!(lab.code("persistent_write", flash()), Some(Code::TierNotArmed));
}

#[test]
fn a_pin_with_several_flaws_is_refused_for_the_first() {
    let mut lab = Lab::new();
    lab.attest(lab.mandate(&ALL));
    let codes = [
        Code::PinExpired,
        Code::PinRevoked,
        Code::ArtifactPinMismatch,
        Code::TargetMismatch,
        Code::ArtifactNotInMandate,
    ];
    for (first, code) in codes.into_iter().enumerate() {
        let id = format!("pin-{first}");
        lab.pin(&id, "hello.elf", |pin| {
            pin.expires_at = Some(at(u64::from(first > 0)));
            pin.artifact_sha256 = if first > 2 { pin.artifact_sha256 } else { Digest::ZERO };
            pin.target_constraints.device_part = (first <= 3).then(|| "another".into());
        });
        if first <= 1 {
            lab.owner.revoke(Revocable::Pin, &id).unwrap();
        }
        assert_eq!(lab.code("artifact_load", load(&id)), Some(code));
    }
    let file = lab.directory.path().join("bench/pins/pin-0.json");
    fs::write(&file, fs::read_to_string(&file).unwrap().replace("herald", "nobody")).unwrap();
    assert_eq!(
        ["none", "pin-0", "elf"].map(|pin| lab.code("artifact_load", load(pin))),
        [Some(Code::NoPin), Some(Code::PinSignatureInvalid), None]
    );
}

#[test]
fn a_board_must_meet_each_constraint_of_a_pin() {
    let mut lab = Lab::new();
    lab.attest(lab.mandate(&ALL));
    for (board, part, revision, due) in [
        (BOARD, "xczu9eg", "1.0", Code::ArtifactNotInMandate),
        ("qemu-zcu102", "xczu9eg", "1.0", Code::TargetMismatch),
        (BOARD, "xczu7ev", "1.0", Code::TargetMismatch),
        (BOARD, "xczu9eg", "1.1", Code::TargetMismatch),
    ] {
        let id = [board, part, revision].concat();
        let constraints = Constraints {
            board_id: Some(board.into()),
            device_part: Some(part.into()),
            board_revs: Some(vec![revision.into()]),
        };
        lab.pin(&id, "hello.elf", |pin| pin.target_constraints = constraints);
        assert_eq!(lab.code("artifact_load", load(&id)), Some(due));
    }
}

#[test]
fn only_pinned_code_runs_and_a_write_stays_in_its_ranges_off_that_code_and_under_its_cap() {
    let mut lab = Lab::new();
    lab.attest(lab.mandate(&ALL));
    assert_eq!(lab.code("target_run", json!({})), Some(Code::OpNotInMandate));
    lab.call("artifact_load", load("elf")).unwrap();
    let (refused, spent) = (Some(Code::OpNotInMandate), Some(Code::CapExceeded));
    let addresses = [0x10_0000, 0x30_0001, 0x30_0000, 0x30_0000, 0x30_0000];
    assert_eq!(
        addresses.map(|address| lab.code("memory_write", write(address))),
        [refused, refused, None, None, spent]
    );
    for (tool, is_running) in [("target_run", true), ("target_halt", false)] {
        lab.call(tool, json!({})).unwrap();
        assert_eq!(lab.call("session_status", json!({})).unwrap()["running"], is_running);
    }
}

#[test]
fn a_write_stays_off_the_vectors_and_is_what_a_read_then_finds() {
    let mut lab = Lab::new();
    lab.attest(Mandate { writable: vec![Range::new(0, 0x1000)], ..lab.mandate(&ALL) });
    let write =
        |address| lab.code("memory_write", json!({"address": address, "bytes_b64": "Bw=="}));
    assert_eq!([0x7ff, 0x800].map(write), [Some(Code::OpNotInMandate), None]);
    let read = lab.call("memory_read", json!({"address": 0x7ff, "length": 2})).unwrap();
    assert_eq!(read["bytes_b64"], "AAc=");
}

#[test]
fn a_power_cycle_or_a_system_reset_takes_away_the_code_that_may_run() {
    let mut lab = Lab::new();
    lab.attest(lab.mandate(&ALL));
    for (tool, arguments, due) in [
        ("power_set", json!({"state": "on"}), None),
        ("power_set", json!({"state": "cycle"}), Some(Code::OpNotInMandate)),
        ("target_reset", json!({"kind": "core"}), None),
        ("target_reset", json!({"kind": "system"}), Some(Code::OpNotInMandate)),
    ] {
        lab.call("artifact_load", load("elf")).unwrap();
        assert_eq!(lab.call(tool, arguments), Ok(json!({"power": "on", "running": false})));
        assert_eq!(lab.code("target_run", json!({})), due);
    }
}

#[test]
fn a_written_medium_boots_and_a_fixture_says_when_it_runs_nothing() {
    let mut lab = Lab::new();
    let image = Digest::of_bytes(&fs::read(firmware("hello-a.bin")).unwrap());
    let traces = lab.directory.path().join("bench/traces");
    fs::create_dir_all(&traces).unwrap();
    fs::copy(firmware("hello-a.trace.json"), traces.join(format!("{image}.json"))).unwrap();
    lab.attest(lab.mandate(&ALL));
    lab.arm(9);
    assert_eq!(lab.call("persistent_write", flash()).unwrap()["sha256"], json!(image));
    assert_eq!(lab.call("power_set", json!({"state": "cycle"})).unwrap()["running"], true);
    let has_a_note = |tool| lab.call(tool, json!({})).unwrap().get("note").is_some();
    assert!(!has_a_note("target_run"));
    lab.call("power_set", json!({"state": "off"})).unwrap();
    fs::remove_dir_all(traces).unwrap();
    lab.call("power_set", json!({"state": "on"})).unwrap();
    assert_eq!(["target_run", "target_halt"].map(has_a_note), [true, false]);
}

#[test]
fn a_lease_of_one_board_leaves_another_boards_session_alone() {
    let mut lab = Lab::new();
    let registry = lab.directory.path().join("bench/bench.json");
    let mut bench: Value = serde_json::from_slice(&fs::read(&registry).unwrap()).unwrap();
    bench["boards"][1]["adapter"] = json!("fixture");
    fs::write(registry, bench.to_string()).unwrap();
    let (other, mut mandate) =
        (bench["boards"][1]["board_id"].as_str().unwrap(), lab.mandate(&ALL));
    mandate.boards.push(BoardGrant { board_id: other.into(), tiers: ALL.into() });
    lab.attest(mandate.clone());
    let record = sign(&mandate, &lab.key).unwrap();
    let first = std::mem::take(&mut lab.session);
    lab.call("session_open", json!({"mandate": record, "board_id": other})).unwrap();
    lab.session = first;
    assert_eq!(lab.code("artifact_load", load("elf")), None);
}
