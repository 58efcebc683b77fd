//! Proving's MCP server: its tools' arguments in, the bridge's answers out.

mod tools;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hallmark_proving::{Address, Answer, Bridge, Call, Code, Refusal, Request, permanent_by_name};
use serde_json::{Value, json};
use strum::VariantNames;

use crate::guard::{self, Called, Flaw, Outcome, Product, Rejection, Tool, Unscreened};

/// Arguments whose value says what is to be changed.
const SELECTORS: [&str; 5] = ["artifact_class", "kind", "media", "state", "target_id"];

/// Serves `bridge` on stdio until the client closes stdin.
pub fn serve(bridge: Bridge) -> io::Result<()> {
    serve_on(bridge, io::stdin(), io::stdout())
}

pub(crate) fn serve_on(
    bridge: Bridge,
    input: impl io::Read + Send + 'static,
    output: impl io::Write + Send + 'static,
) -> io::Result<()> {
    let input = Input(input, bridge.deserted());
    guard::serve(Server(bridge), input, output)
}

/// It sets a flag at its end.
struct Input<R>(R, Arc<AtomicBool>);

impl<R: io::Read> io::Read for Input<R> {
    fn read(&mut self, block: &mut [u8]) -> io::Result<usize> {
        self.0.read(block).inspect(|count| self.1.store(*count == 0, Ordering::SeqCst))
    }
}

pub(crate) struct Server(pub Bridge);

impl Product for Server {
    const INSTRUCTIONS: &'static str = "Proving gives governed access to emulated boards, as far as a signed mandate goes. \
        The usual order is bench_discover, session_open, target_attest, target_connect, artifact_load, target_run, console_read with wait_for, and session_close. \
        gate_run then judges the sealed pack. Every call is receipted, and a refusal's detail says what would be accepted.";

    fn name(&self) -> &'static str {
        "hallmark-proving"
    }

    fn tools(&self) -> Vec<Tool> {
        tools::all()
    }

    fn codes(&self) -> &'static [&'static str] {
        Code::VARIANTS
    }

    fn deserted(&self) -> Option<Arc<AtomicBool>> {
        Some(self.0.deserted())
    }

    fn call(&mut self, tool: &'static str, given: Unscreened) -> Called {
        // It is only looked up, so that a call that is rejected is in its session's pack too.
        let session_id = given.members.get("session_id").and_then(Value::as_str);
        let session_id =
            session_id.filter(|_| takes(given.schema, "session_id")).map(str::to_owned);
        let ticket = self.0.accept(Call { tool, session_id, request: read(tool, given) });
        Called::Later(Box::new(|| {
            let Answer { result, receipt_id, .. } = ticket.serve();
            Outcome { result: result.map_err(|refusal| json!(refusal)), receipt_id }
        }))
    }
}

fn takes(schema: &Value, name: &str) -> bool {
    schema.get("properties").is_some_and(|known| known.get(name).is_some())
}

fn read(tool: &str, mut given: Unscreened) -> Result<Request, Refusal> {
    let permanent =
        given.members.iter().find_map(|(name, value)| match takes(given.schema, name) {
            true => {
                permanent_by_name(value.as_str().filter(|_| SELECTORS.contains(&name.as_str()))?)
            }
            false => permanent_by_name(name),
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
    let flaw =
        arguments.flaws().find(|flaw| !names_its_mandate || flaw.path != "$.mandate").cloned();
    flaw.map_or_else(
        || Request::parse(tool, arguments.into_members()),
        |flaw| Err(refusal_of(flaw)),
    )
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
