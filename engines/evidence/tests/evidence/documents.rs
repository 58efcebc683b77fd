use std::fs;
use std::path::Path;

use hallmark_evidence::{Digest, Error, Time, canonical, parse_document, read_file};
use serde_json::json;

use crate::{Json, holds};

#[test]
fn canonical_form_is_idempotent_and_keeps_the_value() {
    holds(
        (|Json(value)| {
            let once = canonical(&value).unwrap();
            let read = parse_document(&once).unwrap();
            read == value && canonical(&read).unwrap() == once
        }) as fn(Json) -> bool,
    );
}

#[test]
fn keys_sort_by_utf16_code_unit() {
    let text = canonical(&json!({"\u{ff21}": 1, "\u{1f600}": 2, "b": [1.5, 1e21]})).unwrap();
    assert_eq!(
        String::from_utf8(text).unwrap(),
        "{\"b\":[1.5,1e+21],\"\u{1f600}\":2,\"\u{ff21}\":1}"
    );
}

#[test]
fn integers_that_would_be_rounded_are_refused() {
    assert!(canonical(&json!([9_007_199_254_740_991_u64, -9_007_199_254_740_991_i64])).is_ok());
    for integer in [9_007_199_254_740_992_i64, -9_007_199_254_740_992] {
        assert_eq!(
            canonical(&json!({"a": [integer]})),
            Err(Error::UnsafeInteger(integer.to_string()))
        );
    }
}

#[test]
#[ignore = "needs the RFC 8785 vectors in ../shared/vectors/jcs"]
fn canonical_form_matches_the_published_vectors() {
    let vectors = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/vectors/jcs");
    let mut compared = 0;
    for entry in fs::read_dir(vectors.join("input")).unwrap() {
        let entry = entry.unwrap();
        let value = parse_document(&fs::read(entry.path()).unwrap()).unwrap();
        let expected = fs::read(vectors.join("output").join(entry.file_name())).unwrap();
        assert_eq!(canonical(&value).unwrap(), expected, "{entry:?}");
        compared += 1;
    }
    assert!(compared >= 6);
}

#[test]
fn a_duplicate_key_is_refused_at_any_depth_and_spelling() {
    let error = parse_document(br#"{"x":[{"a":1,"\u0061":2}]}"#).unwrap_err().to_string();
    assert!(error.contains("duplicate key \"a\" at line 1"), "{error}");
}

#[test]
fn byte_order_marks_and_line_ends_do_not_matter() {
    let text = "\u{feff}{\r\n\t\"a\" : \"é😀\"\r\n}\r\n";
    let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [text.as_bytes(), &little, &big] {
        assert_eq!(parse_document(bytes), Ok(json!({"a": "é😀"})));
    }
    assert_eq!(parse_document(b"\"\xE9\""), Err(Error::NotText));
}

#[test]
fn deep_nesting_is_an_error_not_a_stack_overflow() {
    assert!(matches!(parse_document("[".repeat(100_000).as_bytes()), Err(Error::Json(_))));
}

#[test]
fn files_and_endless_devices_stop_at_the_limit() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "12345").unwrap();
    assert_eq!(read_file(file.path(), 5).unwrap(), b"12345");
    for path in [file.path(), Path::new("/dev/zero")] {
        assert!(matches!(read_file(path, 4), Err(Error::TooLarge { limit: 4, .. })));
    }
}

#[test]
fn digests_are_sha256_in_lower_case() {
    let abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(Digest::of_bytes(b"abc").to_string(), abc);
    assert_eq!(abc.to_uppercase().parse::<Digest>(), Err(Error::Hex { digits: 64 }));
    let long = vec![7; 200_000];
    assert_eq!(Digest::of_reader(&long[..]).unwrap(), Digest::of_bytes(&long));
}

#[test]
fn times_need_an_offset_and_are_written_in_utc() {
    let time: Time = "2026-01-01T01:30:00+02:00".parse().unwrap();
    assert_eq!(time.to_string(), "2025-12-31T23:30:00Z");
    assert_eq!(time.date(), "2025-12-31");
    for text in [
        "2026-01-01T01:30:00",
        "2026-01-01",
        "20260101T013000Z",
        "2026-01-01T01:30Z",
        "2026-01-01T01:30:00+02",
        "2026-02-30T00:00:00Z",
    ] {
        assert_eq!(text.parse::<Time>(), Err(Error::Time(text.into())));
    }
}
