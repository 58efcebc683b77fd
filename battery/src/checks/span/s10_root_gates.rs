use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "S10",
    "root gates",
    check,
    "A root that is unsigned, tampered with, without its hash, of another kind, signed by a stranger, for another ledger, or without its approval reference is refused and changes nothing. A genuine one registers, once, under an id that no other ledger gives.",
);

fn check(driver: &mut Driver) -> Concluded {
    let roots =
        (Terms::any(), select(&[Key::Owner, Key::Peer]), any::<u32>(), any::<bool>()).prop_map(
            |(terms, owner, number, is_bound)| Root { owner, number, is_bound, ..Root::of(&terms) },
        );
    Scenarios::new(driver)
        .generated(roots, gates)?
        .fixed(|tester| gates(tester, &Root::of(&Terms::usual())))?
        .conclude()
}

fn gates(tester: &mut Tester, root: &Root) -> ScenarioResult {
    tester.watch_refusals()?;
    for &flaw in RootFlaw::VARIANTS {
        tester.register(&Root { flaw: Some(flaw), ..root.clone() })?.is(flaw.code())?;
    }
    let node = tester.register(root)?.made()?;
    // It is the mandate_id that is registered, whatever else a second artifact says.
    for again in [root.clone(), Root { terms: root.terms.child(), ..root.clone() }] {
        tester.register(&again)?.is("ROOT_ALREADY_REGISTERED")?;
    }
    tester.spawn_widest(node)?;

    // If its id were the same on another ledger, so would be every approval for it.
    tester.env.restart(&[])?;
    tester.env.log_action("it is given an empty data directory");
    std::fs::remove_dir_all(tester.env.path(DATA))?;
    tester.model = Model::after(tester.model.last_label);
    tester.register(root)?.made().map(drop)
}
