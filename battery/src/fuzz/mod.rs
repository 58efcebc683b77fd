//! For the fuzz targets: servers in memory, and the properties of what this crate keeps private.

mod generator;
mod walks;
mod wire;

pub use generator::generate;
pub use hallmark_client::memory::{Input, MAIN, Output};
pub use walks::walk;
pub use wire::frame;
