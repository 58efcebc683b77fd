//! For the fuzz targets: servers in memory, and the properties of what this crate keeps private.

mod generator;
mod memory;
mod wire;

pub use crate::checks::fuzz::walk;
pub use generator::generate;
pub(crate) use memory::start;
pub use memory::{Input, MAIN, Output};
pub use wire::frame;
