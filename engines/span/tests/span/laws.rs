//! The algebra of the order.

use hallmark_span::{Budgets, Code, Grant, Mandate, Time, attenuates, compare};
use quickcheck::{Arbitrary, Gen, QuickCheck, Testable};

/// From few values, so that two of them are often equal in a row, and sometimes ordered in all.
#[derive(Clone, Debug)]
struct Any(Grant);

impl Arbitrary for Any {
    fn arbitrary(source: &mut Gen) -> Self {
        let mut small = || u64::from(*source.choose(&[0_u8, 1, 2, 2, 2, 2, 2, 2]).unwrap());
        let mut set = || ["a", "A"].into_iter().filter(|_| small() > 0).map(String::from).collect();
        let (caps, allow) = (set(), set());
        let exp = "2026-01-01T00:00:00Z".parse::<Time>().unwrap().plus_seconds(small());
        let mandate = Mandate { caps, allow, exp, cap: small(), depth: small(), tier: small() };
        Self(Grant {
            agent: "a".into(),
            mandate,
            budgets: Budgets { max_children: small(), max_subtree: small(), spawn_rate: small() },
        })
    }
}

fn holds(law: impl Testable) {
    QuickCheck::new().rng(Gen::from_size_and_seed(12, 1)).tests(5_000).quickcheck(law);
}

fn at_depth(grant: &Grant, depth: u64) -> Grant {
    Grant { mandate: Mandate { depth, ..grant.mandate.clone() }, ..grant.clone() }
}

/// The order with depth set aside.
fn within(lesser: &Grant, greater: &Grant) -> bool {
    attenuates(&at_depth(greater, 1), &at_depth(lesser, 0)).is_ok()
}

fn meet(left: &Grant, right: &Grant) -> Grant {
    let (ours, theirs) = (&left.mandate, &right.mandate);
    let mandate = Mandate {
        caps: &ours.caps & &theirs.caps,
        allow: &ours.allow & &theirs.allow,
        cap: ours.cap.min(theirs.cap),
        exp: ours.exp.min(theirs.exp),
        tier: ours.tier.min(theirs.tier),
        depth: 0,
    };
    Grant { agent: left.agent.clone(), mandate, budgets: left.budgets.meet(right.budgets) }
}

#[test]
fn it_is_reflexive_and_antisymmetric() {
    holds(
        (|Any(a), Any(b)| {
            let lesser = meet(&a, &b);
            within(&a, &a)
                && within(&lesser, &a)
                && within(&a, &lesser) == (lesser == at_depth(&a, 0))
        }) as fn(Any, Any) -> bool,
    );
}

#[test]
fn it_is_transitive() {
    holds(
        (|Any(a), Any(b), Any(c)| {
            // The meet makes the first premise true, where chance alone seldom would.
            [b.clone(), meet(&a, &b)]
                .iter()
                .all(|b| !(within(b, &a) && within(&c, b)) || within(&c, &a))
        }) as fn(Any, Any, Any) -> bool,
    );
}

#[test]
fn the_meet_is_the_greatest_lower_bound_so_a_path_minimum_says_all() {
    holds(
        (|Any(a), Any(b), Any(c)| within(&c, &meet(&a, &b)) == (within(&c, &a) && within(&c, &b)))
            as fn(Any, Any, Any) -> bool,
    );
}

#[test]
fn depth_falls_by_one_so_no_chain_has_a_cycle() {
    holds(
        (|Any(a), parent: u64, step: u8| {
            let child = parent.wrapping_add(1).wrapping_sub(u64::from(step % 4));
            attenuates(&at_depth(&a, parent), &at_depth(&a, child)).is_ok()
                == (parent.checked_sub(1) == Some(child))
        }) as fn(Any, u64, u8) -> bool,
    );
}

#[test]
fn the_first_failing_row_names_the_refusal() {
    holds(
        (|Any(parent), Any(child)| {
            let depth =
                [Code::MandateAmplificationDepth, Code::DepthStepInvalid, Code::DepthExhausted];
            let rows = [
                Code::MandateAmplificationCaps,
                Code::MandateAmplificationCap,
                Code::MandateAmplificationAllowlist,
                Code::MandateAmplificationExpiry,
                depth[0],
                Code::MandateAmplificationTier,
            ];
            let first = compare(&parent, &child).iter().position(|row| !row.passes());
            let due =
                first.map(|row| rows.get(row).copied().unwrap_or(Code::MandateAmplificationBudget));
            attenuates(&parent, &child)
                .err()
                .map(|code| if depth.contains(&code) { depth[0] } else { code })
                == due
        }) as fn(Any, Any) -> bool,
    );
}
