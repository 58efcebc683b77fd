//! A chain of 8 links with 16 capabilities and 16 hosts: a decision on it, and its verification.

use std::hint::black_box;

use criterion::BatchSize;
use hallmark_evidence::parse_document;
use hallmark_span::{
    Budgets, Clock, Grant, Id, Mandate, PrivateKey, Root, Span, Status, Time, Verdict, verify_chain,
};
use tempfile::TempDir;

use crate::checked::{Group, bench, or_stop};
use crate::{Outcome, ensure, programs};

pub const LINKS: u64 = 8;
pub const ENTRIES: usize = 16;

pub fn capabilities() -> impl Iterator<Item = String> + Clone {
    (0..ENTRIES).map(|number| format!("tool_{number:02}"))
}

pub fn hosts() -> impl Iterator<Item = String> + Clone {
    (0..ENTRIES).map(|number| format!("host-{number:02}.example"))
}

/// With the first `entries` capabilities and hosts.
pub fn grant(depth: u64, entries: usize) -> Outcome<Grant> {
    let (caps, allow) = (capabilities().take(entries).collect(), hosts().take(entries).collect());
    Ok(Grant {
        agent: "agent".into(),
        mandate: Mandate {
            caps,
            allow,
            cap: 2_000,
            exp: "2999-01-01T00:00:00Z".parse()?,
            depth,
            tier: 1,
        },
        budgets: Budgets { max_children: 1 << 40, max_subtree: 1 << 40, spawn_rate: 1 << 40 },
    })
}

/// A ledger with one path, whose last node may spawn once more.
pub struct Tree {
    pub span: Span,
    pub owner: PrivateKey,
    pub leaf: Id,
    pub directory: TempDir,
}

impl Tree {
    pub fn new(links: u64, entries: usize) -> Outcome<Self> {
        let (directory, owner) = (programs::directory()?, PrivateKey::generate()?);
        let mut span = Span::open(directory.path(), &[owner.public()], Clock::System)?;
        let root =
            Root::new(grant(links + 1, entries)?, "bench", span.ledger_key())?.sign(&owner)?;
        let mut leaf = span.register(&root, "bench")?;
        for depth in (1..=links).rev() {
            leaf = span.record(&leaf, &grant(depth, entries)?, None)?.node_id;
        }
        Ok(Self { span, owner, leaf, directory })
    }
}

/// What a platform does before it honours an agent's call: from the node's id to yes or no.
pub fn attenuation(group: &mut Group) -> Outcome {
    let Tree { mut span, owner, leaf, directory } = Tree::new(LINKS, ENTRIES)?;
    let (tool, host) = capabilities().zip(hosts()).last().ok_or("no entries")?;
    let mut decide = || {
        let held = span.effective(black_box(&leaf))?;
        let allows = held.mandate.caps.contains(&tool) && held.mandate.allow.contains(&host);
        ensure(held.status == Status::Open && allows, "refused")
    };
    bench(group, "Span, warm", &mut decide);

    let mut other = Span::open(directory.path(), &[owner.public()], Clock::System)?;
    let (name, child) = ("Span, after another connection's commit", grant(0, ENTRIES)?);
    let mut commit = || Ok(other.check(&leaf, &child).map(drop)?);
    group.bench_function(name, |timer| {
        timer.iter_batched(
            || or_stop(name, commit()),
            |()| or_stop(name, decide()),
            BatchSize::PerIteration,
        );
    });
    #[cfg(feature = "peers")]
    crate::tokens::decisions(group)?;
    Ok(())
}

pub fn chain(group: &mut Group) -> Outcome {
    let Tree { mut span, owner, leaf, directory: _kept } = Tree::new(LINKS, ENTRIES)?;
    let text = span.ancestry(&leaf)?.chain.to_string();
    println!("Span: {} bytes, 2 signatures", text.len());
    bench(group, "Span", || {
        let judged = verify_chain(
            &parse_document(black_box(text.as_bytes()))?,
            &[owner.public()],
            Time::now(),
        )?;
        let is_attested = judged
            .provenance
            .is_some_and(|word| word.root_signer_trusted && word.attested_by.is_some());
        ensure(judged.verdict == Verdict::VerifiedAsEvidence && is_attested, "not verified")
    });
    #[cfg(feature = "peers")]
    crate::tokens::verifications(group)?;
    Ok(())
}
