//! The test firmware that behaves in many ways, and the QEMU board of each architecture that runs it.
//! `fixtures/firmware/modes/data.S` says what each mode does.

use super::prelude::*;

pub const MODES_BANNER: &str = "Hallmark test firmware M";
pub const MODES_MARK: &str = "0xc0de004d";

pub struct Core {
    /// Its id, and its machine.
    pub board: &'static str,
    pub architecture: &'static str,
    pub emulator: Emulator,
    /// Where the firmware leaves [`MODES_MARK`].
    pub mark: u64,
    firmware: &'static [u8],
}

macro_rules! core {
    ($board:literal, $architecture:literal, $emulator:ident, $mark:literal) => {
        Core {
            board: $board,
            architecture: $architecture,
            emulator: Emulator::$emulator,
            mark: $mark,
            firmware: include_bytes!(concat!(
                "../../../../fixtures/firmware/modes/",
                $board,
                ".elf"
            )),
        }
    };
}

pub const CORES: [Core; 4] = [
    core!("virt", "aarch64", Qemu, 0x4030_0000),
    core!("mps2-an385", "cortex-m", Qemu, 0x2000_4000),
    core!("riscv32", "riscv32", QemuRiscv, 0x8010_0000),
    core!("riscv64", "riscv64", QemuRiscv, 0x8010_0000),
];

/// Puts `value` over the bytes that follow `label`.
pub fn patch(elf: &mut [u8], label: &str, value: &str) {
    let start = memchr::memmem::find(elf, label.as_bytes()).unwrap_or_default() + label.len();
    elf.iter_mut().skip(start).zip(value.bytes()).for_each(|(old, new)| *old = new);
}

impl Core {
    pub fn elf(&self, mode: char) -> Vec<u8> {
        let mut elf = self.firmware.to_vec();
        patch(&mut elf, "MODE=", &mode.to_string());
        elf
    }

    /// The least that a set may ask of it.
    pub fn boot(&self, mode: char) -> Vec<Value> {
        vec![pack::loaded(&self.elf(mode)), pack::on_console("boot_banner", MODES_BANNER)]
    }
}

impl Tester<'_> {
    /// Each under its letter.
    pub fn pin_modes(&mut self, core: &Core, modes: &str) -> ScenarioResult {
        modes.chars().try_for_each(|mode| self.pin(&mode.to_string(), &core.elf(mode), "elf"))
    }

    /// Loads and runs one, until it has printed what each does.
    pub fn starts(&mut self, mode: char) -> ScenarioResult {
        self.load(&mode.to_string())?;
        self.does("target_run")?;
        self.hears(LAST_LINE)
    }

    pub fn hears(&mut self, text: &str) -> ScenarioResult {
        let patience = self.env.launch.timeouts.call.as_millis().min(60_000) / 2;
        let waiting = json!({"wait_for": text, "timeout_ms": patience});
        self.gives("console_read", waiting, json!({"matched": true}))
    }

    /// Waits for the image to fault or exit, and returns what the console then says.
    pub fn awaits_its_end(&mut self) -> ScenarioResult<Value> {
        let said = self.ok("console_read", json!({}))?;
        if !items(&said, "/faults").is_empty() {
            return Ok(said);
        }
        self.ok("console_read", json!({"wait_for": "never printed", "timeout_ms": 2_000}))
    }

    /// Pins build A as `name`, with a trace of it that has `edits`.
    pub fn pin_traced(&mut self, name: &str, edits: &[(&str, Value)]) -> ScenarioResult<Vec<u8>> {
        let firmware = Firmware::of(Build::A);
        let elf = [&firmware.elf([]), name.as_bytes()].concat();
        let trace = with(&firmware.trace(&elf), edits).to_string();
        self.put(&format!("traces/{}.json", sha256(&elf)), trace)?;
        self.pin(name, &elf, "elf").map(|()| elf)
    }
}
