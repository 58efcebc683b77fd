//! Cards as text for people, and in the formats of other programs.
//!
//! A card's text is a server's or a stranger's, so all of it is made printable first.
#![doc(hidden)]

mod abilities;
mod badge;
mod changes;
mod clients;
mod finding;
mod formats;
mod heading;
mod hosts;
mod html;
mod in_toto;
mod junit;
mod markdown;
mod overview;
pub mod page;
pub mod replayed;
mod sarif;
pub mod so_far;
pub mod sweep;
mod text;

pub use abilities::left_out;
pub use changes::Changes;
pub use finding::is_the_sdks;
pub use formats::Report;
pub use heading::{TESTED_WITH, claim, seal_state, subject, word as verdict_word};
pub use sarif::SourceLine;
pub use text::{NextSteps, summary};
