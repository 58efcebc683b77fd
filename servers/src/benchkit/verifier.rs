//! The verifier's surface.

use std::collections::BTreeMap;

use hallmark_benchkit::{Bench, Code, Refusal, Request, Scorecard, Token, Verifier, recompute};
use serde_json::{Value, json};
use strum::VariantNames;

use super::{NAME, called, coded, digest, hash, plain, refusal_of, text};
use crate::guard::schema::{
    boolean, count, credential, field, list, object, one_of, open_object, record, string,
};
use crate::guard::{Arguments, Called, Effect, Tool, ToolServer, Unscreened};

/// The only servers that hooks are run against, by the names that callers give.
pub type Benches = BTreeMap<String, Box<dyn Bench + Send>>;

pub struct VerifierServer {
    pub verifier: Verifier,
    pub benches: Benches,
    pub token: Token,
    /// Calls need no token of their own.
    pub is_open: bool,
}

impl ToolServer for VerifierServer {
    const INSTRUCTIONS: &'static str = "Benchkit runs a random sample of a sealed scorecard's checks again, and signs a receipt. \
        Call spotcheck_request, and then spotcheck_run with its sample_manifest_id. A receipt shows whether a sample of the card is honest; it certifies nothing.";

    const CODES: &'static [&'static str] = Code::VARIANTS;

    fn name(&self) -> &'static str {
        NAME
    }

    fn tools(&self) -> Vec<Tool> {
        tools()
    }

    fn call(&mut self, tool: &'static str, arguments: Unscreened) -> Called {
        called(self.dispatch(tool, arguments), |refusal| self.verifier.refuse(tool, refusal))
    }
}

impl VerifierServer {
    fn admit(&self, given: &Arguments) -> Result<(), Refusal> {
        match given.get::<Option<String>>("verifier_token") {
            Ok(None) if self.is_open => Ok(()),
            Ok(Some(token)) if self.token.admits(&token) => Ok(()),
            _ => Err(Refusal::new(
                Code::VerifierTokenRequired,
                "give the token in the verifier's token file, as verifier_token or in BENCHKIT_VERIFIER_TOKEN",
            )),
        }
    }

    fn dispatch(&mut self, tool: &str, arguments: Unscreened) -> Result<Value, Refusal> {
        let given = &arguments.screen().map_err(refusal_of)?;
        self.admit(given)?;
        let Self { verifier, benches, .. } = self;
        let bench = |name: &str| benches.get(name).map(|bench| &**bench as &dyn Bench);
        let sample = || plain::<String>(given, "sample_manifest_id");
        let with_verdict =
            |receipt: Value| json!({"verdict": receipt.get("verdict"), "receipt": receipt});
        Ok(match tool {
            "spotcheck_request" => {
                let nonce: Option<String> =
                    coded(given, "verifier_nonce", Code::VendorNonceRefused)?;
                let card = Scorecard::from_json(plain(given, "scorecard")?);
                let server_name: String = plain(given, "server_name")?;
                let request = Request {
                    card,
                    scorecard_hash: Some(hash(given, "scorecard_hash")?),
                    server_name: &server_name,
                    verifier_nonce: nonce.as_deref(),
                    sample_size: plain::<Option<usize>>(given, "sample_size")?.unwrap_or(0),
                };
                json!(verifier.request(request, bench(&server_name))?)
            }
            "spotcheck_run" => with_verdict(verifier.run(&sample()?, bench)?),
            "spotcheck_receipt_get" => with_verdict(verifier.receipt(&sample()?)?),
            "spotcheck_recompute" => {
                let mut file: serde_json::Map<String, Value> = plain(given, "receipt")?;
                let outcomes: Option<Value> = plain(given, "outcomes")?;
                file.extend(outcomes.map(|outcomes| ("outcomes".to_owned(), outcomes)));
                let card = Scorecard::from_json(plain(given, "scorecard")?)
                    .map_err(|cause| Refusal::new(Code::FailSeal, format!("the card: {cause}")))?;
                let (receipt, signatures) = recompute(&file.into(), &card)?;
                json!({"verdict": receipt.verdict, "signer": receipt.signer(), "receipt_hash": receipt.record_hash(), "counter_signatures": signatures})
            }
            _ => json!(verifier.anomalies(plain::<Option<String>>(given, "cursor")?.as_deref())?),
        })
    }
}

fn tools() -> Vec<Tool> {
    let token = || {
        field(
            "verifier_token?",
            credential(),
            "Needed unless the server has it in its environment.",
        )
    };
    let sample = || ("sample_manifest_id", text("From spotcheck_request."));
    let card = || field("scorecard", record(), "The sealed card, unchanged.");
    let verdict = || ("verdict", one_of(&["VERIFIED_SAMPLE", "UNVERIFIABLE", "DIVERGENT"]));
    vec![
        Tool {
            name: "spotcheck_request",
            description: "Verify a card's seal, look the named server over, and draw and journal a random sample. A sample of the card that was never run is returned in place of a new one.",
            effect: Effect::Adds,
            input: object([
                ("scorecard_hash", digest("The record_hash of the card's seal.")),
                card(),
                ("server_name", text("One of the servers in the verifier's configuration.")),
                (
                    "verifier_nonce?",
                    digest("Only to get back a sample that was drawn before, with its receipt."),
                ),
                field("sample_size?", count(), "More checks than the usual 30."),
                token(),
            ]),
            data: open_object([
                ("sample_manifest_id", string()),
                ("verifier_nonce", string()),
                ("manifest", record()),
                ("is_new", boolean()),
                ("receipt?", record()),
            ]),
        },
        Tool {
            name: "spotcheck_run",
            description: "Run a sample's checks again, once, and return the signed receipt. It can take minutes.",
            // A repeat is refused, but it enters the anomaly queue.
            effect: Effect::Adds,
            input: object([sample(), token()]),
            data: open_object([verdict(), ("receipt", record())]),
        },
        Tool {
            name: "spotcheck_receipt_get",
            description: "The receipt of a sample that has been run.",
            effect: Effect::Reads,
            input: object([sample(), token()]),
            data: open_object([verdict(), ("receipt", record())]),
        },
        Tool {
            name: "spotcheck_recompute",
            description: "Check any verifier's receipt against its card, without running anything. Read data.signer: a receipt is only its signer's word.",
            effect: Effect::Reads,
            input: object([
                field("receipt", record(), "The receipt, unchanged."),
                card(),
                field(
                    "outcomes?",
                    list(record()),
                    "To be checked in place of those in the receipt.",
                ),
                token(),
            ]),
            data: open_object([
                verdict(),
                ("signer", string()),
                ("receipt_hash", string()),
                ("counter_signatures", one_of(&["partial", "complete"])),
            ]),
        },
        Tool {
            name: "anomaly_queue_read",
            description: "The receipts of refused attempts: broken seals, samples before a seal, supplied nonces and re-draws.",
            effect: Effect::Reads,
            input: object([("cursor?", text("The next_cursor of the page before.")), token()]),
            data: open_object([("anomalies", list(record())), ("next_cursor?", string())]),
        },
    ]
}
