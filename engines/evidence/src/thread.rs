//! Threads that nobody waits for, and locks that outlast a panic.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::Builder;

/// A poisoned lock is taken anyway: unwinding has rolled back whatever was half written.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` on a thread of its own, which is never joined.
///
/// Dropping the handle of a thread that ends at that moment can crash the process: glibc's
/// `pthread_detach` reads what the thread has freed (its bug 19951). So `work` begins only once the
/// handle is gone.
pub fn detach(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let (gate, opened) = mpsc::channel::<()>();
    drop(Builder::new().spawn(move || {
        opened.recv().ok();
        work();
    })?);
    drop(gate);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_work_is_done_and_not_waited_for() {
        let ((ask, asked), (answer, answered)) = (mpsc::channel(), mpsc::channel());
        detach(move || answer.send(asked.recv()).unwrap()).unwrap();
        ask.send(7).unwrap();
        assert_eq!(answered.recv(), Ok(Ok(7)));
    }
}
