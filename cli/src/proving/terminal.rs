//! Firmware's console on the user's terminal, where it is text and commands nothing.

use std::sync::LazyLock;

use hallmark_core::text::{compile, printable};
use regex::Regex;

/// Colours, movements of the cursor and carriage returns, which are left out.
static DECORATION: LazyLock<Regex> =
    LazyLock::new(|| compile(r"\x1b\[[0-9;?]{0,32}[A-Za-z]|\x1b[78]|[\r\x07\x08]"));

/// The start of one of those.
static UNFINISHED: LazyLock<Regex> = LazyLock::new(|| compile(r"\x1b(\[[0-9;?]{0,32})?$"));

/// Of a line's end, in bytes. Whether a character is harmless depends on the few before it.
const CONTEXT: usize = 256;

#[derive(Default)]
pub struct Terminal {
    /// A decoration or a character that has only begun.
    held: Vec<u8>,
    /// The end of what has been shown of this line, before it was made printable.
    line: String,
}

impl Terminal {
    /// What to show for the console's next bytes. A prompt is shown before its line ends.
    pub fn text_for(&mut self, bytes: &[u8]) -> String {
        let mut text = String::new();
        for part in self.plain(bytes).split_inclusive('\n') {
            let shown = printable(&self.line).len();
            self.line += part.trim_end_matches('\n');
            text += printable(&self.line).get(shown..).unwrap_or_default();
            self.line
                .drain(..self.line.floor_char_boundary(self.line.len().saturating_sub(CONTEXT)));
            if part.ends_with('\n') {
                self.line.clear();
                text.push('\n');
            }
        }
        text
    }

    fn plain(&mut self, bytes: &[u8]) -> String {
        let mut bytes = [&self.held, bytes].concat();
        let cut_off = bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let character = bytes.split_off(bytes.len() - cut_off);
        let mut text = String::from_utf8_lossy(&bytes).into_owned();
        let decoration = text.split_off(UNFINISHED.find(&text).map_or(text.len(), |it| it.start()));
        self.held = [decoration.into_bytes(), character].concat();
        DECORATION.replace_all(&text, "").replace('\t', "    ")
    }

    pub fn is_in_a_line(&self) -> bool {
        !self.line.is_empty()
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

    #[test]
    fn a_long_line_is_not_kept_and_hides_no_command() {
        let (mut terminal, long) = (Terminal::default(), "é".repeat(1_000));
        let console = format!("{long}##{}[a\n{}::b", "\r".repeat(1_000), " ".repeat(1_000));
        let text: String =
            console.as_bytes().chunks(3).map(|part| terminal.text_for(part)).collect();
        assert_eq!(text, format!("{long}##\\u{{5b}}a\n{}:\\u{{3a}}b", " ".repeat(1_000)));
        assert_eq!(terminal.line.len(), CONTEXT);
    }
}
