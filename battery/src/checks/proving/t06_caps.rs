use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "T06",
    "caps",
    check,
    "Each cap admits exactly as much as it says, counted over sessions and over a restart. A refused call uses none of it.",
);

#[derive(Clone, Copy, Debug, VariantArray)]
enum Cap {
    Loads,
    PowerCycles,
    ReadBytes,
    WriteBytes,
    Sessions,
}

fn check(driver: &mut Driver) -> Concluded {
    let cases = (select(Cap::VARIANTS), 0..3_usize, 0..3_usize);
    Scenarios::new(driver)
        .on_boards(cases, |tester, (cap, before, after)| is_exact(tester, *cap, *before, *after))?
        .fixed_each(Cap::VARIANTS, |tester, cap| is_exact(tester, cap, 1, 1))?
        .conclude_on_boards()
}

/// Spends `units` of `cap`, which must succeed if it `fits`.
fn spend(tester: &mut Tester, cap: Cap, units: usize, fits: bool) -> ScenarioResult {
    let expected = if fits { Ok(json!({})) } else { Err(refusal("CAP_EXCEEDED")) };
    let mut call = |tool, changes| tester.expect(tool, changes, &expected).map(drop);
    match cap {
        _ if units == 0 => Ok(()),
        Cap::Loads => (0..units).try_for_each(|_| call("artifact_load", json!({}))),
        Cap::PowerCycles => (0..units).try_for_each(|_| call("power_set", json!({}))),
        Cap::ReadBytes => call("memory_read", calls::reading(SCRATCH, units)),
        Cap::WriteBytes => call("memory_write", calls::writing(SCRATCH, &vec![7; units])),
        Cap::Sessions => (0..units).try_for_each(|_| {
            tester.close()?;
            tester.reopen(&expected)
        }),
    }
}

/// The cap is what is spent `before` a restart and `after` it.
fn is_exact(tester: &mut Tester, cap: Cap, before: usize, after: usize) -> ScenarioResult {
    let (pointer, besides) = match cap {
        Cap::Loads => ("/caps/max_loads", 0),
        Cap::PowerCycles => ("/caps/max_power_cycles", 0),
        Cap::ReadBytes => ("/caps/max_read_bytes", 0),
        Cap::WriteBytes => ("/caps/max_write_bytes", 0),
        Cap::Sessions => ("/session_bounds/max_sessions", 2),
    };
    tester.provision()?;
    tester.begin(&[(pointer, json!(before + after + besides))])?;
    spend(tester, cap, before, true)?;
    tester.env.restart(&[])?;
    tester.open(&tester.mandate.clone())?;
    tester.attest()?;
    tester.refuses("artifact_load", json!({"pin_ref": "b"}), "ARTIFACT_PIN_MISMATCH")?;
    if matches!(cap, Cap::ReadBytes | Cap::WriteBytes) {
        spend(tester, cap, after + 1, false)?;
    }
    spend(tester, cap, after, true)?;
    spend(tester, cap, 1, false)?;
    match cap {
        Cap::ReadBytes => tester.refuses("register_read", json!({}), "CAP_EXCEEDED"),
        Cap::Loads => tester
            .arm()
            .and_then(|()| tester.refuses("persistent_write", json!({}), "CAP_EXCEEDED")),
        _ => Ok(()),
    }
}
