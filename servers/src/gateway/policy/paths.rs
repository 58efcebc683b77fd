//! Where a path may lead, whichever way the server reads it.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use hallmark_evidence::fault;
use icu_normalizer::ComposingNormalizerBorrowed;
use percent_encoding::percent_decode_str;

/// As in Linux.
const LENGTH_LIMIT: usize = 4_096;
const LINK_LIMIT: u32 = 40;

/// Completes a sentence that starts with the argument.
pub type Problem = &'static str;

const UNRESOLVED: Problem = "has a symbolic link or a directory that cannot be followed";
pub const RESERVED: Problem = "leads to the gateway's own files, which no agent may use";

/// Whose files a server's paths name.
pub enum Files {
    /// This machine's.
    Local(LocalFiles),
    /// Another's, of which only the names are known. They may be relative, as in a repository.
    Remote,
}

#[derive(Default)]
pub struct LocalFiles {
    pub reserved: Vec<Reserved>,
    /// Directories above the policy that could be swapped for others, with another policy in them.
    pub fixed: Vec<String>,
    /// Where the server may start a relative path.
    pub bases: Vec<String>,
}

/// A file or directory of the gateway's. It is known by its inode too, in case it is moved.
pub struct Reserved {
    path: PathBuf,
    identity: (u64, u64),
    /// While it is open, no other file gets its inode.
    _open: File,
    /// A tool that reads a whole directory must not be pointed above it.
    is_secret: bool,
}

impl Reserved {
    pub fn new(path: &Path, is_secret: bool) -> Option<Self> {
        let _open = File::open(path).ok()?;
        let identity = identity(&_open.metadata().ok()?);
        Some(Self { path: path.canonicalize().ok()?, identity, _open, is_secret })
    }

    fn is(&self, path: &Path, found: &Metadata) -> bool {
        self.identity == identity(found) || self.path.as_os_str() == path.as_os_str()
    }
}

fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

/// `text` without `.`, `..` and doubled slashes. A relative path then starts with `.`.
fn normalised(text: &str) -> Result<String, Problem> {
    // A server may decode the path, trim it, or take a backslash for a slash.
    let decoded = percent_decode_str(text).decode_utf8_lossy();
    let is_up = |name: &&str| {
        name.trim_matches(|it: char| it.is_whitespace() || "\"'".contains(it)) == ".."
    };
    if text.is_empty() || text.len() > LENGTH_LIMIT || decoded.contains('\0') {
        return Err("is no path");
    } else if decoded.split(['/', '\\']).filter(is_up).count()
        > text.split('/').filter(|name| *name == "..").count()
    {
        return Err("has a `..` that servers read in different ways. Give the path without it");
    }
    let start = decoded.trim_start_matches(|it: char| it.is_whitespace() || "\"'".contains(it));
    if !text.starts_with('/')
        && (start.starts_with(['~', '/', '\\']) || start.get(1..2) == Some(":"))
    {
        return Err("is relative here, and a server may take it for absolute. Spell the path out");
    }
    let mut names = vec![if text.starts_with('/') { "" } else { "." }];
    for name in text.split('/').filter(|name| !["", "."].contains(name)) {
        match name {
            ".." if names.len() > 1 => drop(names.pop()),
            ".." if !text.starts_with('/') => return Err("leads above its starting point"),
            ".." => {}
            name => names.push(name),
        }
    }
    Ok(if names == [""] { "/".into() } else { names.join("/") })
}

/// Whether the directory of the missing `path` has its name in another Unicode form, which some
/// servers then use.
fn has_another_spelling(path: &Path) -> bool {
    let composed = |name: &OsStr| {
        ComposingNormalizerBorrowed::new_nfc().normalize(&name.to_string_lossy()).into_owned()
    };
    let name = path.file_name().map(composed).unwrap_or_default();
    // No other character of ASCII has a second form.
    let may_have_one = !name.is_ascii() || name.contains(['K', ';', '`']);
    let entries =
        path.parent().filter(|_| may_have_one).and_then(|parent| fs::read_dir(parent).ok());
    entries.into_iter().flatten().flatten().any(|entry| composed(&entry.file_name()) == name)
}

/// As the kernel walks it, but that what does not exist yet is taken to be a directory.
fn resolve(
    mut at: PathBuf,
    path: &Path,
    reserved: &[Reserved],
    links: &mut u32,
) -> Result<PathBuf, Problem> {
    for component in path.components().filter(|component| *component != Component::CurDir) {
        if component == Component::ParentDir {
            at.pop();
            continue;
        }
        at.push(component);
        match fs::symlink_metadata(&at) {
            Ok(found) if found.is_symlink() && !fault!(FollowsNoLinks) => {
                *links += 1;
                let target =
                    fs::read_link(&at).ok().filter(|_| *links <= LINK_LIMIT).ok_or(UNRESOLVED)?;
                at.pop();
                at = resolve(at, &target, reserved, links)?;
            }
            Ok(found) if reserved.iter().any(|own| own.is(&at, &found)) => return Err(RESERVED),
            Err(cause)
                if !matches!(
                    cause.kind(),
                    ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidFilename
                ) =>
            {
                return Err(UNRESOLVED);
            }
            Err(_) if has_another_spelling(&at) => {
                return Err("spells a name otherwise than it is on disk. Copy it from a listing");
            }
            _ => {}
        }
    }
    Ok(at)
}

/// Where `path` leads, and where its last name is: a tool may move or delete a link itself.
fn target_and_entry(path: &Path, reserved: &[Reserved]) -> Result<Vec<String>, Problem> {
    let (directory, name) =
        path.parent().zip(path.file_name()).map_or((path, None), |(it, name)| (it, Some(name)));
    let mut entry = resolve(PathBuf::new(), directory, reserved, &mut 0)?;
    let target = resolve(entry.clone(), Path::new(name.unwrap_or_default()), reserved, &mut 0)?;
    entry.extend(name);
    let mut both = vec![target, entry];
    both.dedup();
    both.into_iter()
        .map(|place| place.into_os_string().into_string().map_err(|_| UNRESOLVED))
        .collect()
}

impl Files {
    /// The places that the argument `text` may mean. All of them must be allowed.
    pub fn meant_by(&self, text: &str, is_root: bool) -> Result<Vec<String>, Problem> {
        let plain = normalised(text)?;
        let Self::Local(LocalFiles { reserved, fixed, .. }) = self else { return Ok(vec![plain]) };
        if !text.starts_with('/') {
            return Err(
                "is relative, and servers differ on where that leads. Give an absolute path",
            );
        }
        // Some servers take `..` out first, and the kernel first follows the link before it.
        let mut places = target_and_entry(Path::new(&plain), reserved)?;
        if text.split('/').any(|name| name == "..") {
            places.extend(target_and_entry(Path::new(text), reserved)?);
        }
        let holds_a_secret = |place: &String| {
            reserved.iter().any(|own| own.is_secret && own.path.starts_with(place))
        };
        if !is_root && places.iter().any(holds_a_secret) {
            return Err(
                "is a directory that holds the gateway's own keys. Name something within it",
            );
        }
        if places.iter().any(|place| fixed.contains(place)) {
            return Err("is a directory that holds the gateway's policy. Name something within it");
        }
        Ok(places)
    }

    /// For an argument that the policy does not hold to any path.
    pub fn is_reserved(&self, text: &str) -> bool {
        let Self::Local(LocalFiles { reserved, bases, .. }) = self else { return false };
        let paths = bases.iter().map(|base| Path::new(base).join(text));
        let mut readings = paths.flat_map(|path| {
            [normalised(&path.to_string_lossy()).unwrap_or_default().into(), path]
        });
        readings
            .any(|path: PathBuf| resolve(PathBuf::new(), &path, reserved, &mut 0) == Err(RESERVED))
    }

    /// The one directory that all of `entries` lead to, if there is one.
    pub fn single_directory<'a>(&self, entries: &[&'a str]) -> Option<&'a str> {
        let target = |entry: &str| resolve(PathBuf::new(), Path::new(entry), &[], &mut 0);
        let (first, others) = entries.split_first()?;
        others.iter().all(|other| target(other) == target(first)).then_some(first)
    }

    /// The entries that grant `text`. If it is relative, it starts at `base`.
    pub fn granted_by(&self, text: &str, base: &str) -> Result<Vec<String>, Problem> {
        match self {
            Self::Remote => Ok(vec![normalised(text)?]),
            Self::Local(_) if text.is_empty() || text.starts_with('~') => {
                Err("is no path; a home directory must be spelt out")
            }
            Self::Local(_) if text.starts_with('/') => {
                target_and_entry(Path::new(&normalised(text)?), &[])
            }
            Self::Local(_) if base.starts_with('/') => {
                self.granted_by(&format!("{base}/{text}"), "")
            }
            Self::Local(_) => Err(
                "is relative, and you have no single path that it could start at. Give an absolute path",
            ),
        }
    }
}
