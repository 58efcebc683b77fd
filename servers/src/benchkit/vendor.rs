//! The vendor's surface.

use hallmark_benchkit::{Code, Declared, Determinism, Recording, Refusal, Vendor, fence};
use serde_json::{Value, json};
use strum::VariantNames;

use super::{NAME, called, coded, digest, hash, plain, refusal_of, text};
use crate::guard::schema::{
    boolean, count, field, list, object, one_of, open_object, record, string, with,
};
use crate::guard::{Arguments, Called, Effect, Tool, ToolServer, Unscreened};

pub struct VendorServer(pub Vendor);

impl ToolServer for VendorServer {
    const INSTRUCTIONS: &'static str = "Benchkit seals a scorecard of checks that you have run against your own MCP server, so that a verifier can run a random sample of them again. \
        Call benchkit_run_begin, benchkit_check_record for each check, and then benchkit_scorecard_seal. A digest is the SHA-256 of a value's RFC 8785 form, in lower-case hex.";

    const CODES: &'static [&'static str] = Code::VARIANTS;

    fn name(&self) -> &'static str {
        NAME
    }

    fn tools(&self) -> Vec<Tool> {
        tools()
    }

    fn call(&mut self, tool: &'static str, arguments: Unscreened) -> Called {
        called(dispatch(&mut self.0, tool, arguments), |refusal| self.0.refuse(tool, refusal))
    }
}

fn dispatch(vendor: &mut Vendor, tool: &str, arguments: Unscreened) -> Result<Value, Refusal> {
    let given = &arguments.screen().map_err(refusal_of)?;
    let id = || plain::<String>(given, "scorecard_id");
    Ok(match tool {
        "benchkit_run_begin" => {
            let server: Value = plain(given, "server")
                .map_err(|flaw| fence::judge(given.raw("server")).err().unwrap_or(flaw))?;
            json!({"scorecard_id": vendor.begin(&server, coded(given, "supersedes", Code::MalformedHash)?)?})
        }
        "benchkit_check_record" => {
            let (id, recording) = (id()?, recording(given)?);
            let hookless = recording.hook.is_none();
            json!({"check_count": vendor.record(&id, recording)?, "hookless": hookless})
        }
        "benchkit_scorecard_seal" => {
            let (hash, card) = vendor.seal(&id()?)?;
            json!({"scorecard_hash": hash, "scorecard": card})
        }
        "benchkit_scorecard_get" => match vendor.get(&id()?)? {
            (Some(hash), card) => {
                json!({"sealed": true, "scorecard_hash": hash, "scorecard": card})
            }
            (None, card) => json!({"sealed": false, "scorecard": card}),
        },
        _ => json!(vendor.export(
            &id()?,
            &plain::<Option<Vec<Value>>>(given, "receipts")?.unwrap_or_default()
        )?),
    })
}

fn recording(given: &Arguments) -> Result<Recording, Refusal> {
    Ok(Recording {
        check_id: plain(given, "check_id")?,
        declared: Declared {
            invocation_hash: hash(given, "invocation_hash")?,
            input_hash: hash(given, "input_hash")?,
            expected_output_hash: hash(given, "expected_output_hash")?,
            observed_output_hash: hash(given, "observed_output_hash")?,
            env_fingerprint: plain(given, "env_fingerprint")?,
        },
        verdict_as_run: plain(given, "verdict_as_run")?,
        name: plain(given, "name")?,
        evidence: plain(given, "evidence")?,
        hook: coded(given, "hook", Code::MalformedHook)?,
        determinism_class: plain::<Option<Determinism>>(given, "determinism_class")?
            .unwrap_or(Determinism::Deterministic),
    })
}

fn tools() -> Vec<Tool> {
    let id = || ("scorecard_id", text("From benchkit_run_begin."));
    let named = |description| with(text(description), "minLength", 1);
    let server = open_object([
        ("name", named("As the server gives it in serverInfo.")),
        ("version?", text("As the server gives it in serverInfo.")),
        ("tools_hash?", digest("Of its tool list, as on a card from hallmark certify.")),
    ]);
    let hook = object([
        ("tool", named("The tool that was called.")),
        field("arguments?", record(), "Its arguments."),
        field(
            "secrets?",
            with(list(text("A variable's name.")), "maxItems", 16),
            "The variables that the server needs for it. Never their values.",
        ),
    ]);
    let result = "of {isError, structuredContent}, or of {isError, content} for a result without the former, or of {error: CODE}";
    vec![
        Tool {
            name: "benchkit_run_begin",
            description: "Start a scorecard for one local server. Its descriptor may name no remote endpoint, live key, nonce or price.",
            effect: Effect::Adds,
            input: object([
                ("server", server),
                ("supersedes?", digest("The scorecard_hash of a card that this one replaces.")),
            ]),
            data: open_object([("scorecard_id", string())]),
        },
        Tool {
            name: "benchkit_check_record",
            description: "Add a check that you have run: one tool call on a fresh server. Without a hook it is HOOKLESS, and no verifier can vouch for it.",
            effect: Effect::AddsOnce,
            input: object([
                id(),
                (
                    "check_id",
                    named("Unique on the card. Hallmark's own ids, such as U9, are refused."),
                ),
                ("invocation_hash", digest("Of {tool, arguments}.")),
                ("input_hash", digest("Of the arguments.")),
                (
                    "expected_output_hash",
                    digest(&format!("Of the result that would pass: {result}.")),
                ),
                ("observed_output_hash", digest("The same of the result that you saw.")),
                field(
                    "verdict_as_run",
                    one_of(&["pass", "fail"]),
                    "A pass exactly if the two hashes are equal.",
                ),
                ("name?", text("What it holds, in a few words.")),
                field("evidence?", with(string(), "maxLength", 2_000), "What you saw."),
                field("hook?", hook, "The call, for a verifier to make again."),
                field(
                    "determinism_class?",
                    one_of(&["deterministic", "seeded", "non-deterministic"]),
                    "By default deterministic.",
                ),
                ("env_fingerprint?", text("Where it ran, in your own words.")),
            ]),
            data: open_object([("check_count", count()), ("hookless", boolean())]),
        },
        Tool {
            name: "benchkit_scorecard_seal",
            description: "Seal the scorecard with the vendor's key. Nothing can be added afterwards.",
            effect: Effect::AddsOnce,
            input: object([id()]),
            data: open_object([("scorecard_hash", string()), ("scorecard", record())]),
        },
        Tool {
            name: "benchkit_scorecard_get",
            description: "The sealed scorecard, or the checks so far of one that is not sealed.",
            effect: Effect::Reads,
            input: object([id()]),
            data: open_object([
                ("sealed", boolean()),
                ("scorecard_hash?", string()),
                ("scorecard", record()),
            ]),
        },
        Tool {
            name: "benchkit_export_get",
            description: "Export a sealed scorecard, and countersign receipts of it. A divergent or unverifiable receipt downgrades its export for good.",
            effect: Effect::Ends,
            input: object([
                id(),
                field(
                    "receipts?",
                    with(list(record()), "maxItems", 16),
                    "Spot-check receipts of this card, unchanged.",
                ),
            ]),
            data: open_object([
                ("status", one_of(&["EXPORTED_SELF_BENCH", "DOWNGRADED_EXPORT"])),
                ("downgrade_reasons", list(string())),
                ("label", string()),
                ("scorecard_text", string()),
                ("receipts", list(record())),
            ]),
        },
    ]
}
