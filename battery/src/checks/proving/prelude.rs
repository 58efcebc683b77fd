//! What most T checks need.

pub(super) use super::cores::Core;
pub(super) use super::firmware::{
    Build, CODE, Firmware, LAST_LINE, MARK, SCRATCH, Segment, base64, hex_address, sha256,
};
pub(super) use super::owner::{
    AGENT, EXPIRY, FIXTURE, HERALD, OWNER, SPARE, arm_terms, registry, time,
};
pub(super) use super::tester::plain_id;
pub(super) use super::window::PendingLoad;
pub(super) use super::{Scenarios, TIERED, TOOLS, Tester, calls, later_spec, model, pack};
pub(super) use crate::Emulator;
pub(super) use crate::checks::product::prelude::*;
