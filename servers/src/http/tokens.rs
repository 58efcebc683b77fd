//! Bearer tokens. Each is a file that is named by its digest and holds what it grants, so the
//! directory has no secret in it, and making or revoking one needs no lock.

use std::fmt;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use hallmark_evidence::journal::verify_kind;
use hallmark_evidence::{Digest, Error, PublicKey, Time, parse_document, random, read_file, stage};
use serde::{Deserialize, Serialize};
use serde_json::json;

const KIND: &str = "hallmark.token/1";

/// By this a scanner knows one that has leaked.
const PREFIX: &str = "hallmark_pat_";
const FILE_LIMIT: u64 = 64 << 10;

/// What a token's bearer is, and may do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "for", rename_all = "lowercase", deny_unknown_fields)]
pub enum Grant {
    /// Span's tools.
    Span {
        /// The name of a [`crate::span::Surface`].
        surface: String,
        /// The node to which, with its descendants, the bearer is confined.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        node: Option<String>,
    },
    /// What Span's gateway lets one agent do.
    Gateway {
        /// The agent.
        node: String,
    },
    /// Benchkit's tools for a vendor.
    Vendor,
    /// Benchkit's tools for a verifier.
    Verifier,
    /// Proving's tools.
    Proving {
        /// Whose mandates the bearer may use.
        agent: PublicKey,
    },
}

/// What is kept of a token.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Issued {
    #[serde(rename = "type")]
    kind: String,
    /// The SHA-256 of the token.
    pub(crate) digest: Digest,
    /// What it allows.
    pub grant: Grant,
    /// The owner's word on whose it is.
    pub label: String,
    /// When it was made.
    pub created_at: Time,
    /// From then on it is refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Time>,
}

/// The tokens of one data directory.
#[derive(Clone, Debug)]
pub struct Tokens(PathBuf);

impl fmt::Display for Grant {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Span { surface, node: None } => write!(out, "span, surface {surface}"),
            Self::Span { surface, node: Some(node) } => {
                write!(out, "span, surface {surface}, node {node}")
            }
            Self::Gateway { node } => write!(out, "span gateway, node {node}"),
            Self::Vendor => out.write_str("benchkit, surface vendor"),
            Self::Verifier => out.write_str("benchkit, surface verifier"),
            Self::Proving { agent } => write!(out, "proving, agent {agent}"),
        }
    }
}

impl Issued {
    /// The start of its digest, by which an owner names it.
    pub fn id(&self) -> String {
        format!("{:.12}", self.digest.to_string())
    }

    /// By the system's clock, whichever the product has.
    pub fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|end| Time::now() >= end)
    }
}

impl Tokens {
    /// Those of the product whose data is in `directory`.
    pub fn of(directory: &Path) -> Self {
        Self(directory.join("tokens"))
    }

    fn path(&self, digest: Digest) -> PathBuf {
        self.0.join(format!("{digest}.json"))
    }

    /// Returns the token, which is kept nowhere.
    pub fn issue(
        &self,
        grant: Grant,
        label: String,
        expires_at: Option<Time>,
    ) -> Result<(String, Issued), Error> {
        let token = format!("{PREFIX}{}", Digest::of_bytes(&random::<32>()?));
        let digest = Digest::of_bytes(token.as_bytes());
        let issued =
            Issued { kind: KIND.into(), digest, grant, label, created_at: Time::now(), expires_at };
        let text = format!("{:#}\n", json!(issued));
        if text.len() as u64 > FILE_LIMIT {
            return Err(Error::TooLarge { path: "the new token's file".into(), limit: FILE_LIMIT });
        }
        let write = || {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
            let path = self.path(digest);
            stage(&path, text.as_bytes())?.persist(&path)?;
            self.sync().inspect_err(|_| drop(fs::remove_file(path)))
        };
        write().map(|()| (token, issued)).map_err(|cause| Error::unusable(&self.0, cause))
    }

    /// The oldest first, with an error in place of each that cannot be read.
    pub fn list(&self) -> Result<Vec<Result<Issued, Error>>, Error> {
        let digests = self.digests()?.into_iter();
        let mut all: Vec<_> = digests.filter_map(|digest| self.read(digest).transpose()).collect();
        all.sort_by_key(|issued| {
            issued.as_ref().ok().map(|issued| (issued.created_at, issued.id()))
        });
        Ok(all)
    }

    /// Removes the token with this id, even if its file is damaged. Returns whether there was one.
    pub fn revoke(&self, id: &str) -> Result<bool, Error> {
        let named = |digest: &Digest| id.len() >= 12 && digest.to_string().starts_with(id);
        let Some(digest) = self.digests()?.into_iter().find(named) else { return Ok(false) };
        fs::remove_file(self.path(digest)).map_err(|cause| Error::unusable(&self.0, cause))?;
        self.sync().map(|()| true).map_err(|cause| {
            Error::unusable(
                &self.0,
                format!("the token is revoked, but a crash may undo that: {cause}"),
            )
        })
    }

    fn sync(&self) -> std::io::Result<()> {
        fs::File::open(&self.0)?.sync_all()
    }

    fn digests(&self) -> Result<Vec<Digest>, Error> {
        let digest =
            |entry: fs::DirEntry| entry.file_name().to_str()?.strip_suffix(".json")?.parse().ok();
        match fs::read_dir(&self.0) {
            Ok(entries) => Ok(entries.flatten().filter_map(digest).collect()),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            Err(cause) => Err(Error::unusable(&self.0, cause)),
        }
    }

    /// Whether none has been made.
    pub fn is_empty(&self) -> Result<bool, Error> {
        Ok(self.digests()?.is_empty())
    }

    /// What the token with this digest grants now.
    pub(crate) fn grant(&self, digest: Digest) -> Result<Option<Grant>, Error> {
        Ok(self.read(digest)?.filter(|issued| !issued.has_expired()).map(|issued| issued.grant))
    }

    /// `None` if there is no such token.
    fn read(&self, digest: Digest) -> Result<Option<Issued>, Error> {
        let path = self.path(digest);
        if !path.try_exists().map_err(|cause| Error::unusable(&path, cause))? {
            return Ok(None);
        }
        let document = parse_document(&read_file(&path, FILE_LIMIT)?)
            .map_err(|cause| Error::unusable(&path, cause))?;
        verify_kind(KIND, &document).map_err(|cause| Error::unusable(&path, cause))?;
        let issued =
            Issued::deserialize(document).map_err(|cause| Error::unusable(&path, cause))?;
        (issued.digest == digest)
            .then_some(Some(issued))
            .ok_or_else(|| Error::unusable(&path, "it is another token's file"))
    }
}
