//! Verifies an export offline, in constant memory.

use std::io::{BufRead, BufReader, Read};

use serde::de::IgnoredAny;

use super::link::{bad_record, verify_chain};
use super::{ChainKind, Checkpoint, JournalSchema};
use crate::document::parse_utf8;
use crate::{Digest, Error, Record, Verified};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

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
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
        Self(BufReader::new(text))
    }

    /// The text up to where the next record's brackets close. It is parsed later, on another core.
    fn next(&mut self) -> Option<Result<Vec<u8>, Error>> {
        let (mut limited, mut text) = (self.0.by_ref().take(RECORD_LIMIT), Vec::new());
        let mut nesting = Nesting::default();
        loop {
            let block = match limited.fill_buf() {
                Ok([]) => break,
                Ok(block) => block,
                Err(cause) => return Some(Err(Error::json(cause))),
            };
            let end = block.iter().position(|byte| nesting.closes_with(*byte));
            let taken = end.and_then(|end| block.get(..=end)).unwrap_or(block);
            text.extend_from_slice(if text.is_empty() { taken.trim_ascii_start() } else { taken });
            let length = taken.len();
            limited.consume(length);
            if end.is_some() {
                return Some(Ok(text));
            }
        }
        // A record that has lost a bracket runs on to the limit too.
        if limited.limit() == 0
            && serde_json::from_slice::<IgnoredAny>(&text).err().is_none_or(|cause| cause.is_eof())
        {
            return Some(Err(Error::RecordTooLarge(RECORD_LIMIT)));
        }
        (!text.is_empty()).then_some(Ok(text))
    }
}

#[derive(Default)]
struct Nesting {
    depth: i64,
    is_quoted: bool,
    is_escaped: bool,
}

impl Nesting {
    fn closes_with(&mut self, byte: u8) -> bool {
        let is_outside = !self.is_quoted;
        // The two kinds of bracket differ in one bit.
        let (opens, closes) =
            (is_outside & (byte | 0x20 == b'{'), is_outside & (byte | 0x20 == b'}'));
        self.depth += i64::from(opens) - i64::from(closes);
        self.is_quoted ^= (byte == b'"') & !self.is_escaped;
        self.is_escaped = (byte == b'\\') & !self.is_escaped;
        closes & (self.depth <= 0)
    }
}

impl<R: Read> Export<R> {
    /// The `type` of the record that `input` starts with. A scorecard has none.
    pub fn first_type(input: R) -> Option<String> {
        let first = parse_utf8(&Records::new(input).next()?.ok()?).ok()?;
        first.get("type")?.as_str().filter(|_| first.get("checks").is_none()).map(str::to_owned)
    }

    /// Reads the checkpoint that an export starts with. A file of that line alone will do.
    pub fn open(input: R) -> Result<Self, Error> {
        let mut records = Records::new(input);
        let first = records.next().unwrap_or_else(|| Err(Error::Json("it is empty".into())));
        let first = first.and_then(|text| parse_utf8(&text));
        let first = first.map_err(|cause| Error::BadCheckpoint(Box::new(cause)))?;
        Ok(Self { checkpoint: Checkpoint::verify(&first, None)?, records })
    }

    /// What the export says of itself, and who signed that.
    pub fn checkpoint(&self) -> &Verified<Checkpoint> {
        &self.checkpoint
    }

    /// Checks every record, that the chains end at the checkpoint, and that they extend `earlier`.
    pub fn verify<P: JournalSchema>(
        mut self,
        earlier: Option<&Verified<Checkpoint>>,
    ) -> Result<(), Error> {
        let expected = self.checkpoint.signer();
        if let Some(found) = earlier.map(Verified::signer).filter(|found| *found != expected) {
            return Err(Error::BadCheckpoint(Box::new(Error::ForeignSigner { expected, found })));
        }
        let earlier = earlier.map(|earlier| &**earlier);
        self.follow::<P::Entry>(ChainKind::Ledger, earlier)?;
        self.follow::<P::Receipt>(ChainKind::Receipts, earlier)?;
        let next = self.checkpoint.receipts_seq + 1;
        match self.records.next() {
            Some(_) => Err(bad_record(ChainKind::Receipts, next, Error::PastCheckpoint)),
            None => Ok(()),
        }
    }

    fn follow<T: Record + Send>(
        &mut self,
        chain: ChainKind,
        earlier: Option<&Checkpoint>,
    ) -> Result<(), Error> {
        let (own, signer): (&Checkpoint, _) = (&self.checkpoint, self.checkpoint.signer());
        let records = (1..=own.end_of(chain).0).map_while(|seq| {
            let text = self.records.next()?.map_err(|cause| bad_record(chain, seq, cause));
            Some(text.map(|text| (seq, text)))
        });
        let checkpoints: Vec<&Checkpoint> = [own].into_iter().chain(earlier).collect();
        verify_chain(
            chain,
            signer,
            (0, Digest::ZERO),
            &checkpoints,
            records,
            parse_utf8,
            |_, _, _: T| Ok(()),
        )
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;
    use proptest::test_runner::TestRunner;
    use serde_json::Value;

    use super::*;

    #[test]
    fn records_are_cut_where_a_parser_would_cut_them() {
        let text = || r#"[a"\\{}\[\]\n]{0,5}"#;
        let values = text().prop_map(Value::from).prop_recursive(3, 12, 3, move |inner| {
            prop_oneof![
                vec(inner.clone(), 0..3).prop_map(Value::from),
                btree_map(text(), inner, 0..3).prop_map(Value::from_iter)
            ]
        });
        let records = (
            btree_map(text(), values, 0..3).prop_map(Value::from_iter),
            any::<bool>(),
            "[ \r\n]{0,2}",
        );
        let agrees = |records: Vec<(Value, bool, String)>| {
            let spelt = |(record, is_spread, gap): &(Value, bool, String)| {
                if *is_spread { format!("{record:#}{gap}") } else { format!("{gap}{record}") }
            };
            let file: String = records.iter().map(spelt).collect();
            let mut cut = Records::new(file.as_bytes());
            let found =
                std::iter::from_fn(|| cut.next()).map(|text| parse_utf8(&text.unwrap()).unwrap());
            prop_assert!(found.eq(records.into_iter().map(|(record, ..)| record)));
            Ok(())
        };
        TestRunner::deterministic().run(&vec(records, 0..5), agrees).unwrap();
    }
}
