//! The two surfaces' tools, as clients see them.

use hallmark_span::limits::{SET_ENTRIES, TEXT_CHARACTERS};
use serde_json::Value;

use crate::guard::schema::{
    boolean, count, described, field, list, object, one_of, open_object, record, string, time, with,
};
use crate::guard::{Effect, Tool};

const STATUSES: [&str; 4] = ["open", "closed", "revoked", "expired"];

fn text() -> Value {
    with(string(), "maxLength", TEXT_CHARACTERS)
}

fn node_id() -> (&'static str, Value) {
    field("node_id", text(), "A node, as root_register or spawn_record returned it.")
}

fn parent_id() -> (&'static str, Value) {
    field("parent_id", text(), "The node of the agent that spawns.")
}

fn cursor() -> (&'static str, Value) {
    field("cursor?", text(), "The next_cursor of the page before. Leave it out for the first page.")
}

fn approval() -> (&'static str, Value) {
    field(
        "owner_approval",
        record(),
        "The span.approval/1 record that the owner signed for this call, unchanged.",
    )
}

fn budgets() -> Value {
    object([
        field("max_children", count(), "Open children at one time."),
        field("max_subtree", count(), "Open descendants at one time."),
        field(
            "spawn_rate",
            count(),
            "Its own spawns in one rate window, an hour unless the root sets another.",
        ),
    ])
}

fn child() -> (&'static str, Value) {
    let set = |what| described(with(list(text()), "maxItems", SET_ENTRIES), what);
    let mandate = object([
        ("caps", set("Capabilities: a subset of the parent's.")),
        field("cap", count(), "A ceiling, such as on spending: at most the parent's."),
        ("allow", set("Counterparties or resources: a subset of the parent's.")),
        field("exp", time(), "When it expires, with an offset: no later than the parent."),
        field("depth", count(), "Levels of sub-agents left: exactly the parent's less one."),
        field("tier", count(), "Privilege: at most the parent's."),
    ]);
    let agent = described(with(text(), "minLength", 1), "The sub-agent's name.");
    (
        "child",
        object([
            ("agent", agent),
            ("mandate", mandate),
            field("budgets", budgets(), "Each at most the parent's."),
        ]),
    )
}

fn strings() -> Value {
    list(string())
}

fn held_mandate() -> Value {
    open_object([
        ("caps", strings()),
        ("cap", count()),
        ("allow", strings()),
        ("exp", time()),
        ("depth", count()),
        ("tier", count()),
    ])
}

pub fn agent() -> Vec<Tool> {
    vec![
        Tool {
            name: "spawn_check",
            description: "Judge a proposed sub-agent against its parent's mandate and every ancestor's budgets. A pass gives a check_id for spawn_record, and reserves nothing.",
            effect: Effect::Adds,
            input: object([parent_id(), child()]),
            data: open_object([
                ("verdict", one_of(&["PASS"])),
                ("check_id", string()),
                ("comparison", list(record())),
            ]),
        },
        Tool {
            name: "spawn_record",
            description: "Judge a sub-agent again and record it, in one step. It returns the new node_id; start the sub-agent only then.",
            effect: Effect::Adds,
            input: object([
                parent_id(),
                child(),
                field(
                    "check_id?",
                    text(),
                    "From spawn_check for the same parent and child. Without one the spawn is flagged UNCHECKED_SPAWN.",
                ),
            ]),
            data: open_object([
                ("node_id", string()),
                ("flags", strings()),
                ("chain_link_ref", string()),
                ("lineage_substrate", string()),
                ("warning?", string()),
            ]),
        },
        Tool {
            name: "spawn_close",
            description: "Close a sub-agent that has ended, which frees its one slot. Its open descendants stay open and counted.",
            effect: Effect::Ends,
            input: object([node_id()]),
            data: open_object([("freed_subtree_slots", count())]),
        },
        Tool {
            name: "ancestry",
            description: "A node's path from its root, and the same as a signed chain that chain_verify accepts on any Span server.",
            effect: Effect::Reads,
            input: object([node_id()]),
            data: open_object([("path", strings()), ("chain", record())]),
        },
        Tool {
            name: "node_effective_mandate",
            description: "A node's status, and the mandate and budgets that it holds: the least of each along its path. Only an open node holds authority.",
            effect: Effect::Reads,
            input: object([node_id()]),
            data: open_object([
                ("status", one_of(&STATUSES)),
                ("mandate", held_mandate()),
                ("budgets_path_minimum", budgets()),
                ("path", strings()),
            ]),
        },
        Tool {
            name: "chain_verify",
            description: "Audit the whole ledger, then judge either a node or a presented chain. Read data.verdict: only VERIFIED means authority here and now. It is slow on a long ledger.",
            effect: Effect::Reads,
            input: object([
                ("node_id?", node_id().1),
                field(
                    "chain?",
                    record(),
                    "In place of node_id: {root, links, head}, as ancestry returned it.",
                ),
            ]),
            data: open_object([
                ("verdict", string()),
                ("status", string()),
                ("unchecked_spawns", strings()),
                ("unchecked_count", count()),
                ("ledger_chain_valid", boolean()),
                ("reason?", string()),
                ("root_signer?", string()),
                ("root_signer_trusted?", boolean()),
                ("attested_by?", string()),
                ("attested_at?", time()),
                ("note?", string()),
            ]),
        },
    ]
}

pub fn operator() -> Vec<Tool> {
    let listed = open_object([
        ("node_id", string()),
        ("parent_id?", string()),
        ("agent", string()),
        ("status", one_of(&STATUSES)),
        ("mandate", held_mandate()),
        ("budgets", budgets()),
        ("open_children", count()),
        ("open_descendants", count()),
        ("spawns_in_window", count()),
        ("flags", strings()),
    ]);
    vec![
        Tool {
            name: "root_register",
            description: "Make a root that an owner signed the top of a new tree, and return its node_id.",
            effect: Effect::AddsOnce,
            input: object([
                field("artifact", record(), "The signed span.root/1 record, unchanged."),
                field("owner_approval_ref", text(), "The approval_ref in the artifact."),
            ]),
            data: open_object([("node_id", string())]),
        },
        Tool {
            name: "root_revoke",
            description: "Revoke any node and all its descendants, for good, under its owner's signed approval.",
            effect: Effect::Ends,
            input: object([node_id(), approval()]),
            data: open_object([("revoked", strings()), ("revoked_count", count())]),
        },
        Tool {
            name: "budget_set",
            description: "Change a node's budgets for future spawns, under its owner's signed approval. They cannot exceed its parent's, or for a root its artifact's.",
            effect: Effect::Ends,
            input: object([node_id(), ("budgets", budgets()), approval()]),
            data: open_object([("budgets", budgets())]),
        },
        Tool {
            name: "subtree",
            description: "List a node and its descendants, each before its own, with the budgets that they use.",
            effect: Effect::Reads,
            input: object([node_id(), cursor()]),
            data: open_object([
                ("nodes", list(listed)),
                ("active_descendants", count()),
                ("budgets_path_minimum", budgets()),
                ("next_cursor?", string()),
            ]),
        },
        Tool {
            name: "chain_view",
            description: "Verify the whole ledger and the receipts, and list a page of ledger records with a signed checkpoint. It is slow on a long ledger.",
            effect: Effect::Reads,
            input: object([
                cursor(),
                field(
                    "checkpoint?",
                    record(),
                    "One from an earlier call. The chains are valid only if they still hold all that it covers.",
                ),
            ]),
            data: open_object([
                ("records", list(record())),
                ("ledger_chain_valid", boolean()),
                ("receipt_chain_valid", boolean()),
                ("reason?", string()),
                ("checkpoint", record()),
                ("next_cursor?", string()),
            ]),
        },
    ]
}
