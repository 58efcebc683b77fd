use hallmark_evidence::Digest;

use super::oracle::chance;
use super::prelude::*;

pub const SPEC: CheckSpec = spec(
    "B15",
    "fair draw",
    check,
    "The server draws its samples by the published algorithm. Hallmark makes 10,000 seeded draws for each of several card sizes, sample sizes and numbers of false checks. The algorithm must catch a lie as often as the exact probability says, and take each check equally often, within six standard deviations.",
);

const DRAWS: usize = 10_000;

/// With some thousand comparisons in a run, a fair draw fails fewer than one run in 100,000.
const DEVIATIONS: f64 = 6.0;

/// N, k, and how many of the N are fabricated.
const SETTINGS: [(usize, usize, usize); 7] = [
    (40, 30, 1),
    (40, 30, 4),
    (100, 30, 1),
    (100, 30, 10),
    (300, 30, 6),
    (300, 30, 30),
    (300, 100, 6),
];

type Draw = fn(Digest, Digest, usize, usize) -> Vec<usize>;

fn check(driver: &mut Driver) -> Concluded {
    let evidence = Scenarios::new(driver)
        .generated(31..45_usize, |tester, n| draws_as_published(tester, *n))?
        .fixed(|tester| draws_as_published(tester, 40))?
        .conclude()?;
    let Conclusion::Ran(evidence) = evidence else { return Ok(evidence) };
    let rates: Result<Vec<String>, String> = SETTINGS
        .into_iter()
        .map(|setting| measure(hallmark_benchkit::draw, driver.seed, setting))
        .collect();
    let rates = rates.unwrap_or_else(|bias| {
        driver.record(Fault::new(&WRONG_ANSWER, &bias), None);
        vec![bias]
    });
    ran(format!("{evidence}; over {DRAWS} draws each: {}", rates.join("; ")))
}

fn draws_as_published(tester: &mut Tester, n: usize) -> ScenarioResult {
    let [usual, larger] = tester.unrecorded(|tester| {
        Ok([tester.seal(&CheckList::passing(n))?, tester.seal(&CheckList::passing(n + 1))?])
    })?;
    for (card, asked, k) in [(usual, 0, 30), (larger, n, n)] {
        let drawn = tester.draw(&card.request_with("/sample_size", asked))?;
        let expected = json!(oracle::sample(&card.json, text_at(&drawn, "/verifier_nonce"), k));
        let sampled = at(&drawn, "/manifest/sampled_check_ids");
        require_match(&expected, sampled, "manifest.sampled_check_ids")?;
    }
    Ok(())
}

/// The catch rate beside the exact one, or else how `draw` is biased.
fn measure(draw: Draw, seed: u64, setting: (usize, usize, usize)) -> Result<String, String> {
    let (n, k, false_ones) = setting;
    let key = |number: usize| {
        Digest::of_bytes(format!("{seed} {n} {k} {false_ones} {number}").as_bytes())
    };
    let (mut caught, mut taken) = (0, vec![0_usize; n]);
    for number in 0..DRAWS {
        let sample = draw(key(DRAWS), key(number), n, k);
        if number < 20
            && sample != oracle::draw(&key(DRAWS).to_string(), &key(number).to_string(), n, k)
        {
            return Err(format!("the draw of {k} from {n} is not the published one"));
        }
        caught += usize::from(sample.iter().any(|index| *index >= n - false_ones));
        sample
            .iter()
            .for_each(|index| taken.get_mut(*index).into_iter().for_each(|times| *times += 1));
    }
    let is_likely = |times: usize, p: f64| {
        (times as f64 - DRAWS as f64 * p).abs()
            <= DEVIATIONS * (DRAWS as f64 * p * (1.0 - p)).sqrt() + 1.0
    };
    let exact = chance(n, k, false_ones);
    let measured = caught as f64 / DRAWS as f64;
    let rate = format!(
        "{false_ones} false checks of {n}, sample of {k}: {measured:.4} caught, {exact:.4} expected"
    );
    match taken.iter().position(|times| !is_likely(*times, k as f64 / n as f64)) {
        Some(index) => Err(format!("check {index} of {n} is not drawn as often as the others")),
        None if is_likely(caught, exact) => Ok(rate),
        None => Err(rate),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draw_that_spares_a_check_or_takes_neighbours_together_is_found_out() {
        // Each is as published for the draws that are compared one by one.
        fn is_compared(hash: Digest, nonce: Digest) -> bool {
            hash != nonce
                && (0..20).any(|number| {
                    Digest::of_bytes(format!("1 100 30 10 {number}").as_bytes()) == nonce
                })
        }
        let sparing: Draw = |hash, nonce, n, k| {
            hallmark_benchkit::draw(hash, nonce, n - usize::from(!is_compared(hash, nonce)), k)
        };
        let in_a_row: Draw = |hash, nonce, n, k| match hallmark_benchkit::draw(hash, nonce, n, k) {
            fair if is_compared(hash, nonce) => fair,
            fair => (0..k).map(|step| (fair[0] + step) % n).collect(),
        };
        assert!(measure(hallmark_benchkit::draw, 1, (100, 30, 10)).is_ok());
        assert!(measure(sparing, 1, (100, 30, 10)).unwrap_err().starts_with("check 99 of 100"));
        assert!(measure(in_a_row, 1, (100, 30, 10)).unwrap_err().contains("0.9771 expected"));
    }
}
