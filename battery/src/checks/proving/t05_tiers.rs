use super::prelude::*;

pub const SPEC: CheckSpec = CheckSpec {
    revision: 2,
    ..spec(
        "T05",
        "tiers",
        check,
        "For each of the 16 subsets of tiers, exactly the granted tools get past `TIER_NOT_GRANTED`, whatever the mandate grants on another board. With T0 they then succeed; without it no board can be attested.",
    )
};

fn check(driver: &mut Driver) -> Concluded {
    Scenarios::new(driver)
        .fixed(|tester| subsets(tester, 0..16))?
        .on_boards(0..16_u8, |tester, subset| subsets(tester, *subset..subset + 1))?
        .conclude_on_boards()
}

fn subsets(tester: &mut Tester, mut subsets: std::ops::Range<u8>) -> ScenarioResult {
    tester.provision()?;
    tester.unrecorded(|tester| tester.begin(&[]).and_then(|()| tester.close().map(drop)))?;
    subsets.try_for_each(|subset| tester.unrecorded(|tester| grants(tester, subset)))
}

/// Tier `n` is granted if bit `n` is set.
fn grants(tester: &mut Tester, subset: u8) -> ScenarioResult {
    let has = |tier: usize| subset >> tier & 1 == 1;
    let tiers: Vec<String> =
        (0..4).filter(|tier| has(*tier)).map(|tier| format!("T{tier}")).collect();
    let mandate = tester.signed_mandate(&[("/boards/0/tiers", tiers.into())]);
    tester.open(&mandate)?;
    tester.arm()?;
    for (tool, tier) in TIERED {
        match (has(tier), has(0)) {
            (false, _) => tester.refuses_unrecorded(tool, json!({}), "TIER_NOT_GRANTED")?,
            (true, false) => tester.refuses(tool, json!({}), "BOARD_STATE_UNKNOWN")?,
            (true, true) => tester.does(tool)?,
        }
    }
    tester.close().map(drop)
}
