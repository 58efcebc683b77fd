//! A chain as evidence: exported by one ledger, and verified by anyone with two signatures.

use hallmark_evidence::{
    Digest, PublicKey, Record, Time, Verified, canonical, fault, verify_signed,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::grant::is_spelt_as_objects;
use crate::limits::DEPTH;
use crate::owner::verify_root;
use crate::walk::{Path, View, unverified};
use crate::{Budgets, Code, Grant, Refusal, Root, Status, Verdict, Verification, order};

/// A ledger's word that it recorded these links.
#[derive(Serialize, Deserialize)]
struct Head {
    root_hash: Digest,
    links_hash: Digest,
    status: Status,
    issued_at: Time,
}

impl Record for Head {
    const KIND: &'static str = "span.chain/1";
}

/// Whose word a presented chain is.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Provenance {
    /// Who signed its root. Anyone can sign a root for themselves.
    pub root_signer: PublicKey,
    /// Whether that is one of this server's owners.
    pub root_signer_trusted: bool,
    /// The ledger that vouches for its links and status. Without one, anyone could have written them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attested_by: Option<PublicKey>,
    /// When it did. The node may have been closed or revoked since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attested_at: Option<Time>,
    note: String,
}

pub(crate) fn chain(view: &View, path: &Path, artifact: &Value) -> Result<Value, Refusal> {
    let mut links: Vec<Grant> = Vec::new();
    for made in path.upwards().filter_map(|step| step.record.child()) {
        // An owner may have lifted its budgets before it gave the next link more than it began with.
        let given: Option<Budgets> = links.last().map(|below| below.budgets);
        let budgets = given.map_or(made.budgets, |given| given.combine(made.budgets, u64::max));
        links.push(Grant { budgets, ..made.clone() });
    }
    links.reverse();
    fault!(ExportsNoLinks => links.clear());
    let head = Head {
        root_hash: path.root.record_hash(),
        links_hash: Digest::of(&links)?,
        status: path.status(view.now),
        issued_at: view.now,
    };
    Ok(json!({"root": artifact, "links": links, "head": view.journal.sign(head)?}))
}

/// Judges a chain from [`crate::Span::ancestry`] with no ledger at hand. An error is of a chain past
/// the limits.
pub fn verify_chain(
    chain: &Value,
    owners: &[PublicKey],
    now: Time,
) -> Result<Verification, Refusal> {
    verify(chain, owners, now).or_else(|refusal| match refusal.code {
        Code::LimitExceeded => Err(refusal),
        Code::InputInvalid => Ok(Verification::failed(Code::ChainUnverified, &refusal.detail)),
        code => Ok(Verification::failed(code, &refusal.detail)),
    })
}

fn verify(chain: &Value, owners: &[PublicKey], now: Time) -> Result<Verification, Refusal> {
    let (Some(root @ Value::Object(_)), Some(whole @ Value::Array(links))) =
        (chain.get("root"), chain.get("links"))
    else {
        return Err(unverified(
            "a chain is {root, links, head}, as ancestry returns it; a configuration or a log is none",
        ));
    };
    Code::LimitExceeded.unless_at(links.len() as u64 <= DEPTH, "$.chain.links", || {
        format!("may hold {DEPTH} links at most")
    })?;
    let root = verify_root(root, "$.chain.root", |_| true)?;
    let mut parent = root.grant();
    for (number, link) in links.iter().enumerate() {
        fault!(PanicsOnOddLinks => assert!(link.is_object()));
        let place = format!("$.chain.links[{number}]");
        let invalid = || unverified(format!("{place} is not a valid {{agent, mandate, budgets}}"));
        let link = Grant::deserialize(link).ok().filter(|_| is_spelt_as_objects(link));
        let link = link.ok_or_else(invalid)?;
        link.validate(&place)?;
        order::judge(&parent, &link, root.matching())
            .map_err(|why| Refusal::new(why.code, format!("{place}: {}", why.detail)))?;
        fault!(HoldsPresentedLinksToTheRoot =>
            let link = crate::faults::with_depth_of(&link, parent));
        parent = link;
    }
    let head = chain.get("head").filter(|head| !head.is_null());
    let head = head.map(|head| verify_head(head, &root, whole)).transpose()?;
    let stated = head.as_ref().map(|head| head.status);
    let status = Some(stated.unwrap_or(Status::Open).at(now, parent.mandate.exp))
        .filter(|status| stated.is_some() || *status == Status::Expired);
    let root_signer_trusted = owners.contains(&root.signer());
    let mut note = "this is evidence only, never registered as a trusted root; for the status of a node now, ask its own ledger by node_id".to_owned();
    if !root_signer_trusted {
        note += "; its root's signer is not an owner that this server trusts";
    }
    if head.is_none() {
        note += "; no ledger attests its links, so anyone who has seen the root could have written them";
    } else if root.ledger.is_none() {
        note += "; its root names no ledger, so attested_by may be anyone's key";
    }
    let provenance = Some(Provenance {
        root_signer: root.signer(),
        root_signer_trusted,
        attested_by: head.as_ref().map(Verified::signer),
        attested_at: head.map(|head| head.issued_at),
        note,
    });
    Ok(Verification { provenance, ..Verification::new(Verdict::VerifiedAsEvidence, status) })
}

fn verify_head(
    head: &Value,
    root: &Verified<Root>,
    links: &Value,
) -> Result<Verified<Head>, Refusal> {
    let head =
        verify_signed::<Head>(head).map_err(|cause| unverified(format!("its head: {cause}")))?;
    if head.root_hash != root.record_hash()
        || canonical(links).map(|bytes| Digest::of_bytes(&bytes)) != Ok(head.links_hash)
    {
        return Err(unverified("its head was signed for another root or other links"));
    }
    if root.ledger.is_some_and(|ledger| ledger != head.signer()) {
        return Err(unverified("its head is not signed by the ledger that its root names"));
    }
    Ok(head)
}
