use hallmark_runner::{Concluded, Driver, Spec};
use serde_json::json;

use super::{Lab, TIERED, Trials, spec};
use crate::checks::product::Flow;
use crate::checks::product::trials::Bench;

pub const SPEC: Spec = spec(
    "T05",
    "tiers",
    check,
    "For each of the 16 subsets of tiers, exactly the granted tools get past `TIER_NOT_GRANTED`, whatever the mandate grants on another board. With T0 they then succeed; without it no board can be attested.",
);

fn check(driver: &mut Driver) -> Concluded {
    Trials::new(driver)
        .fixed(|lab| subsets(lab, 0..16))?
        .on_boards(0..16_u8, |lab, subset| subsets(lab, *subset..subset + 1))?
        .conclude_on_boards()
}

fn subsets(lab: &mut Lab, mut subsets: std::ops::Range<u8>) -> Flow {
    lab.stock()?;
    lab.quietly(|lab| lab.begin(&[]).and_then(|()| lab.close().map(drop)))?;
    subsets.try_for_each(|subset| lab.quietly(|lab| grants(lab, subset)))
}

/// Tier `n` is granted if bit `n` is set.
fn grants(lab: &mut Lab, subset: u8) -> Flow {
    let has = |tier: usize| subset >> tier & 1 == 1;
    let tiers: Vec<String> =
        (0..4).filter(|tier| has(*tier)).map(|tier| format!("T{tier}")).collect();
    let mandate = lab.signed_mandate(&[("/boards/0/tiers", tiers.into())]);
    lab.open(&mandate)?;
    lab.arm()?;
    for (tool, tier) in TIERED {
        match (has(tier), has(0)) {
            (false, _) => lab.quietly(|lab| lab.refuses(tool, json!({}), "TIER_NOT_GRANTED"))?,
            (true, false) => lab.refuses(tool, json!({}), "BOARD_STATE_UNKNOWN")?,
            (true, true) => lab.does(tool)?,
        }
    }
    lab.close().map(drop)
}
