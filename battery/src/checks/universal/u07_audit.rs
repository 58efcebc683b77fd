use crate::checks::prelude::*;
use crate::checks::product::rules::JOURNAL_RULES;

pub const SPEC: CheckSpec = CheckSpec {
    id: "U7",
    name: "audit completeness",
    revision: 2,
    holds: "Each of Hallmark's own servers records every change and refusal in its journal. After each test scenario, Hallmark reads both hash chains from the file, and recomputes every hash, link and signature with code of its own. The check does not apply to a server that keeps no Hallmark journal.",
    rules: &JOURNAL_RULES,
    tags: &[Tag::Seeded],
    method: Method::Scenarios(|driver| match driver.product_part {
        Some(audit) => audit(driver),
        None => not_applicable(
            "this check is for servers that keep a Hallmark journal, and the run was given none",
        ),
    }),
};
