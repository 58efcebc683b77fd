//! A load that takes long enough for something to happen during it.

use std::thread::sleep;
use std::time::Duration;

use super::owner::{SLOW, SLOW_RATE};
use super::prelude::*;

/// Each is tried if the one before it ended too soon. QEMU writes about as fast as the slow fixture.
const SIZES: [u64; 3] = [SLOW_RATE / 4, SLOW_RATE, SLOW_RATE * 4];

/// A load that has been sent.
#[derive(Clone, Copy)]
pub struct PendingLoad(pub u64);

impl Tester<'_> {
    /// Plays `scenario` in a new session, from when a load of build A has begun. It ends the session,
    /// and says whether the load lasted as long as it needed.
    pub fn during_a_write(
        &mut self,
        scenario: impl Fn(&mut Self, PendingLoad) -> ScenarioResult<bool>,
    ) -> ScenarioResult {
        self.board = if self.emulator.is_some() { self.board } else { SLOW };
        let firmware = Firmware::of(Build::A);
        self.provision()?;
        for size in SIZES {
            let elf = firmware.elf([Segment::zeros(1 << 28, size)]);
            self.pin_firmware("long", &firmware, &elf, "elf")?;
            self.begin(&[])?;
            let load = self.post("artifact_load", calls::artifact("long")).map(PendingLoad)?;
            if !self.sees_the_window(load)? {
                self.finishes(load)?;
                self.close()?;
            } else if scenario(self, load)? {
                return Ok(());
            }
        }
        cannot_set_up("no call was answered while a write was under way")
    }

    fn sees_the_window(&mut self, load: PendingLoad) -> ScenarioResult<bool> {
        // Fewer than a session may make.
        for _ in 0..2_000 {
            let status = self.unrecorded(|tester| tester.ok("session_status", json!({})))?;
            let is_open = at(&status, "/write_window") == "open";
            if is_open || !self.is_under_way(load)? {
                return Ok(is_open);
            }
            sleep(Duration::from_millis(5));
        }
        Ok(false)
    }

    pub fn post(&mut self, tool: &str, changes: Value) -> ScenarioResult<u64> {
        let arguments = self.arguments(tool, changes);
        Ok(self.env.post(self.env.current, tool, &[arguments])?.pop().unwrap_or_default())
    }

    pub fn collect(&mut self, tool: &str, ticket: u64) -> ScenarioResult<Answer> {
        self.env.collect(self.env.current, tool, ticket)
    }

    /// As far as the answers so far show.
    pub fn is_under_way(&mut self, load: PendingLoad) -> ScenarioResult<bool> {
        Ok(!self.env.server(self.env.current)?.is_answered(load.0))
    }

    pub fn finishes(&mut self, load: PendingLoad) -> ScenarioResult {
        judge("artifact_load", &Ok(json!({})), &self.collect("artifact_load", load.0)?)
    }
}
