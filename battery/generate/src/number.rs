//! Numbers: random ones, and those at the edges.

use jsonschema::Validator;
use proptest::test_runner::TestRng;
use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::{Number, Value, json};

#[derive(Default)]
pub struct Numbers {
    pub integer: bool,
    pub min: Option<Number>,
    pub max: Option<Number>,
    /// Every value is a multiple of each of these.
    pub steps: Vec<Number>,
    pub validator: Option<Box<Validator>>,
}

impl Numbers {
    pub fn admits(&self, value: &Value) -> bool {
        value.as_f64().is_some_and(|number| !self.integer || number.fract() == 0.0)
            && self.validator.as_ref().is_none_or(|validator| validator.is_valid(value))
    }

    /// Small and ordinary first.
    pub fn ordinary(&self) -> Vec<Value> {
        let mut values = vec![json!(1), json!(2), json!(10)];
        values.extend(self.limits());
        values.push(self.on_step(self.window(10.0).0 / 2.0 + self.window(10.0).1 / 2.0));
        values
    }

    /// The limits, and their neighbours on both sides.
    pub fn limits(&self) -> Vec<Value> {
        let beside = |limit: &Number, by: i8| match limit.as_i128() {
            Some(exact) => Number::from_i128(exact + i128::from(by)).map(Value::Number),
            None => limit.as_f64().map(|limit| tidy(limit + f64::from(by))),
        };
        let limits = self.min.iter().chain(&self.max);
        limits.flat_map(|limit| [0, 1, -1].map(|by| beside(limit, by))).flatten().collect()
    }

    pub fn edges(&self) -> Vec<Value> {
        let mut edges = self.limits();
        edges.extend([0, -1, 1, 1 << 31, 1 << 53, -(1 << 53), i64::MAX].map(Value::from));
        edges.extend([0.5, -0.5, 5e-324, 1e308, -1e308].map(Value::from));
        edges
    }

    /// A number that is likely, not certain, to be admitted. Most are small: many are counts or delays.
    pub fn random(&self, rng: &mut TestRng) -> Value {
        let step = self.steps.iter().filter_map(Number::as_f64).fold(1.0, f64::max);
        let (low, high) =
            self.window(step * [3.0, 10.0, 10.0, 100.0, 10_000.0].choose(rng).unwrap_or(&10.0));
        let share: f64 = rng.random();
        let number = low * (1.0 - share) + high * share;
        self.on_step(if self.integer || rng.random() { number.round() } else { number })
    }

    /// The part of the allowed range, `reach` wide on each side, that is nearest to zero.
    fn window(&self, reach: f64) -> (f64, f64) {
        let min = self.min.as_ref().and_then(Number::as_f64).unwrap_or(f64::MIN);
        let max = self.max.as_ref().and_then(Number::as_f64).unwrap_or(f64::MAX);
        let centre = 0.0_f64.max(min).min(max);
        let reach = reach.max(centre.abs() / 1e6);
        ((centre - reach).max(min), (centre + reach).min(max))
    }

    fn on_step(&self, number: f64) -> Value {
        let step: f64 = self.steps.iter().filter_map(Number::as_f64).product();
        if self.steps.is_empty() {
            return tidy(if self.integer { number.round() } else { number });
        }
        // Printing to 12 digits turns 0.30000000000000004 back into the multiple of 0.1 it stands for.
        tidy(format!("{:.12e}", (number / step).round() * step).parse().unwrap_or(number))
    }
}

/// A whole number is written without a fraction, which typed servers insist on.
pub fn tidy(number: f64) -> Value {
    if number.fract() == 0.0 && number.abs() < 9e18 { json!(number as i64) } else { json!(number) }
}
