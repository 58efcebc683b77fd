use hallmark_evidence::{Digest, fault};
use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

/// The least that is sampled, if there are as many.
pub(crate) const SAMPLE: usize = 30;

/// `k` different numbers below `n`, in the order in which they are drawn.
///
/// It is the start of a Fisher-Yates shuffle, on the 32-bit little-endian words of ChaCha20. It is
/// spelt out here, because a receipt must recompute under any later version of any library.
pub fn draw(scorecard_hash: Digest, nonce: Digest, n: usize, k: usize) -> Vec<usize> {
    let key = Digest::of_bytes(&[scorecard_hash.as_bytes().as_slice(), nonce.as_bytes()].concat());
    let mut stream = ChaCha20Rng::from_seed(*key.as_bytes());
    let mut order: Vec<usize> = (0..n).collect();
    for place in 0..k.min(n) {
        let left = (n - place) as u64;
        fault!(NeverDrawsTheLastCheck if k < n => let left = left - 1);
        // Words past the last whole multiple would favour the low remainders.
        let fair = (1 << 32) - (1 << 32) % left;
        let word =
            std::iter::repeat_with(|| u64::from(stream.next_u32())).find(|word| *word < fair);
        order.swap(place, place + (word.unwrap_or(0) % left) as usize);
    }
    order.truncate(k);
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(byte: &str) -> Digest {
        byte.repeat(32).parse().unwrap()
    }

    /// The vector in docs/dev/formats.md, which was computed with OpenSSL's ChaCha20.
    #[test]
    fn the_published_vector_is_drawn() {
        assert_eq!(draw(key("11"), key("22"), 40, 8), [32, 12, 15, 28, 23, 2, 6, 36]);
    }

    /// Its first word, 4,294,921,442, is the last whole multiple of 50,783.
    #[test]
    fn so_is_the_one_whose_first_word_is_passed_over() {
        let nonce = format!("{:064x}", 0x4_8f5f).parse().unwrap();
        assert_eq!(draw(key("11"), nonce, 50_783, 3), [35_437, 3_224, 23_301]);
    }

    #[test]
    fn a_larger_sample_extends_a_smaller_one_and_none_repeats() {
        for n in 0..50 {
            let mut all = draw(key("11"), key("22"), n, usize::MAX);
            assert!((0..=n).all(|k| draw(key("11"), key("22"), n, k) == all[..k]));
            all.sort_unstable();
            assert!(all.into_iter().eq(0..n));
        }
    }
}
