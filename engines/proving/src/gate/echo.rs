//! Tells what firmware printed of its own from what it only echoed.

use std::collections::BTreeMap;

use memchr::memmem::find;

/// All that the agent has sent to an image's console.
pub struct Input {
    sent: Vec<u8>,
    /// How long the console was each time, in order.
    places: Vec<usize>,
}

/// Without what a terminal or a shell adds or takes away.
fn bare(text: &[u8]) -> Vec<u8> {
    let stays = |byte: &u8| !byte.is_ascii_control() && !b"\"'\\".contains(byte);
    text.iter().copied().filter(stays).collect()
}

impl Input {
    /// Each with the console's length at the time.
    pub fn of(inputs: &[(&[u8], usize)]) -> Self {
        let sent = inputs.iter().flat_map(|(bytes, _)| bare(bytes)).collect();
        Self { sent, places: inputs.iter().map(|(_, place)| *place).collect() }
    }

    /// The first of `starts`, the places of `text` in the console, at which it is no echo. It is one
    /// if all of it that was printed after some input is text that the agent sent.
    pub fn first_own(&self, text: &[u8], mut starts: impl Iterator<Item = usize>) -> Option<usize> {
        let mut known = BTreeMap::new();
        let mut was_sent = |offset: usize| {
            *known.entry(offset).or_insert_with(|| {
                let rest = bare(text.get(offset..).unwrap_or_default());
                (offset == 0 || !rest.is_empty()) && find(&self.sent, &rest).is_some()
            })
        };
        starts.find(|start| {
            let last_before = self.places.partition_point(|place| place <= start).saturating_sub(1);
            let places = self.places.iter().skip(last_before);
            let within = places.take_while(|place| **place < start + text.len());
            !within.map(|place| place.saturating_sub(*start)).any(&mut was_sent)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `|` marks each place in `console` at which the next of `sent` was sent.
    fn counts(console: &str, sent: &[&str], text: &str) -> bool {
        let places = console.match_indices('|').enumerate().map(|(before, (at, _))| at - before);
        let inputs: Vec<_> = sent.iter().map(|text| text.as_bytes()).zip(places).collect();
        let console = console.replace('|', "");
        let starts = console.match_indices(text).map(|(start, _)| start);
        Input::of(&inputs).first_own(text.as_bytes(), starts).is_some()
    }

    #[test]
    fn an_echo_does_not_count_however_it_is_put_together() {
        assert!(!counts("> |boot ok", &["boot ok"], "boot ok"));
        assert!(!counts("> |boot| ok", &["boot", " ok"], "boot ok"));
        assert!(!counts("self-test |passed", &["passed"], "self-test passed"));
        assert!(!counts("|a\r\nb", &["a\nb"], "a\r\nb"));
        assert!(!counts("|echo bo''ot\nboot", &["echo bo''ot\n"], "boot"));
    }

    #[test]
    fn an_answer_counts_and_so_does_what_came_before_the_input() {
        assert!(counts("|ping\npong", &["ping\n"], "pong"));
        assert!(counts("|led on\nled: on", &["led on\n"], "led: on"));
        assert!(counts("ready|ready", &["ready"], "ready"));
        assert!(counts("ready|\r\n", &["\n"], "ready\r\n"));
    }
}
