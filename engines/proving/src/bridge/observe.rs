//! A look at a session for `hallmark proving run`, which follows its console too closely for each
//! look to be a call with a receipt. What it sees is journalled with the next call.

use hallmark_evidence::locked;

use super::Bridge;
use super::live::ActiveCall;
use crate::records::CoreFault;

#[derive(Default)]
pub struct Observation {
    /// From the offset that was asked for.
    pub console: Vec<u8>,
    pub goes_on: bool,
    pub faults: Vec<CoreFault>,
    pub exit_status: Option<i32>,
    /// If they were asked for.
    pub registers: Option<Vec<(&'static str, u64)>>,
}

impl Bridge {
    pub(crate) fn observe(
        &self,
        session: &str,
        since: usize,
        with_registers: bool,
    ) -> Option<Observation> {
        let session = locked(&self.0.sessions).get(session).cloned()?;
        let mut slot = locked(&session.live);
        let mut active = ActiveCall { shared: &self.0, session: &session, live: slot.as_mut()? };
        let read =
            || active.reaching(|powered| powered.paused(|target| target.core_registers())).ok();
        let registers = with_registers.then(read).flatten();
        let (goes_on, console) = (active.listen(), &active.live.console);
        Some(Observation {
            console: console.kept.get(since..).unwrap_or_default().to_vec(),
            goes_on,
            faults: console.faults.clone(),
            exit_status: console.exit_status,
            registers,
        })
    }
}
