//! Reads a scorecard, and `hallmark verify` on one.

use std::path::Path;

use hallmark_battery::report::{self, printable, seal_state};
use hallmark_benchkit::{CARD_SIZE_LIMIT, CardError, LABEL, Scorecard};
use hallmark_evidence::{PublicKey, read_file};

use crate::exit::{Exit, Failure, print};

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
            let face = card.face();
            let subject = report::subject(face);
            lines.push(format!(
                "the card says {} for {subject} ({LABEL}, {})",
                face.verdict, face.bench_date
            ));
            let is_declared = face.open.as_ref().is_some_and(|open| open.is_declared());
            lines.extend(is_declared.then(|| {
                "its checks are the vendor's own choice; none of Hallmark's batteries ran"
                    .to_owned()
            }));
            lines.push(format!("scorecard_hash {}", seal.record_hash()));
            lines.extend(trusted.is_none().then(|| {
                "pass --signer with the key that the vendor published to pin it".to_owned()
            }));
            Exit::Success
        }
        (_, Err(error)) => exit_for(error),
        _ => Exit::Failed,
    };
    print(&lines.iter().map(|line| printable(line) + "\n").collect::<String>())?;
    Ok(exit)
}

pub fn read(path: &Path) -> Result<Scorecard, Failure> {
    Scorecard::parse(&read_file(path, CARD_SIZE_LIMIT)?).map_err(|error| Failure {
        exit: exit_for(&error),
        ..Failure::usage(format!("{}: {error}", path.display()))
    })
}
