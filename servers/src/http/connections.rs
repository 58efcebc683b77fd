//! The open connections, and which one gives way when there are too many.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use hallmark_evidence::{Digest, locked};
use tokio::sync::oneshot;

/// Half of the descriptors that a process usually has.
const LIMIT: usize = 512;

/// Twice the requests that it may have in flight.
const LIMIT_OF_A_TOKEN: usize = 64;

/// A token with no more connections than this never loses a request to make room.
const FAIR_SHARE: usize = 8;

#[derive(Default)]
struct Table {
    open: BTreeMap<u64, Entry>,
    /// Counts up, as ids and as times.
    ticks: u64,
}

struct Entry {
    /// The token of its last admitted request.
    bearer: Option<Digest>,
    /// That token, or the group that it is in.
    group: Option<Digest>,
    is_busy: bool,
    last_used: u64,
    /// Dropping it closes the connection.
    _keep: oneshot::Sender<()>,
}

#[derive(Clone, Default)]
pub struct Connections(Arc<Mutex<Table>>);

/// One connection. Each request carries it as an extension.
#[derive(Clone)]
pub struct Connection(Connections, u64);

/// It marks a connection as busy, until it is dropped.
pub struct Busy(Connection);

impl Table {
    /// Of those with the most connections, be it a token, a group or all without one, the idlest.
    fn least_needed(&self) -> Option<u64> {
        let mut counts: BTreeMap<Option<Digest>, usize> = BTreeMap::new();
        self.open.values().for_each(|entry| *counts.entry(entry.group).or_default() += 1);
        let ranked = self.open.iter().filter_map(|(id, entry)| {
            let count = *counts.get(&entry.group)?;
            let rank = (count, !entry.is_busy, std::cmp::Reverse(entry.last_used));
            (!entry.is_busy || count > FAIR_SHARE).then_some((rank, *id))
        });
        ranked.max().map(|(_, id)| id)
    }

    fn trim(&mut self, bearer: Digest) {
        let own = self.open.iter().filter(|(_, entry)| entry.bearer == Some(bearer));
        if own.clone().count() > LIMIT_OF_A_TOKEN {
            let idlest =
                own.filter(|(_, entry)| !entry.is_busy).min_by_key(|(_, entry)| entry.last_used);
            idlest.map(|(id, _)| *id).and_then(|id| self.open.remove(&id));
        }
    }
}

impl Connections {
    /// Enters a new one, with a future that ends when it must close. `None` while there is no room.
    pub fn open(&self) -> Option<(Connection, oneshot::Receiver<()>)> {
        let mut table = locked(&self.0);
        if table.open.len() >= LIMIT {
            let id = table.least_needed()?;
            table.open.remove(&id);
        }
        table.ticks += 1;
        let (id, (_keep, closed)) = (table.ticks, oneshot::channel());
        table
            .open
            .insert(id, Entry { bearer: None, group: None, is_busy: false, last_used: id, _keep });
        Some((Connection(self.clone(), id), closed))
    }
}

impl Connection {
    /// It has a request of `bearer`'s, who has been admitted.
    pub fn serve(&self, bearer: Digest) -> Busy {
        let table = &mut *locked(&self.0.0);
        table.ticks += 1;
        if let Some(entry) = table.open.get_mut(&self.1) {
            (entry.is_busy, entry.last_used, entry.group) = (true, table.ticks, Some(bearer));
            if entry.bearer.replace(bearer) != Some(bearer) {
                table.trim(bearer);
            }
        }
        Busy(self.clone())
    }

    pub fn count_for(&self, group: Digest) {
        if let Some(entry) = locked(&self.0.0).open.get_mut(&self.1) {
            entry.group = Some(group);
        }
    }

    pub fn close(&self) {
        locked(&self.0.0).open.remove(&self.1);
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        let Connection(connections, id) = &self.0;
        if let Some(entry) = locked(&connections.0).open.get_mut(id) {
            entry.is_busy = false;
        }
    }
}

#[cfg(test)]
mod tests {
    use oneshot::error::TryRecvError;

    use super::*;

    fn closed(all: &mut [(Connection, oneshot::Receiver<()>)]) -> Vec<usize> {
        (0..all.len())
            .filter(|index| all[*index].1.try_recv() == Err(TryRecvError::Closed))
            .collect()
    }

    fn token(number: usize) -> Digest {
        Digest::of_bytes(&number.to_le_bytes())
    }

    #[test]
    fn the_513th_connection_displaces_one_of_whoever_has_the_most() {
        // Each token has so many, and the rest have no token.
        for (tokens, each, displaced) in [(1, 8, Some(8)), (15, 33, Some(0)), (64, 8, None)] {
            let connections = Connections::default();
            let mut all: Vec<_> = (0..512).map(|_| connections.open().unwrap()).collect();
            let _busy: Vec<Busy> =
                (0..tokens * each).map(|index| all[index].0.serve(token(index / each))).collect();
            assert_eq!(connections.open().is_some(), displaced.is_some());
            assert_eq!(closed(&mut all), Vec::from_iter(displaced));
        }
    }

    #[test]
    fn a_tokens_65th_connection_displaces_its_idlest() {
        let connections = Connections::default();
        let mut all: Vec<_> = (0..65).map(|_| connections.open().unwrap()).collect();
        let _busy = all[0].0.serve(token(0));
        all[1..].iter().for_each(|(connection, _)| drop(connection.serve(token(0))));
        assert_eq!(closed(&mut all), [1]);
    }
}
