//! Cards and rules as text for people, and in the formats of other programs.
//!
//! A card's text is a server's or a stranger's, so all of it is made [`printable`] first.

mod changes;
mod explain;
mod finding;
mod formats;
mod heading;
mod html;
mod in_toto;
mod junit;
mod markdown;
mod page;
mod receipt;
mod replayed;
mod sarif;
mod text;

pub use crate::text::printable;
#[doc(hidden)]
pub use crate::text::suggestion;
pub(crate) use changes::changes;
#[doc(hidden)]
pub use explain::{explain, reference, rule_names};
pub use formats::Report;
#[doc(hidden)]
pub use heading::subject;
pub use receipt::receipt;
pub(crate) use replayed::replayed;
#[doc(hidden)]
pub use text::seal_state;
pub(crate) use text::summary;
