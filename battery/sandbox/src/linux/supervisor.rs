//! The process that watches over one sandbox from outside, and ends it.

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rustix::process::{DumpableBehavior, getpid, set_child_subreaper, setsid};

use super::channel::{Channel, Report};
use super::family::Family;
use super::gateway::Gateway;
use super::trapped::Traps;
use super::usage::Usage;
use super::{init, namespaces, sys};
use crate::{Event, Isolation, Plan};

/// The variable that makes a process the supervisor. Its stdin is the channel to the caller.
pub const MARK: &str = "HALLMARK_SANDBOX_SUPERVISOR";

/// How often the limits are checked.
const TICK: Duration = Duration::from_millis(50);

pub fn run() {
    let Ok(caller) = io::stdin().as_fd().try_clone_to_owned() else { return };
    let (caller, family) = (Arc::new(Channel(caller)), Arc::new(Family::new()));
    if let Err(cause) = supervise(&caller, &family) {
        caller.send(&Report::Failed(cause.to_string()), &[]).ok();
    }
    family.kill();
}

/// Returns when the caller has gone, or a limit is passed.
fn supervise(caller: &Arc<Channel>, family: &Arc<Family>) -> io::Result<()> {
    // Without a session of its own, the program could type into the user's terminal.
    setsid()?;
    set_child_subreaper(Some(getpid()))?;
    let (plan, mut descriptors): (Plan, _) = caller.receive()?;
    let connections = Channel(descriptors.pop().ok_or(io::ErrorKind::InvalidData)?);
    let (from_init, to_supervisor) = Channel::pair()?;
    let init = || init::run(&plan, caller, &to_supervisor);
    let network = match plan.isolation {
        Isolation::Namespaces => Some(namespaces::enter(init)?),
        Isolation::Landlock | Isolation::None => sys::fork(init).map(|_| None)?,
    };
    drop(to_supervisor);
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    if plan.isolation == Isolation::None {
        while !caller.is_closed(Duration::from_secs(3600)) {}
        return Ok(());
    }
    // If init has failed, it has told the caller why.
    let Ok(((), descriptors)) = from_init.receive() else { return Ok(()) };
    let mut descriptors = descriptors.into_iter();
    let (Some(listener), layer) = (descriptors.next(), descriptors.next()) else { return Ok(()) };
    let gateway = Gateway::open(&plan, network, caller.clone(), connections)?;
    let traps = Traps::new(&plan, listener, gateway, family.clone());
    thread::Builder::new().spawn(move || traps.serve())?;
    let mut usage = Usage::new(&plan, layer);
    from_init.send(&(), &[])?;
    while !caller.is_closed(TICK) {
        if let Some(limit) = usage.exceeded(family) {
            // The caller should learn the cause before it sees the end, but must not delay that.
            if !caller.has_room() {
                family.kill();
            }
            return caller.send(&Report::Event(Event::Exceeded(limit)), &[]);
        }
    }
    Ok(())
}
