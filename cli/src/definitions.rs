//! Finds the line of a project's source that defines each tool, for SARIF. It goes by the ways in
//! which the SDKs register a tool, and parses no language.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use hallmark_core::text::{compile, is_among, words};
use hallmark_evidence::read_file;
use hallmark_report::SourceLine;
use regex::Regex;

const ENDINGS: &str = "ts mts cts tsx js mjs cjs py rs go java kt cs rb php swift";

/// What is in these was built, installed, or is no part of the server.
const PASSED_OVER: &str = "node_modules dist build target venv vendor site-packages";
const OF_TESTS: &str = "test tests spec example examples fixtures";

const ENTRIES: usize = 20_000;
const FILE_BYTES: u64 = 1 << 20;

/// The surest first. Each captures the name, in which `NAME` is any tool's.
const FORMS: [&str; 5] = [
    // server.registerTool("search", …), @mcp.tool(name="search"), mcp.NewTool("search", …)
    r#"(?i)tool\s*\(\s*(?:\{\s*)?(?:name\s*[:=]\s*)?["'`](NAME)["'`]"#,
    // @mcp.tool() def search, #[tool(…)] fn search
    r"(?s)(?:@[\w.]*tool\b|#\[tool\b).{0,1000}?\b(?:def|fn)\s+(\w+)",
    // { name: "search", description: … }
    r#"(?is)\bname["']?\s*[:=]\s*["'`](NAME)["'`]\s*,\s*["']?(?:title|description|input_?schema)"#,
    // mcp.tool()(search), mcp.add_tool(search)
    r"(?:add_tool|\.tool\(\))\((\w+)",
    // case "search":
    r#"(?:\bcase|name\s*===?)\s*["'`](NAME)["'`]"#,
];

static PATTERNS: LazyLock<[Regex; 5]> =
    LazyLock::new(|| FORMS.map(|form| compile(&form.replace("NAME", r"[\w./-]{1,128}"))));

/// `path` as code scanning wants it: from the root of the git repository that it is in, if any.
pub fn from_the_root(path: &Path) -> PathBuf {
    let within = path
        .canonicalize()
        .ok()
        .and_then(|real| Some(real.strip_prefix(repository_of(&real)?).ok()?.to_owned()));
    within.unwrap_or_else(|| path.to_owned())
}

/// For an absolute path.
pub fn repository_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|directory| directory.join(".git").exists())
}

/// Each name that `text` may define, with how doubtful that is, and its line.
fn defined_in(text: &str) -> Vec<(&str, usize, usize, &str)> {
    let starts: Vec<usize> = text.match_indices('\n').map(|(at, _)| at + 1).collect();
    let found = PATTERNS.iter().enumerate().flat_map(|(doubt, pattern)| {
        pattern.captures_iter(text).filter_map(move |found| Some((doubt, found.get(1)?)))
    });
    let placed = found.map(|(doubt, name)| {
        let before = starts.partition_point(|start| *start <= name.start());
        let start = before.checked_sub(1).and_then(|last| starts.get(last)).unwrap_or(&0);
        let line = text.get(*start..).and_then(|rest| rest.lines().next()).unwrap_or_default();
        (name.as_str(), doubt, before + 1, line)
    });
    placed.collect()
}

pub fn find(directory: &Path) -> BTreeMap<String, SourceLine> {
    let mut walk = ignore::WalkBuilder::new(directory);
    walk.sort_by_file_name(Ord::cmp);
    walk.filter_entry(|entry| !is_among(PASSED_OVER, &entry.file_name().to_string_lossy()));
    let mut best: BTreeMap<String, ((bool, usize), SourceLine)> = BTreeMap::new();
    for entry in walk.build().take(ENTRIES).flatten() {
        let path = entry.path();
        let is_source = entry.file_type().is_some_and(|kind| kind.is_file())
            && path.extension().is_some_and(|ending| is_among(ENDINGS, &ending.to_string_lossy()));
        let Some(bytes) = is_source.then(|| read_file(path, FILE_BYTES).ok()).flatten() else {
            continue;
        };
        let inside = path.strip_prefix(directory).unwrap_or(path).to_string_lossy();
        let is_a_test = words(&inside).iter().any(|word| is_among(OF_TESTS, word));
        let text = String::from_utf8_lossy(&bytes);
        for (name, doubt, line, content) in defined_in(&text) {
            if best.get(name).is_none_or(|(known, _)| (is_a_test, doubt) < *known) {
                let (file, length) = (
                    from_the_root(path).to_string_lossy().into_owned(),
                    content.encode_utf16().count(),
                );
                best.insert(
                    name.to_owned(),
                    ((is_a_test, doubt), SourceLine { file, line, length }),
                );
            }
        }
    }
    best.into_iter().map(|(name, (_, place))| (name, place)).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_sdks_way_is_found_on_the_line_that_has_the_name() {
        for (source, due) in [
            ("// a\r\nserver.registerTool(\r\n  \"find\",\r\n  {}", 3),
            ("server.tool('find', {})", 1),
            ("@mcp.tool(\n  annotations=x)\nasync def find(q):", 3),
            ("@mcp.tool(name=\"find\")\ndef other():", 1),
            ("#[tool(description = \"a\")]\nasync fn find(&self)", 2),
            ("tools: [{\n name: \"find\",\n description: \"a\" }]", 2),
            ("mcp.AddTool(s, &mcp.Tool{Name: \"find\", Description: \"a\"})", 1),
            ("\nswitch (name) { case \"find\":", 2),
        ] {
            let lines = super::defined_in(source).into_iter().filter(|found| found.0 == "find");
            assert_eq!(lines.map(|found| found.2).next(), Some(due), "{source}");
        }
        assert!(super::defined_in("def find(): print(\"find\")").is_empty());
    }
}
