use super::op::APPROVAL_REF;
use super::plans::Pick;
use super::prelude::*;
use super::spec;

pub const SPEC: CheckSpec = spec(
    "S11",
    "presented chains",
    check,
    "A sound chain from elsewhere is `VERIFIED_AS_EVIDENCE`, with who signed what, and registers nothing. An amplified link is named, and a bad root or head is not believed. A framework's configuration or spawn log is no chain.",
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
    tester.expect("chain_verify", &json!({"chain": chain}), &Ok(expected)).map(drop)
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
    for narrowed in &chain.narrowings {
        path.extend(path.last().map(|parent| parent.narrowed(narrowed)));
    }
    let links: Value = path.iter().skip(1).map(Terms::json).collect();
    let head = json!({"type": "span.chain/1", "root_hash": at(&artifact, "/record_hash"), "links_hash": digest(&links), "status": "open", "issued_at": START});
    let bare = json!({"root": artifact, "links": links});
    let with_head = |key: Key, head: &Value| edited(&bare, "/head", Some(key.sign(head)));
    let evidence = |attested_by: Option<String>| json!({"verdict": "VERIFIED_AS_EVIDENCE", "root_signer": signer.public(), "root_signer_trusted": signer == Key::Owner, "attested_by": attested_by});
    present(tester, &bare, evidence(None))?;
    present(tester, &with_head(Key::Peer, &head), evidence(Some(Key::Peer.public())))?;

    let index = link.0 % chain.narrowings.len();
    let raised = path
        .get(index)
        .zip(path.get(index + 1))
        .map(|(parent, child)| child.raised(row, parent, 1).json());
    let spent = Terms { depth: 0, ..chain.root.clone() };
    let forged_root = |flaw| {
        edited(&bare, "/root", Some(Root { flaw: Some(flaw), ..root.clone() }.artifact(None)))
    };
    for (chain, verdict) in [
        (edited(&bare, &format!("/links/{index}"), raised), row.code()),
        (edited(&bare, "/root/signature", Some(json!("ab".repeat(64)))), "ROOT_NOT_OWNER_SIGNED"),
        (forged_root(RootFlaw::Tampered), "ROOT_NOT_OWNER_SIGNED"),
        (
            edited(&bare, "/links/0/mandate/depth", Some(json!(chain.root.depth - 2))),
            "DEPTH_STEP_INVALID",
        ),
        (
            json!({"root": Root::of(&spent).artifact(None), "links": [spent.json()]}),
            "DEPTH_EXHAUSTED",
        ),
        (
            edited(&with_head(Key::Peer, &head), "/head/signature", Some(json!("ab".repeat(64)))),
            UNVERIFIED,
        ),
        (
            edited(
                &bare,
                "/head",
                Some(rehashed(&edited(&Key::Peer.sign(&head), "/status", Some(json!("closed"))))),
            ),
            UNVERIFIED,
        ),
        (with_head(Key::Stranger, &head), UNVERIFIED),
        (
            with_head(Key::Peer, &edited(&head, "/root_hash", Some(json!(digest(&links))))),
            UNVERIFIED,
        ),
        (
            edited(&with_head(Key::Peer, &head), "/links/0/agent", Some(json!("another"))),
            UNVERIFIED,
        ),
        (edited(&with_head(Key::Peer, &head), "/head/status", Some(json!("closed"))), UNVERIFIED),
    ] {
        present(tester, &chain, json!({"verdict": verdict}))?;
    }
    let under_it =
        json!({"parent_id": at(&bare, "/root/mandate_id"), "child": chain.root.child().json()});
    tester.expect("spawn_check", &under_it, &Err(refusal(UNVERIFIED)))?.ok();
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
        tester
            .expect(
                "root_register",
                &as_root,
                &Err(
                    [refusal("ROOT_NOT_OWNER_SIGNED"), refusal("OWNER_APPROVAL_REQUIRED")].concat()
                ),
            )?
            .ok();
    }
    let under_its_lead = json!({"parent_id": "lead", "child": Terms::usual().json()});
    tester.expect("spawn_check", &under_its_lead, &Err(refusal(UNVERIFIED))).map(drop)
}
