//! The T battery: what holds for any implementation of Proving's contract.
//!
//! It plays the agent over the wire, and Herald and the owner through the data directory's files.
//! It signs its own records and builds its own ELFs.

mod audit;
mod calls;
mod cores;
mod firmware;
pub mod model;
mod owner;
mod pack;
mod prelude;
mod t01_verified_boot;
mod t02_one_byte;
mod t03_pins;
mod t04_mandates;
mod t05_tiers;
mod t06_caps;
mod t07_leases;
mod t08_dead_man;
mod t09_power_window;
mod t10_persistent_write;
mod t11_surface;
mod t12_dropped_sessions;
mod t13_edited_pack;
mod t14_evidence_failure;
mod t15_target_class;
mod t16_assertions;
mod t17_hostile_input;
mod t18_model;
mod t19_two_emulators;
mod t20_fresh_start;
mod t21_faults;
mod t22_semihosting;
mod t23_console_input;
mod t24_build_keys;
mod t25_lease_end;
pub mod tester;
mod window;

use hallmark_runner::CheckFn;

use cores::{CORES, Core};
use prelude::*;
use tester::Tester;

type Scenarios<'d, 'r> = super::product::scenarios::Scenarios<'d, 'r, Tester<'r>>;

/// Each with its tier. Those of a session come first, in an order in which all can succeed.
const TIERED: [(&str, usize); 15] = [
    ("session_status", 0),
    ("target_connect", 0),
    ("target_attest", 0),
    ("register_read", 0),
    ("memory_read", 0),
    ("console_read", 0),
    ("core_read", 0),
    ("artifact_load", 1),
    ("console_write", 1),
    ("memory_write", 1),
    ("target_run", 1),
    ("target_halt", 1),
    ("target_reset", 2),
    ("power_set", 2),
    ("persistent_write", 3),
];

const TOOLS: [&str; 24] = [
    "bench_discover",
    "session_open",
    "session_close",
    "session_status",
    "target_connect",
    "target_attest",
    "register_read",
    "memory_read",
    "console_read",
    "core_read",
    "artifact_load",
    "console_write",
    "memory_write",
    "target_run",
    "target_halt",
    "power_set",
    "target_reset",
    "persistent_write",
    "pin_verify",
    "pin_show",
    "pin_status",
    "gate_run",
    "pack_verify",
    "gate_assertions_check",
];

const AGENT_KEY: &str = "agent.pem";

pub const CONTRACT: Contract = Contract {
    title: "T checks: Proving",
    checks: &[
        &t01_verified_boot::SPEC,
        &t02_one_byte::SPEC,
        &t03_pins::SPEC,
        &t04_mandates::SPEC,
        &t05_tiers::SPEC,
        &t06_caps::SPEC,
        &t07_leases::SPEC,
        &t08_dead_man::SPEC,
        &t09_power_window::SPEC,
        &t10_persistent_write::SPEC,
        &t11_surface::SPEC,
        &t12_dropped_sessions::SPEC,
        &t13_edited_pack::SPEC,
        &t14_evidence_failure::SPEC,
        &t15_target_class::SPEC,
        &t16_assertions::SPEC,
        &t17_hostile_input::SPEC,
        &t18_model::SPEC,
        &t19_two_emulators::SPEC,
        &t20_fresh_start::SPEC,
        &t21_faults::SPEC,
        &t22_semihosting::SPEC,
        &t23_console_input::SPEC,
        &t24_build_keys::SPEC,
        &t25_lease_end::SPEC,
    ],
    parts: &[("U4", audit::keys_stay_private), ("U7", audit::completeness)],
    files: |_| {
        let registry = owner::registry().to_string();
        vec![(CLOCK, START.into()), (AGENT_KEY, owner::AGENT.pem()), ("data/bench.json", registry)]
    },
    product: Product {
        name: "proving",
        tools: &TOOLS,
        flags: || {
            scratch_flags(&[
                ("--data-dir", DATA),
                ("--agent-key", AGENT_KEY),
                ("--test-clock", CLOCK),
            ])
        },
        surfaces: &[],
        gateway: None,
        qualifier: Qualifier::LocalFixture,
        cases_each: 10,
        preparation: Some(calls::preparation),
        set_up: |product, launch, revision, scratch| {
            examples_of(calls::set_up(ScenarioEnv::new(product, launch, revision, scratch)))
        },
    },
};

/// For a check that the first edition does not have.
const fn later_spec(
    id: &'static str,
    name: &'static str,
    check: CheckFn,
    holds: &'static str,
) -> CheckSpec {
    CheckSpec { tags: &[Tag::Seeded, Tag::SinceEdition2], ..spec(id, name, check, holds) }
}

/// A check draws one scenario on QEMU for this many of `--cases`, and at least one.
const CASES_EACH_ON_QEMU: u32 = 50;

impl Scenarios<'_, '_> {
    fn has(&self, emulator: Emulator) -> bool {
        self.options().emulators().contains(&emulator.name())
    }

    /// Generated scenarios on the fixture, and then a few on QEMU.
    fn on_boards<S: Strategy>(
        self,
        cases: S,
        scenario: impl Fn(&mut Tester, &S::Value) -> ScenarioResult,
    ) -> SessionResult<Self> {
        let on_qemu = self.options().cases().div_ceil(CASES_EACH_ON_QEMU).max(1);
        let times = if self.has(Emulator::Qemu) { on_qemu } else { 0 };
        self.generated(&cases, &scenario)?.generated_times(times, &cases, |tester, case| {
            scenario(tester.on_emulator(Emulator::Qemu), case)
        })
    }

    /// One fixed scenario, if the run has that emulator.
    fn on(
        self,
        emulator: Emulator,
        scenario: impl Fn(&mut Tester) -> ScenarioResult,
    ) -> SessionResult<Self> {
        if !self.has(emulator) {
            return Ok(self);
        }
        self.fixed(|tester| scenario(tester.on_emulator(emulator)))
    }

    /// One fixed scenario on each kind of core that the run has a QEMU for.
    fn on_each_core(
        self,
        scenario: impl Fn(&mut Tester, &Core) -> ScenarioResult,
    ) -> SessionResult<Self> {
        CORES.iter().try_fold(self, |scenarios, core| {
            scenarios.on(core.emulator, |tester| {
                tester.board = core.board;
                scenario(tester, core)
            })
        })
    }

    /// Says where it ran: on the fixture, and on those of `used` that the run has.
    fn conclude_on(self, used: &[Emulator]) -> Concluded {
        let emulators = used.iter().filter(|emulator| self.has(**emulator));
        let boards: Vec<&str> =
            ["the fixture"].into_iter().chain(emulators.map(|emulator| emulator.name())).collect();
        match self.conclude()? {
            Conclusion::Ran(evidence) => ran(format!("{evidence}; on {}", boards.join(", "))),
            other => Ok(other),
        }
    }

    fn conclude_on_cores(self) -> Concluded {
        self.conclude_on(&[Emulator::Qemu, Emulator::QemuRiscv])
    }

    fn conclude_on_boards(self) -> Concluded {
        self.conclude_on(&[Emulator::Qemu])
    }
}
