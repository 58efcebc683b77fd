//! A data directory's files: the registry, what references name, and the owner's marks.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use hallmark_evidence::journal::verify_kind;
use hallmark_evidence::{
    Clock, PublicKey, Time, Verified, fault, parse_document, read_file, stage,
};
use rustix::fs::{Mode, OFlags};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::boards::Described;
use crate::limits::{ARTIFACT_BYTES, DOCUMENT_BYTES, NAME_BYTES, PACK_BYTES};
use crate::registry::Registry;
use crate::{Code, Mandate, Pin, Refusal};

pub const REGISTRY: &str = "bench.json";

/// The mark that freezes every session.
pub const WHOLE_BENCH: &str = "bench";

/// Completes a sentence about a name that is not [plain](is_plain).
pub const PLAIN: &str =
    "must be a plain file name of at most 200 bytes: no slash, control character or leading dot";

/// A data directory. It is read afresh at each use, so what its owner changes holds at once.
#[derive(Clone)]
pub struct Bench {
    pub(crate) directory: PathBuf,
    pub(crate) clock: Clock,
    /// For a single run: a board whose file is elsewhere.
    pub(crate) outside_board: Option<Described>,
}

/// A subdirectory.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Subdirectory {
    Arms,
    Artifacts,
    Assertions,
    Boards,
    Captures,
    Frozen,
    Mandates,
    Media,
    Packs,
    Pins,
    Recovery,
    Revoked,
    Sessions,
    Traces,
}

/// What can be revoked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Revocable {
    /// A mandate, by its `mandate_id`.
    Mandate,
    /// A pin, by its `pin_id`.
    Pin,
}

impl Revocable {
    pub(crate) fn mark(self, id: &str) -> String {
        format!("{self}-{id}")
    }
}

/// A JSON file whose `type` must be `kind`.
pub fn parse_versioned<T: DeserializeOwned>(kind: &'static str, file: &[u8]) -> Result<T, String> {
    let document = parse_document(file).map_err(|cause| cause.to_string())?;
    verify_kind(kind, &document).map_err(|cause| cause.to_string())?;
    serde_path_to_error::deserialize(document).map_err(|cause| cause.to_string())
}

pub fn is_plain(name: &str) -> bool {
    (1..=NAME_BYTES).contains(&name.len())
        && !name.starts_with('.')
        && !name.contains(|character: char| character.is_control() || "/\\".contains(character))
}

impl Subdirectory {
    /// Whether its files are JSON, whose references may leave out `.json`.
    fn holds_json(self) -> bool {
        use Subdirectory::*;
        matches!(self, Arms | Assertions | Mandates | Packs | Pins | Traces)
    }

    fn limit(self) -> u64 {
        match self {
            Self::Artifacts | Self::Captures | Self::Media => ARTIFACT_BYTES,
            Self::Packs | Self::Traces => PACK_BYTES,
            _ => DOCUMENT_BYTES,
        }
    }

    /// Whether a file of this length is read.
    pub fn check_length(self, name: &str, length: u64) -> Result<(), Refusal> {
        Code::LimitExceeded.unless(length <= self.limit(), || {
            format!("{self}/{name} has {length} bytes, and the limit is {}", self.limit())
        })
    }

    pub fn unusable(self, name: &str, cause: impl std::fmt::Display) -> Refusal {
        Refusal::new(Code::StoreUnavailable, format!("{self}/{name} cannot be used: {cause}"))
    }
}

impl Bench {
    /// The bench that `hallmark proving init` made in `directory`.
    pub fn at(directory: &Path, clock: Clock) -> Result<Self, Refusal> {
        let directory = std::path::absolute(directory).unwrap_or_else(|_| directory.to_owned());
        Code::StoreUnavailable.unless(directory.join(REGISTRY).exists(), || {
            format!("{} has no {REGISTRY}; `hallmark proving init` makes one", directory.display())
        })?;
        let bench = Self { directory, clock, outside_board: None };
        bench.registry().map(|_| bench)
    }

    /// The file of the agent's key that `init` made.
    pub fn agent_key(&self) -> PathBuf {
        self.directory.join("agent.pem")
    }

    /// The time on its clock.
    pub fn now(&self) -> Result<Time, Refusal> {
        Ok(self.clock.now()?)
    }

    pub(crate) fn registry(&self) -> Result<Registry, Refusal> {
        let broken = |cause: String| {
            Refusal::new(Code::StoreUnavailable, format!("{REGISTRY} cannot be used: {cause}"))
        };
        let file = read_file(&self.directory.join(REGISTRY), DOCUMENT_BYTES);
        let file = file.map_err(|cause| broken(cause.to_string()))?;
        let registry: Registry = parse_versioned("proving.bench/1", &file).map_err(broken)?;
        for key in [registry.herald, registry.owner] {
            self.clock.admit(key).map_err(|cause| broken(cause.to_string()))?;
        }
        registry.flaw().map_or(Ok(registry), |flaw| Err(broken(flaw)))
    }

    pub(crate) fn subdirectory(&self, subdirectory: Subdirectory) -> PathBuf {
        self.directory.join(subdirectory.to_string())
    }

    /// The only way from a name to a path.
    pub(crate) fn path(&self, subdirectory: Subdirectory, name: &str) -> Result<PathBuf, Refusal> {
        Code::InputInvalid
            .unless(is_plain(name), || format!("a name in {subdirectory}/ {PLAIN}"))?;
        let suffix =
            if subdirectory.holds_json() && !name.ends_with(".json") { ".json" } else { "" };
        Ok(self.subdirectory(subdirectory).join(format!("{name}{suffix}")))
    }

    /// A regular file within its subdirectory's limit, and its length. A link is not followed,
    /// and a pipe is not waited for.
    pub(crate) fn open(
        &self,
        subdirectory: Subdirectory,
        name: &str,
    ) -> Result<(impl Read, u64), Refusal> {
        let absent =
            || Refusal::new(Code::RefNotFound, format!("{subdirectory}/ has no file {name:?}"));
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        fault!(FollowsLinks => let flags = flags - OFlags::NOFOLLOW);
        let path = self.path(subdirectory, name)?;
        let unopened = |cause| match path.symlink_metadata() {
            Ok(found) if !found.is_file() => absent(),
            Err(missing) if missing.kind() == ErrorKind::NotFound => absent(),
            _ => subdirectory.unusable(name, cause),
        };
        let file = File::from(rustix::fs::open(&path, flags, Mode::empty()).map_err(unopened)?);
        let length = file.metadata().ok().filter(fs::Metadata::is_file).ok_or_else(absent)?.len();
        subdirectory.check_length(name, length)?;
        Ok((file.take(length), length))
    }

    pub(crate) fn read(&self, subdirectory: Subdirectory, name: &str) -> Result<Vec<u8>, Refusal> {
        let (mut file, length) = self.open(subdirectory, name)?;
        let mut bytes = Vec::with_capacity(length as usize);
        file.read_to_end(&mut bytes).map_err(|cause| subdirectory.unusable(name, cause))?;
        Ok(bytes)
    }

    /// `None` if there is no such file.
    pub(crate) fn find(
        &self,
        subdirectory: Subdirectory,
        name: &str,
    ) -> Result<Option<Vec<u8>>, Refusal> {
        match self.read(subdirectory, name) {
            Err(refusal) if refusal.code == Code::RefNotFound => Ok(None),
            other => other.map(Some),
        }
    }

    /// A JSON file, with the codes for one that is absent and one that is not JSON.
    pub(crate) fn document(
        &self,
        subdirectory: Subdirectory,
        name: &str,
        [absent, broken]: [Code; 2],
    ) -> Result<Value, Refusal> {
        let bytes = self.read(subdirectory, name).map_err(|refusal| match refusal.code {
            Code::RefNotFound => refusal.under(absent),
            _ => refusal,
        })?;
        parse_document(&bytes).map_err(|cause| subdirectory.unusable(name, cause).under(broken))
    }

    /// Writes a file so that it appears whole, and lasts.
    pub(crate) fn put(
        &self,
        subdirectory: Subdirectory,
        name: &str,
        bytes: &[u8],
    ) -> Result<PathBuf, Refusal> {
        let path = self.path(subdirectory, name)?;
        replace(&self.subdirectory(subdirectory), &path, bytes)
            .map_err(|cause| subdirectory.unusable(name, cause))?;
        Ok(path)
    }

    pub(crate) fn remove(&self, subdirectory: Subdirectory, name: &str) -> Result<(), Refusal> {
        match fs::remove_file(self.path(subdirectory, name)?) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                Err(subdirectory.unusable(name, cause))
            }
            _ => Ok(()),
        }
    }

    /// Whatever has the name is a mark, and so is a subdirectory that cannot be looked at.
    pub(crate) fn is_marked(&self, subdirectory: Subdirectory, name: &str) -> bool {
        let found = self.subdirectory(subdirectory).join(name).symlink_metadata();
        !found.is_err_and(|cause| cause.kind() == ErrorKind::NotFound)
    }

    pub(crate) fn is_revoked(&self, what: Revocable, id: &str) -> bool {
        self.is_marked(Subdirectory::Revoked, &what.mark(id))
    }

    pub(crate) fn mandate_record(&self, mandate_ref: &str) -> Result<Value, Refusal> {
        let codes = [Code::NoMandate, Code::MandateSignatureInvalid];
        self.document(Subdirectory::Mandates, mandate_ref, codes)
    }

    /// `record` as a mandate that `agent` may use now.
    pub(crate) fn mandate(
        &self,
        record: &Value,
        agent: PublicKey,
    ) -> Result<Verified<Mandate>, Refusal> {
        let mandate = Mandate::judge(record, self.registry()?.herald, agent, self.now()?)?;
        Code::MandateRevoked
            .unless(!self.is_revoked(Revocable::Mandate, &mandate.mandate_id), || {
                format!("the owner has revoked {}; only session_close remains", mandate.mandate_id)
            })?;
        Ok(mandate)
    }

    /// For a pin that is judged outside a session: the build keys of the mandates in `mandates/`
    /// that hold now. They are not looked for if Herald has signed the pin.
    pub(crate) fn build_keys_for(&self, pin: &Value) -> Result<Vec<PublicKey>, Refusal> {
        if pin.get("signer") == Some(&serde_json::json!(self.registry()?.herald)) {
            return Ok(Vec::new());
        }
        let keys = |file: io::Result<fs::DirEntry>| {
            let record = self.mandate_record(file.ok()?.file_name().to_str()?).ok()?;
            let agent = record.get("build_keys").and(record.get("agent_identity"))?;
            let mandate = self.mandate(&record, PublicKey::deserialize(agent).ok()?).ok()?;
            Some(mandate.into_inner().build_keys)
        };
        let files = fs::read_dir(self.subdirectory(Subdirectory::Mandates)).into_iter().flatten();
        Ok(files.filter_map(keys).flatten().collect())
    }

    pub(crate) fn pin_record(&self, pin_ref: &str) -> Result<Value, Refusal> {
        self.document(Subdirectory::Pins, pin_ref, [Code::NoPin, Code::PinSignatureInvalid])
    }

    /// `record` as a pin that holds now.
    pub(crate) fn pin(
        &self,
        record: &Value,
        build_keys: &[PublicKey],
    ) -> Result<Verified<Pin>, Refusal> {
        let pin = Pin::authentic(record, self.registry()?.herald, build_keys)?;
        pin.check_time(self.now()?)?;
        let is_revoked = self.is_revoked(Revocable::Pin, &pin.pin_id);
        Code::PinRevoked.unless(!is_revoked, || format!("the owner has revoked {}", pin.pin_id))?;
        Ok(pin)
    }

    pub(crate) fn check_recovery_path(&self, name: &str) -> Result<(), Refusal> {
        let text = match self.read(Subdirectory::Recovery, name) {
            Err(refusal) if refusal.code == Code::LimitExceeded => return Err(refusal),
            read => read.unwrap_or_default(),
        };
        Code::RecoveryPathUnrecorded.unless(!text.trim_ascii().is_empty(), || {
            format!("recovery/ has no file {name:?} that says how to bring the board back")
        })
    }

    pub(crate) fn check_thawed(&self) -> Result<(), Refusal> {
        let frozen = || "the owner has frozen the bench; open sessions can still read and close";
        Code::BenchFrozen.unless(!self.is_marked(Subdirectory::Frozen, WHOLE_BENCH), frozen)
    }
}

/// After an error, the file is as it was.
pub fn replace(directory: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    stage(path, bytes)?.persist(path)?;
    // Some file systems cannot sync a directory.
    File::open(directory).and_then(|directory| directory.sync_all()).ok();
    Ok(())
}

/// As a file that people read.
pub fn pretty(value: &impl serde::Serialize) -> Vec<u8> {
    format!("{:#}\n", serde_json::json!(value)).into_bytes()
}
