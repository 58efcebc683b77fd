//! `hallmark verify`: tells a card from an export, and checks an export.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use hallmark_battery::report::printable;
use hallmark_benchkit::CARD_SIZE_LIMIT;
use hallmark_evidence::journal::{Checkpoint, Export, Product};
use hallmark_evidence::{Error, PublicKey, Verified};
use hallmark_span::Ledger;

use crate::exit::{Exit, Failure, print};
use crate::{card, keys};

/// Enough to hold an export's first record, whichever that is.
const SNIFFED: u64 = 1 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// A scorecard, or what `hallmark span export` wrote
    file: PathBuf,
    /// The key that must have signed it: 64 hex digits, or a PEM file
    #[arg(long, value_name = "PUBKEY")]
    signer: Option<String>,
    /// An earlier export or checkpoint, all of whose records this export must still hold
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Failure {
    Failure::usage(format!("{}: {cause}", path.display()))
}

pub fn run(Args { file: path, signer, checkpoint }: &Args) -> Result<Exit, Failure> {
    let trusted = signer.as_deref().map(keys::public_key).transpose()?;
    // It may be a pipe, so it is read only once.
    let (file, mut bytes) =
        (File::open(path).map_err(|cause| unreadable(path, cause))?, Vec::new());
    (&file).take(SNIFFED).read_to_end(&mut bytes).map_err(|cause| unreadable(path, cause))?;
    if Export::is_one(bytes.as_slice()) {
        let earlier = checkpoint.as_deref().map(earlier_checkpoint).transpose()?;
        return export(bytes.chain(file), trusted, earlier.as_ref());
    }
    if checkpoint.is_some() {
        return Err(unreadable(
            path,
            "--checkpoint is for an export, and this does not start like one",
        ));
    }
    (&file)
        .take(CARD_SIZE_LIMIT + 1 - SNIFFED)
        .read_to_end(&mut bytes)
        .map_err(|cause| unreadable(path, cause))?;
    if bytes.len() as u64 > CARD_SIZE_LIMIT {
        return Err(Error::TooLarge { path: path.clone(), limit: CARD_SIZE_LIMIT }.into());
    }
    card::verify(&bytes, trusted)
}

fn earlier_checkpoint(path: &Path) -> Result<Verified<Checkpoint>, Failure> {
    let file = File::open(path).map_err(|cause| unreadable(path, cause))?;
    Ok(Export::open(file).map_err(|cause| unreadable(path, cause))?.checkpoint().clone())
}

fn is_newer(error: &Error) -> bool {
    match error {
        Error::BadRecord { cause, .. } | Error::BadCheckpoint(cause) => is_newer(cause),
        other => matches!(other, Error::NewerVersion { .. }),
    }
}

fn export(
    input: impl Read,
    trusted: Option<PublicKey>,
    earlier: Option<&Verified<Checkpoint>>,
) -> Result<Exit, Failure> {
    let verified = Export::open(input).and_then(|export| {
        let checkpoint = export.checkpoint().clone();
        match checkpoint.product.as_str() {
            Ledger::NAME => export.verify::<Ledger>(earlier).map(|()| Ok(checkpoint)),
            other => {
                Ok(Err(format!("it is an export of {other:?}, which this version does not know")))
            }
        }
    });
    let (exit, lines) = match verified {
        Ok(Ok(checkpoint)) => intact(&checkpoint, trusted, earlier),
        Ok(Err(unknown)) => (Exit::Incomplete, vec![format!("UNVERIFIABLE: {unknown}")]),
        Err(error) if is_newer(&error) => {
            (Exit::Incomplete, vec![format!("UNVERIFIABLE: {error}")])
        }
        Err(error) => (Exit::Failed, vec![format!("EXPORT_INVALID: {error}")]),
    };
    print(&lines.iter().map(|line| printable(line) + "\n").collect::<String>()).map(|_| exit)
}

fn intact(
    checkpoint: &Verified<Checkpoint>,
    trusted: Option<PublicKey>,
    earlier: Option<&Verified<Checkpoint>>,
) -> (Exit, Vec<String>) {
    let signer = checkpoint.signer();
    let state = match trusted {
        Some(key) if key != signer => {
            return (
                Exit::Failed,
                vec![format!(
                    "WRONG_SIGNER: the export is intact, but was signed by {signer}, not by {key}"
                )],
            );
        }
        Some(key) => {
            format!("VERIFIED: every record is intact, and was signed by the trusted key {key}")
        }
        None => format!(
            "EXPORT_INTACT: signed by {signer}; that signer is not pinned, so anyone could have made this export"
        ),
    };
    let Checkpoint { product, clock, seq, receipts_seq, head_hash, .. } = &**checkpoint;
    let rollback = match earlier {
        Some(earlier) => format!("it still holds all that the earlier checkpoint covers, to ledger record {}", earlier.seq),
        None => "only an earlier export, given with --checkpoint, can show that the ledger was not rolled back".to_owned(),
    };
    let contents = format!(
        "{product} journal on a {clock} clock; ledger records: {seq}, receipts: {receipts_seq}"
    );
    (Exit::Success, vec![state, contents, format!("head_hash {head_hash}"), rollback])
}
