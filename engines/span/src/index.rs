//! The tables that answer "how many" and "which" without reading the ledger. Replaying the ledger
//! rebuilds them.

use std::ops::ControlFlow;

use hallmark_evidence::{Digest, Error, Time, fault};
use rusqlite::types::Type;
use rusqlite::{Connection, OptionalExtension, Params, Row, params};
use serde_json::json;

use crate::gateway::accounts;
use crate::limits::LISTED_IDS;
use crate::{Budgets, Grant, Id, Status};

pub const TABLES: [&str; 3] = ["nodes", "roots", "approvals"];

/// docs/dev/span-contract.md describes each column.
pub const SCHEMA: &str = "
    CREATE TABLE nodes (
        seq INTEGER PRIMARY KEY,
        node_id TEXT NOT NULL,
        parent_id TEXT,
        path BLOB NOT NULL UNIQUE,
        root_seq INTEGER NOT NULL,
        tree_no INTEGER NOT NULL,
        status TEXT NOT NULL,
        check_seq INTEGER UNIQUE,
        budgets_seq INTEGER,
        spawned INTEGER NOT NULL DEFAULT 0,
        open_children INTEGER NOT NULL DEFAULT 0,
        open_descendants INTEGER NOT NULL DEFAULT 0,
        at TEXT NOT NULL,
        agent TEXT NOT NULL,
        budgets TEXT NOT NULL,
        mandate TEXT NOT NULL,
        UNIQUE (root_seq, tree_no)
    ) STRICT;
    CREATE TABLE roots (seq INTEGER PRIMARY KEY, mandate_id TEXT NOT NULL UNIQUE) STRICT;
    CREATE TABLE approvals (seq INTEGER PRIMARY KEY, record_hash TEXT NOT NULL UNIQUE) STRICT;";

/// A node's place in its tree: its root's `seq`, then its birth rank under each ancestor, in six
/// bytes each. Sorted by it, a subtree is one range, with each node before its descendants.
#[derive(Clone, Debug, Default)]
pub struct Place(Vec<u8>);

impl Place {
    fn child(&self, rank: u64) -> Self {
        let [_, _, low @ ..] = rank.to_be_bytes();
        Self([self.0.as_slice(), &low].concat())
    }

    /// Just past the last of its descendants.
    fn end(&self) -> Vec<u8> {
        self.child(u64::MAX).0
    }

    pub fn holds(&self, other: &Self) -> bool {
        other.0.starts_with(&self.0)
    }
}

/// A row of `nodes`, without its copy of the grant.
#[derive(Clone, Debug)]
pub struct Node {
    pub seq: u64,
    pub id: Id,
    pub parent_id: Option<Id>,
    pub place: Place,
    pub root_seq: u64,
    /// Never `Expired`, which depends on the time.
    pub status: Status,
    pub is_unchecked: bool,
    pub budgets_seq: Option<u64>,
    pub spawned: u64,
    pub open_children: u64,
    pub open_descendants: u64,
}

/// What a new row is made from.
pub struct NewNode<'a> {
    pub seq: u64,
    pub id: &'a Id,
    pub at: Time,
    pub grant: &'a Grant,
    pub check_seq: Option<u64>,
}

#[derive(Clone, Copy)]
pub struct Index<'a>(pub &'a Connection);

pub fn parsed<T, E: std::error::Error + Send + Sync + 'static>(
    row: &Row,
    column: &str,
    parse: fn(&str) -> Result<T, E>,
) -> rusqlite::Result<T> {
    let index = row.as_ref().column_index(column)?;
    let unreadable =
        |cause: E| rusqlite::Error::FromSqlConversionFailure(index, Type::Text, cause.into());
    parse(row.get_ref(index)?.as_str()?).map_err(unreadable)
}

fn id(row: &Row) -> rusqlite::Result<Id> {
    row.get::<_, String>("node_id").map(Id::from)
}

fn at(row: &Row) -> rusqlite::Result<Time> {
    parsed(row, "at", str::parse)
}

/// By their places in [`SCHEMA`], since each look-up by name is a search.
fn node(row: &Row) -> rusqlite::Result<Node> {
    let parent_id = row.get::<_, Option<String>>(2)?.map(Id::from);
    Ok(Node {
        seq: row.get(0)?,
        id: row.get::<_, String>(1)?.into(),
        place: Place(row.get(3)?),
        root_seq: row.get(4)?,
        status: parsed(row, "status", str::parse)?,
        is_unchecked: parent_id.is_some() && row.get::<_, Option<u64>>(7)?.is_none(),
        budgets_seq: row.get(8)?,
        spawned: row.get(9)?,
        open_children: row.get(10)?,
        open_descendants: row.get(11)?,
        parent_id,
    })
}

pub fn grant(row: &Row) -> rusqlite::Result<Grant> {
    Ok(Grant {
        agent: row.get("agent")?,
        mandate: parsed(row, "mandate", |text| serde_json::from_str(text))?,
        budgets: parsed(row, "budgets", |text| serde_json::from_str(text))?,
    })
}

impl Index<'_> {
    pub fn one<T>(
        self,
        sql: &str,
        params: impl Params,
        read: fn(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>, Error> {
        Ok(self.0.prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    pub fn run(self, sql: &str, params: impl Params) -> Result<(), Error> {
        self.0.prepare_cached(sql)?.execute(params)?;
        Ok(())
    }

    pub fn node(self, id: &Id) -> Result<Option<Node>, Error> {
        self.one("SELECT * FROM nodes WHERE seq = ? AND node_id = ?", (id.seq(), id.as_str()), node)
    }

    pub fn status(self, id: &Id) -> Result<Option<Status>, Error> {
        let sql = "SELECT status FROM nodes WHERE seq = ? AND node_id = ?";
        self.one(sql, (id.seq(), id.as_str()), |row| parsed(row, "status", str::parse))
    }

    pub fn root_with(self, mandate_id: &str) -> Result<Option<Id>, Error> {
        let sql = "SELECT node_id FROM roots JOIN nodes USING (seq) WHERE mandate_id = ?";
        self.one(sql, [mandate_id], id)
    }

    pub fn roots(self) -> Result<Vec<Id>, Error> {
        let mut query =
            self.0.prepare("SELECT node_id FROM roots JOIN nodes USING (seq) ORDER BY seq")?;
        Ok(query.query_map([], id)?.collect::<Result<_, _>>()?)
    }

    pub fn made_by_check(self, check_seq: u64) -> Result<Option<Id>, Error> {
        self.one("SELECT node_id FROM nodes WHERE check_seq = ?", [check_seq], id)
    }

    pub fn is_spent(self, approval: Digest) -> Result<bool, Error> {
        let sql = "SELECT 1 FROM approvals WHERE record_hash = ?";
        Ok(self.one(sql, [approval.to_string()], |_| Ok(()))?.is_some())
    }

    /// The time of `parent`'s latest spawn if `nth` is 1, of the one before it if 2, and so on.
    pub fn nth_latest_child(self, parent: &Node, nth: u64) -> Result<Option<Time>, Error> {
        let Some(before) = parent.spawned.checked_sub(nth) else { return Ok(None) };
        self.one("SELECT at FROM nodes WHERE path = ?", [parent.place.child(before + 1).0], at)
    }

    /// As [`Self::nth_latest_child`], for all spawns in `node`'s tree.
    pub fn nth_latest_in_tree(self, node: &Node, nth: u64) -> Result<Option<Time>, Error> {
        let Some(before) = self.spawned_in_tree(node)?.checked_sub(nth) else { return Ok(None) };
        let sql = "SELECT at FROM nodes WHERE root_seq = ? AND tree_no = ?";
        self.one(sql, (node.root_seq, before + 1), at)
    }

    fn spawned_in_tree(self, node: &Node) -> Result<u64, Error> {
        let latest = "SELECT tree_no FROM nodes WHERE root_seq = ? ORDER BY tree_no DESC LIMIT 1";
        Ok(self.one(latest, [node.root_seq], |row| row.get(0))?.unwrap_or(0))
    }

    /// Hands `visit` the nodes of `top`'s subtree, from `from` on.
    pub fn each_beneath(
        self,
        top: &Node,
        from: &Node,
        mut visit: impl FnMut(Node, Grant) -> Result<ControlFlow<()>, Error>,
    ) -> Result<(), Error> {
        let sql = "SELECT * FROM nodes WHERE path >= ? AND path < ? ORDER BY path";
        let mut query = self.0.prepare_cached(sql)?;
        let mut rows = query.query((&from.place.0, top.place.end()))?;
        while let Some(row) = rows.next()? {
            if visit(node(row)?, grant(row)?)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    pub fn unchecked_beneath(self, top: &Node) -> Result<(Vec<Id>, u64), Error> {
        self.ids_beneath(top, "parent_id IS NOT NULL AND check_seq IS NULL")
    }

    /// The first `limit` nodes beneath `top` that have expired and not been closed.
    pub fn expired_beneath(
        self,
        top: &Node,
        only_children: bool,
        now: Time,
        limit: usize,
    ) -> Result<Vec<Id>, Error> {
        let mut query = self.0.prepare_cached(
            "SELECT node_id, mandate ->> 'exp' AS exp FROM nodes
             WHERE path > ? AND path < ? AND status = 'open' AND (NOT ? OR parent_id = ?) ORDER BY path",
        )?;
        let if_expired = |row: &Row| {
            (now >= parsed(row, "exp", str::parse::<Time>)?).then(|| id(row)).transpose()
        };
        let found = query.query_map(
            (&top.place.0, top.place.end(), only_children, top.id.as_str()),
            if_expired,
        )?;
        Ok(found.filter_map(Result::transpose).take(limit).collect::<Result<_, _>>()?)
    }

    /// The first ids in `top`'s subtree that meet `condition`, and the count of all that do.
    fn ids_beneath(self, top: &Node, condition: &'static str) -> Result<(Vec<Id>, u64), Error> {
        let mut query = self.0.prepare_cached(&format!(
            "SELECT node_id FROM nodes WHERE path >= ? AND path < ? AND {condition} ORDER BY path"
        ))?;
        let (mut ids, mut count) = (Vec::new(), 0);
        for found in query.query_map((&top.place.0, top.place.end()), id)? {
            ids.extend(Some(found?).filter(|_| ids.len() < LISTED_IDS));
            count += 1;
        }
        Ok((ids, count))
    }

    pub fn add_root(self, node: &NewNode, mandate_id: &str) -> Result<(), Error> {
        self.run("INSERT INTO roots VALUES (?, ?)", (node.seq, mandate_id))?;
        self.insert(node, None, Place::default().child(node.seq), node.seq, 0)
    }

    /// `ancestors` starts with the parent.
    pub fn add_child(
        self,
        node: &NewNode,
        parent: &Node,
        ancestors: &[&Node],
    ) -> Result<(), Error> {
        let tree_no = self.spawned_in_tree(parent)? + 1;
        let place = parent.place.child(parent.spawned + 1);
        self.insert(node, Some(&parent.id), place, parent.root_seq, tree_no)?;
        self.run("UPDATE nodes SET spawned = spawned + 1 WHERE seq = ?", [parent.seq])?;
        self.count(ancestors, 1, 1)
    }

    fn insert(
        self,
        node: &NewNode,
        parent: Option<&Id>,
        place: Place,
        root_seq: u64,
        tree_no: u64,
    ) -> Result<(), Error> {
        let NewNode { seq, id, at, grant, check_seq } = node;
        self.run(
            "INSERT INTO nodes (seq, node_id, parent_id, path, root_seq, tree_no, status, check_seq, at, agent, budgets, mandate)
             VALUES (?, ?, ?, ?, ?, ?, 'open', ?, ?, ?, ?, ?)",
            params![seq, id.as_str(), parent.map(Id::as_str), place.0, root_seq, tree_no, check_seq, at.to_string(), grant.agent, sorted(json!(grant.budgets)), sorted(json!(grant.mandate))],
        )
    }

    /// Adds to the open children of the first of `ancestors`, and to the open descendants of all.
    fn count(self, ancestors: &[&Node], mut children: i64, descendants: i64) -> Result<(), Error> {
        let sql = "UPDATE nodes SET open_children = open_children + ?, open_descendants = open_descendants + ? WHERE seq = ?";
        ancestors.iter().try_for_each(|node| {
            let added = (std::mem::take(&mut children), descendants);
            fault!(FreesAClosedNodesSlotAgainAtRevocation =>
                let added = crate::faults::clamped(added, node));
            self.run(sql, (added.0, added.1, node.seq))
        })
    }

    pub fn close(self, node: &Node, ancestors: &[&Node]) -> Result<(), Error> {
        self.run("UPDATE nodes SET status = 'closed' WHERE seq = ?", [node.seq])?;
        self.count(ancestors, -1, -1)
    }

    /// Closes `top`, which is open, with all that is open beneath it. Returns how many that is.
    pub fn close_subtree(self, top: &Node, ancestors: &[&Node]) -> Result<u64, Error> {
        let sql = "UPDATE nodes SET status = 'closed', open_children = 0, open_descendants = 0 WHERE path >= ? AND path < ? AND status = 'open'";
        self.run(sql, (&top.place.0, top.place.end()))?;
        let closed = 1 + top.open_descendants;
        self.count(ancestors, -1, -closed.cast_signed()).map(|()| closed)
    }

    /// Returns the first of the nodes that were not revoked before, and their count.
    pub fn revoke(self, top: &Node, ancestors: &[&Node]) -> Result<(Vec<Id>, u64), Error> {
        let newly = self.ids_beneath(top, "status != 'revoked'")?;
        let end = top.place.end();
        fault!(RevokesWithoutDescendants => let end = top.place.child(0).0);
        let sql = "UPDATE nodes SET status = 'revoked', open_children = 0, open_descendants = 0 WHERE path >= ? AND path < ?";
        self.run(sql, (&top.place.0, end))?;
        let own = i64::from(top.status == Status::Open);
        fault!(FreesAClosedNodesSlotAgainAtRevocation if top.status == Status::Closed =>
            let own = 1);
        self.count(ancestors, -own, -own - top.open_descendants.cast_signed())?;
        Ok(newly)
    }

    pub fn set_budgets(self, node: &Node, seq: u64, budgets: Budgets) -> Result<(), Error> {
        let sql = "UPDATE nodes SET budgets_seq = ?, budgets = ? WHERE seq = ?";
        self.run(sql, (seq, sorted(json!(budgets)), node.seq))
    }

    pub fn spend(self, approval: Digest, seq: u64) -> Result<(), Error> {
        fault!(LetsApprovalsBeReplayed => return Ok(()));
        self.run("INSERT INTO approvals VALUES (?, ?)", (seq, approval.to_string()))
    }

    pub fn clear(self) -> Result<(), Error> {
        let drops: String = TABLES
            .iter()
            .chain([&accounts::TABLE])
            .map(|table| format!("DROP TABLE IF EXISTS {table};"))
            .collect();
        Ok(self.0.execute_batch(&(drops + SCHEMA))?)
    }
}

/// An audit compares this text, so it must not depend on serde_json's features in a build.
fn sorted(mut value: serde_json::Value) -> String {
    value.sort_all_objects();
    value.to_string()
}
