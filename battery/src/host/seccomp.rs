//! The system calls that the sandbox refuses.
//!
//! A network namespace hides every port and abstract socket, but a Unix socket that has a path can
//! be reached even through a read-only mount. A filter cannot see an address, so it refuses every
//! `connect`, and the ways around that: Unix datagrams, VM sockets and io_uring.

use std::collections::BTreeMap;

use seccompiler::SeccompCmpArgLen::Dword;
use seccompiler::SeccompCmpOp::{Eq, MaskedEq};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCondition, SeccompFilter, SeccompRule,
};

/// On x86-64, the same calls are also made with this bit set.
const X32: i64 = 0x4000_0000;

/// The bits of a socket's type that are no flags.
const TYPE: u64 = 0xf;

/// The filter as bubblewrap reads it.
pub fn system_call_filter() -> Result<Vec<u8>, String> {
    let program =
        compile().map_err(|cause| format!("no system call filter can be made: {cause}"))?;
    let bytes = |step: &seccompiler::sock_filter| {
        [&step.code.to_ne_bytes()[..], &[step.jt, step.jf], &step.k.to_ne_bytes()].concat()
    };
    Ok(program.iter().flat_map(bytes).collect())
}

fn compile() -> Result<BpfProgram, BackendError> {
    let family = |family: i32| SeccompCondition::new(0, Dword, Eq, family as u64);
    let unix = |kind: i32| {
        let of_kind = SeccompCondition::new(1, Dword, MaskedEq(TYPE), kind as u64)?;
        SeccompRule::new(vec![family(libc::AF_UNIX)?, of_kind])
    };
    let sockets = vec![
        unix(libc::SOCK_DGRAM)?,
        unix(libc::SOCK_RAW)?,
        SeccompRule::new(vec![family(libc::AF_VSOCK)?])?,
    ];
    let refused = [
        (libc::SYS_connect, Vec::new()),
        (libc::SYS_io_uring_setup, Vec::new()),
        (libc::SYS_socket, sockets.clone()),
        (libc::SYS_socketpair, sockets),
    ];
    let both =
        refused.into_iter().flat_map(|(call, rules)| [(call, rules.clone()), (call | X32, rules)]);
    let refusal = SeccompAction::Errno(libc::ENETUNREACH as u32);
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(
        both.collect::<BTreeMap<_, _>>(),
        SeccompAction::Allow,
        refusal,
        architecture,
    )?
    .try_into()
}
