//! Behaviour that is known to come from an SDK. A note helps an author find the cause, and
//! changes no verdict.

use hallmark_core::Fault;

struct Note {
    rule: &'static str,
    /// All of these stand in the answer or the message.
    signs: &'static [&'static str],
    text: &'static str,
}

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
    Note {
        rule: "old-dialect",
        signs: &["draft-07"],
        text: "The TypeScript SDK adds this `$schema` when it converts a Zod schema.",
    },
    Note {
        rule: "unknown-format",
        signs: &["uint"],
        text: "schemars, which the Rust SDK uses, adds these formats to integers.",
    },
];

pub fn about(fault: &Fault) -> Option<&'static str> {
    let texts = || fault.answer.iter().chain([&fault.message]);
    let shows = |sign: &&str| texts().any(|text| text.contains(sign));
    let fits = |note: &&Note| note.rule == fault.rule.name && note.signs.iter().all(shows);
    NOTES.iter().find(fits).map(|note| note.text)
}
