//! What is kept of each token between its requests, and the bounds on what it holds.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use hallmark_evidence::{Digest, locked};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::sessions::Sessions;
use crate::guard::allowance::{Allowance, Pool};
use crate::guard::size::Size;

/// Of one token. Each holds its body, and perhaps a thread.
pub const IN_FLIGHT: usize = 32;

/// Past this many, the half that was seen longest ago is forgotten.
const KNOWN: usize = 16_384;

/// Large messages that are held at once, each of another token.
const LARGE: usize = 8;

/// What those may take once they are parsed. The largest message takes all of it.
const PARSED_BYTES: u32 = 24 << 20;

pub struct Caller {
    pub digest: Digest,
    pub sessions: Sessions,
    pub allowance: Arc<Allowance>,
    group: OnceLock<Option<Digest>>,
    in_flight: Arc<Semaphore>,
    large: Arc<Semaphore>,
}

pub struct Callers {
    known: Mutex<HashMap<Digest, (Arc<Caller>, Instant)>>,
    pool: Pool,
    large: Arc<Semaphore>,
    parsed: Arc<Semaphore>,
}

/// The memory that a large message may use, until this is dropped. A small one needs none.
#[derive(Default)]
pub struct Room(Vec<OwnedSemaphorePermit>);

impl Caller {
    /// `group` is asked only once.
    pub fn join(&self, group: impl FnOnce() -> Option<Digest>) {
        self.group.get_or_init(group);
    }

    /// Its own digest, if it is in none.
    pub fn group(&self) -> Digest {
        self.group.get().copied().flatten().unwrap_or(self.digest)
    }

    /// A place for one more request.
    pub fn place(&self) -> Option<OwnedSemaphorePermit> {
        self.in_flight.clone().try_acquire_owned().ok()
    }
}

impl Callers {
    pub fn new() -> Self {
        let [large, parsed] =
            [LARGE, PARSED_BYTES as usize].map(|permits| Arc::new(Semaphore::new(permits)));
        Self { known: Mutex::default(), pool: Pool::over_http(), large, parsed }
    }

    pub fn get(&self, digest: Digest) -> Arc<Caller> {
        let (mut known, now) = (locked(&self.known), Instant::now());
        if known.len() >= KNOWN && !known.contains_key(&digest) {
            let mut times: Vec<Instant> = known.values().map(|(_, seen)| *seen).collect();
            let middle = *times.select_nth_unstable(KNOWN / 2).1;
            known.retain(|_, (caller, seen)| *seen >= middle || Arc::strong_count(caller) > 1);
        }
        let (caller, seen) = known.entry(digest).or_insert_with(|| {
            let [in_flight, large] =
                [IN_FLIGHT, 1].map(|permits| Arc::new(Semaphore::new(permits)));
            let (sessions, allowance) = (Sessions::default(), self.pool.allowance());
            (
                Arc::new(Caller {
                    digest,
                    sessions,
                    allowance,
                    group: OnceLock::new(),
                    in_flight,
                    large,
                }),
                now,
            )
        });
        *seen = now;
        caller.clone()
    }

    /// Waits until `caller` may hold a large message's bytes.
    pub async fn room_to_read(&self, caller: &Caller) -> Room {
        let own = self.get(caller.group()).large.clone().acquire_owned().await;
        Room(own.into_iter().chain(self.large.clone().acquire_owned().await).collect())
    }

    /// Waits until it may be parsed too.
    pub async fn room_to_parse(&self, mut room: Room, size: Size) -> Room {
        let bytes = u32::try_from(size.memory()).unwrap_or(u32::MAX).min(PARSED_BYTES);
        if size.is_within_limits() {
            room.0.extend(self.parsed.clone().acquire_many_owned(bytes).await);
        }
        room
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn token(number: usize) -> Digest {
        Digest::of_bytes(&number.to_le_bytes())
    }

    #[test]
    fn past_16384_tokens_the_idler_half_is_forgotten_unless_in_use() {
        let callers = Callers::new();
        let _in_use = callers.get(token(0));
        (1..=16_384).for_each(|number| drop(callers.get(token(number))));
        let known = locked(&callers.known);
        assert_eq!(
            [0, 1, 16_383].map(|number| known.contains_key(&token(number))),
            [true, false, true]
        );
    }

    #[test]
    fn a_token_or_its_group_holds_one_large_message_and_all_together_eight() {
        let callers = Callers::new();
        let room = |number| callers.room_to_read(&callers.get(token(number))).now_or_never();
        callers.get(token(9)).join(|| Some(token(0)));
        let rooms = [0, 9, 1, 2, 3, 4, 5, 6, 7, 8].map(room);
        assert_eq!(Vec::from_iter((0..10).filter(|index| rooms[*index].is_none())), [1, 9]);
    }
}
