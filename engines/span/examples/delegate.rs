//! From a new key to a refused spawn: `cargo run -p hallmark-span --example delegate`.

use std::error::Error;

use hallmark_span::{Budgets, Clock, Grant, Mandate, PrivateKey, Root, Span, Time};

fn main() -> Result<(), Box<dyn Error>> {
    story()?.iter().for_each(|line| println!("{line}"));
    Ok(())
}

fn story() -> Result<Vec<String>, Box<dyn Error>> {
    let (directory, owner) = (tempfile::tempdir()?, PrivateKey::generate()?);
    let mut span = Span::open(directory.path(), &[owner.public()], Clock::System)?;

    // The owner signs what the top agent holds. Agents never see this key.
    let planner = Grant {
        agent: "planner".into(),
        mandate: Mandate {
            caps: ["read".into(), "write".into()].into(),
            cap: 500,
            allow: ["docs".into()].into(),
            exp: Time::now().plus_seconds(3_600),
            depth: 2,
            tier: 1,
        },
        budgets: Budgets { max_children: 1, max_subtree: 5, spawn_rate: 10 },
    };
    let artifact = Root::new(planner.clone(), "ticket-1", span.ledger_key())?.sign(&owner)?;
    let root = span.register(&artifact, "ticket-1")?;

    // A child that holds less is checked and recorded. Only then would it be started.
    let mut reader = Grant { agent: "reader".into(), ..planner };
    reader.mandate.caps.remove("write");
    reader.mandate.depth = 1;
    let check = span.check(&root, &reader)?;
    let node = span.record(&root, &reader, Some(&check.check_id))?.node_id;
    let mut lines = vec![format!("reader may {:?}", span.effective(&node)?.mandate.caps)];

    // It cannot hand on what it was not given, and its parent has no room for a second child.
    let mut writer = Grant { agent: "writer".into(), ..reader.clone() };
    writer.mandate.caps.insert("write".into());
    writer.mandate.depth = 0;
    for (parent, child) in [(&node, &writer), (&root, &reader)] {
        lines.extend(span.check(parent, child).err().map(|refusal| refusal.to_string()));
    }
    Ok(lines)
}

#[test]
fn it_ends_in_two_refusals() {
    let lines = story().unwrap();
    let starts = [r#"reader may {"read"}"#, "MANDATE_AMPLIFICATION_CAPS", "SPAWN_BUDGET_EXHAUSTED"];
    assert!(
        lines.len() == 3 && lines.iter().zip(starts).all(|(line, start)| line.starts_with(start)),
        "{lines:?}"
    );
}
