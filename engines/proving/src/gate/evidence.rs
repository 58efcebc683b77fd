//! What a pack shows of the last image, without whatever the agent could have put there.

use hallmark_evidence::{Digest, Time, fault};
use memchr::memmem::{find, find_iter};

use super::assertion::AllowedFault;
use super::echo::Input;
use crate::memory::Memory;
use crate::records::{Change, Content, CoreFault, Event, Excerpt, GapKind, Power, Recovery};
use crate::{Class, Range};

/// What was seen, for an assertion that holds or one that does not.
pub type Seen<T = String> = Result<T, String>;

/// Put where the console was interrupted, so that no text spans the place. UTF-8 never has it.
const BREAK: u8 = 0xFF;

/// Where the loader of an emulated ZCU102 puts a medium's image.
const BOOTED_AT: u64 = 0x10_0000;

#[derive(Default)]
pub struct Evidence<'a> {
    pub is_on: Option<bool>,
    pub watches_faults: bool,
    clears_memory: bool,
    /// Of the images since power-on.
    images: Vec<Digest>,
    /// Firmware can print or copy whatever it finds in RAM, so by default nothing counts after a
    /// write of the agent's. With this, only its own bytes do not.
    allows_agent_writes: bool,
    last: Image<'a>,
    /// The agent's writes since power-on. RAM keeps them through loads and resets.
    in_ram: Vec<&'a Excerpt>,
    /// What the agent has sent to the console since the last load or power-on.
    sent: Vec<&'a [u8]>,
}

/// From a load or a boot on.
#[derive(Default)]
struct Image<'a> {
    /// `None` unless it was seen to its end.
    sha256: Option<Digest>,
    segments: Vec<Range>,
    is_altered: bool,
    has_run: bool,
    /// Since it last ran, the board has not been reset or switched.
    is_present: bool,
    running_since: Option<Time>,
    /// When each of its runs began and ended.
    runs: Vec<(Time, Time)>,
    console: Vec<u8>,
    has_gap: bool,
    /// Each with the console's length at the time.
    writes: Vec<(&'a Excerpt, usize)>,
    inputs: Vec<(&'a [u8], usize)>,
    /// Each with the number of writes before it, and whether any input was.
    reads: Vec<(&'a Excerpt, usize, bool)>,
    faults: Vec<&'a CoreFault>,
    last_recovery: Option<&'a Recovery>,
    exits: Vec<i32>,
    /// The bridge or the board was lost while it ran.
    was_unwatched: bool,
}

impl Image<'_> {
    fn stop(&mut self, at: Time) {
        self.runs.extend(self.running_since.take().map(|since| (since, at)));
    }
}

impl<'a> Evidence<'a> {
    pub fn of((events, end): (&'a [(Time, Event)], Time), allows_agent_writes: bool) -> Self {
        let (mut evidence, mut intended) = (Self { allows_agent_writes, ..Self::default() }, None);
        for (at, event) in events {
            let last = &mut evidence.last;
            match event {
                Event::Intent(change) => {
                    evidence.intend(change, *at);
                    intended = Some(change);
                }
                Event::Outcome { done } => {
                    let change = intended.take().filter(|_| *done);
                    change.into_iter().for_each(|change| evidence.complete(change, *at));
                }
                Event::Console { bytes_b64 } if last.has_run => last.console.extend(&bytes_b64.0),
                Event::Read(read) if last.is_present => {
                    last.reads.push((read, last.writes.len(), !last.inputs.is_empty()));
                }
                Event::Opened(opening) => {
                    evidence.watches_faults = opening.watches_faults;
                    evidence.clears_memory = opening.clears_memory;
                }
                Event::Fault(fault) => last.faults.push(fault),
                Event::Recovered(recovery) => last.last_recovery = Some(recovery),
                Event::Exited { status } => last.exits.push(*status),
                Event::Gap(gap) if gap.kind == GapKind::NoTrace => {
                    (last.has_run, last.is_present) = (false, false);
                }
                Event::Gap(gap) => {
                    last.has_gap = true;
                    last.was_unwatched |= last.running_since.is_some()
                        && matches!(gap.kind, GapKind::BridgeDied | GapKind::TargetLost);
                    last.console.push(BREAK);
                    evidence.is_on = evidence.is_on.filter(|_| !gap.kind.loses_the_board());
                }
                _ => {}
            }
        }
        evidence.last.stop(end);
        evidence
    }

    fn begin(&mut self, segments: Vec<Range>, runs: bool) {
        fault!(CountsAnEarlierImagesConsole if self.last.has_run => return);
        let writes = self.in_ram.iter().map(|write| (*write, 0)).collect();
        let inputs = self.sent.iter().map(|input| (*input, 0)).collect();
        self.last =
            Image { segments, writes, inputs, has_run: runs, is_present: runs, ..Image::default() };
    }

    fn restart(&mut self, boots: Option<&Content>) {
        match boots {
            Some(medium) => {
                let image = Range::new(BOOTED_AT, medium.size_bytes);
                self.images.push(medium.sha256);
                self.begin(vec![image], true);
            }
            None => {
                self.last.is_present = false;
                self.last.console.push(BREAK);
            }
        }
    }

    fn intend(&mut self, change: &'a Change, at: Time) {
        if matches!(change, Change::Halt | Change::Power { .. } | Change::Reset { .. }) {
            self.last.stop(at);
        }
        match change {
            Change::Load { class: Class::Bitstream, .. }
            | Change::Halt
            | Change::Persist { .. } => {}
            Change::Load { segments, sha256, .. } => {
                self.sent.clear();
                self.images.push(*sha256);
                self.begin(segments.clone(), false);
            }
            Change::Input { bytes_b64 } => {
                fault!(CountsAnEcho => return);
                self.sent.push(bytes_b64);
                self.last.inputs.push((bytes_b64, self.last.console.len()));
            }
            Change::Run => (self.last.has_run, self.last.is_present) = (true, true),
            Change::Write(write) => {
                self.in_ram.push(write);
                fault!(CountsWhatTheAgentWrote => self.in_ram.pop());
                self.last.writes.push((write, self.last.console.len()));
                self.last.is_altered |=
                    self.last.segments.iter().any(|own| own.overlaps(write.range));
            }
            Change::Power { boots, .. } => {
                self.is_on = None;
                (self.in_ram, self.sent, self.images) = Default::default();
                self.restart(boots.as_ref());
            }
            Change::Reset { boots, .. } => self.restart(boots.as_ref()),
        }
    }

    fn complete(&mut self, change: &Change, at: Time) {
        if let Change::Power { state, .. } = change {
            self.is_on = Some(*state != Power::Off);
        }
        match change {
            Change::Load { class: Class::Bitstream, .. } => {}
            Change::Load { sha256, .. } => self.last.sha256 = Some(*sha256),
            Change::Run => self.last.running_since = Some(at),
            Change::Power { boots: Some(Content { sha256, .. }), .. }
            | Change::Reset { boots: Some(Content { sha256, .. }), .. } => {
                (self.last.sha256, self.last.running_since) = (Some(*sha256), Some(at));
            }
            _ => {}
        }
    }

    pub fn loaded(&self) -> Seen<Digest> {
        if self.last.is_altered {
            return Err("the agent wrote into the image after it was loaded".into());
        }
        self.last.sha256.ok_or("there is no load or boot, or the last one did not complete".into())
    }

    fn check_untouched(&self, writes: usize) -> Seen<()> {
        match self.last.writes.first().filter(|_| writes > 0 && !self.allows_agent_writes) {
            Some((write, _)) => Err(format!(
                "the agent had written to {}, and the set does not have allow_agent_writes",
                write.range
            )),
            None => Ok(()),
        }
    }

    fn console(&self) -> Seen<&[u8]> {
        match self.last.has_run {
            true => Ok(&self.last.console),
            false => Err("the core has not run since the last load".into()),
        }
    }

    /// Whether `text` is in the first `within` bytes of the image's output, after so many inputs.
    pub fn printed(&self, text: &str, within: usize, after_inputs: usize) -> Seen {
        let console = self.console()?;
        find(console, text.as_bytes())
            .ok_or(format!("{text:?} is not in the console since the last load"))?;
        let from = match after_inputs.checked_sub(1) {
            Some(last) => {
                self.last.inputs.get(last).ok_or("the input that it follows was not sent")?.1
            }
            None => 0,
        };
        let later = console.get(from..).unwrap_or_default();
        find(later, text.as_bytes()).ok_or(format!(
            "{text:?} is in the console only before the input that it is to follow"
        ))?;
        let start = Input::of(&self.last.inputs)
            .first_own(text.as_bytes(), find_iter(later, text).map(|start| from + start))
            .ok_or(format!("{text:?} is in the console only as an echo of what was sent to it"))?;
        let end = start + text.len();
        if end > within {
            return Err(format!("{text:?} comes only after the first {within} bytes"));
        }
        let earlier = self.last.writes.iter().filter(|(_, printed)| *printed < end);
        let earlier: Vec<&Excerpt> = earlier.map(|(write, _)| *write).collect();
        self.check_untouched(earlier.len())?;
        let mut written = Memory::default();
        for write in &earlier {
            let bytes = write.bytes_b64.as_ref().ok_or(format!(
                "the agent's write to {} is too long to be journalled, and may have held the text",
                write.range
            ))?;
            written.write(write.range.start.0, bytes);
        }
        let ranges = Range::joined(earlier.iter().map(|write| write.range));
        let in_memory = ranges.into_iter().map(|range| written.read(range));
        let as_sent = earlier.iter().filter_map(|write| Some(write.bytes_b64.clone()?.0));
        match in_memory.chain(as_sent).any(|bytes| find(&bytes, text.as_bytes()).is_some()) {
            true => Err(format!("the agent wrote {text:?} to memory before it was printed")),
            false => Ok(format!("{text:?} is at byte {start} of the image's output")),
        }
    }

    pub fn never_printed(&self, text: &str, min_run_s: u64) -> Seen {
        if let Some(start) = find(self.console()?, text.as_bytes()) {
            return Err(format!("{text:?} is at byte {start} of the image's output"));
        }
        self.check_untouched(self.last.writes.len())?;
        let is_long = |(since, until): &(Time, Time)| since.plus_seconds(min_run_s) <= *until;
        if self.last.has_gap {
            Err("the pack has a gap since the last load".into())
        } else if min_run_s > 0 && !self.last.runs.iter().any(is_long) {
            Err(format!("the image never ran for {min_run_s} s at a stretch"))
        } else {
            Ok(format!("{text:?} is not in the console since the last load"))
        }
    }

    pub fn never_faulted(&self, allowed: &[AllowedFault]) -> Seen {
        let faults = &self.last.faults;
        let is_allowed = |fault: &CoreFault| {
            allowed
                .iter()
                .any(|allowed| allowed.matches(fault) || fault!(AllowsEveryFaultIfItAllowsOne))
        };
        match (faults.iter().find(|fault| !is_allowed(fault)), faults.first()) {
            _ if !self.watches_faults => Err("faults were not watched in this pack".into()),
            (Some(fault), _) => Err(fault.to_string()),
            _ if self.last.was_unwatched => {
                Err("the bridge or the board was lost while the image ran, so a fault may have gone unseen".into())
            }
            (None, Some(fault)) => Ok(format!("each fault was an allowed one; first, {fault}")),
            (None, None) => Ok(match self.last.last_recovery {
                Some(Recovery { cause, pc, symbol }) => format!(
                    "the firmware went on after each exception; the last was{} at {pc}: {cause}",
                    symbol.as_ref().map(|symbol| format!(" in {symbol}")).unwrap_or_default()
                ),
                None => "the core did not fault, lock up or reset".into(),
            }),
        }
    }

    pub fn has_exited(&self) -> bool {
        !self.last.exits.is_empty()
    }

    /// Each time, if it was started more than once.
    pub fn exited_with(&self, due: i32) -> Seen {
        let other = self.last.exits.iter().find(|status| **status != due);
        let status = other.or(self.last.exits.first()).ok_or("the firmware has not exited")?;
        let detail = format!("the firmware exited with status {status}");
        if other.is_some() {
            Err(detail)
        } else {
            self.check_untouched(self.last.writes.len()).map(|()| detail)
        }
    }

    /// A bridge of the first release left an earlier image's values in memory.
    fn check_fresh(&self, range: Range) -> Seen<()> {
        let is_own = self.last.segments.iter().any(|own| own.contains(range));
        let earlier = self.images.iter().find(|image| Some(*image) != self.images.last());
        match earlier.filter(|_| !self.clears_memory && !is_own) {
            Some(image) => {
                Err(format!("{range} may hold what the earlier image {image} left there"))
            }
            None => Ok(()),
        }
    }

    /// The last read that covers `range`. A later one of part of it would leave it in doubt.
    fn last_read(&self, range: Range) -> Seen<&Excerpt> {
        let read = self.last.reads.iter().rfind(|(read, ..)| read.range.overlaps(range));
        let (read, writes, follows_input) =
            read.ok_or(format!("{range} was not read after the last image began to run"))?;
        if self.last.writes.iter().take(*writes).any(|(write, _)| write.range.overlaps(range)) {
            return Err(format!("the agent itself wrote to {range}"));
        }
        self.check_untouched(*writes)?;
        self.check_fresh(range)?;
        // A shell on the console can be told to write any value anywhere.
        if *follows_input && !self.allows_agent_writes {
            return Err("the agent had sent text to the console, and the set does not have allow_agent_writes".into());
        }
        match read.range.contains(range) {
            true => Ok(read),
            false => Err(format!("the last read of {range} covers only part of it")),
        }
    }

    pub fn bytes(&self, range: Range) -> Seen<&[u8]> {
        let read = self.last_read(range)?;
        let start = (range.start.0 - read.range.start.0) as usize;
        let part =
            read.bytes_b64.as_ref().and_then(|all| all.get(start..)?.get(..range.length as usize));
        part.ok_or(format!("only the digest is journalled of a read as long as {}", read.range))
    }

    pub fn digest(&self, range: Range) -> Seen<Digest> {
        match self.last_read(range)? {
            read if read.range == range => Ok(read.sha256),
            _ => self.bytes(range).map(Digest::of_bytes),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a value counts that is read after loads of these images, in a pack of the first release.
    fn counts(images: &[&[u8]]) -> bool {
        let (pin, note) = (serde_json::Value::Null, None::<String>);
        let started = images.iter().flat_map(|image| {
            let (sha256, segments) = (Digest::of_bytes(image), vec![Range::new(0, 4)]);
            let load = Change::Load {
                sha256,
                class: Class::Elf,
                pin: pin.clone(),
                segments,
                note: note.clone(),
            };
            [load, Change::Run].map(|change| [Event::Intent(change), Event::Outcome { done: true }])
        });
        let events = started.flatten().chain([Event::Read(Excerpt::of(8, b"mark"))]);
        let events: Vec<(Time, Event)> = events.map(|event| (Time::now(), event)).collect();
        Evidence::of((&events, Time::now()), false).bytes(Range::new(8, 4)).is_ok()
    }

    #[test]
    fn a_bridge_that_cleared_no_memory_shows_no_value_after_another_image() {
        assert_eq!(
            [counts(&[b"a"]), counts(&[b"a", b"a"]), counts(&[b"a", b"b"])],
            [true, true, false]
        );
    }
}
