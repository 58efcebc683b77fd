//! A card as an in-toto statement of a test result, in a DSSE envelope.

use base64::prelude::{BASE64_STANDARD, Engine};
use hallmark_core::Error;
use hallmark_core::text::printable;
use hallmark_evidence::{Digest, PrivateKey};
use hallmark_scorecard::{CheckVerdict, LABEL};
use serde_json::{Value, json};

use crate::formats::Report;
use crate::heading;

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
        let face = self.face;
        let seal = self.seal.as_ref().map_err(|cause| refused(cause.to_string()))?;
        let (signer, own) = (seal.signer(), key.public());
        if signer != own {
            return Err(refused(format!("the card was sealed by {signer}, and this key is {own}")));
        }
        let mut subjects = artifacts.to_vec();
        if let Some(open) = face.open.as_ref().filter(|_| artifacts.is_empty()) {
            let name = format!("tools/list of {} {}", face.tool, face.version);
            subjects.push((name, open.tools_hash));
        }
        let subjects: Vec<Value> = subjects
            .iter()
            .map(|(name, digest)| json!({"name": printable(name), "digest": {"sha256": digest}}))
            .collect();
        let ids = |verdict, has_findings: Option<bool>| -> Vec<String> {
            let checks = face.checks.iter().filter(|check| {
                check.verdict == verdict && has_findings != Some(check.findings.is_empty())
            });
            checks.map(|check| printable(&check.id)).collect()
        };
        let relaxed: Vec<String> = heading::relaxed(face).map(|set| printable(&set.rule)).collect();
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
        let envelope = json!({
            "payloadType": PAYLOAD_TYPE,
            "payload": BASE64_STANDARD.encode(payload),
            "signatures": [{"keyid": own, "sig": signature}],
        });
        Ok(format!("{envelope}\n"))
    }
}
