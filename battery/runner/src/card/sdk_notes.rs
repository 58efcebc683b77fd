//! Behaviour that every server of an SDK shares. Its author can do little about it, so such a
//! finding is a warning, and reports show it once, after the author's own.

use hallmark_core::Fault;

struct Note {
    rule: &'static str,
    /// All of these stand in the answer or the message.
    signs: &'static [&'static str],
    text: &'static str,
}

const ZOD_DIALECT: &str = "The TypeScript SDK adds this `$schema` when it converts a Zod schema.";
const FIRST_REQUEST: &str = "The TypeScript SDK 2 checks the revision and the capabilities of a connection's first request only.";

const NOTES: &[Note] = &[
    Note {
        rule: "poor-refusal",
        signs: &["-32603", "invalid_type"],
        text: "The TypeScript SDK answers so before the server's own code runs.",
    },
    Note {
        rule: "unknown-method-code",
        signs: &["-32602", "Invalid request parameters"],
        text: "The Python SDK 1.x answers every unknown method so.",
    },
    Note { rule: "old-dialect", signs: &["draft-07"], text: ZOD_DIALECT },
    Note { rule: "old-output-dialect", signs: &["draft-07"], text: ZOD_DIALECT },
    Note {
        rule: "unknown-format",
        signs: &["uint"],
        text: "schemars, which the Rust SDK uses, adds these formats to integers.",
    },
    Note { rule: "version-not-refused", signs: &["is refused as the first"], text: FIRST_REQUEST },
    Note {
        rule: "batch-unanswered",
        signs: &["gets no answer"],
        text: "Version 2025-03-26 of MCP has batches. SDKs accept that version, but most read no batches.",
    },
];

pub fn about(fault: &Fault) -> Option<&'static str> {
    let texts = || fault.answer.iter().chain([&fault.message]);
    let shows = |sign: &&str| texts().any(|text| text.contains(sign));
    let fits = |note: &&Note| note.rule == fault.rule.name && note.signs.iter().all(shows);
    NOTES.iter().find(fits).map(|note| note.text)
}
