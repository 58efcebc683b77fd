//! Ctrl-C and its kin.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::Duration;

use hallmark_evidence::detach;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use crate::exit::{Exit, tell};

/// Ending every server takes a few seconds at most.
const PATIENCE: Duration = Duration::from_secs(15);

/// A flag that a signal sets, so that the run can end its servers. A run that is too busy to
/// notice, as on a pathological schema, is ended from outside.
pub fn flag() -> io::Result<Arc<AtomicBool>> {
    let flag = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT] {
        signal_hook::flag::register(signal, flag.clone())?;
    }
    let raised = flag.clone();
    detach(move || {
        while !raised.load(Ordering::Relaxed) {
            sleep(Duration::from_millis(200));
        }
        sleep(PATIENCE);
        tell("error: interrupted, and the run did not wind up in time; a server may be left");
        std::process::exit(Exit::Interrupted.code().into());
    })?;
    Ok(flag)
}
