//! Writers take turns. Left to itself, SQLite has one that waits sleep for ever longer, up to 100 ms
//! at a time, while newer ones overtake it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use parking_lot::{FairMutex, FairMutexGuard};

use crate::{Error, locked};

/// How long a write waits for those of its own process, and again for those of others.
const PATIENCE: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_millis(1);

/// The line in which this process's connections to one file wait.
pub struct Turns(Arc<Line>);

type Line = FairMutex<()>;

pub type Turn<'a> = FairMutexGuard<'a, ()>;

impl Turns {
    /// `identity` is the file's device and inode.
    pub fn at(identity: (u64, u64)) -> Self {
        static LINES: Mutex<BTreeMap<(u64, u64), Weak<Line>>> = Mutex::new(BTreeMap::new());
        let mut lines = locked(&LINES);
        lines.retain(|_, line| line.strong_count() > 0);
        let line = lines.get(&identity).and_then(Weak::upgrade).unwrap_or_default();
        lines.insert(identity, Arc::downgrade(&line));
        Self(line)
    }

    pub fn take(&self) -> Result<Turn<'_>, Error> {
        self.0.try_lock_for(PATIENCE).ok_or_else(|| Error::Store("database is locked".into()))
    }
}

/// SQLite's busy handler, for a lock that another process holds.
pub fn wait_for_another_process(tries: i32) -> bool {
    let goes_on = RETRY * tries.unsigned_abs() < PATIENCE;
    if goes_on {
        std::thread::sleep(RETRY);
    }
    goes_on
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sqlite_is_told_to_wait_60_seconds_for_another_writer() {
        assert_eq!([59_999, 60_000].map(wait_for_another_process), [true, false]);
    }

    #[test]
    fn connections_to_one_file_share_a_line_and_others_do_not() {
        let [one, same, other] = [(0, 1), (0, 1), (0, 2)].map(Turns::at);
        let _turn = one.take().unwrap();
        assert!(same.0.is_locked() && !other.0.is_locked());
    }
}
