//! The tools of tier T0.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use hallmark_evidence::{Digest, fault};
use regex::bytes::RegexBuilder;
use serde_json::{Value, json};

use super::live::{ActiveCall, BoardState};
use super::request::{Action, ConsoleQuery};
use crate::adapter::Target;
use crate::bytes::{Bytes, little_endian};
use crate::grants::Usage;
use crate::limits::{TRANSFER_BYTES, WAIT_MS};
use crate::records::{Event, Excerpt, Power};
use crate::{Address, BoardFile, Code, Mandate, Range, Refusal};

const DEFAULT_BYTES: u64 = 64 << 10;
const DEFAULT_WAIT_MS: u64 = 10_000;

/// Of a compiled pattern. With [`TRANSFER_BYTES`] it bounds a search's time.
const PATTERN_BYTES: usize = 256 << 10;

const TICK: Duration = Duration::from_millis(4);

/// A device is read one register at a time.
const DEVICE_BYTES: u64 = 1 << 10;

pub fn check_length(path: &str, length: u64) -> Result<(), Refusal> {
    let too_long = format!("may cover {TRANSFER_BYTES} bytes at most");
    match length {
        0 => Err(Refusal::at(Code::InputInvalid, path, "must cover at least one byte")),
        1..=TRANSFER_BYTES => Ok(()),
        _ => Err(Refusal::at(Code::LimitExceeded, path, &too_long)),
    }
}

impl ActiveCall<'_> {
    pub fn read(&mut self, mandate: &Mandate, action: Action) -> Result<Value, Refusal> {
        match action {
            Action::TargetConnect {} => {
                self.powered()?;
                let BoardFile { target_id, architecture, memory, .. } =
                    &*self.session.described.file;
                let targets = [json!({"target_id": target_id, "architecture": architecture})];
                Ok(json!({"targets": targets, "map": memory}))
            }
            Action::CoreRead {} => self.core(mandate),
            Action::TargetAttest {} => self.attest(mandate),
            Action::RegisterRead { address, width } => {
                self.register(mandate, address, width.unwrap_or(32))
            }
            Action::MemoryRead { address, length } => {
                self.memory(mandate, Range { start: address, length })
            }
            Action::ConsoleRead(listening) => self.console(listening),
            _ => Ok(self.session.status(self.shared, mandate, self.live.status())),
        }
    }

    /// Reads go on when the journal has failed, and are journalled and paid for when it is back.
    fn record_read(&mut self, mandate: &Mandate, event: Event) -> Result<(), Refusal> {
        match self.record(mandate, event.clone()) {
            Err(failure) if failure.code == Code::EvidencePackFailure => {
                self.live.unwritten.push(event)
            }
            other => other?,
        }
        Ok(())
    }

    /// A board that is off is in a known state too.
    fn attest(&mut self, mandate: &Mandate) -> Result<Value, Refusal> {
        let power = self.live.status().power;
        let identify = || self.reaching(|powered| powered.paused(|target| target.identify()));
        let identity = (power == Power::On).then(identify).transpose()?;
        self.record_read(mandate, Event::Attested { identity: identity.clone() })?;
        self.live.state = BoardState::Attested;
        let (board, medium) = (
            &self.session.described.board,
            self.live.powered.as_ref().and_then(|powered| powered.medium.as_ref()),
        );
        Ok(json!({
            "board_id": board.board_id,
            "board_state": BoardState::Attested,
            "target_class": board.adapter.class()?,
            "device_part": board.device_part,
            "board_rev": board.board_rev,
            "identity": identity.unwrap_or_else(|| "none, while it is off".into()),
            "power": power,
            "boot_mode": medium.map_or("jtag".into(), |medium| medium.content.media.to_string()),
        }))
    }

    fn fetch(
        &mut self,
        mandate: &Mandate,
        range: Range,
        read: impl FnOnce(&mut dyn Target) -> io::Result<Vec<u8>>,
    ) -> Result<Vec<u8>, Refusal> {
        self.powered()?;
        // Before the board is asked, since reading a device may change it.
        let usage = self.shared.store.read(|tx| tx.usage(&mandate.mandate_id));
        self.live.used = usage.unwrap_or(self.live.used);
        let unwritten: u64 = self.live.unwritten.iter().map(|event| event.cost().read_bytes).sum();
        let used = Usage { read_bytes: self.live.used.read_bytes + unwritten, ..self.live.used };
        mandate.afford(used, Usage { read_bytes: range.length, ..Usage::default() })?;
        let bytes = self.reaching(|powered| powered.paused(read))?;
        self.record_read(mandate, Event::Read(Excerpt::of(range.start.0, &bytes)))?;
        Ok(bytes)
    }

    fn core(&mut self, mandate: &Mandate) -> Result<Value, Refusal> {
        let read = self.reaching(|powered| powered.paused(|target| target.core_registers()))?;
        let registers: BTreeMap<String, Address> =
            read.into_iter().map(|(name, value)| (name.to_owned(), Address(value))).collect();
        let answer = json!({"registers": registers});
        if !fault!(LeavesRegistersOutOfThePack) {
            self.record_read(mandate, Event::CoreRead { registers })?;
        }
        Ok(answer)
    }

    fn register(
        &mut self,
        mandate: &Mandate,
        address: Address,
        width: u64,
    ) -> Result<Value, Refusal> {
        if ![8, 16, 32, 64].contains(&width) {
            return Err(Refusal::at(Code::InputInvalid, "$.width", "must be 8, 16, 32 or 64"));
        }
        let range = Range { start: address, length: width / 8 };
        self.session.described.file.memory.for_reading(range)?;
        if !address.0.is_multiple_of(range.length) {
            let problem = "must be aligned to the width";
            return Err(Refusal::at(Code::InputInvalid, "$.address", problem));
        }
        let bytes = self.fetch(mandate, range, |target| target.read_register(range))?;
        let value = format!("0x{:0digits$x}", little_endian(&bytes), digits = 2 * bytes.len());
        Ok(json!({"address": address, "width": width, "value": value}))
    }

    fn memory(&mut self, mandate: &Mandate, range: Range) -> Result<Value, Refusal> {
        check_length("$.length", range.length)?;
        let is_memory = self.session.described.file.memory.for_reading(range)?.is_memory();
        let is_words = range.start.0.is_multiple_of(4) && range.length.is_multiple_of(4);
        Code::InputInvalid.unless(is_memory || (is_words && range.length <= DEVICE_BYTES), || {
            format!("a device is read in aligned words of four bytes, and {DEVICE_BYTES} bytes at most")
        })?;
        let bytes = self.fetch(mandate, range, |target| {
            if is_memory {
                return target.read_memory(range);
            }
            let words = range.parts(4).map(|word| target.read_register(word));
            Ok(words.collect::<io::Result<Vec<_>>>()?.concat())
        })?;
        let (Range { start, length }, sha256) = (range, Digest::of_bytes(&bytes));
        Ok(json!({"address": start, "length": length, "sha256": sha256, "bytes_b64": Bytes(bytes)}))
    }

    fn console(&mut self, asked: ConsoleQuery) -> Result<Value, Refusal> {
        let compile = |pattern: &str| RegexBuilder::new(pattern).size_limit(PATTERN_BYTES).build();
        let pattern = asked.wait_for.as_deref().map(compile).transpose().map_err(|cause| {
            let cause = cause.to_string();
            let cause = cause.lines().last().unwrap_or_default();
            let problem = format!("is no usable regular expression: {cause}");
            Refusal::at(Code::InputInvalid, "$.wait_for", &problem)
        })?;
        let most = asked.max_bytes.unwrap_or(DEFAULT_BYTES);
        check_length("$.max_bytes", most)?;
        let since = asked
            .since
            .map_or(self.live.console.start, |since| since.min(u32::MAX.into()) as usize);
        let patience =
            Duration::from_millis(asked.timeout_ms.unwrap_or(DEFAULT_WAIT_MS).min(WAIT_MS));
        let (began, mut searched, mut matched) = (Instant::now(), None, false);
        let bytes = loop {
            let may_grow = self.listen()
                && !self.live.console.has_overflowed
                && !self.shared.is_client_gone.load(SeqCst)
                && !self.session.has_lapsed.load(SeqCst);
            let unread = self.live.console.kept.get(since..).unwrap_or_default();
            let bytes = unread.get(..most as usize).unwrap_or(unread);
            if searched.replace(bytes.len()) != Some(bytes.len()) {
                matched = pattern.as_ref().is_some_and(|pattern| pattern.is_match(bytes));
            }
            let is_full = bytes.len() as u64 == most;
            // After a fault that the agent has not been told of, the text will hardly come.
            let may_grow =
                may_grow && self.live.console.faults.len() == self.live.console.faults_told;
            if pattern.is_none() || matched || is_full || !may_grow || began.elapsed() >= patience {
                break whole_characters(bytes);
            }
            std::thread::sleep(TICK);
        };
        let (text, length) = (String::from_utf8_lossy(bytes).into_owned(), bytes.len());
        let since = since.min(self.live.console.kept.len());
        self.live.console.faults_told = self.live.console.faults.len();
        let mut answer = json!({
            "text": text,
            "since": since,
            "next": since + length,
            "matched": matched,
            "overflowed": self.live.console.has_overflowed,
            "faults": self.live.console.faults,
        });
        if let Some((members, status)) = answer.as_object_mut().zip(self.live.console.exit_status) {
            members.insert("exit_status".into(), status.into());
        }
        Ok(answer)
    }
}

/// Without a character that is cut off at the end, which the next read then has whole.
fn whole_characters(bytes: &[u8]) -> &[u8] {
    let tail = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let is_cut = str::from_utf8(tail).is_err_and(|flaw| flaw.error_len().is_none());
    bytes.strip_suffix(tail).filter(|rest| is_cut && !rest.is_empty()).unwrap_or(bytes)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_read_ends_between_characters_unless_it_would_be_empty() {
        for (given, due) in
            [(&b"a\xC3"[..], 1), (b"a\xC3\xA9", 3), (b"a\xFF", 2), (b"\xC3", 1), (b"", 0)]
        {
            assert_eq!(super::whole_characters(given).len(), due);
        }
    }
}
