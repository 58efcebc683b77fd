//! How large each thing may be. Past a limit a call is refused with `LIMIT_EXCEEDED`.

/// An artifact's bytes, and those that its segments fill. It is held in memory, so that the bytes
/// which were hashed are the ones which are loaded.
pub(crate) const ARTIFACT_BYTES: u64 = 256 << 20;

/// An ELF's loadable segments, each of which is journalled.
pub(crate) const SEGMENTS: usize = 64;

/// The places in an image at which a semihosting call is served. Each is a breakpoint.
pub(crate) const SEMIHOSTING_CALLS: usize = 1_024;

/// The faults that are recorded of one start of an image. The core is stopped at the last.
pub(crate) const FAULTS_PER_START: usize = 16;

/// One `console_write`, which is journalled whole.
pub const INPUT_BYTES: usize = JOURNALLED_BYTES;

/// One `memory_read`, `memory_write` or `console_read`, so that it fits in a message.
pub const TRANSFER_BYTES: u64 = 1 << 20;

/// A read or write up to this length is journalled whole, and a longer one as its digest.
pub(crate) const JOURNALLED_BYTES: usize = 4 << 10;

/// The console that is kept after each load, reset or power-on. What follows is a gap.
pub(crate) const CONSOLE_BYTES_PER_START: usize = 1 << 20;

/// The console that is kept of a whole session.
pub(crate) const CONSOLE_BYTES: usize = 4 << 20;

/// The longest that `console_read` waits.
pub const WAIT_MS: u64 = 120_000;

/// The calls of one session. With the other limits, it keeps a pack within [`PACK_BYTES`].
pub(crate) const SESSION_CALLS: u64 = 5_000;

/// A pack's file.
pub const PACK_BYTES: u64 = 128 << 20;

/// A mandate, an assertion set, an arm, a recovery path or the registry.
pub const DOCUMENT_BYTES: u64 = 256 << 10;

/// A pin as compact JSON. Each load's record repeats it.
pub(crate) const PIN_BYTES: usize = 4 << 10;

/// An id or a reference.
pub const NAME_BYTES: usize = 200;

/// The sessions of a mandate that `bench_discover` lists: its latest.
pub(crate) const LISTED_SESSIONS: u64 = 32;
