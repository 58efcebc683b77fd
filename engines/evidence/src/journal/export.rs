//! Verifies an export offline, in constant memory.

use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use serde::Deserialize;
use serde_json::Value;

use super::link::{Batch, Follower, bad_record};
use super::{Book, Checkpoint, Product, json_length};
use crate::document::UniqueKeys;
use crate::{Error, Record, Verified};

/// Several times the largest record that an engine writes, to leave room for indentation.
const RECORD_LIMIT: u64 = 4 << 20;

/// An export whose checkpoint has been read. Spacing, line ends and encoding make no difference.
pub struct Export<R> {
    records: Records<R>,
    checkpoint: Verified<Checkpoint>,
}

struct Records<R>(BufReader<DecodeReaderBytes<R, Vec<u8>>>);

impl<R: Read> Records<R> {
    fn new(input: R) -> Self {
        Self(BufReader::new(
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input),
        ))
    }

    fn next(&mut self) -> Option<Result<Value, Error>> {
        let mut limited = self.0.by_ref().take(RECORD_LIMIT);
        loop {
            match limited.fill_buf() {
                Ok([blank, ..]) if blank.is_ascii_whitespace() => limited.consume(1),
                Ok([]) => {
                    return (limited.limit() == 0)
                        .then_some(Err(Error::RecordTooLarge(RECORD_LIMIT)));
                }
                Ok(_) => break,
                Err(cause) => return Some(Err(Error::Json(cause.to_string()))),
            }
        }
        let read =
            UniqueKeys::deserialize(&mut serde_json::Deserializer::from_reader(&mut limited));
        Some(read.map(|record| record.0).map_err(|cause| match limited.limit() {
            0 => Error::RecordTooLarge(RECORD_LIMIT),
            _ => Error::Json(cause.to_string()),
        }))
    }
}

impl<R: Read> Export<R> {
    /// The `type` of the record that `input` starts with. A scorecard has none.
    pub fn first_type(input: R) -> Option<String> {
        let first =
            Records::new(input).next()?.ok().filter(|first| first.get("checks").is_none())?;
        first.get("type")?.as_str().map(str::to_owned)
    }

    /// Reads the checkpoint that an export starts with. A file of that line alone will do.
    pub fn open(input: R) -> Result<Self, Error> {
        let mut records = Records::new(input);
        let first = records.next().unwrap_or_else(|| Err(Error::Json("it is empty".into())));
        let first = first.map_err(|cause| Error::BadCheckpoint(Box::new(cause)))?;
        Ok(Self { checkpoint: Checkpoint::verify(&first, None)?, records })
    }

    /// What the export says of itself, and who signed that.
    pub fn checkpoint(&self) -> &Verified<Checkpoint> {
        &self.checkpoint
    }

    /// Checks every record, that the chains end at the checkpoint, and that they extend `earlier`.
    pub fn verify<P: Product>(
        mut self,
        earlier: Option<&Verified<Checkpoint>>,
    ) -> Result<(), Error> {
        let expected = self.checkpoint.signer();
        if let Some(found) = earlier.map(Verified::signer).filter(|found| *found != expected) {
            return Err(Error::BadCheckpoint(Box::new(Error::ForeignSigner { expected, found })));
        }
        let earlier = earlier.map(|earlier| &**earlier);
        self.follow::<P::Entry>(Book::Ledger, earlier)?;
        self.follow::<P::Receipt>(Book::Receipts, earlier)?;
        match self.records.next() {
            Some(_) => Err(bad_record(
                Book::Receipts,
                self.checkpoint.receipts_seq + 1,
                Error::PastCheckpoint,
            )),
            None => Ok(()),
        }
    }

    fn follow<T: Record + Send>(
        &mut self,
        book: Book,
        earlier: Option<&Checkpoint>,
    ) -> Result<(), Error> {
        let own: &Checkpoint = &self.checkpoint;
        let mut chain =
            Follower::new(book, self.checkpoint.signer(), [own].into_iter().chain(earlier));
        let mut batch = Batch::default();
        let mut work_off = |batch: &mut _| chain.follow(batch, Result::clone, |_, _, _: T| Ok(()));
        for _ in 0..own.mark(book).0 {
            let Some(record) = self.records.next() else { break };
            let (is_unreadable, bytes) = (record.is_err(), record.as_ref().map_or(0, json_length));
            if batch.is_full_with(record, bytes) || is_unreadable {
                work_off(&mut batch)?;
            }
        }
        work_off(&mut batch)?;
        chain.finish()
    }
}
