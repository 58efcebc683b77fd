//! Ids, and text of bounded length, for records.

use crate::Error;

/// Of a refusal's text, which may quote input.
const DETAIL_CHARACTERS: usize = 600;

/// Bytes from the operating system's randomness.
pub fn random<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|cause| Error::NoRandomness(cause.to_string()))?;
    Ok(bytes)
}

/// `prefix`, a hyphen and 96 random bits, which make it unique across journals.
pub fn random_id(prefix: &str) -> Result<String, Error> {
    Ok(format!("{prefix}-{}", hex::encode(random::<12>()?)))
}

/// The first 600 characters, so that a receipt is small whatever it quotes.
pub fn clipped(text: &str) -> String {
    match text.char_indices().nth(DETAIL_CHARACTERS).and_then(|(end, _)| text.get(..end)) {
        Some(start) => format!("{start}…"),
        None => text.to_owned(),
    }
}

/// Its length in bytes as compact JSON.
pub fn json_length(value: &impl serde::Serialize) -> usize {
    struct Counter(usize);
    impl std::io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let mut counter = Counter(0);
    serde_json::to_writer(&mut counter, value).map_or(usize::MAX / 2, |()| counter.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_detail_is_cut_after_600_characters() {
        let most = "é".repeat(600);
        assert_eq!([clipped(&most), clipped(&format!("{most}a"))], [most.clone(), most + "…"]);
    }
}
