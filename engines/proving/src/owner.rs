//! What a bench's owner does, and no tool can. It holds from a running bridge's next call.

use std::fs::DirBuilder;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hallmark_evidence::{
    Clock, Digest, Error, PrivateKey, PublicKey, Record, Time, read_file, sign,
};
use serde::Serialize;
use serde_json::Value;
use strum::VariantArray;

use crate::bench::{
    PLAIN, REGISTRY, Revocable, Subdirectory, WHOLE_BENCH, is_plain, pretty, replace,
};
use crate::boards::Described;
use crate::bridge::seal_abandoned;
use crate::grants::{Arm, refuse_wildcard};
use crate::image::Image;
use crate::limits::ARTIFACT_BYTES;
use crate::map::Kind;
use crate::records::Event;
use crate::registry::{Adapter, Board, Registry};
use crate::store::Store;
use crate::{
    Address, Bench, BoardFile, Class, Code, Mandate, Media, Pin, Refusal, SessionSummary, Trace,
};

/// The recovery path that every bench starts with.
const RESTORE: (&str, &str) = (
    "restore-capture",
    "Run `hallmark proving restore --data-dir DIR --board BOARD`, then cycle the board's power.\n",
);

/// A bench, as its owner manages it.
pub struct Owner {
    bench: Bench,
}

fn unusable(path: &Path, cause: &std::io::Error) -> Refusal {
    Refusal::new(Code::StoreUnavailable, format!("{}: {cause}", path.display()))
}

pub fn read_artifact(file: &Path) -> Result<Vec<u8>, Refusal> {
    read_file(file, ARTIFACT_BYTES).map_err(|cause| {
        let is_large = matches!(cause, Error::TooLarge { .. });
        Refusal::from(cause).under(if is_large { Code::LimitExceeded } else { Code::RefNotFound })
    })
}

/// Signs what `pin` makes of the digest and size of `file`, where there is no bench, as in a CI job.
/// Returns the pin's record.
pub fn sign_build(
    file: &Path,
    key: &PrivateKey,
    pin: impl FnOnce(Digest, u64) -> Pin,
) -> Result<Value, Refusal> {
    let bytes = read_artifact(file)?;
    let pin = pin(Digest::of_bytes(&bytes), bytes.len() as u64);
    let record = sign(&pin, key)?;
    Pin::authentic(&record, key.public(), &[]).map(|_| record)
}

impl Owner {
    /// Makes a bench with the shipped boards and an agent's key. It never replaces one.
    pub fn init(
        directory: &Path,
        herald: PublicKey,
        owner: PublicKey,
        clock: Clock,
    ) -> Result<Self, Refusal> {
        let registry = directory.join(REGISTRY);
        Code::InputInvalid
            .unless(!registry.exists(), || format!("{} is a bench already", directory.display()))?;
        let bench = Bench { directory: directory.to_owned(), clock, outside_board: None };
        for subdirectory in
            Subdirectory::VARIANTS.iter().map(|subdirectory| bench.subdirectory(*subdirectory))
        {
            let made = DirBuilder::new().recursive(true).mode(0o700).create(&subdirectory);
            made.map_err(|cause| unusable(&subdirectory, &cause))?;
        }
        Store::open(&bench)?;
        if !bench.agent_key().exists() {
            PrivateKey::create(&bench.agent_key())?;
        }
        bench.put(Subdirectory::Recovery, RESTORE.0, RESTORE.1.as_bytes())?;
        // Last, so that a directory which has it is whole.
        replace(directory, &registry, &pretty(&Registry::usual(herald, owner)))
            .map_err(|cause| unusable(&registry, &cause))?;
        Bench::at(directory, bench.clock).map(Self::of)
    }

    /// An existing bench.
    pub fn of(bench: Bench) -> Self {
        Self { bench }
    }

    /// The bench itself.
    pub fn bench(&self) -> &Bench {
        &self.bench
    }

    /// The key that signs its mandates.
    pub fn herald(&self) -> Result<PublicKey, Refusal> {
        Ok(self.bench.registry()?.herald)
    }

    /// The key that seals its packs.
    pub fn bridge_key(&self) -> Result<PublicKey, Refusal> {
        Ok(self.store()?.signer())
    }

    fn store(&self) -> Result<Store, Refusal> {
        Store::open(&self.bench)
    }

    /// After the act, so that a journal that has failed cannot stand in the way of a revocation.
    fn note(&self, event: Event) -> Result<(), Refusal> {
        self.store()
            .and_then(|store| store.write(|tx| tx.note(None, event)))
            .map_err(|failure| failure.after("it is done, but not journalled"))
    }

    fn journal(&self, act: &str, subject: &str) -> Result<(), Refusal> {
        self.note(Event::OwnerAct { act: act.to_owned(), subject: subject.to_owned() })
    }

    /// Writes no file that the bridge would refuse to read.
    fn write_json(
        &self,
        subdirectory: Subdirectory,
        name: &str,
        json: &impl Serialize,
    ) -> Result<PathBuf, Refusal> {
        let file = pretty(json);
        let fits = subdirectory.check_length(name, file.len() as u64);
        fits.map_err(|excess| excess.after("it is not written"))?;
        self.bench.put(subdirectory, name, &file)
    }

    fn sign(content: &impl Record, key: &PrivateKey, due: PublicKey) -> Result<Value, Refusal> {
        Code::InputInvalid.unless(key.public() == due, || {
            format!("the key is {}, and {REGISTRY} trusts {due} for this", key.public())
        })?;
        Ok(sign(content, key)?)
    }

    /// An id is never used twice: revocation and the caps go by it.
    fn check_unused(
        &self,
        subdirectory: Subdirectory,
        what: Revocable,
        id: &str,
    ) -> Result<(), Refusal> {
        let is_revoked = self.bench.is_revoked(what, id);
        Code::InputInvalid
            .unless(!is_revoked, || format!("the {what} {id} is revoked; choose another id"))?;
        let path = self.bench.path(subdirectory, id)?;
        Code::InputInvalid
            .unless(!path.exists(), || format!("{} exists; choose another id", path.display()))
    }

    /// Copies `file` to `artifacts/`, and signs what `pin` makes of its digest and size, with Herald's
    /// key or a mandate's build key. Returns the pin, and whatever else its signer should know.
    pub fn pin(
        &self,
        file: &Path,
        key: &PrivateKey,
        pin: impl FnOnce(Digest, u64) -> Pin,
    ) -> Result<(Pin, Vec<String>), Refusal> {
        let (bytes, registry) = (read_artifact(file)?, self.bench.registry()?);
        let pin = pin(Digest::of_bytes(&bytes), bytes.len() as u64);
        self.check_unused(Subdirectory::Pins, Revocable::Pin, &pin.pin_id)?;
        pin.target_constraints.board_id.iter().try_for_each(|id| self.bench.board(id).map(drop))?;
        let record = sign(&pin, key)?;
        let build_keys = self.bench.build_keys_for(&record)?;
        let (signer, herald) = (key.public(), registry.herald);
        Code::InputInvalid.unless(signer == herald || build_keys.contains(&signer), || {
            format!("the key is {signer}, and {REGISTRY} trusts {herald} for this; nor does a mandate that holds have it as a --build-key")
        })?;
        Pin::authentic(&record, herald, &build_keys)?;
        let name = file.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let old = self.bench.find(Subdirectory::Artifacts, name)?.filter(|old| *old != bytes);
        let keep = |old: Vec<u8>| {
            let kept = Digest::of_bytes(&old).to_string();
            let note = format!("the artifact that had this name is now artifacts/{kept}");
            self.bench.put(Subdirectory::Artifacts, &kept, &old).map(|_| note)
        };
        let kept = old.map(keep).transpose()?;
        let telling =
            |failure: Refusal| kept.iter().fold(failure, |failure, kept| failure.after(kept));
        self.bench
            .put(Subdirectory::Artifacts, name, &bytes)
            .map_err(|failure| telling(failure.after("the file is neither copied nor pinned")))?;
        self.write_json(Subdirectory::Pins, &pin.pin_id, &record).map_err(|failure| {
            telling(failure.after(&format!("artifacts/{name} is written, but not pinned")))
        })?;
        self.journal("pin", &pin.pin_id).map_err(telling)?;
        let boards =
            self.bench.board_ids()?.into_iter().filter_map(|id| self.bench.board(&id).ok());
        let flaws: Option<Vec<Refusal>> = boards
            .filter(|it| pin.check_target(&it.board).is_ok())
            .map(|it| Image::of(&bytes, pin.artifact_class, &it.file).err())
            .collect();
        let warning = flaws.map(|flaws| {
            // That of a board of its own architecture says more.
            let telling = flaws.iter().min_by_key(|flaw| flaw.code == Code::ArtifactInvalid);
            let why = telling.map_or("none meets its constraints".into(), Refusal::to_string);
            format!("no board of this bench will load it: {why}")
        });
        Ok((pin, kept.into_iter().chain(warning).collect()))
    }

    /// The `record_hash` of a pin that holds, for a mandate to list.
    pub fn pin_hash(&self, pin_ref: &str) -> Result<Digest, Refusal> {
        Ok(self.bench.pin(&self.bench.pin_record(pin_ref)?, &[])?.record_hash())
    }

    /// Signs a mandate, and returns its file.
    pub fn mandate(&self, mandate: &Mandate, herald: &PrivateKey) -> Result<PathBuf, Refusal> {
        let registry = self.bench.registry()?;
        self.check_unused(Subdirectory::Mandates, Revocable::Mandate, &mandate.mandate_id)?;
        let mut files = Vec::new();
        for grant in &mandate.boards {
            refuse_wildcard(&grant.board_id)?;
            files.push(self.bench.board(&grant.board_id)?.file);
        }
        for range in &mandate.writable {
            let is_ram = files.iter().any(|file| file.memory.for_writing(*range) == Ok(Kind::Ram));
            Code::OpNotInMandate
                .unless(is_ram, || format!("{range} is not RAM on any of these boards"))?;
        }
        let record = Self::sign(mandate, herald, registry.herald)?;
        let path = self.write_json(Subdirectory::Mandates, &mandate.mandate_id, &record)?;
        self.journal("mandate", &mandate.mandate_id).map(|()| path)
    }

    /// For good. `name` is an id, or a reference to a file that has one. Returns the id, unless the
    /// bench has never seen it; a mandate that was signed elsewhere is revoked all the same.
    pub fn revoke(&self, what: Revocable, name: &str) -> Result<Option<String>, Refusal> {
        let (record, member) = match what {
            Revocable::Mandate => (self.bench.mandate_record(name), "mandate_id"),
            Revocable::Pin => (self.bench.pin_record(name), "pin_id"),
        };
        let in_file = record.ok().and_then(|record| Some(record.get(member)?.as_str()?.to_owned()));
        let id = in_file.as_deref().unwrap_or(name);
        Code::InputInvalid.unless(is_plain(id), || format!("an id {PLAIN}"))?;
        let subdirectory = self.bench.subdirectory(Subdirectory::Revoked);
        let mark = |id: &str| {
            let mark = subdirectory.join(what.mark(id));
            replace(&subdirectory, &mark, b"").map_err(|cause| unusable(&mark, &cause))
        };
        mark(id)?;
        let by_name = if name != id && is_plain(name) { mark(name) } else { Ok(()) };
        self.journal(&format!("revoke {what}"), id)?;
        let done = |failure: Refusal| failure.after(&format!("the {what} {id} is revoked"));
        by_name.map_err(done)?;
        let usage = || self.store()?.read(|tx| tx.usage(id));
        let is_known = in_file.is_some()
            || (what == Revocable::Mandate && usage().map_err(done)?.sessions > 0);
        Ok(is_known.then(|| id.to_owned()))
    }

    /// Freezes or thaws one session, or else the bench.
    pub fn freeze(&self, session: Option<&str>, frozen: bool) -> Result<(), Refusal> {
        session.map(|id| self.open_session(id)).transpose()?;
        let name = session.unwrap_or(WHOLE_BENCH);
        if frozen {
            self.bench.put(Subdirectory::Frozen, name, b"")?;
        } else {
            self.bench.remove(Subdirectory::Frozen, name)?;
        }
        self.journal(if frozen { "freeze" } else { "thaw" }, name)
    }

    fn open_session(&self, id: &str) -> Result<SessionSummary, Refusal> {
        let detail = format!("{id:?} is no open session; `hallmark proving sessions` lists them");
        let found = self.store()?.read(|tx| tx.open_session(id))?;
        found.ok_or(Refusal::new(Code::SessionNotFound, detail))
    }

    /// Allows persistent writes in one session. Returns its board, which must be `board` if that is given.
    pub fn arm(
        &self,
        (session, board): (&str, Option<&str>),
        recovery_path_ref: &str,
        expires_at: Time,
        owner: &PrivateKey,
    ) -> Result<String, Refusal> {
        let SessionSummary { session_id, board_id, .. } = self.open_session(session)?;
        Code::InputInvalid.unless(board.is_none_or(|named| named == board_id), || {
            format!("that session holds {board_id}")
        })?;
        self.bench.check_recovery_path(recovery_path_ref)?;
        let recovery_path_ref = recovery_path_ref.to_owned();
        let arm = Arm { board_id, session_id, recovery_path_ref, expires_at };
        self.write_json(
            Subdirectory::Arms,
            session,
            &Self::sign(&arm, owner, self.bench.registry()?.owner)?,
        )?;
        self.journal("arm", session).map(|()| arm.board_id)
    }

    /// Puts back what a persistent write replaced: by default, the board's last. What is on the
    /// medium now is captured first.
    pub fn restore(
        &self,
        board_id: &str,
        media: Option<Media>,
        capture: Option<Digest>,
    ) -> Result<(Media, Digest), Refusal> {
        let (board, store) = (&self.bench.board(board_id)?, self.store()?);
        let fits = |(own, sha256): &(Media, Digest)| {
            media.is_none_or(|media| media == *own) && capture.is_none_or(|due| due == *sha256)
        };
        let listed = store.read(|tx| tx.captures(board_id))?.into_iter().find(fits);
        let detail = format!("no persistent write to {board_id} has left such a capture");
        let (media, sha256) =
            listed.or(media.zip(capture)).ok_or(Refusal::new(Code::RefNotFound, detail))?;
        let (image, drive) = (self.bench.capture(sha256)?, self.bench.drive(board, media)?);
        media.check_room(&image)?;
        let capture = drive.capture()?;
        // Without the journal's record, only the error can name it.
        let kept = format!("what the {media} of {board_id} held is in captures/{}", capture.sha256);
        drive.write(&image).map_err(|failure| failure.after("it is not restored").after(&kept))?;
        let (board_id, image) = (board_id.to_owned(), media.holding(&image));
        let restored = Event::Restored { board_id, image, capture };
        self.note(restored).map(|()| (media, sha256)).map_err(|failure| failure.after(&kept))
    }

    /// Every session, once those of dead bridges are sealed; and why any of those could not be.
    pub fn sessions(&self) -> Result<(Vec<SessionSummary>, Vec<Refusal>), Refusal> {
        let store = self.store()?;
        let unsealable = seal_abandoned(&self.bench, &store);
        Ok((store.read(|tx| tx.sessions())?, unsealable))
    }

    /// Runs `file` on a QEMU of the board's machine, and keeps the trace for its fixture.
    pub fn record(
        &self,
        (file, class): (&Path, Class),
        board_id: &str,
        watched: &[Address],
        length: Duration,
    ) -> Result<(Trace, PathBuf), Refusal> {
        let (bytes, Described { board, .. }) = (read_artifact(file)?, self.bench.board(board_id)?);
        let machine = board.machine.clone();
        let on_qemu = Board { adapter: Adapter::Qemu, ..board }.shipped_id();
        let on_qemu = BoardFile::shipped(&on_qemu).map(Arc::new).ok_or_else(|| {
            Refusal::new(
                Code::TargetUnavailable,
                "only the machine of a shipped QEMU board has a fixture",
            )
        })?;
        let image = Image::of(&bytes, class, &on_qemu)?
            .ok_or_else(|| Refusal::new(Code::ArtifactInvalid, "a bitstream does not run"))?;
        let sha256 = Digest::of_bytes(&bytes);
        let trace = Trace::record((sha256, &image), (machine, &on_qemu), watched, length)?;
        let path = self.write_json(Subdirectory::Traces, &sha256.to_string(), &trace)?;
        Ok((trace, path))
    }

    /// Streams a checkpoint, the ledger and the receipts as JSON Lines.
    pub fn export(&self, out: impl Write) -> Result<(), Refusal> {
        Ok(self.store()?.export(out)?)
    }

    /// Rebuilds the journal's index from its records, and returns the ledger's length.
    pub fn reindex(&self) -> Result<u64, Refusal> {
        self.store()?.write(|tx| tx.reindex())
    }
}
