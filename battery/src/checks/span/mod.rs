//! The S battery: what holds for any implementation of Span's contract.
//!
//! A scenario takes its steps through a [`Tester`], which holds each answer to the [`model`]. Where a
//! scenario also states an outcome, the model is held to that.

mod audit;
mod calls;
mod gateway;
pub mod model;
mod op;
mod plans;
mod prelude;
mod s01_valid_chains;
mod s02_amplification;
mod s03_budget_boundaries;
mod s04_laundering;
mod s05_revocation;
mod s06_expiry;
mod s07_check_ids;
mod s08_comparison;
mod s09_path_minimum;
mod s10_root_gates;
mod s11_presented_chains;
mod s12_surface;
mod s13_bad_input;
mod s14_tampering;
mod s15_edges;
mod s16_approvals;
mod s17_key_material;
mod s18_model;
mod s19_races;
mod s20_impostors;
mod s21_durability;
mod s22_delegation;
mod s23_places;
mod s24_shared_budget;
mod s25_endings;
mod s26_gateway_races;
mod s27_gateway_journal;
mod terms;
pub mod tester;
pub mod walks;

use prelude::*;
use tester::Tester;

type Scenarios<'d, 'r> = super::product::scenarios::Scenarios<'d, 'r, Tester<'r>>;

/// The agent's surface, and then the operator's.
const TOOLS: [&str; 11] = [
    "spawn_check",
    "spawn_record",
    "spawn_close",
    "ancestry",
    "node_effective_mandate",
    "chain_verify",
    "root_register",
    "root_revoke",
    "budget_set",
    "subtree",
    "chain_view",
];
const AGENT_TOOLS: usize = 6;

pub const CONTRACT: Contract = Contract {
    title: "S checks: Span",
    checks: &[
        &s01_valid_chains::SPEC,
        &s02_amplification::SPEC,
        &s03_budget_boundaries::SPEC,
        &s04_laundering::SPEC,
        &s05_revocation::SPEC,
        &s06_expiry::SPEC,
        &s07_check_ids::SPEC,
        &s08_comparison::SPEC,
        &s09_path_minimum::SPEC,
        &s10_root_gates::SPEC,
        &s11_presented_chains::SPEC,
        &s12_surface::SPEC,
        &s13_bad_input::SPEC,
        &s14_tampering::SPEC,
        &s15_edges::SPEC,
        &s16_approvals::SPEC,
        &s17_key_material::SPEC,
        &s18_model::SPEC,
        &s19_races::SPEC,
        &s20_impostors::SPEC,
        &s21_durability::SPEC,
        &s22_delegation::SPEC,
        &s23_places::SPEC,
        &s24_shared_budget::SPEC,
        &s25_endings::SPEC,
        &s26_gateway_races::SPEC,
        &s27_gateway_journal::SPEC,
    ],
    parts: &[("U4", audit::keys_stay_private), ("U7", audit::completeness)],
    files: |hallmark| {
        vec![(CLOCK, START.into()), (gateway::PROGRAM, hallmark.to_string_lossy().into())]
    },
    product: Product {
        name: "span",
        tools: &TOOLS,
        flags,
        surfaces: &[],
        gateway: Some([["serve", "span"], ["span", "gateway"]]),
        qualifier: Qualifier::Local,
        cases_each: 4,
        preparation: None,
        set_up: |product, launch, revision, scratch| {
            examples_of(set_up(ScenarioEnv::new(product, launch, revision, scratch)))
        },
    },
};

fn set_up(env: ScenarioEnv) -> ScenarioResult<Examples> {
    let mut tester = Tester::on(env);
    let calls = calls::working(&mut tester)?;
    tester.env.stop()?;
    Ok(calls.into_iter().map(|(tool, arguments)| (tool.to_owned(), arguments)).collect())
}

fn flags() -> Vec<String> {
    let flags = [
        ("--data-dir", format!("{PLACEHOLDER}/{DATA}")),
        ("--owner", Key::Owner.public()),
        ("--owner", Key::Peer.public()),
        ("--test-clock", format!("{PLACEHOLDER}/{CLOCK}")),
    ];
    flags.into_iter().flat_map(|(flag, value)| [flag.to_owned(), value]).collect()
}
