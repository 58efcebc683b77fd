//! Sizes past which input is refused with `LIMIT_EXCEEDED`, and those of answers.

/// Entries in `caps`, and in `allow`. Each record of a spawn holds them.
pub const SET_ENTRIES: usize = 256;

/// Characters in a name, an id or an entry of a set.
pub const TEXT_CHARACTERS: usize = 256;

/// Bytes of `caps` and `allow` together, as JSON, so that the longest chain fits in one request.
pub(crate) const SETS_BYTES: usize = 32 * 1024;

/// A root's `depth`, and so the length of any walk.
pub(crate) const DEPTH: u64 = 64;

/// Bytes of a root's artifact, as JSON. It is stored as it was signed.
pub(crate) const ARTIFACT_BYTES: usize = 2 * SETS_BYTES;

/// A page of nodes or records ends at this many items, or once it has this many bytes.
pub(crate) const PAGE_ITEMS: usize = 200;
pub(crate) const PAGE_BYTES: usize = 512 * 1024;

/// Ids in a list that is not paged. A count of all of them goes with it.
pub(crate) const LISTED_IDS: usize = 1_000;

/// Expired nodes that a refusal names.
pub(crate) const EXPIRED_IDS: usize = 10;
