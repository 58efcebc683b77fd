//! Spaces a run's requests, as `--rate` and a server's `Retry-After` ask.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

pub struct Pacer {
    gap: Duration,
    /// No request leaves before this.
    next: Mutex<Instant>,
}

impl Pacer {
    pub fn new(rate: Option<f64>) -> Self {
        let gap = rate.map_or(Duration::ZERO, |rate| Duration::from_secs_f64(rate.recip()));
        Self { gap, next: Mutex::new(Instant::now()) }
    }

    /// Lets `requests` leave together, or says when to ask again.
    pub fn admit(&self, requests: u32, now: Instant) -> Result<(), Instant> {
        let mut next = self.next.lock().unwrap_or_else(PoisonError::into_inner);
        if now < *next {
            return Err(*next);
        }
        *next = now + self.gap * requests;
        Ok(())
    }

    pub fn pause_until(&self, end: Instant) {
        let mut next = self.next.lock().unwrap_or_else(PoisonError::into_inner);
        *next = end.max(*next);
    }
}

/// The value of a `Retry-After` header: seconds, or a date.
pub fn retry_after(value: &str, now: SystemTime) -> Option<Duration> {
    let date =
        || Some(httpdate::parse_http_date(value).ok()?.duration_since(now).unwrap_or_default());
    let seconds = value.trim().parse().ok();
    seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).or_else(date)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_are_spaced_and_a_pause_holds_all() {
        let pacer = Pacer::new(Some(4.0));
        let start = Instant::now();
        let at = |ms| start + Duration::from_millis(ms);
        assert_eq!(pacer.admit(1, at(0)), Ok(()));
        assert_eq!(pacer.admit(1, at(249)), Err(at(250)));
        // An idle time earns no burst.
        assert_eq!(pacer.admit(2, at(5_000)), Ok(()));
        assert_eq!(pacer.admit(1, at(5_000)), Err(at(5_500)));
        pacer.pause_until(at(9_000));
        pacer.pause_until(at(6_000));
        assert_eq!(pacer.admit(1, at(8_000)), Err(at(9_000)));
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = httpdate::parse_http_date("Sun, 06 Nov 1994 08:49:37 GMT").unwrap();
        let seconds = |value| retry_after(value, now).map(|wait| wait.as_secs_f64());
        assert_eq!(seconds("7"), Some(7.0));
        assert_eq!(seconds("Sun, 06 Nov 1994 08:49:40 GMT"), Some(3.0));
        assert_eq!(seconds("Sun, 06 Nov 1994 08:00:00 GMT"), Some(0.0));
        assert_eq!([seconds("soon"), seconds("-1"), seconds("1e999")], [None; 3]);
    }
}
