//! Turns the results of a run into a sealed card.

use hallmark_evidence::{Chain, Chained, Digest, Error, PrivateKey, Record, sign};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::check::Entry;
use crate::{
    CARD_SIZE_LIMIT, CardError, Check, Coverage, Offers, Open, Qualifier, Scorecard, Verdict,
};

/// What every card says of its own history.
pub const HISTORY: &str = "one card for each run; a later run is a new card";
pub(crate) const FORMAT_VERSION: &str = "assay-scorecard/1.0";

/// Who ran the battery. Every rendering of a card shows it.
pub const LABEL: &str = "vendor-run / self-bench";

/// The last note of every card.
pub const FORMAT_NOTE: &str = "scorecard emitted in the Assay scorecard format";

/// The results of a run, before they are sealed.
#[derive(Clone, Debug)]
pub struct Draft {
    /// The version of the harness.
    pub bench_version: String,
    /// What stood behind the server.
    pub qualifier: Qualifier,
    /// The plan.
    pub open: Open,
    /// One entry for each planned check, in order.
    pub checks: Vec<Check>,
    /// How many tools were exercised.
    pub coverage: Option<Coverage>,
    /// What a reader should know beside the checks.
    pub notes: Vec<String>,
    /// The texts that `open.tools_hash` is the digest of, less any secrets.
    pub tools: Option<Vec<String>>,
    /// What else the server offers.
    pub offers: Option<Offers>,
}

/// The signed record that binds a card. Its `record_hash` is the `scorecard_hash`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seal {
    /// The last check's `record_hash`.
    pub(crate) head_hash: Digest,
    /// How many checks there are.
    pub check_count: usize,
    /// How many of them have a hook.
    pub hook_bearing_count: usize,
    /// How many have none.
    pub hookless_count: usize,
    /// The card's format.
    pub(crate) format_version: String,
    /// The digest of the card without `checks` and `seal`.
    pub(crate) face_hash: Digest,
}

impl Record for Seal {
    const KIND: &'static str = "benchkit.seal/1";
}

impl Seal {
    pub(crate) fn over(card: &Value, checks: &[Check], head_hash: Digest) -> Result<Self, Error> {
        let members = card.as_object().into_iter().flatten();
        let face: Value = members
            .filter(|(name, _)| !matches!(name.as_str(), "checks" | "seal"))
            .map(|(name, value)| (name, value.clone()))
            .collect();
        let hook_bearing_count = checks.iter().filter(|check| check.hook.is_some()).count();
        Ok(Self {
            head_hash,
            check_count: checks.len(),
            hook_bearing_count,
            hookless_count: checks.len() - hook_bearing_count,
            format_version: FORMAT_VERSION.into(),
            face_hash: Digest::of(&face)?,
        })
    }
}

/// A card's members, in the order of the format.
#[derive(Serialize)]
struct Layout<'a> {
    tool: &'a str,
    version: &'a str,
    bench_date: String,
    bench_version: &'a str,
    environment: &'a str,
    qualifier: Qualifier,
    verdict: String,
    checks: Vec<Chained<Entry>>,
    notes: Vec<&'a str>,
    history: &'a str,
    format_version: &'a str,
    label: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    coverage: Option<Coverage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<&'a [String]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    offers: Option<&'a Offers>,
    open: Chained<Open>,
    seal: Option<Value>,
}

impl Draft {
    /// The sealed card, as JSON text. A draft that contradicts itself is refused.
    pub fn seal(&self, key: &PrivateKey) -> Result<String, CardError> {
        let mut chain = Chain::default();
        let open = chain.append(self.open.clone())?;
        let checks = self.checks.iter().map(|check| chain.append(Entry::new(check.clone())?));
        let checks = checks.collect::<Result<_, _>>()?;
        let notes = self.notes.iter().map(String::as_str);
        let mut card = Layout {
            tool: &self.open.server.name,
            version: &self.open.server.version,
            bench_date: self.open.started_at.date(),
            bench_version: &self.bench_version,
            environment: if self.qualifier == Qualifier::Remote { "remote" } else { "local" },
            qualifier: self.qualifier,
            verdict: Verdict::of(&self.checks, self.qualifier).to_string(),
            checks,
            notes: notes.chain([FORMAT_NOTE]).collect(),
            history: HISTORY,
            format_version: FORMAT_VERSION,
            label: LABEL,
            coverage: self.coverage,
            tools: self.tools.as_deref(),
            offers: self.offers.as_ref(),
            open,
            seal: None,
        };
        let unsealed = serde_json::to_value(&card).map_err(Error::json)?;
        card.seal = Some(sign(&Seal::over(&unsealed, &self.checks, chain.head())?, key)?);
        let text = serde_json::to_string_pretty(&card).map_err(Error::json)? + "\n";
        if text.len() as u64 > CARD_SIZE_LIMIT {
            return Err(CardError::TooLarge(text.len()));
        }
        Scorecard::parse(text.as_bytes())?.verify()?;
        Ok(text)
    }
}
