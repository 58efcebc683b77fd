//! The revisions of the Model Context Protocol.

use strum::{Display, EnumString, IntoStaticStr};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumString, IntoStaticStr,
)]
pub enum Revision {
    #[strum(serialize = "2024-11-05")]
    Nov2024,
    #[strum(serialize = "2025-03-26")]
    Mar2025,
    #[strum(serialize = "2025-06-18")]
    Jun2025,
    #[strum(serialize = "2025-11-25")]
    Nov2025,
    #[strum(serialize = "2026-07-28")]
    Jul2026,
}

impl Revision {
    pub const ALL: [Self; 5] =
        [Self::Nov2024, Self::Mar2025, Self::Jun2025, Self::Nov2025, Self::Jul2026];

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn named(name: &str) -> Option<Self> {
        name.parse().ok()
    }

    /// Modern revisions have no handshake: every request says which revision it is in.
    pub fn is_modern(self) -> bool {
        self >= Self::Jul2026
    }
}
