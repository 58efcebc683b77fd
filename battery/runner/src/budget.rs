//! The time that a run may take, and the shares of it that its parts get.

use std::time::{Duration, Instant};

/// No random case begins after this share of the budget, so that what one shows can be confirmed.
pub const RANDOM_CASES_END: f64 = 0.9;
/// The checks that make traffic are stopped here.
pub const CHECKS_END: f64 = 0.98;
/// Or here, if the watching checks have seen an error, which takes new servers to confirm.
pub const CHECKS_END_EARLY: f64 = 0.88;
/// What the watching checks have seen is confirmed until here.
pub const WATCHING_ENDS: f64 = 1.05;

/// Its clock starts once the server's package has been fetched.
#[derive(Clone, Copy)]
pub struct Budget {
    began: Instant,
    pub limit: Option<Duration>,
}

impl Budget {
    pub fn start(limit: Option<Duration>) -> Self {
        Self { began: Instant::now(), limit }
    }

    pub fn share(&self, share: f64) -> Option<Duration> {
        self.limit.map(|limit| limit.mul_f64(share))
    }

    /// When `share` of it will have gone.
    pub fn moment(&self, share: f64) -> Option<Instant> {
        self.share(share).map(|time| self.began + time)
    }

    pub fn is_past(&self, share: f64) -> bool {
        self.moment(share).is_some_and(|moment| Instant::now() >= moment)
    }

    /// Until the checks are stopped.
    pub fn left(&self) -> Option<Duration> {
        self.moment(CHECKS_END).map(|end| end.saturating_duration_since(Instant::now()))
    }

    /// Whether `time` is left.
    pub fn allows(&self, time: Duration) -> bool {
        self.left().is_none_or(|left| time < left)
    }
}
