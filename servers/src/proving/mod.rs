//! Proving's MCP server: its tools' arguments in, the bridge's answers out.

mod tools;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use hallmark_proving::{Address, Answer, Bridge, Call, Code, Refusal, Request, permanent_by_name};
use serde_json::{Value, json};
use strum::VariantNames;

use crate::guard::{Called, Flaw, Outcome, Rejection, Tool, ToolServer, Unscreened};

/// Arguments whose value says what is to be changed.
const SELECTORS: [&str; 5] = ["artifact_class", "kind", "media", "state", "target_id"];

pub struct Server(pub Bridge);

impl ToolServer for Server {
    const INSTRUCTIONS: &'static str = "Proving gives governed access to embedded boards, as far as a signed mandate goes. \
        The usual order is bench_discover, session_open, target_attest, target_connect, artifact_load, target_run, console_read with wait_for, and session_close. \
        gate_run then judges the sealed pack. Every call is receipted, and a refusal's detail says what would be accepted.";

    const CODES: &'static [&'static str] = Code::VARIANTS;

    const UNBUDGETED: &'static [&'static str] = &[
        "bench_discover",
        "pin_verify",
        "pin_show",
        "pin_status",
        "gate_run",
        "pack_verify",
        "gate_assertions_check",
    ];

    fn name(&self) -> &'static str {
        "hallmark-proving"
    }

    fn tools(&self) -> Vec<Tool> {
        tools::all()
    }

    fn has_open_sessions(&self) -> bool {
        self.0.has_open_sessions()
    }

    fn client_gone(&self) -> Arc<AtomicBool> {
        self.0.client_gone()
    }

    fn call(&mut self, tool: &'static str, given: Unscreened) -> Called {
        // It is only looked up, so that a call that is rejected is in its session's pack too.
        let session_id = given.members.get("session_id").and_then(Value::as_str);
        let session_id =
            session_id.filter(|_| takes(given.schema, "session_id")).map(str::to_owned);
        let queued = self.0.accept(Call { tool, session_id, request: read(tool, given) });
        Called::Later(Box::new(|| {
            let Answer { result, receipt_id } = queued.serve();
            Outcome::new(result, receipt_id)
        }))
    }
}

fn takes(schema: &Value, name: &str) -> bool {
    schema.get("properties").is_some_and(|known| known.get(name).is_some())
}

fn read(tool: &str, mut given: Unscreened) -> Result<Request, Refusal> {
    let permanent = given.members.iter().find_map(|(name, value)| {
        let selected = value.as_str().filter(|_| SELECTORS.contains(&name.as_str()));
        permanent_by_name(if takes(given.schema, name) { selected? } else { name })
    });
    if let Some(address) = given.members.get_mut("address") {
        *address = address.as_u64().map_or_else(|| address.take(), |number| json!(Address(number)));
    }
    let names_its_mandate = given.members.get("mandate").is_some_and(Value::is_string);
    let arguments = match (given.screen(), permanent) {
        (Err(rejection), _) if matches!(rejection.flaw, Flaw::Limit | Flaw::KeyMaterial) => {
            Err(refusal_of(rejection))
        }
        (_, Some(refusal)) => Err(refusal),
        (screened, None) => screened.map_err(refusal_of),
    }?;
    if let Some(flaw) = arguments.flaws().find(|it| !names_its_mandate || it.path != "$.mandate") {
        return Err(refusal_of(flaw.clone()));
    }
    Request::parse(tool, arguments.into_members())
}

fn refusal_of(Rejection { flaw, path, problem }: Rejection) -> Refusal {
    let code = match (flaw, path.as_str()) {
        (Flaw::Required, "$.mandate" | "$.mandate_ref") => Code::NoMandate,
        (Flaw::Required, "$.pin_ref") => Code::NoPin,
        (Flaw::Required, _) => Code::InputRequired,
        (Flaw::Invalid, _) => Code::InputInvalid,
        (Flaw::Limit, _) => Code::LimitExceeded,
        (Flaw::KeyMaterial, _) => Code::KeyMaterialRefused,
    };
    Refusal::at(code, &path, &problem)
}
