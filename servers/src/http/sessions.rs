//! The sessions of the handshake era. They hold nothing: an id only lets a client end one, and learn
//! from a 404 that its engine is a new one.

use std::collections::VecDeque;
use std::sync::Mutex;

use hallmark_evidence::{Digest, locked, random};

pub const HEADER: &str = "mcp-session-id";

/// Of one token. Past it, the one that was used longest ago ends.
const LIMIT: usize = 1_024;

#[derive(Default)]
pub struct Sessions(Mutex<VecDeque<String>>);

impl Sessions {
    pub fn open(&self) -> Option<String> {
        let (id, mut all) = (Digest::of_bytes(&random::<32>().ok()?).to_string(), locked(&self.0));
        all.push_front(id.clone());
        all.truncate(LIMIT);
        Some(id)
    }

    /// Whether it was open. It stays so unless this `ends` it.
    pub fn visit(&self, id: &str, ends: bool) -> bool {
        let mut all = locked(&self.0);
        let was_open =
            all.iter().position(|open| open == id).and_then(|at| all.remove(at)).is_some();
        if was_open && !ends {
            all.push_front(id.to_owned());
        }
        was_open
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_limit_the_idlest_session_ends() {
        let sessions = Sessions::default();
        let ids: Vec<String> = (0..1_024).map(|_| sessions.open().unwrap()).collect();
        assert!(sessions.visit(&ids[0], false) && sessions.open().is_some());
        assert_eq!([0, 1, 2].map(|number| sessions.visit(&ids[number], true)), [true, false, true]);
        assert!(!sessions.visit(&ids[0], false));
    }
}
