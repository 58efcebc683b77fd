//! Who holds a board. The journal has the lease, and a file lock shows that its holder lives.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::PathBuf;

use hallmark_evidence::fault;

use crate::bench::Subdirectory;
use crate::records::GapKind;
use crate::store::{Store, StoreTransaction};
use crate::{Bench, Code, Refusal, pack};

/// Held for as long as a session is open. The system lets go of it when the process dies.
pub struct LivenessLock {
    path: PathBuf,
    _lock: File,
}

impl LivenessLock {
    pub fn of(bench: &Bench, session: &str) -> Result<Self, Refusal> {
        let path = bench.path(Subdirectory::Sessions, session)?;
        let lock = fs::create_dir_all(bench.subdirectory(Subdirectory::Sessions))
            .and_then(|()| File::create(&path))
            .and_then(|file| file.lock().map(|()| file))
            .map_err(|cause| Subdirectory::Sessions.unusable("", cause))?;
        Ok(Self { path, _lock: lock })
    }
}

impl Drop for LivenessLock {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}

/// In doubt it is alive, since its lease ends anyway.
fn is_alive(bench: &Bench, session: &str) -> bool {
    match bench.path(Subdirectory::Sessions, session).map(File::open) {
        Ok(Ok(file)) => file.try_lock_shared().is_err(),
        Ok(Err(cause)) => cause.kind() != ErrorKind::NotFound,
        Err(_) => false,
    }
}

/// Seals each session whose bridge has died. One that cannot be sealed now is tried again next time.
pub fn seal_abandoned(bench: &Bench, store: &Store) -> Vec<Refusal> {
    let unsealed = store.read(|tx| tx.unsealed()).unwrap_or_default();
    let dead = unsealed.iter().map(|session| &session.session_id).filter(|id| !is_alive(bench, id));
    let seal = |id: &String| {
        let sealed = store.write(|tx| {
            // Another process may have got there first.
            let Some(session) = tx.open_session(id)? else {
                return Ok(());
            };
            let detail = match session.is_changing {
                true => "the bridge died during a change, whose outcome is not known",
                false => "the bridge died; what the board did after the last record is not known",
            };
            fault!(SealsADeadSessionWithoutAGap => return pack::seal(bench, tx, id).map(drop));
            tx.note(Some(id), GapKind::BridgeDied.gap(detail))?;
            pack::seal(bench, tx, id).map(drop)
        });
        sealed.map_err(|failure| failure.after(&format!("{id} is not sealed yet")))?;
        let removed = bench.remove(Subdirectory::Sessions, id);
        removed.map_err(|failure| failure.after(&format!("{id} is sealed")))
    };
    dead.filter_map(|id| seal(id).err()).collect()
}

/// An expired lease still covers a change that is under way.
pub fn check_free(bench: &Bench, tx: &StoreTransaction, board_id: &str) -> Result<(), Refusal> {
    let Some(holder) = tx.holder(board_id)? else { return Ok(()) };
    let end = holder.lease_expires_at;
    let is_held = (tx.0.now() < end || holder.is_changing) && is_alive(bench, &holder.session_id);
    Code::LeaseHeld
        .unless(!is_held, || format!("another session holds {board_id} until {end}, or its close"))
}
