//! What a card may make a verifier journal and run.

use hallmark_evidence::json_length;

use crate::bench::claims;
use crate::{CardError, Code, Open, Refusal, Scorecard};

const MAX_CHECKS: usize = 4_096;
pub const MAX_ID: usize = 320;
const MAX_CLAIMS_BYTES: usize = 3 << 19;

/// The card's open record, if the card is within the limits.
pub fn within_limits(card: &Scorecard) -> Result<&Open, Refusal> {
    let (checks, open) = (&card.face().checks, card.face().open.as_ref());
    let open = open.ok_or(CardError::Unsealed)?;
    let fits = checks.len() <= MAX_CHECKS
        && checks.iter().all(|check| check.id.len() <= MAX_ID)
        && json_length(&claims(checks)?) + json_length(open) <= MAX_CLAIMS_BYTES;
    Code::LimitExceeded.unless(fits, || {
        format!("a card to be spot-checked may have {MAX_CHECKS} checks, ids of {MAX_ID} bytes, and {MAX_CLAIMS_BYTES} bytes of hooks and options")
    })?;
    Ok(open)
}
