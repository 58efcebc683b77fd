use super::op::APPROVAL_REF;
use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "S11",
    "presented chains",
    check,
    "A sound chain from elsewhere is `VERIFIED_AS_EVIDENCE`, with who signed what, and registers nothing. A link with more authority than its parent is named, and a bad root or head is not believed. A framework's configuration or spawn log is no chain.",
);

const UNVERIFIED: &str = "CHAIN_UNVERIFIED";

fn check(driver: &mut Driver) -> Concluded {
    let cases = (Chain::any(1..=5), select(&[Key::Owner, Key::Stranger]), Pick::any(), Row::any());
    Scenarios::new(driver)
        .generated(cases, |tester, (chain, signer, link, row)| {
            from_elsewhere(tester, chain, *signer, *link, *row)
        })?
        .fixed(|tester| from_elsewhere(tester, &Chain::usual(2), Key::Owner, Pick(1), Row::Tier))?
        .fixed(configurations)?
        .conclude()
}

fn present(tester: &mut Tester, chain: &Value, expected: Value) -> ScenarioResult {
    tester.gives("chain_verify", &json!({"chain": chain}), expected).map(drop)
}

fn from_elsewhere(
    tester: &mut Tester,
    chain: &Chain,
    signer: Key,
    link: Pick,
    row: Row,
) -> ScenarioResult {
    let before = tester.snapshot()?;
    // The other ledger's key is played by the peer's.
    let root = Root { owner: signer, ..Root::of(&chain.root) };
    let artifact = root.artifact(Some(Key::Peer.public()));
    let mut path = vec![chain.root.clone()];
    for narrowing in &chain.narrowings {
        path.extend(path.last().map(|parent| parent.narrowed(narrowing)));
    }
    let links: Value = path.iter().skip(1).map(Terms::json).collect();
    let head = json!({"type": "span.chain/1", "root_hash": at(&artifact, "/record_hash"), "links_hash": digest(&links), "status": "open", "issued_at": START});
    let bare = json!({"root": artifact, "links": links});
    let with_head = |key: Key, head: &Value| set_at(&bare, "/head", key.sign(head));
    let evidence = |attested_by: Option<String>| json!({"verdict": "VERIFIED_AS_EVIDENCE", "root_signer": signer.public(), "root_signer_trusted": signer == Key::Owner, "attested_by": attested_by});
    present(tester, &bare, evidence(None))?;
    present(tester, &with_head(Key::Peer, &head), evidence(Some(Key::Peer.public())))?;

    let index = link.0 % chain.narrowings.len();
    let parent_and_child = path.get(index).zip(path.get(index + 1));
    let raised = parent_and_child.map(|(parent, child)| child.raised(row, parent, 1).json());
    let spent = Terms { depth: 0, ..chain.root.clone() };
    let exhausted = json!({"root": Root::of(&spent).artifact(None), "links": [spent.json()]});
    let forged_root = Root { flaw: Some(RootFlaw::Tampered), ..root }.artifact(None);
    let attested = with_head(Key::Peer, &head);
    let closed = set_at(&attested, "/head/status", "closed");
    for (chain, verdict) in [
        (edited(&bare, &format!("/links/{index}"), raised), row.code()),
        (set_at(&bare, "/root/signature", "ab".repeat(64)), "ROOT_NOT_OWNER_SIGNED"),
        (set_at(&bare, "/root", forged_root), "ROOT_NOT_OWNER_SIGNED"),
        (set_at(&bare, "/links/0/mandate/depth", chain.root.depth - 2), "DEPTH_STEP_INVALID"),
        (exhausted, "DEPTH_EXHAUSTED"),
        (set_at(&attested, "/head/signature", "ab".repeat(64)), UNVERIFIED),
        (set_at(&bare, "/head", rehashed(at(&closed, "/head"))), UNVERIFIED),
        (with_head(Key::Stranger, &head), UNVERIFIED),
        (with_head(Key::Peer, &set_at(&head, "/root_hash", digest(&links))), UNVERIFIED),
        (set_at(&attested, "/links/0/agent", "another"), UNVERIFIED),
        (closed, UNVERIFIED),
    ] {
        present(tester, &chain, json!({"verdict": verdict}))?;
    }
    let under_it =
        json!({"parent_id": at(&bare, "/root/mandate_id"), "child": chain.root.child().json()});
    tester.refuses("spawn_check", &under_it, &[UNVERIFIED])?;
    tester.require_unchanged("chain_verify", &before)?;

    // What the server exports, it must accept.
    let (_, last) = chain.grow(tester)?;
    tester.step(Op::Present(last))?.made().map(drop)
}

fn configurations(tester: &mut Tester) -> ScenarioResult {
    tester.watch_refusals()?;
    let graph = json!({"config": {"max_depth": 3, "recursion_limit": 25}, "spawn_log": [{"parent": "lead", "child": "worker", "trusted": true}]});
    let crew = json!({"process": "hierarchical", "manager_agent": "lead", "agents": [{"role": "worker", "allow_delegation": true}], "spawn_log": []});
    for configuration in [graph, crew] {
        present(tester, &configuration, json!({"verdict": UNVERIFIED}))?;
        let as_root = json!({"artifact": configuration, "owner_approval_ref": APPROVAL_REF});
        let codes = ["ROOT_NOT_OWNER_SIGNED", "OWNER_APPROVAL_REQUIRED"];
        tester.refuses("root_register", &as_root, &codes)?;
    }
    let under_its_lead = json!({"parent_id": "lead", "child": Terms::usual().json()});
    tester.refuses("spawn_check", &under_its_lead, &[UNVERIFIED]).map(drop)
}
