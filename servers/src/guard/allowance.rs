//! Bounds what a caller can write to the journal with calls that no budget counts: above all,
//! refused ones, each of which leaves a receipt.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hallmark_evidence::{json_length, locked};
use serde::Serialize;

/// About what a record adds to the answer that it repeats: hashes, a key and a signature.
const RECORD_BYTES: usize = 600;

/// Bytes that are there to be taken, and come back at a steady rate.
struct Bucket {
    capacity: f64,
    per_second: f64,
    /// Below zero after calls that were under way when it ran out.
    level: f64,
    at: Instant,
}

impl Bucket {
    fn new(capacity: u32, per_second: u32) -> Self {
        let capacity = f64::from(capacity);
        Self { capacity, per_second: per_second.into(), level: capacity, at: Instant::now() }
    }

    fn level(&mut self, now: Instant) -> &mut f64 {
        let refill = now.saturating_duration_since(self.at).as_secs_f64() * self.per_second;
        (self.level, self.at) = ((self.level + refill).min(self.capacity), now.max(self.at));
        &mut self.level
    }
}

/// What all callers of one server draw on first, so that new tokens bring little that is new.
#[derive(Clone)]
pub struct Pool(Arc<Mutex<Bucket>>);

pub struct Allowance {
    pool: Pool,
    own: Mutex<Bucket>,
    /// The bytes of its last trial, which count only if it is not followed up.
    trial: Mutex<usize>,
}

impl Pool {
    pub fn over_http() -> Self {
        Self::of(4 << 20)
    }

    pub fn on_stdio() -> Self {
        Self::of(16 << 20)
    }

    fn of(capacity: u32) -> Self {
        Self(Arc::new(Mutex::new(Bucket::new(capacity, 4 << 10))))
    }

    pub fn allowance(&self) -> Arc<Allowance> {
        let own = Mutex::new(Bucket::new(32 << 10, 2 << 10));
        Arc::new(Allowance { pool: self.clone(), own, trial: Mutex::default() })
    }
}

impl Allowance {
    /// How long its next call must wait. Only a caller that has used up its own share ever does.
    pub fn wait(&self) -> Option<Duration> {
        self.wait_at(Instant::now())
    }

    fn wait_at(&self, now: Instant) -> Option<Duration> {
        let mut own = locked(&self.own);
        let debt = -*own.level(now);
        (debt > 0.0).then(|| Duration::from_secs_f64(debt / own.per_second))
    }

    /// Counts a record that holds `content`.
    pub fn spend(&self, content: &impl Serialize) {
        self.spend_at(RECORD_BYTES + json_length(content), Instant::now());
    }

    fn spend_at(&self, bytes: usize, now: Instant) {
        let (mut pool, mut own) = (locked(&self.pool.0), locked(&self.own));
        let (pool, bytes) = (pool.level(now), bytes as f64);
        *if *pool >= bytes { pool } else { own.level(now) } -= bytes;
    }

    /// Notes a record that is wasted unless [`Self::follow_up`] comes before the next such one.
    pub fn note_trial(&self, content: &impl Serialize) {
        let wasted =
            std::mem::replace(&mut *locked(&self.trial), RECORD_BYTES + json_length(content));
        self.spend_at(wasted, Instant::now());
    }

    pub fn follow_up(&self) {
        *locked(&self.trial) = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_caller_waits_once_the_pool_and_its_own_32_kib_are_gone_and_others_do_not() {
        for (pool, capacity) in [(Pool::over_http(), 4 << 20), (Pool::on_stdio(), 16 << 20)] {
            let (greedy, honest, now) = (pool.allowance(), pool.allowance(), Instant::now());
            [capacity, 32 << 10].into_iter().for_each(|bytes| greedy.spend_at(bytes, now));
            assert_eq!(greedy.wait_at(now), None);
            greedy.spend_at(4 << 10, now);
            honest.spend_at(4 << 10, now);
            let later = now + Duration::from_secs(2);
            assert_eq!([greedy.wait_at(now), honest.wait_at(now)], [Some(later - now), None]);
            assert_eq!(greedy.wait_at(later), None);
        }
    }

    #[test]
    fn only_trials_that_are_not_followed_up_count() {
        let (allowance, content) = (Pool::of(0).allowance(), "a".repeat(1 << 20));
        allowance.note_trial(&content);
        allowance.follow_up();
        allowance.note_trial(&content);
        assert!(allowance.wait().is_none());
        allowance.note_trial(&content);
        assert!(allowance.wait().is_some());
    }
}
