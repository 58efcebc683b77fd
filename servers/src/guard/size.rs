//! What a message would take up once it is parsed. Its length says little: the 7 bytes of
//! `{"":0},` become 700.

use hallmark_evidence::decode_text;

pub const VALUE_LIMIT: usize = 150_000;
pub const OBJECT_LIMIT: usize = 20_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    bytes: usize,
    values: usize,
    objects: usize,
}

impl Size {
    /// It parses nothing. For text that is no JSON, it is at least what a parser builds before it fails.
    pub fn of(message: &[u8]) -> Self {
        let text = decode_text(message).unwrap_or_default();
        let mut size = Self { bytes: message.len(), values: 1, objects: 0 };
        let (mut rest, mut has_just_opened) = (text.as_bytes(), false);
        while let Some((byte, after)) = rest.split_first() {
            rest = if *byte == b'"' { after_a_string(after) } else { after };
            if !byte.is_ascii_whitespace() {
                size.values +=
                    usize::from(*byte == b',' || (has_just_opened && !b"]}".contains(byte)));
                size.objects += usize::from(*byte == b'{');
                has_just_opened = b"[{".contains(byte);
            }
        }
        size
    }

    pub fn is_within_limits(self) -> bool {
        self.values <= VALUE_LIMIT && self.objects <= OBJECT_LIMIT
    }

    /// About what one parsed copy takes, in bytes.
    pub fn memory(self) -> usize {
        self.bytes + 64 * self.values + 640 * self.objects
    }
}

fn after_a_string(mut text: &[u8]) -> &[u8] {
    while let Some(at) = memchr::memchr2(b'"', b'\\', text) {
        let is_an_escape = text.get(at) == Some(&b'\\');
        text = text.get(at + 1 + usize::from(is_an_escape)..).unwrap_or_default();
        if !is_an_escape {
            return text;
        }
    }
    &[]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_and_objects_are_counted_outside_strings_in_either_encoding() {
        let text = r#"{"a": [ ], "b\"{,": [1, {}, "\\", {"c": null}]}"#;
        let wide: Vec<u8> = "\u{FEFF}"
            .encode_utf16()
            .chain(text.encode_utf16())
            .flat_map(u16::to_le_bytes)
            .collect();
        for size in [Size::of(text.as_bytes()), Size::of(&wide)] {
            assert_eq!((size.values, size.objects), (8, 3));
        }
    }
}
