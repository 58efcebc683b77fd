//! Finds the root that a policy stands for, or signs it at the first start.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use hallmark_evidence::{
    Clock, Digest, Error, MAX_SAFE_INTEGER, PrivateKey, PublicKey, Time, stage,
};
use hallmark_span::{Approval, Budgets, Grant, Id, Kind, Mandate, Root, Span, Status};

use super::policy::paths::Files;
use super::policy::{RootPolicy, hosts};
use crate::http::{self, Tokens};

const DEPTH: u64 = 16;
const MAX_AGENTS: u64 = 16_384;
const AGENTS_PER_HOUR: u64 = 30_000;
const NEVER: &str = "9999-01-01T00:00:00Z";

pub type Failure = Box<dyn std::error::Error>;

/// Where a gateway keeps its state.
pub struct Store {
    pub directory: PathBuf,
    /// The owner's own key, in place of one in the directory.
    pub key: Option<PathBuf>,
    pub clock: Clock,
}

/// `policy` with its paths and hosts in their normal forms. Relative paths start at `base`.
pub fn normalised(policy: &RootPolicy, files: &Files, base: &Path) -> Result<RootPolicy, String> {
    let mut normal = RootPolicy { paths: Vec::new(), hosts: Vec::new(), ..policy.clone() };
    for path in &policy.paths {
        let entries = files.granted_by(path, &base.to_string_lossy());
        normal.paths.extend(entries.map_err(|why| format!("the path {path:?} {why}"))?);
    }
    for host in &policy.hosts {
        normal
            .hosts
            .push(hosts::granted_by(host).map_err(|why| format!("the host {host:?} {why}"))?);
    }
    for names in [
        &mut normal.tools,
        &mut normal.prompts,
        &mut normal.resources,
        &mut normal.paths,
        &mut normal.hosts,
    ] {
        names.sort();
    }
    Ok(normal)
}

fn grant(policy: &RootPolicy, now: Time) -> Result<Grant, String> {
    let exp = now
        .until(policy.expires.as_deref().unwrap_or(NEVER))
        .map_err(|why| format!("expires: {why}"))?;
    let (cap, depth) = (policy.spend.unwrap_or(MAX_SAFE_INTEGER), policy.depth.unwrap_or(DEPTH));
    let mut mandate = Mandate { caps: [].into(), cap, allow: [].into(), exp, depth, tier: 0 };
    let RootPolicy { tools, prompts, resources, paths, hosts, .. } = policy;
    for (kind, names) in [
        (Kind::Tool, tools),
        (Kind::Prompt, prompts),
        (Kind::Resource, resources),
        (Kind::Path, paths),
        (Kind::Host, hosts),
    ] {
        kind.replace(&mut mandate, names);
    }
    let (agents, spawn_rate) = (
        policy.max_agents.unwrap_or(MAX_AGENTS),
        policy.agents_per_hour.unwrap_or(AGENTS_PER_HOUR),
    );
    Ok(Grant {
        agent: "root".into(),
        mandate,
        budgets: Budgets { max_children: agents, max_subtree: agents, spawn_rate },
    })
}

impl Store {
    pub fn key_file(&self) -> PathBuf {
        self.key.clone().unwrap_or_else(|| self.directory.join("owner.pem"))
    }

    pub fn token_file(&self) -> PathBuf {
        self.directory.join("root.token")
    }

    /// The ledger, and the root of `policy` on it. A restart finds the same root, with what it has
    /// spent. Only `renews` revokes that for a new one.
    pub fn open(&self, policy: &RootPolicy, renews: bool) -> Result<(Span, Id), Failure> {
        let mut unowned = Span::open(&self.directory, &[], self.clock.clone())?;
        let lock = self.directory.join("gateway.lock");
        let _turn = File::create(&lock)
            .and_then(|file| file.lock().map(|()| file))
            .map_err(|cause| Error::unusable(&lock, cause))?;
        let (signed, key_file) = (unowned.gateway_root()?, self.key_file());
        if signed.is_none() && self.key.is_none() && !key_file.exists() {
            PrivateKey::create(&key_file)?;
        }
        if let Some((_, _, signer)) =
            signed.as_ref().filter(|(.., signer)| PublicKey::load(&key_file) != Ok(*signer))
        {
            let file = key_file.display();
            return Err(format!("the root is signed by {signer}, and {file} does not hold that key; name the owner's with --key").into());
        }
        let mut span =
            Span::open(&self.directory, &[PublicKey::load(&key_file)?], self.clock.clone())?;
        let reference = format!("policy {}", Digest::of(policy)?);
        let root = match signed {
            Some((root, own, _)) if !renews && own == reference => root,
            Some(_) if !renews => {
                return Err("[root] in the policy is not the one that was signed. Run this once with --renew, which revokes all agents and signs a new root with a fresh budget".into());
            }
            earlier => self.sign(&mut span, policy, &reference, earlier.map(|(root, ..)| root))?,
        };
        self.write_token(&root)?;
        Ok((span, root))
    }

    fn sign(
        &self,
        span: &mut Span,
        policy: &RootPolicy,
        reference: &str,
        earlier: Option<Id>,
    ) -> Result<Id, Failure> {
        let (key, now) = (PrivateKey::load(&self.key_file())?, self.clock.now()?);
        let mut root = Root::new(grant(policy, now)?, reference, span.ledger_key())?;
        root.gateway = true;
        let artifact = root.sign(&key).map_err(|why| format!("[root] cannot be signed: {why}"))?;
        if let Some(earlier) = earlier {
            span.revoke(&earlier, &Approval::revoke(&earlier, now.plus_seconds(600), &key)?)?;
        }
        Ok(span.register(&artifact, reference)?)
    }

    /// One that was lost or revoked is replaced.
    fn write_token(&self, root: &Id) -> Result<(), Error> {
        let (file, tokens, grant) = (
            self.token_file(),
            Tokens::of(&self.directory),
            http::Grant::Gateway { node: root.to_string() },
        );
        let written = fs::read_to_string(&file).unwrap_or_default();
        if tokens.grant(Digest::of_bytes(written.trim().as_bytes()))?.as_ref() != Some(&grant) {
            let (token, _) = tokens.issue(grant, "root".into(), None)?;
            let staged =
                stage(&file, token.as_bytes()).and_then(|staged| Ok(staged.persist(&file)?));
            staged.map_err(|cause| Error::unusable(&file, cause))?;
        }
        Ok(())
    }
}

/// A gateway whose root has ended could only refuse, so it does not start.
pub fn require_open(span: &mut Span, root: &Id) -> Result<(), Failure> {
    let held = span.effective(root)?;
    let why = match held.status {
        Status::Open => return Ok(()),
        Status::Expired => format!("expired at {}", held.mandate.exp),
        status => format!("is {status}"),
    };
    Err(format!(
        "the root {why}. Run this once with --renew, which signs a new one with a fresh budget"
    )
    .into())
}
