//! Firmware's console on the user's terminal, where it is text and commands nothing.

use std::sync::LazyLock;

use hallmark_core::text::{compile, printable};
use regex::Regex;

/// Colours, movements of the cursor and carriage returns, which are left out.
static DECORATION: LazyLock<Regex> =
    LazyLock::new(|| compile(r"\x1b\[[0-9;?]{0,32}[A-Za-z]|\x1b[78]|[\r\x07\x08]"));

/// The start of one of those, or of a character.
static UNFINISHED: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(\x1b(\[[0-9;?]{0,32})?|\x{fffd})$"));

#[derive(Default)]
pub struct Terminal {
    line: Vec<u8>,
    /// How much of that has been shown, as text.
    shown: usize,
}

impl Terminal {
    /// What to show for the console's next bytes. A prompt is shown before its line ends.
    pub fn text_for(&mut self, bytes: &[u8]) -> String {
        let mut text = String::new();
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend(part);
            let line = String::from_utf8_lossy(&self.line);
            let line = UNFINISHED.replace(&line, "");
            let line = printable(
                &DECORATION.replace_all(line.trim_end_matches('\n'), "").replace('\t', "    "),
            );
            text += line.get(std::mem::replace(&mut self.shown, line.len())..).unwrap_or_default();
            if part.ends_with(b"\n") {
                *self = Self::default();
                text.push('\n');
            }
        }
        text
    }

    pub fn is_in_a_line(&self) -> bool {
        self.shown > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_console_is_the_same_harmless_text_however_it_is_cut() {
        let console = "\x1b[1;32mgrün\x1b[0m\r\n::error::x\n\x1b]0;title\x07##[a\n=> ".as_bytes();
        for size in 1..console.len() {
            let mut terminal = Terminal::default();
            let text: String = console.chunks(size).map(|part| terminal.text_for(part)).collect();
            assert_eq!(text, "grün\n:\\u{3a}error::x\n\\u{1b}]0;title##\\u{5b}a\n=> ", "{size}");
        }
    }
}
