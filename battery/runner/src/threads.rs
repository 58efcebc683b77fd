//! The threads that a run works on.

use std::io;
use std::panic::resume_unwind;
use std::thread::{self, Builder, scope};

use hallmark_core::{Error, bail};

/// Schemas are walked by recursion, and the caller's stack may be a test thread's small one.
pub const STACK: usize = 32 << 20;

pub fn on_a_deep_stack<T: Send>(
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> Result<T, Error> {
    side_by_side([work])?.pop().unwrap_or(Err(Error::Cancelled))
}

/// Runs each on a deep stack of its own.
///
/// Every thread is joined, whatever fails. A scope alone would detach them, which can crash on one
/// that is ending: see [`hallmark_evidence::detach`].
pub fn side_by_side<T: Send>(
    works: impl IntoIterator<Item = impl FnOnce() -> T + Send>,
) -> Result<Vec<T>, Error> {
    let ended: Vec<_> = scope(|scope| {
        let spawn = |work| Builder::new().stack_size(STACK).spawn_scoped(scope, work);
        let started: Vec<_> = works.into_iter().map(spawn).collect();
        started.into_iter().map(|thread| thread.map(|thread| thread.join())).collect()
    });
    let outcome = |thread: io::Result<thread::Result<T>>| match thread {
        Ok(outcome) => Ok(outcome.unwrap_or_else(|panic| resume_unwind(panic))),
        Err(cause) => bail!("no thread could be started: {cause}"),
    };
    ended.into_iter().map(outcome).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::time::Duration;

    use super::*;

    /// A join waits for a thread's locals to be dropped, and a scope does not.
    #[test]
    fn every_thread_is_joined() {
        static ENDED: AtomicUsize = AtomicUsize::new(0);
        struct Lingering;
        impl Drop for Lingering {
            fn drop(&mut self) {
                std::thread::sleep(Duration::from_millis(50));
                ENDED.fetch_add(1, Ordering::SeqCst);
            }
        }
        thread_local!(static LOCAL: Lingering = const { Lingering });
        let results = side_by_side((0..3).map(|number| move || LOCAL.with(|_| number))).unwrap();
        assert_eq!((results, ENDED.load(Ordering::SeqCst)), (vec![0, 1, 2], 3));
    }
}
