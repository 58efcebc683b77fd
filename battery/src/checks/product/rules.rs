//! The ways in which a product can break its contract. The check says which part of it.

use crate::checks::prelude::*;

pub const CLAUSE: &str = "Hallmark: the product's contract";

pub const RULES: &[&Rule] = &[
    &WRONGLY_ACCEPTED,
    &WRONGLY_REFUSED,
    &WRONG_REFUSAL,
    &WRONG_ANSWER,
    &BAD_ENVELOPE,
    &REFUSAL_CHANGED_STATE,
    &JOURNAL_INCOMPLETE,
    &JOURNAL_BROKEN,
    &WRONG_TOOLS,
    &TAMPERING_UNSEEN,
    &SECRET_EXPOSED,
    &ACKNOWLEDGED_LOST,
    &EMULATOR_LEFT,
    &CRASH_OR_FREEZE,
    &REQUEST_UNANSWERED,
    &INTERNAL_ERROR,
];

pub const JOURNAL_RULES: [&Rule; 2] = [&JOURNAL_INCOMPLETE, &JOURNAL_BROKEN];

const fn rule(name: &'static str, what: &'static str, fix: &'static str) -> Rule {
    Rule { name, clause: CLAUSE, what, fix, ..Rule::ERROR }
}

pub const WRONGLY_ACCEPTED: Rule = rule(
    "wrongly-accepted",
    "A call succeeds that the product's contract says must be refused.",
    "Enforce the refusal that the message names, in the same transaction as the change.",
);
pub const WRONGLY_REFUSED: Rule = rule(
    "wrongly-refused",
    "The server refuses a call that the product's contract allows.",
    "Check the condition behind the refusal's code, above all at its exact limit.",
);
pub const WRONG_REFUSAL: Rule = rule(
    "wrong-refusal",
    "A refusal has another code, or other evidence, than the contract gives it.",
    "Check the conditions in the contract's order, and name the first one that fails.",
);
pub const WRONG_ANSWER: Rule = rule(
    "wrong-answer",
    "A success's `data` differs from what Hallmark's model of the product gives.",
    "Compute the field that the message names from the signed records.",
);
pub const BAD_ENVELOPE: Rule = rule(
    "bad-envelope",
    "A result is not `{ok, data}` or `{ok, refusal, receipt_id}`, the same as text and as `structuredContent`, with `isError` to match.",
    "Build every result in one place.",
);
pub const REFUSAL_CHANGED_STATE: Rule = rule(
    "refusal-changed-state",
    "After a refusal, something other than the receipts has changed.",
    "Decide before writing, or roll back.",
);
pub const JOURNAL_INCOMPLETE: Rule = rule(
    "journal-incomplete",
    "A change or a refusal has no record, more than one, or one that lacks what it must hold.",
    "Write one record in the transaction of each change, and one receipt for each refusal.",
);
pub const JOURNAL_BROKEN: Rule = rule(
    "journal-broken",
    "A stored record's hash, link or signature does not verify.",
    "Chain and sign each record inside the transaction that writes it.",
);
pub const WRONG_TOOLS: Rule = rule(
    "wrong-tools",
    "A surface (the set of tools for one role) lists other tools than the contract gives it, or does not answer every other name with the same -32602 error.",
    "Give each surface its own table of tools, and one answer for every name that is not in it.",
);
pub const TAMPERING_UNSEEN: Rule = rule(
    "tampering-unseen",
    "An audit passes, or a call acts on the altered data, after the store was edited or cut back.",
    "Recompute from the stored records at each audit, and compare the index with the result.",
);
pub const SECRET_EXPOSED: Rule = rule(
    "secret-exposed",
    "A private key, or a secret that a call carried, is in an answer or in a file of the journal.",
    "Screen arguments before anything stores or quotes them, and keep keys out of records.",
);
pub const ACKNOWLEDGED_LOST: Rule = rule(
    "acknowledged-lost",
    "A change that the server acknowledged is gone after the server is killed.",
    "Commit, and sync, before answering.",
);
pub const EMULATOR_LEFT: Rule = rule(
    "emulator-left",
    "A process that the server started for a board is still running after the server has gone.",
    "Tie the emulator's life to something that the system closes when the server dies, such as a pipe.",
);
