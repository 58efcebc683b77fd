//! The system calls that the sandbox refuses, and those that it traps for the supervisor to decide.

use std::collections::BTreeMap;
use std::error::Error;
use std::os::fd::OwnedFd;

use libc::*;
use seccompiler::SeccompCmpArgLen::{Dword, Qword};
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::{landlock, sys};
use crate::Isolation;

/// Each call with the cases in which a filter acts on it. With none, it always does.
type Calls = BTreeMap<i64, Vec<SeccompRule>>;
type Built<T> = Result<T, BackendError>;

/// These seem not to exist, which programs can do without. They reach state that no namespace
/// separates, take memory that cannot be counted, or pass their arguments where no filter sees them.
const ABSENT: [i64; 14] = [
    SYS_io_uring_setup,
    SYS_bpf,
    SYS_perf_event_open,
    SYS_userfaultfd,
    SYS_keyctl,
    SYS_add_key,
    SYS_request_key,
    SYS_syslog,
    SYS_ptrace,
    SYS_shmget,
    SYS_msgget,
    SYS_memfd_secret,
    SYS_clone3,
    SYS_openat2,
];

/// Without namespaces, these would reach other programs' objects.
const ABSENT_IN_THE_WEAKER: [i64; 19] = [
    SYS_shmat,
    SYS_shmctl,
    SYS_semget,
    SYS_semop,
    SYS_semtimedop,
    SYS_semctl,
    SYS_msgsnd,
    SYS_msgrcv,
    SYS_msgctl,
    SYS_mq_open,
    SYS_mq_unlink,
    SYS_pidfd_send_signal,
    SYS_tkill,
    SYS_ioprio_set,
    SYS_fanotify_init,
    // `fchmodat2`, `setxattrat`, `removexattrat` and `file_setattr`, on any processor.
    452,
    463,
    466,
    469,
];

/// Landlock does not cover a file's mode, so the supervisor sets it.
pub const SETTING_MODE: &[i64] = &[
    SYS_fchmod,
    SYS_fchmodat,
    #[cfg(target_arch = "x86_64")]
    SYS_chmod,
];

/// Nor does it cover a file's owner, times and attributes. These succeed, and do nothing.
const WITHOUT_EFFECT: &[i64] = &[
    SYS_fchown,
    SYS_fchownat,
    SYS_utimensat,
    SYS_setxattr,
    SYS_lsetxattr,
    SYS_fsetxattr,
    SYS_removexattr,
    SYS_lremovexattr,
    SYS_fremovexattr,
    // These may name another program's process.
    SYS_setpriority,
    SYS_sched_setaffinity,
    SYS_sched_setscheduler,
    SYS_sched_setparam,
    SYS_sched_setattr,
];

#[cfg(target_arch = "x86_64")]
const OLDER_WITHOUT_EFFECT: &[i64] = &[SYS_chown, SYS_lchown, SYS_utime, SYS_utimes, SYS_futimesat];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_WITHOUT_EFFECT: &[i64] = &[];

/// The calls that open a file, each with the position of its flags.
const OPENING: &[(i64, u8)] = &[
    (SYS_openat, 2),
    #[cfg(target_arch = "x86_64")]
    (SYS_open, 1),
];

pub const SIGNALLING: [i64; 4] = [SYS_kill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo];

/// Returns the descriptor on which the trapped calls arrive.
pub fn restrict(isolation: Isolation) -> Result<OwnedFd, Box<dyn Error>> {
    let (mut absent, mut refused, mut trapped) =
        (always(&ABSENT), refused()?, always(&[SYS_connect]));
    if isolation == Isolation::Landlock {
        absent.extend(always(&ABSENT_IN_THE_WEAKER));
        refuse_in_the_weaker(&mut refused)?;
        trapped.extend(always(&[&SIGNALLING, SETTING_MODE, &[SYS_setsid, SYS_setpgid]].concat()));
        let without_effect = always(&[WITHOUT_EFFECT, OLDER_WITHOUT_EFFECT].concat());
        seccompiler::apply_filter(&compile(without_effect, SeccompAction::Errno(0))?)?;
        // It could fill a disk between two checks. The C library then writes the bytes itself.
        let unsupported = SeccompAction::Errno(EOPNOTSUPP as u32);
        seccompiler::apply_filter(&compile(always(&[SYS_fallocate]), unsupported)?)?;
    }
    let absent = compile(absent, SeccompAction::Errno(ENOSYS as u32))?;
    seccompiler::apply_filter(&[without_x32(), absent].concat())?;
    seccompiler::apply_filter(&compile(refused, SeccompAction::Errno(EPERM as u32))?)?;

    // seccompiler has no action that traps, so another stands in for it.
    let mut trapping = compile(trapped, SeccompAction::Log)?;
    let logs = |step: &&mut seccompiler::sock_filter| {
        (u32::from(step.code), step.k) == (BPF_RET | BPF_K, SECCOMP_RET_LOG)
    };
    trapping.iter_mut().filter(logs).for_each(|step| step.k = SECCOMP_RET_USER_NOTIF);
    Ok(sys::install_trapping_filter(&trapping)?)
}

fn refused() -> Built<Calls> {
    // In a user namespace of its own, a program could mount a tmpfs without a limit.
    let new_user = || Ok(vec![SeccompRule::new(vec![has(0, CLONE_NEWUSER)?])?]);
    let other_family = none_of(0, &[AF_UNIX, AF_INET, AF_INET6, AF_NETLINK])?;
    Ok(Calls::from([
        (SYS_unshare, new_user()?),
        (SYS_clone, new_user()?),
        (SYS_socket, vec![SeccompRule::new(other_family)?]),
    ]))
}

/// The supervisor sees where `connect` leads, but not where a datagram goes. So there are only
/// streams, and they can be connected in no other way.
fn refuse_in_the_weaker(refused: &mut Calls) -> Built<()> {
    /// The bits of a socket's type that are no flags.
    const TYPE: u64 = 0xf;
    /// The `ioctl` commands that set a file's attributes, and those that name a process to signal.
    const SETTING: [i32; 5] = [0x4008_6602, 0x401c_5820, 0x4008_7602, 0x8901, 0x8902];
    const F_SETOWN_EX: i32 = 15;
    let mut refuse = |call: i64, conditions: Vec<SeccompCondition>| {
        SeccompRule::new(conditions).map(|rule| refused.entry(call).or_default().push(rule))
    };
    for kind in [SOCK_DGRAM, SOCK_RAW] {
        let of_kind = || SeccompCondition::new(1, Dword, MaskedEq(TYPE), kind as u64);
        refuse(SYS_socket, [none_of(0, &[AF_NETLINK])?, vec![of_kind()?]].concat())?;
        refuse(SYS_socketpair, vec![of_kind()?])?;
    }
    for family in [AF_INET, AF_INET6] {
        let of_packets = SeccompCondition::new(1, Dword, MaskedEq(TYPE), SOCK_SEQPACKET as u64)?;
        refuse(SYS_socket, vec![is(0, family)?, of_packets])?;
        refuse(SYS_socket, [vec![is(0, family)?], none_of(2, &[0, IPPROTO_TCP])?].concat())?;
    }
    refuse(SYS_socket, [vec![is(0, AF_NETLINK)?], none_of(2, &[NETLINK_ROUTE])?].concat())?;
    for (call, flags) in [(SYS_sendto, 3), (SYS_sendmsg, 2), (SYS_sendmmsg, 3)] {
        refuse(call, vec![has(flags, MSG_FASTOPEN)?])?;
    }
    for (call, flags) in OPENING {
        // It would empty a file that may only be read.
        let mask = MaskedEq((O_ACCMODE | O_TRUNC) as u64);
        for access in [O_RDONLY, O_ACCMODE] {
            let wanted = (access | O_TRUNC) as u64;
            refuse(*call, vec![SeccompCondition::new(*flags, Dword, mask.clone(), wanted)?])?;
        }
    }
    SETTING.into_iter().try_for_each(|command| refuse(SYS_ioctl, vec![is(1, command)?]))?;
    for command in [F_SETOWN, F_SETOWN_EX] {
        refuse(SYS_fcntl, vec![is(1, command)?])?;
    }
    let sets_a_limit = SeccompCondition::new(2, Qword, Ne, 0)?;
    refuse(SYS_prlimit64, [none_of(0, &[0])?, vec![sets_a_limit]].concat())?;
    refused.extend((!landlock::covers_truncation()).then_some((SYS_truncate, Vec::new())));
    Ok(())
}

fn always(calls: &[i64]) -> Calls {
    calls.iter().map(|call| (*call, Vec::new())).collect()
}

fn is(argument: u8, value: i32) -> Built<SeccompCondition> {
    SeccompCondition::new(argument, Dword, Eq, value as u64)
}

fn has(argument: u8, flag: i32) -> Built<SeccompCondition> {
    SeccompCondition::new(argument, Dword, MaskedEq(flag as u64), flag as u64)
}

fn none_of(argument: u8, values: &[i32]) -> Built<Vec<SeccompCondition>> {
    values.iter().map(|value| SeccompCondition::new(argument, Dword, Ne, *value as u64)).collect()
}

fn compile(calls: Calls, action: SeccompAction) -> Built<BpfProgram> {
    SeccompFilter::new(calls, SeccompAction::Allow, action, std::env::consts::ARCH.try_into()?)?
        .try_into()
}

/// On x86-64, every call has a second number with a high bit set. These steps refuse all of them.
fn without_x32() -> BpfProgram {
    let step = |code: u32, jf, k| seccompiler::sock_filter { code: code as u16, jt: 0, jf, k };
    vec![
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JGE | BPF_K, 1, 0x4000_0000),
        step(BPF_RET | BPF_K, 0, SECCOMP_RET_ERRNO | ENOSYS as u32),
    ]
}
