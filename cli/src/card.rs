//! Reads a scorecard, and `hallmark verify` on one.

use std::path::Path;

use hallmark_benchkit::{CARD_SIZE_LIMIT, CardError, Scorecard};
use hallmark_evidence::{PublicKey, parse_document, read_file};
use hallmark_report::seal_state;
use serde_json::Value;

use crate::exit::{Exit, Failure, say};

fn exit_for(error: &CardError) -> Exit {
    match error {
        CardError::Unsealed | CardError::NewerFormat(_) => Exit::Incomplete,
        _ => Exit::Failed,
    }
}

pub fn verify(bytes: &[u8], trusted: Option<PublicKey>) -> Result<Exit, Failure> {
    let card = Scorecard::parse(bytes);
    let seal = card.as_ref().map_err(Clone::clone).and_then(Scorecard::verify);
    let mut lines = vec![seal_state(&seal, trusted.as_ref())];
    let exit = match (&card, &seal) {
        (Ok(card), Ok(seal)) if trusted.is_none_or(|key| key == seal.signer()) => {
            let (face, subject) = (card.face(), hallmark_report::subject(card.face()));
            let (verdict, date) = (&face.verdict, &face.bench_date);
            lines.push(format!(
                "the card says {verdict} for {subject}, as its signer tested it on {date}"
            ));
            if face.open.as_ref().is_some_and(|open| open.is_declared()) {
                lines.push(
                    "its checks are the vendor's own choice; none of Hallmark's batteries ran"
                        .into(),
                );
            }
            lines.push(format!("scorecard_hash {}", seal.record_hash()));
            if trusted.is_none() {
                lines.push("pass --signer with the key that the vendor published to pin it".into());
            }
            Exit::Success
        }
        (_, Err(error)) => exit_for(error),
        _ => Exit::Failed,
    };
    say(lines).map(|_| exit)
}

pub fn read(path: &Path) -> Result<Scorecard, Failure> {
    Scorecard::parse(&read_file(path, CARD_SIZE_LIMIT)?)
        .map_err(|error| Failure { exit: exit_for(&error), ..Failure::in_file(path, error) })
}

/// Any JSON file of at most `limit` bytes.
pub fn read_json(path: &Path, limit: u64) -> Result<Value, Failure> {
    parse_document(&read_file(path, limit)?).map_err(|cause| Failure::in_file(path, cause))
}
