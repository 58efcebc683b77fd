use hallmark_runner::{Concluded, Driver, Spec};
use proptest::prelude::*;
use serde_json::json;

use super::firmware::SCRATCH;
use super::{Lab, Trials, calls, spec};
use crate::checks::product::Flow;
use crate::checks::product::due::refusal;

pub const SPEC: Spec = spec(
    "T06",
    "caps",
    check,
    "Each cap admits exactly as much as it says, counted over sessions and over a restart. A refused call uses none of it.",
);

#[derive(Clone, Copy, Debug)]
enum Cap {
    Loads,
    PowerCycles,
    ReadBytes,
    WriteBytes,
    Sessions,
}

const CAPS: [Cap; 5] =
    [Cap::Loads, Cap::PowerCycles, Cap::ReadBytes, Cap::WriteBytes, Cap::Sessions];

fn check(driver: &mut Driver) -> Concluded {
    let cases = (prop::sample::select(&CAPS), 0..3_usize, 0..3_usize);
    let trials = Trials::new(driver)
        .on_boards(cases, |lab, (cap, before, after)| is_exact(lab, *cap, *before, *after))?;
    CAPS.into_iter()
        .try_fold(trials, |trials, cap| trials.fixed(|lab| is_exact(lab, cap, 1, 1)))?
        .conclude_on_boards()
}

/// Spends `units` of `cap`, which must succeed if it `fits`.
fn spend(lab: &mut Lab, cap: Cap, units: usize, fits: bool) -> Flow {
    let due = if fits { Ok(json!({})) } else { Err(refusal("CAP_EXCEEDED")) };
    let mut call = |tool, changes| lab.expect(tool, changes, &due).map(drop);
    match cap {
        _ if units == 0 => Ok(()),
        Cap::Loads => (0..units).try_for_each(|_| call("artifact_load", json!({}))),
        Cap::PowerCycles => (0..units).try_for_each(|_| call("power_set", json!({}))),
        Cap::ReadBytes => call("memory_read", calls::reading(SCRATCH, units)),
        Cap::WriteBytes => call("memory_write", calls::writing(SCRATCH, &vec![7; units])),
        Cap::Sessions => (0..units).try_for_each(|_| {
            let mandate = lab.mandate.clone();
            lab.close()?;
            if fits {
                lab.open(&mandate)
            } else {
                lab.expect("session_open", json!({"mandate": mandate}), &due).map(drop)
            }
        }),
    }
}

/// The cap is what is spent `before` a restart and `after` it.
fn is_exact(lab: &mut Lab, cap: Cap, before: usize, after: usize) -> Flow {
    let (pointer, besides) = match cap {
        Cap::Loads => ("/caps/max_loads", 0),
        Cap::PowerCycles => ("/caps/max_power_cycles", 0),
        Cap::ReadBytes => ("/caps/max_read_bytes", 0),
        Cap::WriteBytes => ("/caps/max_write_bytes", 0),
        Cap::Sessions => ("/session_bounds/max_sessions", 2),
    };
    lab.stock()?;
    lab.begin(&[(pointer, json!(before + after + besides))])?;
    spend(lab, cap, before, true)?;
    lab.rig.restart(&[])?;
    lab.open(&lab.mandate.clone())?;
    lab.attest()?;
    lab.refuses("artifact_load", json!({"pin_ref": "b"}), "ARTIFACT_PIN_MISMATCH")?;
    if matches!(cap, Cap::ReadBytes | Cap::WriteBytes) {
        spend(lab, cap, after + 1, false)?;
    }
    spend(lab, cap, after, true)?;
    spend(lab, cap, 1, false)?;
    match cap {
        Cap::ReadBytes => lab.refuses("register_read", json!({}), "CAP_EXCEEDED"),
        Cap::Loads => {
            lab.arm().and_then(|()| lab.refuses("persistent_write", json!({}), "CAP_EXCEEDED"))
        }
        _ => Ok(()),
    }
}
