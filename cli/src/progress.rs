//! The progress bar on stderr. It draws nothing unless that is a terminal.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use hallmark_battery::Event;
use hallmark_core::text::printable;
use indicatif::{ProgressBar, ProgressStyle};

use crate::log::Log;

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
}

pub fn start(log: &Log) -> ProgressBar {
    if log.verbose > 0 {
        return ProgressBar::hidden();
    }
    let bar = ProgressBar::no_length()
        .with_style(style("{spinner} {elapsed:>3} {wide_msg}"))
        .with_message("starting the server and reading its lists");
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(120));
    }
    bar
}

pub fn listener(bar: ProgressBar) -> impl Fn(Event) + Send + Sync + 'static {
    let running: Mutex<BTreeMap<String, &str>> = Mutex::default();
    move |event| {
        let Ok(mut running) = running.lock() else { return };
        match event {
            Event::Fetching => return bar.set_message("fetching the server's package"),
            Event::Planned(checks) => {
                bar.set_length(checks as u64);
                bar.set_style(style("{spinner} {elapsed:>3} {bar:24} {pos}/{len} {wide_msg}"));
            }
            Event::Started(id) => {
                running.insert(id.to_owned(), "");
            }
            Event::Investigating(id) => {
                running.insert(id.to_owned(), " (confirming a finding)");
            }
            Event::Finished(id) => {
                running.remove(id);
                bar.inc(1);
            }
            _ => {}
        }
        bar.set_message(
            running.iter().map(|(id, state)| printable(id) + state).collect::<Vec<_>>().join(", "),
        );
    }
}
