use crate::checks::prelude::*;
use crate::checks::product::rules::JOURNAL_RULES;

pub const SPEC: CheckSpec = CheckSpec {
    id: "U7",
    name: "audit completeness",
    revision: 1,
    holds: "A product records every change and refusal in its journal. After each scenario, Hallmark reads both chains from the file and recomputes every hash, link and signature with code of its own. It is `na` for a server that keeps no Hallmark journal.",
    rules: &JOURNAL_RULES,
    tags: &[Tag::Seeded],
    method: Method::Scenarios(|driver| match driver.product_part {
        Some(audit) => audit(driver),
        None => not_applicable("the run was given no journal of the server's to audit"),
    }),
};
