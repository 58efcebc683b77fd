//! Lines of output, each with at most one coloured label and with nothing unprintable.

use console::Style;
use hallmark_core::text::printable;

pub struct Page {
    pub text: String,
    colour: bool,
}

#[derive(Clone, Copy)]
pub enum Tone {
    Good,
    Bad,
    Doubtful,
    Quiet,
    Plain,
}

impl Page {
    pub fn new(colour: bool) -> Self {
        Self { text: String::new(), colour }
    }

    pub fn line(&mut self, tone: Tone, label: &str, rest: &str) {
        let style = match tone {
            Tone::Good => Style::new().green().bold(),
            Tone::Bad => Style::new().red().bold(),
            Tone::Doubtful => Style::new().yellow().bold(),
            Tone::Quiet => Style::new().dim(),
            Tone::Plain => Style::new(),
        };
        let label = style.force_styling(self.colour).apply_to(printable(label));
        self.text += &format!("{label}{}\n", printable(rest));
    }

    /// A line without a label.
    pub fn plain(&mut self, text: &str) {
        self.line(Tone::Plain, "", text);
    }

    /// An indented line under a heading.
    pub fn detail(&mut self, label: &str, text: &str) {
        self.line(Tone::Quiet, &format!("  {label:<8} "), text);
    }

    /// An empty line, unless there is one.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }
}
