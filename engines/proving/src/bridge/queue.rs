//! Makes calls take turns in the order in which they arrived, whichever threads serve them.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};

use hallmark_evidence::locked;

#[derive(Default)]
pub struct Queue(Mutex<Option<Receiver<()>>>);

/// A place in a queue. Dropping it lets the next one in.
pub struct Turn {
    before: Option<Receiver<()>>,
    /// Nothing is sent: the next one waits for it to hang up.
    _own: Sender<()>,
}

impl Queue {
    pub fn join(&self) -> Turn {
        let (own, end) = channel();
        Turn { before: locked(&self.0).replace(end), _own: own }
    }
}

impl Turn {
    pub fn wait(&self) {
        self.before.iter().for_each(|before| before.iter().for_each(drop));
    }
}
