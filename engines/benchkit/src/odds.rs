use num_bigint::BigUint;
use serde::{Deserialize, Serialize};

/// How likely a sample was to catch a lie. They are exact, and then rounded down to six places.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Odds {
    /// The share of fabricated checks that the next two speak of.
    pub(crate) powered_fraction_f: String,
    /// 1 − (1−f)^k, which holds for any number of checks.
    pub detection_probability: String,
    /// For ⌈f·N⌉ fabricated checks of this card's N.
    pub exact_detection_probability: String,
    /// k/N, for one fabricated check. Padding a card with trivial checks lowers it.
    pub single_check_detection_probability: String,
}

impl Odds {
    /// Of a sample of `k` from `n`.
    pub(crate) fn of(n: usize, k: usize) -> Self {
        let without_replacement = |false_ones: usize| {
            (0..k.min(n)).map(move |drawn| ((n - drawn).saturating_sub(false_ones), n - drawn))
        };
        Self {
            powered_fraction_f: "0.10".into(),
            detection_probability: not_all(std::iter::repeat_n((9, 10), k)),
            exact_detection_probability: not_all(without_replacement(n.div_ceil(10))),
            single_check_detection_probability: not_all(without_replacement(1)),
        }
    }
}

/// One less the product of `misses`, which are fractions.
fn not_all(misses: impl Iterator<Item = (usize, usize)>) -> String {
    let one = BigUint::from(1_u8);
    let (missed, all) = misses
        .fold((one.clone(), one), |(missed, all), (above, below)| (missed * above, all * below));
    let millionths = u32::try_from((&all - missed) * 1_000_000_u32 / all).unwrap_or(0);
    format!("{}.{:06}", millionths / 1_000_000, millionths % 1_000_000)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values are from the closed forms, in exact fractions.
    #[test]
    fn they_are_rounded_down_and_certain_only_when_they_are() {
        for (n, k, due) in [
            (0, 0, ["0.000000", "0.000000", "0.000000"]),
            (1, 1, ["0.100000", "1.000000", "1.000000"]),
            (8, 8, ["0.569532", "1.000000", "1.000000"]),
            (40, 30, ["0.957608", "0.997702", "0.750000"]),
            (101, 30, ["0.957608", "0.983889", "0.297029"]),
            (4096, 30, ["0.957608", "0.958245", "0.007324"]),
            (4096, 4095, ["0.999999", "1.000000", "0.999755"]),
        ] {
            let odds = Odds::of(n, k);
            assert_eq!(
                [
                    odds.detection_probability,
                    odds.exact_detection_probability,
                    odds.single_check_detection_probability
                ],
                due
            );
        }
    }
}
