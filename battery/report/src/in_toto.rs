//! A card as an in-toto statement of a test result, in a DSSE envelope.

use base64::prelude::{BASE64_STANDARD, Engine};
use hallmark_core::Error;
use hallmark_core::text::printable;
use hallmark_evidence::{Digest, PrivateKey};
use hallmark_scorecard::{CheckVerdict, LABEL};
use serde_json::{Value, json};

use crate::formats::Report;

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";

impl Report<'_> {
    /// It is about the `artifacts` that were tested, each by its name and SHA-256, or without any
    /// about the server's tool list. Only the card's signer can make it, and a baseline has no part in it.
    pub fn in_toto(
        &self,
        key: &PrivateKey,
        artifacts: &[(String, Digest)],
    ) -> Result<String, Error> {
        let refused =
            |why: String| Error::Configuration(format!("no statement can be signed: {why}"));
        let (face, seal) =
            (self.face, self.seal.as_ref().map_err(|cause| refused(cause.to_string()))?);
        if seal.signer() != key.public() {
            return Err(refused(format!(
                "the card was sealed by {}, and this key is {}",
                seal.signer(),
                key.public()
            )));
        }
        let descriptor = |(name, digest): &(String, Digest)| json!({"name": printable(name), "digest": {"sha256": digest}});
        let tools =
            face.open.iter().filter(|_| artifacts.is_empty()).map(|open| {
                (format!("tools/list of {} {}", face.tool, face.version), open.tools_hash)
            });
        let subjects: Vec<Value> =
            artifacts.iter().cloned().chain(tools).map(|subject| descriptor(&subject)).collect();
        let ids = |verdict, has_findings: Option<bool>| -> Vec<String> {
            let checks = face.checks.iter().filter(|check| {
                check.verdict == verdict && has_findings != Some(check.findings.is_empty())
            });
            checks.map(|check| printable(&check.id)).collect()
        };
        let relaxed: Vec<String> = face
            .open
            .iter()
            .flat_map(|open| open.options.relaxed())
            .map(|set| printable(&set.rule))
            .collect();
        // The format has no word for a run that is incomplete, and a policy may admit WARNED.
        let result = match (face.verdict.starts_with("CERTIFIED"), self.findings().is_empty()) {
            (false, _) => "FAILED",
            (true, false) => "WARNED",
            (true, true) => "PASSED",
        };
        let payload = json!({
            "_type": "https://in-toto.io/Statement/v1",
            "subject": subjects,
            "predicateType": "https://in-toto.io/attestation/test-result/v0.1",
            "predicate": {
                "result": result,
                "configuration": [{
                    "name": "Hallmark scorecard",
                    "digest": {"sha256": seal.record_hash()},
                    "annotations": {
                        "verdict": face.verdict,
                        "label": LABEL,
                        "coverage": face.coverage,
                        "relaxedRules": relaxed,
                        "untestableTests": ids(CheckVerdict::Untestable, None),
                        "notApplicableTests": ids(CheckVerdict::Na, None),
                    },
                }],
                "passedTests": ids(CheckVerdict::Pass, Some(false)),
                "warnedTests": ids(CheckVerdict::Pass, Some(true)),
                "failedTests": ids(CheckVerdict::Fail, None),
            },
        })
        .to_string();
        let signature = BASE64_STANDARD.encode(key.sign_envelope(PAYLOAD_TYPE, &payload));
        let signatures = json!([{"keyid": key.public(), "sig": signature}]);
        Ok(format!(
            "{}\n",
            json!({"payloadType": PAYLOAD_TYPE, "payload": BASE64_STANDARD.encode(payload), "signatures": signatures})
        ))
    }
}
