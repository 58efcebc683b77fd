//! Tells a fault from an exception that the firmware recovers from, as a probe or an emulated
//! instruction is: it is a fault once the core has not got past it for a while.

use std::time::{Duration, Instant};

use hallmark_evidence::fault;

use super::exceptions::{Exception, Taken};
use super::handlers::Finding;
use crate::records::FaultKind;

/// Between two looks at a core, each of which halts it for a moment.
pub const TICK: Duration = Duration::from_millis(10);

/// How long a handler has to return. On a busy host, the core has also run between so many looks.
const GRACE: Duration = Duration::from_millis(200);
const LOOKS: u32 = 10;

#[derive(Default)]
pub struct Watch {
    /// Of exceptions, at the last look.
    count: u64,
    last_look: Option<Instant>,
    doubt: Option<Doubt>,
    has_locked_up: bool,
}

/// An exception that the core has not been seen to get past.
struct Doubt {
    exception: Exception,
    since: Instant,
    looks: u32,
    /// The core goes on taking exceptions.
    recurs: bool,
    is_reported: bool,
}

pub struct Report {
    pub kind: FaultKind,
    pub exception: Exception,
    /// The core would only take the same exception for good.
    pub is_endless: bool,
}

impl Watch {
    pub fn is_undecided(&self) -> bool {
        self.doubt.as_ref().is_some_and(|doubt| !doubt.is_reported)
    }

    pub fn is_clear(&self) -> bool {
        self.doubt.is_none() && !self.has_locked_up
    }

    pub fn has_news(&self, taken: &Taken) -> bool {
        taken.count != self.count || self.is_undecided()
    }

    pub fn is_due(&self, taken: &Taken) -> bool {
        self.has_news(taken) && self.last_look.is_none_or(|last| last.elapsed() >= TICK)
    }

    /// Where the core would be if it had got past an exception that recurs. A look at random would
    /// nearly always find it in the handler, so it is stopped there.
    pub fn places_past(&self) -> Vec<u64> {
        let doubt = self.doubt.iter().filter(|doubt| doubt.recurs && !doubt.is_reported);
        doubt
            .flat_map(|doubt| [2, 4].map(|length| doubt.exception.pc.wrapping_add(length)))
            .collect()
    }

    /// `is_last` if the core will not run on.
    pub fn look(
        &mut self,
        finding: Finding,
        pc: u64,
        taken: &Taken,
        is_last: bool,
    ) -> Option<Report> {
        let is_new = std::mem::replace(&mut self.count, taken.count) != taken.count;
        self.last_look = Some(Instant::now());
        let comes_back = |latest: &Exception| {
            let is_past = matches!(pc.wrapping_sub(latest.pc), 2 | 4);
            taken.is_repeat && !is_last && !is_past && (is_new || pc == latest.pc)
        };
        let exception = match finding {
            Finding::LockedUp(exception) => {
                (self.doubt, self.has_locked_up) = (None, true);
                return Some(Report { kind: FaultKind::Lockup, exception, is_endless: true });
            }
            _ if taken.is_repeat && fault!(TakesAnyReturnForARecovery) => None,
            Finding::InHandler(exception) => Some(exception),
            Finding::Clear => taken.latest.clone().filter(comes_back),
        };
        fault!(TakesEveryExceptionForAFault if is_new => let exception = taken.latest.clone());
        fault!(TakesEveryExceptionForAFault => let is_last = true);
        let (earlier, exception) = (self.doubt.take(), exception?);
        let doubt = self.doubt.insert(match earlier.filter(|it| it.exception.pc == exception.pc) {
            Some(doubt) => {
                Doubt { looks: doubt.looks + 1, recurs: doubt.recurs || is_new, ..doubt }
            }
            None => {
                let (since, recurs) = (Instant::now(), taken.is_repeat);
                Doubt { exception, since, looks: 0, recurs, is_reported: false }
            }
        });
        let is_over = is_last || (doubt.looks >= LOOKS && doubt.since.elapsed() >= GRACE);
        (is_over && !std::mem::replace(&mut doubt.is_reported, true)).then(|| Report {
            kind: FaultKind::Fault,
            exception: doubt.exception.clone(),
            is_endless: is_new && taken.is_repeat,
        })
    }
}
