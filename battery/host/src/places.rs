//! The directories in which Hallmark keeps things between runs.

use std::path::PathBuf;

use directories::BaseDirs;

fn named_by(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}

fn usual_home() -> Option<PathBuf> {
    Some(BaseDirs::new()?.data_dir().join("hallmark"))
}

/// Where the default key and a verifier's journal are kept.
pub fn hallmark_home() -> Option<PathBuf> {
    named_by("HALLMARK_HOME").or_else(usual_home)
}

/// Every directory that may hold a key of the user's.
pub fn hallmark_homes() -> impl Iterator<Item = PathBuf> {
    [named_by("HALLMARK_HOME"), usual_home()].into_iter().flatten()
}

/// Where fetched packages are kept. A server sees its own, so this is not in Hallmark's home.
pub fn cache() -> Option<PathBuf> {
    named_by("HALLMARK_CACHE").or_else(|| Some(BaseDirs::new()?.cache_dir().join("hallmark")))
}

/// The user's home directory, by its real path.
pub fn user_home() -> Option<PathBuf> {
    std::env::home_dir()?.canonicalize().ok().filter(|home| home.parent().is_some())
}
