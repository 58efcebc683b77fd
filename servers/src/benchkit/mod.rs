//! Benchkit's two MCP servers. Each has its own journal, and neither has the other's tools.

mod vendor;
mod verifier;

use hallmark_benchkit::{Code, Refusal};
use hallmark_evidence::Digest;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::guard::schema::{described, string, with};
use crate::guard::{Arguments, Called, Flaw, Outcome, Rejection};
pub use vendor::VendorServer;
pub use verifier::{Benches, VerifierServer};

const NAME: &str = "hallmark-benchkit";

fn text(description: &str) -> Value {
    described(with(string(), "maxLength", 256), description)
}

fn digest(description: &str) -> Value {
    described(with(string(), "pattern", "^[0-9a-f]{64}$"), description)
}

fn refusal_of(Rejection { flaw, path, problem }: Rejection) -> Refusal {
    Refusal::at(flaw.code().parse().unwrap_or(Code::InputInvalid), &path, &problem)
}

/// The member, with `code` in place of `INPUT_INVALID`.
fn coded<T: DeserializeOwned>(given: &Arguments, name: &str, code: Code) -> Result<T, Refusal> {
    given.get(name).map_err(|rejection| {
        let is_malformed = rejection.flaw == Flaw::Invalid || rejection.path != format!("$.{name}");
        if is_malformed {
            Refusal::at(code, &rejection.path, &rejection.problem)
        } else {
            refusal_of(rejection)
        }
    })
}

fn plain<T: DeserializeOwned>(given: &Arguments, name: &str) -> Result<T, Refusal> {
    given.get(name).map_err(refusal_of)
}

fn hash(given: &Arguments, name: &str) -> Result<Digest, Refusal> {
    coded(given, name, Code::MalformedHash)
}

/// The engine has given its own refusals a receipt; `receipted` gives one to the rest.
fn called(result: Result<Value, Refusal>, receipted: impl FnOnce(Refusal) -> Refusal) -> Called {
    let result = result.map_err(|it| if it.receipt_id.is_some() { it } else { receipted(it) });
    let receipt_id = result.as_ref().err().and_then(|refusal| refusal.receipt_id.clone());
    Called::Now(Outcome::new(result, receipt_id))
}
