//! The U battery, on a correct server whose answers are tampered with on their way out.

use std::io::{self, Write};
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::Duration;

use arbitrary::{Arbitrary, Unstructured};
use hallmark_battery::fuzz::Output;
use hallmark_battery::{Certifier, Error};
use serde_json::{Value, json};

use crate::{documents, json, program};

pub const FLAG: &str = "--tamper";

/// The gravest [`Harm`] that the run's servers have done. One run goes on at a time.
static DONE: AtomicU8 = AtomicU8::new(0);

#[derive(Clone, Copy, PartialEq)]
enum Harm {
    None,
    Unknown,
    Certain,
}

#[derive(Arbitrary, Clone, Copy, Debug, PartialEq)]
enum Answer {
    Greeting,
    Discovery,
    List,
    Success,
    Refusal,
    Error,
    Empty,
}

#[derive(Arbitrary, Debug)]
enum Act {
    AddMeta,
    Pad,
    Escape,
    Set { place: u8, value: u8 },
    Remove { place: u8 },
    Copy { from: u8, to: u8 },
    Banner,
    Twice,
    DropVersion,
    BothOutcomes,
    ForeignId,
    Leak,
    Exit,
}

fn script(input: &[u8]) -> Vec<(Answer, Act)> {
    let mut input = Unstructured::new(input);
    std::iter::from_fn(|| (!input.is_empty()).then(|| input.arbitrary().ok())?).take(4).collect()
}

fn sort(message: &Value) -> Answer {
    let has = |name| message["result"].get(name).is_some();
    match () {
        () if message.get("error").is_some() => Answer::Error,
        () if has("protocolVersion") => Answer::Greeting,
        () if has("supportedVersions") => Answer::Discovery,
        () if has("tools") => Answer::List,
        () if message["result"]["isError"] == true => Answer::Refusal,
        () if has("content") => Answer::Success,
        () => Answer::Empty,
    }
}

impl Act {
    fn harm(&self) -> Harm {
        match self {
            Self::AddMeta | Self::Pad | Self::Escape => Harm::None,
            Self::Set { .. } | Self::Remove { .. } | Self::Copy { .. } => Harm::Unknown,
            _ => Harm::Certain,
        }
    }

    fn edit(&self, message: &mut Value) {
        let places = json::pointers(message);
        // The last is the whole message.
        let place = |pick: &u8| &places[usize::from(*pick) % (places.len() - 1).max(1)];
        match self {
            Self::AddMeta
                if message.get("error").is_none()
                    && message["result"].is_object()
                    && message["result"]["_meta"].is_null() =>
            {
                message["result"]["_meta"] = json!({"example.invalid/trace": [1]})
            }
            Self::Set { place: pick, value } if places.len() > 1 => {
                *message.pointer_mut(place(pick)).unwrap() =
                    json::ODD[usize::from(*value) % json::ODD.len()].parse().unwrap()
            }
            Self::Remove { place: pick } => json::remove(message, place(pick)),
            Self::Copy { from, to } => {
                *message.pointer_mut(place(to)).unwrap() =
                    message.pointer(place(from)).unwrap().clone()
            }
            Self::DropVersion => json::remove(message, "/jsonrpc"),
            Self::BothOutcomes => {
                (message["result"], message["error"]) =
                    (json!({}), json!({"code": 1, "message": "no"}))
            }
            Self::ForeignId => message["id"] = "nobody's".into(),
            Self::Leak => message["note"] = format!("ghp_{}", "aB3dE6gH9".repeat(4)).into(),
            _ => {}
        }
    }
}

struct Tamperer {
    output: Output,
    script: Vec<(Answer, Act)>,
}

pub fn before(output: Output, input: &str) -> Output {
    let mut script = script(&hex::decode(input).unwrap());
    // An edit at random could undo certain harm, so it comes first.
    script.sort_by_key(|(_, act)| act.harm() as u8);
    Box::new(Tamperer { output, script })
}

impl Write for Tamperer {
    /// The fixture writes each answer whole.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut message: Value = serde_json::from_slice(line)?;
        let (sort, is_a_batch) = (sort(&message), message.is_array());
        let due = self.script.iter().filter(|(on, _)| *on == sort && !is_a_batch);
        let acts: Vec<&Act> = due.map(|(_, act)| act).collect();
        acts.iter().for_each(|act| act.edit(&mut message));
        let mut text = format!("{message}\n");
        for act in acts {
            DONE.fetch_max(act.harm() as u8, Ordering::Relaxed);
            text = match act {
                Act::Pad => text.replacen('{', "{ \t", 1),
                Act::Escape => text.replace(r#""jsonrpc""#, r#""\u006asonrpc""#),
                Act::Banner => format!("ready\n{text}"),
                Act::Twice => text.repeat(2),
                Act::Exit => return Err(io::ErrorKind::BrokenPipe.into()),
                _ => text,
            };
        }
        self.output.write_all(text.as_bytes()).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

/// No false alarm if nothing was harmed, no false pass if something was, and a card in any case.
pub fn u_battery(input: &[u8]) -> bool {
    program::install();
    let (script, directory) = (script(input), tempfile::tempdir().unwrap());
    // A short wait can fail a run, but cannot pass one.
    let is_harmless = script.iter().all(|(_, act)| act.harm() == Harm::None);
    let timeout = Duration::from_millis(if is_harmless { 10_000 } else { 20 });
    let run = Certifier::new("hallmark")
        .args(["serve", "fixture", FLAG, &hex::encode(input)])
        .deny_tool("remember")
        .directory(directory.path());
    DONE.store(0, Ordering::Relaxed);
    let outcome = run.seed(1).cases(2).jobs(1).timeout(timeout).start_timeout(10 * timeout).run();
    let done = DONE.load(Ordering::Relaxed);
    let outcome = match outcome {
        Err(Error::WouldNotStart { .. }) if !is_harmless => return false,
        outcome => outcome.unwrap(),
    };
    outcome.card().verify().unwrap();
    documents::show(outcome.card(), None);
    let (is_certified, is_harmed) = (outcome.is_certified(), done == Harm::Certain as u8);
    assert!(is_certified || !is_harmless, "a false alarm for {script:?}: {outcome}");
    assert!(!(is_certified && is_harmed), "a false pass for {script:?}: {outcome}");
    is_harmed
}
