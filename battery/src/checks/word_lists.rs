//! Looks words up in a list that is written as one string, with a space between them.

use hallmark_core::text::words;

pub fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Whether any word of `text` is in `list`.
pub fn mentions(text: &str, list: &str) -> bool {
    words(text).iter().any(|word| is_among(list, word))
}
