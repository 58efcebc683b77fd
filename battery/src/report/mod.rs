//! Cards and rules as text for people.
//!
//! A card's text is a server's or a stranger's, so all of it is made [`printable`] first.

mod explain;
mod finding;
mod page;
mod receipt;
mod replayed;
mod text;

pub use crate::text::printable;
pub use explain::{explain, reference};
pub use receipt::receipt;
pub(crate) use replayed::replayed;
pub(crate) use text::summary;
pub use text::{seal_state, text};
