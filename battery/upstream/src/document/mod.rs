//! The user's own word on what an API answers: an OpenAPI document, or a HAR recording.

mod har;
mod openapi;
mod schemas;

use std::path::Path;

use hallmark_evidence::{Digest, decode_text, read_file};
use serde_json::Value;

pub use schemas::example_of;

use crate::{Answer, Asked};
use har::Recording;
use openapi::OpenApi;

const MAX_BYTES: u64 = 64 << 20;

pub struct Document {
    pub digest: Digest,
    kind: Kind,
}

enum Kind {
    OpenApi(OpenApi),
    Recording(Recording),
}

impl Document {
    /// The error says what is wrong with the file.
    pub fn read(path: &Path) -> Result<Self, String> {
        let bytes = read_file(path, MAX_BYTES).map_err(|cause| cause.to_string())?;
        Self::parse(&decode_text(&bytes).map_err(|cause| cause.to_string())?)
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let root: Value = match text.trim_start().starts_with('{') {
            true => {
                serde_json::from_str(text).map_err(|cause| format!("it is not JSON: {cause}"))?
            }
            false => yaml(text).map_err(|cause| format!("it is neither JSON nor YAML: {cause}"))?,
        };
        // Of what it says, and not of how it was saved.
        let digest = Digest::of_bytes(root.to_string().as_bytes());
        let version = root.get("openapi").map(|version| version.to_string().replace('"', ""));
        let kind = match (version, root.pointer("/log/entries").and_then(Value::as_array)) {
            (Some(version), _) if version.starts_with('3') => Kind::OpenApi(OpenApi::new(root)?),
            (_, Some(entries)) => Kind::Recording(Recording::new(entries)?),
            _ if root.get("swagger").is_some() => {
                return Err("it is Swagger 2; convert it to OpenAPI 3".into());
            }
            _ => {
                return Err(
                    "it has neither `openapi: 3.x` nor the `log.entries` of a HAR file".into()
                );
            }
        };
        Ok(Self { digest, kind })
    }

    /// A recording has the user's own data.
    pub fn is_recording(&self) -> bool {
        matches!(self.kind, Kind::Recording(_))
    }

    /// `None` if it does not have the request.
    pub fn answer(&self, asked: &Asked) -> Option<Answer> {
        match &self.kind {
            Kind::OpenApi(api) => api.answer(asked),
            Kind::Recording(recording) => recording.answer(asked),
        }
    }

    /// How a request breaks an OpenAPI document, as the end of "it …". A value that is among those
    /// `given` to the tool is not the server's choice. `is_named` says that the user has named the host.
    pub fn breach(&self, asked: &Asked, given: &Value, is_named: bool) -> Option<String> {
        match &self.kind {
            Kind::OpenApi(api) => api.breach(asked, given, is_named),
            Kind::Recording(_) => None,
        }
    }
}

fn yaml(text: &str) -> Result<Value, serde_saphyr::Error> {
    // A large API has more nodes than the defaults allow, and `on` and `no` are texts in it.
    let budget = serde_saphyr::budget! { max_nodes: 8_000_000, max_events: 16_000_000 };
    let options =
        serde_saphyr::options! { budget: budget, strict_booleans: true, with_snippet: false };
    serde_saphyr::from_str_with_options(text, options)
}

#[cfg(test)]
mod tests;
