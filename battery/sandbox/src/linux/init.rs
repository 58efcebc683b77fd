//! The process that confines itself, starts the program, and waits for it.

use std::fs;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::io::retry_on_intr;
use rustix::process::{
    DumpableBehavior, Pid, PidfdFlags, Resource, Rlimit, Signal, WaitId, WaitIdOptions, getrlimit,
    pidfd_open, set_dumpable_behavior, set_parent_process_death_signal, setrlimit, waitid,
};
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::channel::{Channel, Report};
use super::mounts::Mounted;
use super::{failed, family, landlock, mounts, seccomp};
use crate::{Isolation, Plan, Program};

pub fn run(plan: &Plan, caller: &Channel, supervisor: &Channel) {
    if let Err(cause) = confine(plan, caller, supervisor).and_then(|()| start(caller)) {
        caller.send(&Report::Failed(cause.to_string()), &[]).ok();
    }
}

fn confine(plan: &Plan, caller: &Channel, supervisor: &Channel) -> io::Result<()> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    if plan.isolation == Isolation::None {
        return caller.send(&Report::Ready { overlays: Vec::new() }, &[]);
    }
    // If the machine runs out of memory before the limit is reached, the program is to go first.
    fs::write("/proc/self/oom_score_adj", "1000").ok();
    set_limits(plan).map_err(failed("setting limits"))?;
    let mounted = (plan.isolation == Isolation::Namespaces).then(|| mounts::enter(plan));
    let mounted = mounted.transpose()?;
    if mounted.is_none() {
        landlock::restrict(plan).map_err(failed("applying Landlock"))?;
    }
    drop_privileges().map_err(failed("dropping privileges"))?;
    let listener = seccomp::restrict(plan.isolation).map_err(failed("applying seccomp"))?;

    let layer = mounted.as_ref().map(|mounted| mounted.layer.as_fd());
    supervisor.send(&(), &Vec::from_iter([listener.as_fd()].into_iter().chain(layer)))?;
    supervisor.receive::<()>()?;
    let (overlays, descriptors): (_, Vec<BorrowedFd>) = match &mounted {
        Some(Mounted { overlays, root, layer }) => {
            (overlays.clone(), vec![root.as_fd(), layer.as_fd()])
        }
        None => Default::default(),
    };
    caller.send(&Report::Ready { overlays }, &descriptors)
}

/// These stop a program that is too quick for the supervisor. They lie beyond the plan's limits,
/// so that the supervisor sees one passed, and can name it.
fn set_limits(plan: &Plan) -> io::Result<()> {
    let others = match plan.isolation {
        Isolation::Namespaces => 0,
        // The kernel counts all of the user's tasks, of which more may start meanwhile.
        _ => family::tasks_on_the_machine()? + plan.limits.processes,
    };
    for (resource, limit) in [
        (Resource::Nproc, plan.limits.processes + family::SPARE_TASKS + others),
        (Resource::Fsize, (plan.limits.disk + 1) << 20),
        (Resource::Core, 0),
    ] {
        let limit = Some(getrlimit(resource).maximum.map_or(limit, |most| most.min(limit)));
        setrlimit(resource, Rlimit { current: limit, maximum: limit })?;
    }
    Ok(())
}

/// Root keeps only its right to the files that it sees. No program can gain a privilege after this.
fn drop_privileges() -> io::Result<()> {
    let is_root = rustix::process::geteuid().is_root();
    let mut kept = rustix::thread::capabilities(None)?.permitted;
    kept &= if is_root { CapabilitySet::DAC_OVERRIDE } else { CapabilitySet::empty() };
    let sets =
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    rustix::thread::set_capabilities(None, sets)?;
    rustix::thread::set_no_new_privs(true)?;
    // Or the program could reach this process's descriptors through `/proc`.
    Ok(set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}

fn start(caller: &Channel) -> io::Result<()> {
    let (program, stdio): (Program, Vec<OwnedFd>) = caller.receive()?;
    let Ok([stdin, stdout, stderr]) = <[OwnedFd; 3]>::try_from(stdio) else {
        return Err(io::Error::other("the program's pipes did not arrive"));
    };
    let spawned = Command::new(program.program)
        .args(program.args)
        .env_clear()
        .envs(program.env)
        .current_dir(program.directory)
        .process_group(0)
        .stdin(stdin)
        .stdout(stdout)
        .stderr(stderr)
        .spawn();
    let pid = match spawned {
        Ok(child) => Pid::from_child(&child),
        Err(cause) => {
            let number = cause.raw_os_error().unwrap_or(libc::EINVAL);
            return caller.send(&Report::NotStarted(number), &[]);
        }
    };
    caller.send(&Report::Started, &[pidfd_open(pid, PidfdFlags::empty())?.as_fd()])?;
    caller.send(&Report::Ended(wait_for(pid)?), &[])?;
    // Ending now would end the program's descendants, which the caller may want to see.
    loop {
        std::thread::park();
    }
}

/// Returns the wait status of `program`, which is not reaped, so that its id stays taken. Orphans
/// are reaped meanwhile.
fn wait_for(program: Pid) -> io::Result<i32> {
    loop {
        let ended = super::sys::next_ended_child()?;
        let options = match ended == program {
            true => WaitIdOptions::EXITED | WaitIdOptions::NOWAIT,
            false => WaitIdOptions::EXITED,
        };
        let status = retry_on_intr(|| waitid(WaitId::Pid(ended), options))?;
        if let Some(status) = status.filter(|_| ended == program) {
            let code = status.exit_status().map(|code| code << 8);
            return Ok(code.or(status.terminating_signal()).unwrap_or_default());
        }
    }
}
