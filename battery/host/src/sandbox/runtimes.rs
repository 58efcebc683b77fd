//! Where programs and their runtimes lie, outside the system's directories.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::command::Command;
use crate::places;

pub const SYSTEM: [&str; 12] = [
    "/usr",
    "/etc",
    "/opt",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/gnu/store",
    "/snap",
    "/run/current-system",
];

/// Root could read these.
pub const SYSTEM_SECRETS: [&str; 8] = [
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/ssh",
    "/etc/ssl/private",
    "/etc/pki/tls/private",
    "/etc/letsencrypt",
];

/// In the home, what version managers and package managers have installed. None holds a credential.
const IN_THE_HOME: &str = ".nvm .volta .fnm .local/share/fnm .asdf .tool-versions .local/share/mise \
    .config/mise .bun/bin .bun/install .deno/bin .cache/deno .cache/node/corepack .local/share/pnpm \
    .pyenv .local/lib .local/share/uv/python .rustup .rbenv .rvm .sdkman/candidates .m2/repository \
    .dotnet .nuget/packages go/pkg/mod .cache/ms-playwright .cache/puppeteer .cache/huggingface/hub";

/// Inherited variables that name a runtime, or the authorities to trust.
const VARIABLES: &str = "JAVA_HOME PYENV_ROOT RUSTUP_HOME VIRTUAL_ENV SSL_CERT_FILE SSL_CERT_DIR \
    NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE UV_PYTHON_INSTALL_DIR";

/// Beside a `bin` directory, these belong to its programs.
const BESIDE_BIN: [&str; 7] = ["lib", "lib64", "libexec", "include", "ssl", "conf", "pyvenv.cfg"];

/// A directory with one of these is the root of a project.
const MANIFESTS: [&str; 9] = [
    "package.json",
    "pyproject.toml",
    "setup.py",
    "requirements.txt",
    "deno.json",
    "Cargo.toml",
    "go.mod",
    "Gemfile",
    "composer.json",
];

const SOURCE_ENDINGS: &str = "py pyc pyi pth js mjs cjs jsx ts mts cts tsx map node wasm so rb php \
    pl lua sh jar class dll go rs";

/// Runtimes read these as they start.
const PROJECT_FILES: &str = "tsconfig.json Cargo.lock go.sum pyvenv.cfg .python-version .nvmrc \
    .node-version .tool-versions rust-toolchain.toml entry_points.txt PKG-INFO METADATA";

/// Whether a file is part of a program, and so holds none of the user's data.
pub fn is_code(path: &Path) -> bool {
    let is_among = |list: &str, name: &OsStr| list.split(' ').any(|known| name == known);
    path.extension().is_some_and(|ending| is_among(SOURCE_ENDINGS, ending))
        || path.file_name().is_some_and(|name| {
            is_among(PROJECT_FILES, name) || MANIFESTS.iter().any(|manifest| name == *manifest)
        })
        || (is_executable(path)
            && [b"#!", b"\x7fE"].iter().any(|sign| head(path).starts_with(*sign)))
}

pub fn is_project(directory: &Path) -> bool {
    MANIFESTS.iter().any(|manifest| directory.join(manifest).is_file())
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

fn head(path: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(256).read_to_end(&mut bytes)).ok();
    bytes
}

/// What any server may need: the installed runtimes, and the programs on its `PATH`.
pub fn installed(command: &Command) -> Vec<PathBuf> {
    let home = places::user_home();
    let in_the_home =
        home.iter().flat_map(|home| IN_THE_HOME.split(' ').map(|name| home.join(name)));
    let named = VARIABLES.split(' ').filter_map(std::env::var_os).map(PathBuf::from);
    // Its `credentials.toml` stays out.
    let cargo = std::env::var_os("CARGO_HOME").map(PathBuf::from);
    let cargo = cargo.or_else(|| Some(home.as_ref()?.join(".cargo")));
    let cargo = cargo.iter().flat_map(|cargo| ["registry", "git"].map(|name| cargo.join(name)));
    let on_path: Vec<PathBuf> = std::env::split_paths(&command.search_path()).collect();
    let on_path =
        on_path.iter().filter(|path| path.is_absolute()).flat_map(|bin| with_its_libraries(bin));
    in_the_home.chain(named).chain(cargo).chain(on_path).collect()
}

fn with_its_libraries(bin: &Path) -> Vec<PathBuf> {
    let mut all = vec![bin.to_owned()];
    if let Some(prefix) = bin.parent().filter(|_| bin.ends_with("bin")) {
        all.extend(BESIDE_BIN.map(|name| prefix.join(name)));
        // Conda and Homebrew keep more there, and nothing else.
        let is_whole = ["conda-meta", "Cellar"].iter().any(|sign| prefix.join(sign).is_dir());
        all.extend(is_whole.then(|| prefix.to_owned()));
    }
    all
}

/// What one program or script needs.
#[derive(Default)]
pub struct Needs {
    pub read: Vec<PathBuf>,
    /// The directories of its own code, in which it may keep files.
    pub projects: Vec<PathBuf>,
}

impl Needs {
    /// Adds those of the file at `path`, and of its interpreter.
    pub fn add(&mut self, command: &Command, path: &Path) {
        let Ok(real) = path.canonicalize() else { return };
        if self.read.iter().any(|known| known == path) {
            return;
        }
        self.read.push(path.to_owned());
        let first_bytes = head(&real);
        let is_compiled = first_bytes.starts_with(b"\x7fELF");
        for bin in [path, &real].into_iter().filter_map(Path::parent) {
            if bin.ends_with("bin") {
                self.read.extend(with_its_libraries(bin));
                bin.parent().into_iter().for_each(|prefix| self.add_virtualenv(prefix));
            }
        }
        // Node looks for packages in every directory above, and Cargo puts libraries beside a program.
        let above = || real.ancestors().skip(1);
        self.read.extend(above().map(|above| above.join("node_modules")));
        let caches = above().filter(|above| above.join("CACHEDIR.TAG").exists());
        self.read.extend(caches.map(Path::to_owned));
        if is_compiled {
            return;
        }
        let is_below_the_home = |above: &&Path| {
            above.parent().is_some()
                && places::user_home().is_none_or(|home| !home.starts_with(above))
        };
        let project = above().take_while(is_below_the_home).take(4).find(|above| is_project(above));
        // A wrapper in `bin` runs what lies beside that, unless it is where many programs are installed.
        let is_one_programs = |prefix: &&Path| {
            let is_dotted = |part: &OsStr| part.as_encoded_bytes().starts_with(b".");
            let is_hidden = prefix.iter().any(|part| is_dotted(part) && prefix.ends_with(part));
            is_below_the_home(prefix) && !prefix.join("lib").exists() && !is_hidden
        };
        let beside = match real.parent() {
            Some(bin) if bin.ends_with("bin") => bin.parent().filter(is_one_programs),
            other => other,
        };
        let own = project.or(beside);
        self.projects.extend(own.map(Path::to_owned));
        self.projects.extend(above().flat_map(linked_packages));
        let first_line = String::from_utf8_lossy(&first_bytes).lines().next().map(str::to_owned);
        let words = first_line.iter().filter_map(|line| line.strip_prefix("#!"));
        let programs =
            words.flat_map(str::split_whitespace).filter_map(|word| command.find(word.as_ref()));
        for interpreter in programs.filter(|program| is_executable(program)) {
            self.add(command, &interpreter);
        }
    }

    /// With the projects that are installed in it for editing.
    fn add_virtualenv(&mut self, prefix: &Path) {
        if !prefix.join("pyvenv.cfg").is_file() {
            return;
        }
        self.read.push(prefix.to_owned());
        let python = prefix.join("bin/python").canonicalize().ok();
        if let Some(bin) = python.as_deref().and_then(Path::parent) {
            self.read.push(prefix.join("bin/python"));
            self.read.extend(with_its_libraries(bin));
        }
        let editable = |info: PathBuf| {
            let origin: serde_json::Value =
                fs::read_to_string(info.join("direct_url.json")).ok()?.parse().ok()?;
            origin.pointer("/dir_info/editable")?.as_bool().filter(|is_so| *is_so)?;
            url::Url::parse(origin.get("url")?.as_str()?).ok()?.to_file_path().ok()
        };
        self.projects
            .extend(distributions(prefix).filter_map(editable).filter(|path| is_project(path)));
    }
}

pub fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The `.dist-info` directory of each package in a virtualenv.
pub fn distributions(virtualenv: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let packages =
        entries(&virtualenv.join("lib")).flat_map(|python| entries(&python.join("site-packages")));
    packages.filter(|path| path.extension().is_some_and(|ending| ending == "dist-info"))
}

/// The packages that a workspace or `npm link` has linked into a directory's `node_modules`.
fn linked_packages(directory: &Path) -> Vec<PathBuf> {
    let is_a_scope = |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"@"))
    };
    let packages = entries(&directory.join("node_modules"))
        .flat_map(|entry| if is_a_scope(&entry) { entries(&entry).collect() } else { vec![entry] });
    let targets =
        packages.filter(|package| package.is_symlink()).filter_map(|link| link.canonicalize().ok());
    targets
        .filter(|target| is_project(target) && !target.iter().any(|part| part == "node_modules"))
        .collect()
}
