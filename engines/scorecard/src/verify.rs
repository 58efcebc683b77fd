//! Checks a card's seal, and that the card agrees with itself.
//!
//! The signer can seal anything, so a good signature is not enough: every derived member is
//! derived again.

use std::collections::BTreeSet;

use hallmark_evidence::{Chain, Digest, Error, Verified, fault, verify_signed};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::check::Entry;
use crate::declared::is_reserved;
use crate::seal::FORMAT_VERSION;
use crate::{CardError, CheckVerdict, Hook, LABEL, Open, Qualifier, Scorecard, Seal, Verdict};

impl Scorecard {
    /// The card's seal, if the card is intact and consistent. The caller decides whether to trust
    /// its signer.
    pub fn verify(&self) -> Result<Verified<Seal>, CardError> {
        // A card of ours that lost its seal was edited; only one that never had any is unsealed.
        if ["seal", "open", "format_version"].iter().all(|name| self.document.get(name).is_none()) {
            return Err(CardError::Unsealed);
        }
        let seal = verify_signed::<Seal>(self.member("seal")?).map_err(at("seal"))?;
        let mut chain = Chain::default();
        let open: Open = chain.verify_next(self.member("open")?).map_err(at("open"))?;
        let records = self.member("checks")?.as_array().into_iter().flatten();
        let mut ids = BTreeSet::new();
        for (record, check) in records.zip(&self.face().checks) {
            let place = format!("check {}", check.id);
            verify_entry(&place, record, &chain.verify_next(record).map_err(at(&place))?)?;
            if !ids.insert(&check.id) {
                return Err(CardError::DuplicateCheck(check.id.clone()));
            }
        }
        if ids.is_empty() {
            return Err(CardError::NoChecks);
        }
        let due = Seal::over(&self.document, &self.face().checks, chain.head())?;
        fault!(DoesNotHashTheFace => let due = Seal { face_hash: seal.face_hash, ..due });
        let agree = agreement("seal");
        agree("check_count", "the checks", seal.check_count == due.check_count)?;
        agree("head_hash", "the last check", seal.head_hash == due.head_hash)?;
        agree("face_hash", "the rest of the card", seal.face_hash == due.face_hash)?;
        agree("format_version", "the format", seal.format_version == due.format_version)?;
        agree("hook_bearing_count", "the checks", *seal == due)?;
        self.verify_face(&open)?;
        Ok(seal)
    }

    fn verify_face(&self, open: &Open) -> Result<(), CardError> {
        let (face, agree) = (self.face(), agreement("card"));
        let verdict = Qualifier::deserialize(self.member("qualifier")?)
            .map(|qualifier| Verdict::of(&face.checks, qualifier).to_string());
        let planned = open.planned_checks.iter().eq(face.checks.iter().map(|check| &check.id));
        agree("format_version", "the seal", self.member("format_version")? == FORMAT_VERSION)?;
        agree("label", "the format", self.member("label")? == LABEL)?;
        agree(
            "verdict",
            "the checks and the qualifier",
            verdict.is_ok_and(|due| due == face.verdict),
        )?;
        let place = if face.qualifier == "remote" { "remote" } else { "local" };
        agree("environment", "the qualifier", face.environment == place)?;
        agree("checks", "the planned checks", planned)?;
        // Or else a card of a vendor's own checks could pass for one of a battery's.
        let is_as_declared =
            !open.is_declared() || face.checks.iter().all(|check| check.declared.is_some());
        agree("checks", "its being declared", is_as_declared)?;
        let has_a_cause = open.options.cut_short.is_empty() || open.options.budget_ms.is_some();
        agree("cut_short", "the budget", has_a_cause)?;
        let untried =
            face.coverage.is_some_and(|tools| tools.tools_exercised == 0 && tools.tools_total > 0);
        let partial =
            untried || !open.options.only.is_empty() || open.options.stopped().next().is_some();
        agree(
            "verdict",
            "how little was run",
            !(partial && face.verdict.starts_with("CERTIFIED")),
        )?;
        if let Some(tools) = &face.tools
            && !tools.iter().any(|tool| tool.contains(crate::REDACTED))
        {
            agree("tools", "tools_hash", Digest::of(tools)? == open.tools_hash)?;
        }
        agree("tool", "the open record", face.tool == open.server.name)?;
        agree("version", "the open record", face.version == open.server.version)?;
        agree("bench_date", "the open record", face.bench_date == open.started_at.date())?;
        let adds_up = face.coverage.is_none_or(|tools| tools.tools_exercised <= tools.tools_total);
        agree("coverage", "itself", adds_up)
    }

    fn member(&self, name: &'static str) -> Result<&Value, CardError> {
        self.document.get(name).ok_or(CardError::Missing(name))
    }
}

fn verify_entry(place: &str, record: &Value, entry: &Entry) -> Result<(), CardError> {
    let (check, agree) = (&entry.check, agreement(place));
    let evidence = json!({"evidence": record.get("evidence"), "findings": record.get("findings")});
    let evidence_hash = Digest::of(&evidence)?;
    let own_hook = match (&check.hook, &check.declared) {
        (None, _) => true,
        (Some(Hook::Battery { check_id, .. }), None) => *check_id == check.id,
        (Some(Hook::Call { tool, arguments, .. }), Some(declared)) => {
            declared.is_of(tool, arguments)
        }
        _ => false,
    };
    if let Some(declared) = &check.declared {
        agree("id", "its being declared", !is_reserved(&check.id))?;
        agree("verdict", "its expected and observed hashes", check.verdict == declared.verdict())?;
    }
    // No hash covers a member of this name, so it would be a place to put unsealed text.
    agree("signature", "the format", record.get("signature").is_none())?;
    let has_errors = !check.error_rules().is_empty();
    agree("verdict", "its findings", (check.verdict == CheckVerdict::Fail) == has_errors)?;
    agree("evidence_hash", "its evidence and findings", entry.evidence_hash == evidence_hash)?;
    let is_as_observed = entry.observed_output_hash == check.observed_output_hash()?;
    agree("observed_output_hash", "its verdict and findings", is_as_observed)?;
    agree("hook", "the check", own_hook)
}

/// Takes a member at `place`, what that is derived from, and whether the two agree.
fn agreement(place: &str) -> impl Fn(&'static str, &'static str, bool) -> Result<(), CardError> {
    move |member, basis, holds| {
        if holds {
            Ok(())
        } else {
            Err(CardError::Disagrees { place: place.into(), member, basis })
        }
    }
}

fn at(place: &str) -> impl Fn(Error) -> CardError {
    move |cause| CardError::Record { place: place.to_owned(), cause }
}
