//! Who holds a board. The journal has the lease, and a file lock shows that its holder lives.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::PathBuf;

use crate::bench::Shelf;
use crate::desk::{Desk, Page};
use crate::records::Loss;
use crate::{Bench, Code, Refusal, pack};

/// Held for as long as a session is open. The system lets go of it when the process dies.
pub struct SignOfLife {
    path: PathBuf,
    _lock: File,
}

impl SignOfLife {
    pub fn of(bench: &Bench, session: &str) -> Result<Self, Refusal> {
        let path = bench.path(Shelf::Sessions, session)?;
        let lock = fs::create_dir_all(bench.shelf(Shelf::Sessions))
            .and_then(|()| File::create(&path))
            .and_then(|file| file.lock().map(|()| file))
            .map_err(|cause| {
                Refusal::new(Code::StoreUnavailable, format!("sessions/ cannot be used: {cause}"))
            })?;
        Ok(Self { path, _lock: lock })
    }
}

impl Drop for SignOfLife {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}

/// In doubt it is alive, since its lease ends anyway.
fn is_alive(bench: &Bench, session: &str) -> bool {
    match bench.path(Shelf::Sessions, session).map(File::open) {
        Ok(Ok(file)) => {
            matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock | TryLockError::Error(_)))
        }
        Ok(Err(cause)) => cause.kind() != ErrorKind::NotFound,
        Err(_) => false,
    }
}

/// Seals each session whose bridge has died. One that cannot be sealed now is tried again next time.
pub fn seal_abandoned(bench: &Bench, desk: &Desk) -> Vec<Refusal> {
    let unsealed = desk.read(|page| page.unsealed()).unwrap_or_default();
    let dead = unsealed.iter().map(|session| &session.session_id).filter(|id| !is_alive(bench, id));
    let seal = |id: &String| {
        desk.write(|page| {
            // Another process may have got there first.
            let Some(session) = page.session(id)?.filter(|session| session.pack_id.is_none())
            else {
                return Ok(());
            };
            let detail = match session.is_changing {
                true => "the bridge died during a change, whose outcome is not known",
                false => "the bridge died; what the board did after the last record is not known",
            };
            page.note(Some(id), Loss::BridgeDied.gap(detail))?;
            pack::seal(bench, page, id).map(drop)
        })
        .map_err(|failure| failure.after(&format!("{id} is not sealed yet")))?;
        bench
            .remove(Shelf::Sessions, id)
            .map_err(|failure| failure.after(&format!("{id} is sealed")))
    };
    dead.filter_map(|id| seal(id).err()).collect()
}

/// An expired lease still covers a change that is under way.
pub fn check_free(bench: &Bench, page: &Page, board_id: &str) -> Result<(), Refusal> {
    let holder = page.holder(board_id)?.filter(|holder| {
        (page.0.now() < holder.lease_expires_at || holder.is_changing)
            && is_alive(bench, &holder.session_id)
    });
    holder.map_or(Ok(()), |holder| {
        let end = holder.lease_expires_at;
        Err(Refusal::new(
            Code::LeaseHeld,
            format!("another session holds {board_id} until {end}, or its close"),
        ))
    })
}
