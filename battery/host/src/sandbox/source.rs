//! Finds a server's own source code, without that of its dependencies.

use std::fs;
use std::path::{Path, PathBuf};

use hallmark_core::regex;
use hallmark_sandbox::View;
use walkdir::{DirEntry, WalkDir};

use super::grants::is_too_wide;
use super::runtimes::entries;

const MAX_BYTES: u64 = 8 << 20;
const MAX_ENTRIES: usize = 4_000;
const EXTENSIONS: [&str; 5] = ["js", "mjs", "cjs", "ts", "py"];
const OF_OTHERS: [&str; 6] = ["node_modules", "site-packages", "venv", "target", "test", "tests"];

fn is_source(path: &Path) -> bool {
    EXTENSIONS.iter().any(|known| path.extension().is_some_and(|own| own == *known))
        && !path.to_string_lossy().ends_with(".d.ts")
}

/// Where the code lies that a program or a script begins.
fn roots(entry_point: &Path) -> Option<Vec<PathBuf>> {
    let real = entry_point.canonicalize().ok()?;
    let around = real.parent()?;
    if is_source(&real) {
        // A package's `bin` often only imports the rest.
        let around = around.parent().filter(|_| around.ends_with("bin")).unwrap_or(around);
        return Some(
            [real.clone()]
                .into_iter()
                .chain((!is_too_wide(around)).then(|| around.into()))
                .collect(),
        );
    }
    // The script that pip writes for a package.
    let script = fs::read_to_string(
        Some(&real)
            .filter(|real| real.metadata().is_ok_and(|own| own.is_file() && own.len() < 4096))?,
    )
    .ok()?;
    let module = regex!(r"(?m)^from ([A-Za-z0-9_]+)[A-Za-z0-9_.]* import")
        .captures(&script)?
        .get(1)?
        .as_str();
    let sites = entries(&around.with_file_name("lib")).map(|python| python.join("site-packages"));
    Some(sites.flat_map(|site| [site.join(module), site.join(format!("{module}.py"))]).collect())
}

/// All of it as one text. It follows no link, and reads nothing that the server may not see.
pub fn read(entry_points: &[PathBuf], view: &View) -> String {
    let is_its_own = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || OF_OTHERS.contains(&&*name))
    };
    let walk = |root: PathBuf| {
        WalkDir::new(root)
            .follow_root_links(false)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_its_own)
    };
    let found =
        entry_points.iter().filter_map(|path| roots(path)).flatten().flat_map(walk).flatten();
    let (mut text, mut seen) = (String::new(), Vec::new());
    for entry in found.take(MAX_ENTRIES) {
        let fits = entry
            .metadata()
            .is_ok_and(|own| own.is_file() && text.len() as u64 + own.len() <= MAX_BYTES);
        let path = entry.into_path();
        if fits && is_source(&path) && view.shows(&path) && !seen.contains(&path) {
            text.extend(fs::read_to_string(&path));
            seen.push(path);
        }
    }
    text
}
