//! Fixed-length values that are written as lower-case hex.

use std::fmt;

use crate::Error;

/// Upper case is refused, so that a value has one spelling and an edit cannot go unnoticed.
pub(crate) fn decode<const N: usize>(text: &str) -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    if text.bytes().any(|byte| byte.is_ascii_uppercase())
        || hex::decode_to_slice(text, &mut bytes).is_err()
    {
        return Err(Error::Hex { digits: 2 * N });
    }
    Ok(bytes)
}

pub(crate) fn write<const N: usize>(bytes: &[u8; N], out: &mut fmt::Formatter<'_>) -> fmt::Result {
    let mut digits = [[0; 2]; N];
    hex::encode_to_slice(bytes, digits.as_flattened_mut()).map_err(|_| fmt::Error)?;
    out.write_str(str::from_utf8(digits.as_flattened()).map_err(|_| fmt::Error)?)
}

/// Implements the text and serde forms of a newtype over a byte array.
macro_rules! hex_newtype {
    ($name:ident) => {
        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                crate::hex_text::write(&self.0, out)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, out)
            }
        }

        impl std::str::FromStr for $name {
            type Err = crate::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                crate::hex_text::decode(text).map(Self)
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                out.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                let text = <String as serde::Deserialize>::deserialize(input)?;
                text.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

pub(crate) use hex_newtype;
